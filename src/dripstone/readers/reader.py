"""What every kind of answer shares: reading one reply, and judging what it holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dripstone.attempts import Problem, Repair, clip
from dripstone.corrections.repair import RepairPlan
from dripstone.errors import ModelRetry
from dripstone.events import Reset, ResetReason
from dripstone.functions import Function
from dripstone.model import RunContext
from dripstone.output.conform import Conformer
from dripstone.output.output_type import Invalid, OutputType
from dripstone.parsing.expected import Expected
from dripstone.parsing.finder import Finder
from dripstone.parsing.parser import ParserContext
from dripstone.parsing.values import Json
from dripstone.parsing.verdict import Unreadable, verdict
from dripstone.streams.channel import Channel

GRACE = 1000  # characters still read of a broken reply, in the hope of its end and its usage


class Rejected(Exception):
    def __init__(self, problems: Sequence[Problem], data: Json = None) -> None:
        self.problems = tuple(problems)
        self.data = data
        """The answer, if it is whole and so could be repaired."""


@dataclass(frozen=True, slots=True)
class ReaderSetup:
    """What stays the same for all replies of a run."""

    channel: Channel
    parsing: ParserContext
    checks: Sequence[Function]
    validation_context: Any
    min_interval: float | None


class ReplyReader:
    """Turns the replies of one run into events and an output."""

    def __init__(self, setup: ReaderSetup) -> None:
        self._setup = setup
        self._channel = setup.channel
        self._parsing = setup.parsing
        self.repairs: tuple[Repair, ...] = ()
        self.data: Json = None
        """What the output was validated from, once `finish` has returned it."""

    async def begin(
        self, context: RunContext, expected: Expected, repair: RepairPlan | None
    ) -> None:
        """A model call starts, and the consumer holds nothing."""
        self._context, self._expected, self._repair = context, expected, repair
        self.repairs = ()
        self._finder = Finder(expected, self._parsing)

    async def restart(self) -> None:
        """The text so far was not the answer."""
        self._finder = Finder(self._expected, self._parsing)

    async def feed(self, fragments: Sequence[str], text: str) -> None:
        """Read fragments that came together. `text` is all of them."""
        raise NotImplementedError

    async def finish(self, text: str, cut: bool) -> Any:
        """The output, from the reply's whole text. Raises `Rejected`."""
        raise NotImplementedError

    def pause(self) -> None:
        """No more fragments will come in this call."""

    @property
    def hopeless(self) -> bool:
        finder = self._finder
        return finder.hopeless_from is not None and finder.length > finder.hopeless_from + GRACE

    @property
    def valid_items(self) -> list[Any]:
        return []

    def _answer(self, finder: Finder, text: str, cut: bool) -> Json:
        """The data of the whole answer, with the reply merged in if that is a repair."""
        repair = self._repair
        try:
            data = verdict(finder, text, cut)
            if repair and repair.is_answered_by(data):
                data, self.repairs = repair.merge(data)
            elif repair:
                repair.require_nothing_lost(data, self._conformer())
        except Unreadable as unreadable:
            raise Rejected([Problem((), str(unreadable))]) from None
        except Invalid as invalid:
            raise Rejected(invalid.problems) from None
        return data

    def _conformer(self) -> Conformer:
        return Conformer(self._parsing, self._expected.nulls_omit)

    async def _accept(self, output: OutputType, data: Json) -> Any:
        return await self._checked(output.validate(data, self._setup.validation_context))

    async def _checked(self, value: Any) -> Any:
        for check in self._setup.checks:
            try:
                if await check(self._context, value) is False:
                    raise ModelRetry(f"It fails the check {check.name}. {check.doc}".strip())
            except ModelRetry as retry:
                raise Invalid(Problem(retry.path, clip(str(retry), 2000))) from None
        return value

    async def _abandon(self) -> None:
        await self._channel.put(Reset(self._context.attempt, ResetReason("abandoned")))
