"""What every kind of answer shares: reading one reply, and saying what it holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dripstone.corrections.draft import Answer, Judgement, State
from dripstone.events import Reset, ResetReason
from dripstone.model import RunContext
from dripstone.output.shapes import Shape
from dripstone.output.strays import items_beside, items_within, items_wrapped_by
from dripstone.parsing.expected import Expected
from dripstone.parsing.finder import Finder
from dripstone.parsing.parser import ParserContext
from dripstone.parsing.remains import (
    before_the_break,
    breaks_at_placeholder,
    first_answer,
    with_other_keys,
)
from dripstone.parsing.values import Json
from dripstone.parsing.verdict import Unreadable, verdict
from dripstone.readers.judge import Rules
from dripstone.streams.channel import Channel

GRACE = 1000  # characters still read of a broken reply, in the hope of its end and its usage


@dataclass(frozen=True, slots=True)
class ReaderSetup:
    """What stays the same for all replies of a run."""

    channel: Channel
    parsing: ParserContext
    rules: Rules
    min_interval: float | None


class ReplyReader:
    """Turns the replies of one run into events, and judges the answers that come of them."""

    def __init__(self, setup: ReaderSetup) -> None:
        self._rules = setup.rules
        self._channel = setup.channel
        self._parsing = setup.parsing

    async def begin(self, context: RunContext, expected: Expected, kept: Json) -> None:
        """A model call starts, and the consumer holds nothing. It can only mend `kept`, if any."""
        self._context = context
        self.expect(expected)

    def expect(self, expected: Expected) -> None:
        """The call is made again in another form, before any of its reply has come."""
        self._expected = expected
        self._finder = Finder(expected, self._parsing)

    async def restart(self) -> None:
        """The text so far was not the answer."""
        self._finder = Finder(self._expected, self._parsing)

    async def feed(self, fragments: Sequence[str], text: str) -> None:
        """Read fragments that came together. `text` is all of them."""
        raise NotImplementedError

    def pause(self) -> None:
        """No more fragments will come in this call."""

    def answer(self, text: str, cut: bool) -> Answer:
        """What the reply holds, given its whole text. `cut` means that it hit the token limit."""
        raise NotImplementedError

    async def judge(self, data: Json) -> Judgement:
        """Validate and check an answer, and bring what the consumer holds in line with it."""
        raise NotImplementedError

    @property
    def before_the_loop(self) -> list[Json] | None:
        """If the model has begun to repeat a list's items, those that it gave until then."""
        return None

    @property
    def hopeless(self) -> bool:
        """Whether the reply is not worth reading further."""
        finder = self._finder
        return finder.hopeless_from is not None and finder.length > finder.hopeless_from + GRACE

    @property
    def valid_items(self) -> list[Any]:
        """For an error to carry."""
        return []

    def _answer_in(self, finder: Finder, text: str, cut: bool, item: Shape | None) -> Answer:
        """`item` is the shape of an item, if the answer is a list."""
        expected = self._expected
        try:
            written = verdict(finder, text, cut)
        except Unreadable as unreadable:
            if (beginning := before_the_break(finder)) is not None:
                # Before a placeholder, the other values may be placeholders too.
                state: State = "disputed" if breaks_at_placeholder(finder) else "broken"
                return Answer(beginning, state, str(unreadable))
            if (misnamed := with_other_keys(finder)) is None or cut:
                return Answer(first_answer(finder), "disputed", str(unreadable))
            if item is None:
                return Answer(misnamed)  # the audit refuses it, and sees to its values
            return Answer(items_within(misnamed, item) or None, "disputed", str(unreadable))
        data = expected.unwrap(written)
        if item is None or type(items := self._parsing.unquote(data)) is not list:
            return Answer(data)
        wrapped = [inner for row in items for inner in items_wrapped_by(row, item)]
        if wrapped:
            form = f'{{"{expected.envelope}": [...]}}'
            fault = f"Some items are inside another. Give one flat list, as {form}."
            return Answer(wrapped if len(items) == 1 else items + wrapped, "disputed", fault)
        if written is data:
            return Answer(items)
        return Answer(
            items, outside=items_beside(written | {expected.envelope: items}, items, item)
        )

    async def _abandon(self) -> None:
        await self._channel.put(Reset(self._context.attempt, ResetReason("abandoned")))
