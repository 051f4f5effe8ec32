"""The workers of a batch. They take prompts from an inbox, and put outcomes on the channel."""

import asyncio
import copy
import os
from collections.abc import AsyncIterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from dripstone.attempts import Usage
from dripstone.batch.options import MapOptions
from dripstone.batch.outcomes import Outcome
from dripstone.errors import (
    ConfigurationError,
    DripstoneError,
    JournalError,
    PromptError,
    ProviderError,
)
from dripstone.journal.journal import Entry, Journal
from dripstone.journal.records import evidence_of
from dripstone.pacing.budget import Budget
from dripstone.pacing.shared import shared_pace
from dripstone.parts.run import SourceRun, run_of
from dripstone.prompts import Conversation, checked_history
from dripstone.results import RunResult
from dripstone.run.loop import Run
from dripstone.run.options import RunOptions
from dripstone.run.prepared import PreparedAgent
from dripstone.run.traces import log
from dripstone.sources.source import Prompt
from dripstone.streams.producer import Producer
from dripstone.streams.stream import Stream


@dataclass(frozen=True, slots=True)
class Paused:
    """On the channel beside the outcomes: why the batch waits, or None once it goes on."""

    cause: str | None


class Pages(NamedTuple):
    """On the channel too: how far the long sources are that are under way."""

    done: float
    total: int


