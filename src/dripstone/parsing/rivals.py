"""Signs that a reply goes on to correct or extend its answer, in a form that is not an answer."""

import re
from itertools import dropwhile

from dripstone.parsing.expected import Expected, Fit
from dripstone.parsing.finder import Finder
from dripstone.parsing.values import Json

# An object's first key, after any comment and in any quotes or none, if a literal follows it.
_LOOSE_KEYS = re.compile(
    r"""\{\s*(?:(?://|#|/\*).{0,200}\n\s*)?["'`\u201c\u2018]?([\w-]+)["'`\u201d\u2019]?\s*:\s*"""
    r"""(?:["'\u201c\u2018]|-?\d+\b|(?i:true|false|null|none)\b)"""
).findall
_BROKEN_LIST = re.compile(r"""(?m)^[ \t]*\[\s*["'\d]""").search


def has_rival(finder: Finder, answer: Json, prose_after: str) -> bool:
    """Whether something after `answer` was meant as one too. What comes before is a draft."""
    expected = finder.expected
    if not expected.telling_keys.isdisjoint(_LOOSE_KEYS(prose_after)):
        return True
    items = expected.unwrap(answer)
    if type(items) is not list:
        return False
    found = (each.value for each in finder.found)
    later = [*dropwhile(lambda value: value is not answer, found)][1:]
    if finder.parser and type(unclosed := finder.parser.value) is list:
        later.append([*unclosed, ...])
    return (
        bool(_BROKEN_LIST(prose_after))
        or any(_is_other_list(value, items, expected) for value in later)
        or (items is not answer and _spills(answer, items, expected))
    )


def _is_other_list(value: Json, items: list[Json], expected: Expected) -> bool:
    """For lists of plain values. Objects are told by their keys."""
    if expected.item_keys or type(value) is not list or not value or value == items:
        return False
    is_citation = len(value) == 1 and type(value[0]) is int
    kinds = {*map(type, value[:1] + items[:1])}
    return not is_citation and (len(kinds) == 1 or kinds == {int, float})


def _spills(envelope: dict[str, Json], items: list[Json], expected: Expected) -> bool:
    """Whether an envelope has items outside its list. A title or a count there is harmless."""
    beside = {key: value for key, value in envelope.items() if value is not items}
    return len(expected.item_keys & beside.keys()) > 1 or any(
        expected.fit(value) is Fit.STRONG or _is_other_list(value, items, expected)
        for value in beside.values()
    )
