"""What can still be known of a reply that was not one readable answer."""

from dripstone.parsing.expected import is_not_data
from dripstone.parsing.finder import Finder, is_placeholder
from dripstone.parsing.marks import CONTAINER, NAME, PARENT, value_at
from dripstone.parsing.parser import Parser
from dripstone.parsing.values import Json, Unread, is_empty


def before_the_break(finder: Finder) -> Json:
    """The answer as far as it was read, if its JSON broke or stopped short. Otherwise None."""
    parser, expected = finder.broken_parser or finder.parser, finder.expected
    if parser is None or parser.mark is None or (finder.live and finder.live.done):
        return None
    if expected.is_row(parser.value) or (finder.rows and not finder.broken):
        rows = finder.rows if finder.rows_before_break is None else finder.rows_before_break
        return [*rows] if breaks_at_placeholder(finder) else [*rows, Unread()]
    return expected.unwrap(_as_far_as_read(parser, finder)) if finder.was_answer(parser) else None


def breaks_at_placeholder(finder: Finder) -> bool:
    """As a sketch of the form does: `{"name": "text", "age": number}`."""
    return finder.broken is not None and bool(is_placeholder(finder.broken.found))


def first_answer(finder: Finder) -> Json:
    """Of a reply with several answers, or with rows that may not be all, the first. Or None."""
    if finder.live and finder.live.done:
        return finder.expected.unwrap(finder.live.value)
    return finder.rows or None


def with_other_keys(finder: Finder) -> Json:
    """The object in a reply that has no answer, if all that is wrong with it is its keys."""
    miss, expected = finder.near_miss, finder.expected
    if finder.found or finder.parser or finder.broken or expected.repair_keys:
        return None
    is_data = type(miss) is dict and not is_not_data(miss, expected.telling_keys)
    return miss if is_data and (expected.keys or expected.item_keys) else None


def _as_far_as_read(parser: Parser, finder: Finder) -> Json:
    assert parser.mark is not None
    slot, tip, closed, count = mark = parser.mark
    went_on = not finder.broken or parser.key != slot[NAME]
    is_whole = isinstance(tip, type | dict | list) or (closed and (went_on or is_empty(tip)))
    if is_whole or breaks_at_placeholder(finder):
        return value_at(mark, parser.slots[0])
    parent = slot[PARENT]
    if parent and slot[NAME] is None and finder.broken and finder.broken.found == ":":
        # A list was left open, and its last item is really the next key of the object.
        return value_at((parent, slot[CONTAINER][:-1], True, count), parser.slots[0])
    # The last value may be only a start: the 1 of 1,200, or a text up to an unescaped quote.
    return value_at((slot, Unread(tip if closed else str(tip)), True, count), parser.slots[0])