class Pool(Producer):
    """Runs `concurrency` prompts at a time. Outcomes leave in the order in which they finish."""

    def __init__(
        self, prepared: PreparedAgent, run_options: RunOptions, options: MapOptions
    ) -> None:
        super().__init__(capacity=0)  # the batch bounds it, by how far it reads ahead
        self.inbox: asyncio.Queue[tuple[int, Prompt | Exception] | None] = asyncio.Queue()
        """Prompts with their indexes, and then None."""
        self.source_error: Exception | None = None
        """What a blocking source raised. The prompts that it did give are finished first."""
        self._prepared, self._history = prepared, checked_history(options.get("history") or ())
        if options.get("max_cost") is not None:
            prepared.require_prices()
        self._budget = budget = Budget(options)
        paced = {**options, "concurrency": _within_file_limit(options["concurrency"])}
        self._options = shared_pace(
            prepared, run_options, paced, budget, lambda cause: self._deliver(Paused(cause))
        )
        assert self._options.gate is not None
        self._gate, self.concurrency = self._options.gate, self._options.gate.width
        self._pages: dict[int, tuple[float, int]] = {}  # of each source that is being read in parts
        path, key = options.get("journal"), options.get("journal_key")
        self._journal = None if path is None else Journal(path, prepared, run_options, key)
        self._stopped_by: Exception | None = None
        self._source: AsyncIterator[Prompt | Exception] | None = None
        self.wanted = asyncio.Semaphore(0)
        """Released once for each prompt that may be drawn from an async source."""

    def draw_from(self, source: AsyncIterator[Prompt | Exception]) -> None:
        """Such a source is read in a task of its own, so that its waits hold no outcome back."""
        self._source = source

    async def produce(self) -> None:
        tasks = []
        try:
            if self._journal:
                await self._journal.open()
            tasks = [asyncio.create_task(self._work()) for _ in range(self.concurrency)]
            workers = tasks.copy()
            if self._source:
                tasks.append(asyncio.create_task(self._draw(self._source)))
            done, _ = await asyncio.wait(workers, return_when=asyncio.FIRST_EXCEPTION)
            for worker in done:
                worker.result()
            if self._source and not self._stopped_by:
                await tasks[-1]  # raises what ended the source, now that its prompts are finished
        finally:
            await asyncio.gather(*(each for each in tasks if each.cancel()), return_exceptions=True)
            if self._journal:
                self._journal.close()
        if error := self._stopped_by or self.source_error:
            raise error

    async def _draw(self, source: AsyncIterator[Prompt | Exception]) -> None:
        index = 0
        try:
            while await self.wanted.acquire():
                self.inbox.put_nowait((index, await anext(source)))
                index += 1
        except StopAsyncIteration:
            pass
        finally:
            self.inbox.put_nowait(None)

    async def _work(self) -> None:
        while (entry := await self.inbox.get()) and not self._stopped_by:
            outcome = await self._outcome(*entry)
            if (
                outcome.error
                and outcome.error is not entry[1]
                and self._dooms_the_rest(outcome.error)
            ):
                if outcome.usage.total:  # it has no outcome, but was paid for
                    self._deliver(outcome.usage)
                self._stop(outcome.error)
            else:
                self._deliver(outcome)
        self.inbox.put_nowait(None)  # for the next worker

    def _stop(self, error: Exception) -> None:
        """Send nothing more. Requests that are under way are paid for, so they may finish."""
        if self._stopped_by is None:
            self._stopped_by = error
            assert isinstance(error, DripstoneError)
            self._budget.doom = self._budget.doom or copy.copy(error)
            self.inbox.put_nowait(None)

    def _deliver(self, event: Outcome[Any] | Paused | Pages | Usage) -> None:
        if self.channel.wanted:
            self.channel.events.append(event)
            self.channel.notify()

    async def _outcome(self, index: int, prompt: Prompt | Exception) -> Outcome[Any]:
        if isinstance(prompt, Exception):
            return Outcome(index, error=prompt, prompt=prompt)
        try:
            conversation = Conversation(self._history, prompt)
            entry = self._journal and await self._journal.look_up(conversation)
            if entry and entry.result:
                return Outcome(index, entry.result, from_journal=True, prompt=prompt)
            options = self._options
            if conversation.sources:
                options = replace(options, on_progress=partial(self._report_pages, index))
            run = run_of(self._prepared, conversation, options, entry.parts if entry else None)
            # A run with a source takes a turn for each of its calls.
            async with nullcontext() if isinstance(run, SourceRun) else self._gate:
                result = await Stream[Any, Any](run).collect()
        except Exception as error:
            return Outcome(index, error=error, prompt=prompt)
        finally:
            if self._pages.pop(index, None):
                self._report_pages()
        if self._journal and entry:
            try:
                await save_result(self._journal, entry, run, conversation, result)
            except JournalError as error:  # this result is still good, but no more can be kept
                self._stop(error)
        return Outcome(index, result, prompt=prompt)

    def _report_pages(self, index: int | None = None, done: float = 0, total: int = 0) -> None:
        if index is not None:
            self._pages[index] = done, total
        counts = self._pages.values()
        self._deliver(Pages(sum(done for done, _ in counts), sum(total for _, total in counts)))

    def _dooms_the_rest(self, error: Exception) -> bool:
        if error is self._budget.doom or error in self._budget.endings:
            return True
        if isinstance(error, ProviderError):
            # A repair has a schema of its own, so a refusal of that says nothing about the others.
            in_correction = error.status == 400 and error.attempts
            return error.permanent and not in_correction
        return isinstance(error, ConfigurationError) and not isinstance(error, PromptError)


async def save_result(
    journal: Journal,
    entry: Entry,
    run: Run | SourceRun,
    conversation: Conversation,
    result: RunResult[Any],
) -> None:
    """Store a finished run's answer, with the evidence that could not be found again from it."""
    spans = run.spans if isinstance(run, SourceRun) else None
    evidence = evidence_of(spans, run.quotations, conversation.sources)
    await journal.save(entry, result, run.data, evidence)


def _within_file_limit(concurrency: int) -> int:
    """Each request needs a socket, and the journal, the inputs and the output need files too."""
    with suppress(ImportError, OSError):  # Windows has no such limit
        import resource

        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        free = limit - len(os.listdir("/dev/fd"))
        if limit != resource.RLIM_INFINITY and concurrency > (most := max(free * 3 // 4 - 16, 1)):
            log.warning("Running %d at a time, since only %d files may be open", most, limit)
            return most
    return concurrency
