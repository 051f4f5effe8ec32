"""The calls of a split run. Each is a run of its own, under one cap, one record and one journal."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from dripstone.attempts import Attempt, Usage
from dripstone.errors import (
    DeadlineError,
    DripstoneError,
    InvalidOutputError,
    PromptTooLongError,
    ProviderError,
    RefusalError,
    TruncatedError,
)
from dripstone.evidence.claims import may_have_places
from dripstone.evidence.examiner import Quotation
from dripstone.journal.parts import PartJournal
from dripstone.parts.outline import Outline
from dripstone.prompts import Conversation
from dripstone.run.loop import Run
from dripstone.run.options import RunOptions
from dripstone.run.prepared import PreparedAgent
from dripstone.run.sender import require_budget
from dripstone.sources.source import Source
from dripstone.sources.stretches import Stretch, united
from dripstone.streams.stream import Stream

TOO_MUCH = (PromptTooLongError, TruncatedError)
"""What a smaller part may cure."""
_LONGEST_COMPANION, _ALL_COMPANIONS = 1000, 3000  # characters
MOST_FAILURES = 3  # parts, after which the fault is taken to lie with all of them


@dataclass(frozen=True)
class Failure:
    part: Stretch
    error: DripstoneError


class Asker:
    def __init__(
        self,
        prepared: PreparedAgent,
        conversation: Conversation,
        options: RunOptions,
        journal: PartJournal | None,
    ) -> None:
        """`options` have a pace and a gate."""
        assert options.gate is not None and prepared.output is not None
        self.prepared, self.conversation, self.options = prepared, conversation, options
        self.gate, self.journal, self.shape = options.gate, journal, prepared.output.shape
        self.overlaps = not (self.shape.traits.has_lists or options.many) or may_have_places(
            self.shape, options.many
        )
        """Items that can have no place could not be told apart, so no text is shown twice."""
        self.attempts: list[Attempt] = []
        self.usage = Usage()
        self.quotations: list[Quotation] = []
        self.failures: list[Failure] = []
        self.origins: dict[str, Stretch] = {}
        """For each value with no place, by its `repr`, the part that gave it."""
        self._outlines: dict[Source, Outline] = {}

    def showing(self, own: Sequence[Stretch], note: str) -> Conversation:
        """The prompt with only these stretches, and what they need of the text before them."""
        shown = [*own]
        for source, start, _ in own:
            if source not in self._outlines:
                self._outlines[source] = Outline(source)
            shown += self._outlines[source].before(start, only_headers=not self.overlaps)
        shown += (each for each in self._companions if each.source is not own[0].source)
        return self.conversation.showing(united(shown), own, note)

    @cached_property
    def _companions(self) -> list[Stretch]:
        """A short source beside a long one, such as a note on its units, may bear on every part.
        Many short ones are documents in their own right."""
        short = [each for each in self.conversation.stretches if each.size <= _LONGEST_COMPANION]
        are_few = sum(each.size for each in short) <= _ALL_COMPANIONS
        return short if self.overlaps and are_few else []

    async def finish(self, run: Run) -> Any:
        """The run's result. What it has cost is kept, however it ends. The gate must be held."""
        limits = self.prepared.settings.limits
        require_budget(limits, self.usage.total, self.usage, for_more=True)
        try:
            return await Stream[Any, Any](run).collect()
        finally:
            self.record(run.attempts, run.usage)

    def record(self, attempts: Sequence[Attempt], usage: Usage) -> None:
        self.attempts += [
            replace(a, number=n) for n, a in enumerate(attempts, len(self.attempts) + 1)
        ]
        self.usage += usage

    def fail(self, part: Stretch, error: DripstoneError) -> None:
        """Note a part's failure, so that the others go on. Raises one that they would all meet."""
        is_the_parts = InvalidOutputError, RefusalError, DeadlineError, *TOO_MUCH
        is_passing = isinstance(error, ProviderError) and not error.permanent
        if self.gate.is_doomed() or not (isinstance(error, is_the_parts) or is_passing):
            raise error
        self.failures.append(Failure(part, error))

    @property
    def has_given_up(self) -> bool:
        return len(self.failures) >= MOST_FAILURES

    def failed_before(self, region: Stretch) -> bool:
        """Whether a part has failed that begins before this region ends."""
        index = self.conversation.sources.index
        ends = index(region.source), region.end
        return any((index(each.part.source), each.part.start) <= ends for each in self.failures)

    def first_failure(self) -> DripstoneError | None:
        """The earliest part's error, which names the pages of all that failed."""
        if not self.failures:
            return None
        sources = self.conversation.sources
        failures = sorted(self.failures, key=lambda f: (sources.index(f.part.source), f.part.start))
        source, error = failures[0].part.source, failures[0].error
        parts = united(each.part for each in failures if each.part.source is source)
        error.args = (f"{source.name}, {' and '.join(p.label for p in parts)}: {error.cause}",)
        return error


def label_of(kind: str, stretches: Sequence[Stretch], data: object = None) -> str:
    """What the journal knows a call by."""
    places = [each.text for each in stretches], [each[1:] for each in stretches]
    return hashlib.sha256(ascii((kind, places, data)).encode()).hexdigest()


async def all_of(*work: Any) -> list[Any]:
    """Like `gather`, but when one fails or this is cancelled, none is left running."""
    tasks = [*map(asyncio.ensure_future, work)]
    try:
        return await asyncio.gather(*tasks)
    finally:
        await stop(tasks)


async def stop(tasks: Sequence[asyncio.Future[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
