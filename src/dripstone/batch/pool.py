"""The workers of a batch. They take prompts from an inbox, and put outcomes on the channel."""

import asyncio
from dataclasses import replace
from typing import Any

from dripstone.batch.options import MapOptions
from dripstone.batch.outcomes import Outcome
from dripstone.batch.pacing import SharedPacing
from dripstone.errors import ConfigurationError, PromptError, ProviderError
from dripstone.journal.keys import Keys
from dripstone.journal.records import read_record, write_record
from dripstone.journal.store import Journal
from dripstone.messages import Prompt
from dripstone.prompts import conversation
from dripstone.run.loop import Run
from dripstone.run.options import RunOptions
from dripstone.run.prepared import PreparedAgent
from dripstone.streams.producer import Producer
from dripstone.streams.stream import Stream

UNREACHABLE_AFTER = 8  # prompts in a row that got no connection, retries included


class Pool(Producer):
    def __init__(
        self, prepared: PreparedAgent, run_options: RunOptions, options: MapOptions
    ) -> None:
        super().__init__(capacity=0)  # the batch bounds it, by how far it reads ahead
        self.inbox: asyncio.Queue[tuple[int, Prompt | Exception] | None] = asyncio.Queue()
        """Prompts with their indexes, and then None."""
        self._prepared, self._pacing = prepared, SharedPacing(options)
        self._options = replace(run_options, pacing=self._pacing)
        self._concurrency, self._ordered = options["concurrency"], options["ordered"]
        self._journal_path = journal = options.get("journal")
        self._journal: Journal | None = None
        self._keys = Keys(prepared, run_options) if journal is not None else None
        self._early: dict[int, Outcome[Any]] = {}
        self._next_index = 0
        self._unreachable = 0

    async def produce(self) -> None:
        if self._journal_path is not None:
            self._journal = Journal(self._journal_path)
        workers = [asyncio.create_task(self._work()) for _ in range(self._concurrency)]
        try:
            await asyncio.gather(*workers)
        finally:
            await asyncio.gather(
                *(each for each in workers if each.cancel()), return_exceptions=True
            )
            if self._journal:
                self._journal.close()
            for index in sorted(self._early):  # paid for, so not lost with the batch
                self._deliver(self._early[index])

    async def _work(self) -> None:
        while entry := await self.inbox.get():
            outcome = await self._outcome(*entry)
            if outcome.error is not None and self._dooms_the_rest(outcome.error):
                raise outcome.error
            if not self._ordered:
                self._deliver(outcome)
                continue
            self._early[outcome.index] = outcome
            while self._next_index in self._early:
                self._deliver(self._early.pop(self._next_index))
                self._next_index += 1
        self.inbox.put_nowait(None)  # for the next worker

    def _deliver(self, outcome: Outcome[Any]) -> None:
        if self.channel.wanted:
            self.channel.events.append(outcome)
            self.channel.notify()

    async def _outcome(self, index: int, prompt: Prompt | Exception) -> Outcome[Any]:
        if isinstance(prompt, Exception):
            return Outcome(index, error=prompt)
        try:
            messages = conversation((), prompt)
        except PromptError as error:
            return Outcome(index, error=error)
        if self._journal and self._keys:
            key = self._keys.of(messages[0])
            occurrence, record = self._journal.find(key)
            if record and (
                stored := read_record(record, messages[0], self._prepared.output, self._options)
            ):
                return Outcome(index, stored, from_journal=True)
        run = Run(self._prepared, messages, self._options)
        try:
            result = await Stream[Any, Any](run).collect()
        except Exception as error:
            return Outcome(index, error=error)
        self._unreachable = 0
        if self._journal:
            self._journal.save(key, occurrence, write_record(result, run.data))
        return Outcome(index, result)

    def _dooms_the_rest(self, error: Exception) -> bool:
        if error is self._pacing.doom:
            return True
        if isinstance(error, ProviderError):
            self._unreachable += error.code == "connection" and not error.attempts
            in_correction = error.status == 400 and error.attempts  # its schema is its own
            return (error.permanent and not in_correction) or self._unreachable >= UNREACHABLE_AFTER
        return isinstance(error, ConfigurationError) and not isinstance(error, PromptError)
