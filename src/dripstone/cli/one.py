"""A run over one document. It is a stream, so that a terminal can show the answer as it forms.

A document that is read in one call needs no journal. One that is read in parts has one, so that the
same command can resume it.
"""

from contextlib import ExitStack, suppress
from functools import partial
from typing import IO, TYPE_CHECKING, Any

from dripstone.attempts import spent
from dripstone.batch.outcomes import Outcome
from dripstone.cli.answers import Answers
from dripstone.cli.exits import Exit, FileError, may_be_temporary, say, say_pause
from dripstone.cli.inputs import say_notes
from dripstone.cli.job import Job
from dripstone.cli.quotes import Quotes
from dripstone.cli.resuming import CommandJournal, how_to_go_on
from dripstone.errors import DripstoneError, JournalError
from dripstone.limits import require_positive
from dripstone.output.serialise import as_json_data, as_json_text
from dripstone.pacing.budget import Budget
from dripstone.pacing.outage import LONGEST_HINT
from dripstone.pacing.shared import shared_pace
from dripstone.parts.asking import TOO_MUCH
from dripstone.parts.run import SourceRun
from dripstone.prompts import Conversation
from dripstone.results import RunResult
from dripstone.run.options import RunOptions
from dripstone.streams.stream import Stream

if TYPE_CHECKING:
    from dripstone.journal.journal import Entry


class JournalledRun(SourceRun):
    """A run that opens the command's journal once it is known to need one.

    That is at the start if the document is long or was left unfinished, and otherwise when it
    proves too much for one call. The run opens it itself, since SQLite ties a connection to the
    thread that made it.
    """

    def __init__(self, job: Job, conversation: Conversation) -> None:
        super().__init__(job.prepared, conversation, _paced(job))
        self._job, self._closing = job, ExitStack()
        self._entry: Entry | None = None
        self.is_split = job.part_size(conversation) is not None
        self.own = CommandJournal(job.arguments, job.inputs)
        self.has_journal = self.is_split or self.own.may_resume_parts
        if self.has_journal:
            self.own.create()

    async def produce(self) -> RunResult[Any]:
        with self._closing:
            # A result is there if an earlier run finished, but could not write its output.
            if self.has_journal and (stored := await self._open_journal()):
                return stored
            result = await super().produce()
            if self._entry:
                from dripstone.batch.pool import save_result

                await save_result(self._journal, self._entry, self, self._conversation, result)
            return result

    async def _in_one_call(self) -> RunResult[Any]:
        try:
            return await super()._in_one_call()
        except TOO_MUCH:
            if not self.has_journal:
                with suppress(FileError, JournalError):  # the parts can be read without one
                    self.own.create()
                    self.has_journal = True
                    await self._open_journal()
            raise

    async def _open_journal(self) -> RunResult[Any] | None:
        """Have each finished part saved from now on. Returns the document's result, if stored."""
        from dripstone.journal.journal import Journal

        self._journal = Journal(self.own.path, self._job.prepared, self._job.options, None)
        self._closing.callback(self._journal.close)
        await self._journal.open()
        self._entry = await self._journal.look_up(self._conversation)
        self._asker.journal = self._entry.parts
        return self._entry.result


def _paced(job: Job) -> RunOptions:
    """The run's options, paced as a batch is if the command caps its rate or its outages."""
    stated = {**job.rate_caps, "max_outage": job.arguments.max_outage}
    caps = {name: cap for name, cap in stated.items() if cap is not None}
    if not caps:
        return job.options
    for name, cap in caps.items():
        require_positive(name, cap)
    pace = {"concurrency": job.concurrency, "max_outage": LONGEST_HINT} | caps | job.budgets
    on_pause = partial(say_pause, pace["max_outage"])
    return shared_pace(job.prepared, job.options, pace, Budget(pace, "run"), on_pause)


class OneDocument:
    def __init__(self, job: Job, file: IO[str], answers: Answers) -> None:
        self._job, self._file, self._answers = job, file, answers
        (self._document,) = job.documents
        self._run: JournalledRun | None = None

    @property
    def _own(self) -> CommandJournal | None:
        """The command's journal, if this run has come to use it."""
        return self._run.own if self._run and self._run.has_journal else None

    def run(self) -> Exit:
        try:
            self._write(self._extract(), complete=True)
            self._job.missing.save()
        except (DripstoneError, OSError, KeyboardInterrupt) as error:
            if self._own and not self._own.delete_if_empty():
                error.add_note(how_to_go_on("parts", self._own.path, may_be_temporary(error)))
            raise
        if self._own:
            self._own.delete(1)
        return Exit.OK

    def _extract(self) -> list[tuple[Any, Quotes]]:
        job, name = self._job, self._document.source
        source = prompt = run = None
        try:
            source = job.loader.source(self._document)
            prompt = job.prompt(source)
            run = self._run = JournalledRun(job, Conversation((), prompt))
            with Stream[Any, Any](run, job.prepared.output, job.options.many) as stream:
                if job.terminal:
                    from dripstone.cli.live import watch  # it loads Rich

                    watch(stream, job.terminal, run.is_split)
                result = stream.collect_sync()
        except DripstoneError as error:
            self._answers.add(name, Outcome(0, error=error, prompt=prompt))
            if run and run.pages and error.items:
                self._keep_items_of(error)
            raise
        finally:
            say_notes(source)
        records = self._answers.add(name, Outcome(0, result, prompt=prompt))
        if result.usage.cost is not None:
            say(f"{spent(result.usage)}.")
        return records

    def _keep_items_of(self, error: DripstoneError) -> None:
        """When a split run fails, write the items of its finished parts as a partial output."""
        job, count = self._job, len(error.items)
        error.add_note(f"The finished parts have {count:,} valid item{'s' * (count != 1)}.")
        # Without --many they belong inside a record, and that was never made.
        if job.options.many and job.destination.partial:
            records = [(as_json_data(i, job.output, by_alias=None), Quotes()) for i in error.items]
            with suppress(FileError):  # it is the first error that matters
                self._write(records, complete=False)

    def _write(self, records: list[tuple[Any, Quotes]], complete: bool) -> None:
        job, arguments, file = self._job, self._job.arguments, self._file
        with job.destination.writing():
            if arguments.format or arguments.output or arguments.explode:
                writer = job.writer(file)
                for record in records:
                    writer.write(self._document, *record)
                writer.close()
            else:
                shown = [job.columns.with_evidence(*record) for record in records]
                print(as_json_text(shown if arguments.many else shown[0], indent=2), file=file)
            job.keep(file, complete)
