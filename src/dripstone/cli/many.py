"""A run over many documents: a batch, its records and failures, and what to do after it."""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Any

from dripstone.attempts import spent
from dripstone.batch.bar import Bar
from dripstone.batch.options import MAX_OUTAGE
from dripstone.batch.outcomes import Progress
from dripstone.cli.answers import Answers
from dripstone.cli.documents import Document
from dripstone.cli.exits import (
    Exit,
    FileError,
    exit_for,
    explain,
    may_be_temporary,
    say,
    say_pause,
    without_name,
)
from dripstone.cli.inputs import say_notes
from dripstone.cli.job import Job
from dripstone.cli.quotes import Quotes
from dripstone.cli.resuming import CommandJournal, holds_parts, how_to_go_on
from dripstone.errors import DripstoneError
from dripstone.sources.source import Prompt, Source


class ManyDocuments:
    def __init__(self, job: Job, file: IO[str], answers: Answers) -> None:
        self._answers = answers
        self._job, self._file, self._writer = job, file, job.writer(file)
        named = job.arguments.journal
        self._own = None if named else CommandJournal(job.arguments, job.inputs)
        self._journal = self._own.create() if self._own else Path(named)
        self._unfinished = dict(enumerate(job.documents))
        self._sources: dict[int, Source] = {}  # of the documents that are under way
        self._progress = Progress()
        self._last_failure = Exit.OK
        self._rerun_may_help = False

    def run(self) -> Exit:
        try:
            self._extract()
            return self._conclude()
        except (DripstoneError, OSError, KeyboardInterrupt) as error:
            if self._progress.usage.total:
                error.add_note(f"So far, {spent(self._progress.usage)}.")
            has_documents = self._progress.done > self._progress.failed
            if has_documents or isinstance(error, KeyboardInterrupt) or holds_parts(self._journal):
                error.add_note(self._how_to_go_on(may_be_temporary(error)))
            raise

    def _extract(self) -> None:
        """Run the batch. If it ends early, leave valid output and list what was not reached."""
        try:
            self._run_batch()
        except BaseException as error:
            # After a failed write, what was written may end in the middle of a record.
            with suppress(OSError, FileError):  # it is the first error that matters
                if self._writer.count and not isinstance(error, FileError):
                    self._writer.close()
                    if isinstance(error, DripstoneError):
                        self._job.keep(self._file, complete=False)
            self._account_for_the_rest(error)
            raise

    def _account_for_the_rest(self, error: BaseException) -> None:
        if exit_for(error) is Exit.USAGE and not self._progress.done:  # the batch never began
            return
        missing = self._job.missing
        reason = error.cause if isinstance(error, DripstoneError) else "The run was stopped."
        for document in self._unfinished.values():
            missing.add(document.source, "not reached", reason)
        missing.summarise()
        # The list goes with the records, and a run that is interrupted or cannot write keeps none.
        if isinstance(error, DripstoneError) and not isinstance(error, FileError):
            with suppress(FileError):
                missing.save()

    def _conclude(self) -> Exit:
        """After a batch that ran to its end: sum up, keep the output, and choose the exit code."""
        job, done, failed = self._job, self._progress.done, self._progress.failed
        say(f"{done - failed} of {done} documents done, {spent(self._progress.usage)}.")
        job.missing.summarise()
        if failed == done:
            job.missing.save()
            if holds_parts(self._journal):
                say(self._how_to_go_on(self._rerun_may_help))
            return self._last_failure
        with job.destination.writing():
            self._writer.close()
            job.keep(self._file, complete=not failed)
        job.missing.save()
        if failed:
            say(self._how_to_go_on(self._rerun_may_help))
            return Exit.SOME_FAILED
        if self._own:
            self._own.delete(done)
        return Exit.OK

    def _how_to_go_on(self, rerun_may_help: bool) -> str:
        what = "documents and parts" if holds_parts(self._journal) else "documents"
        return how_to_go_on(what, self._journal, rerun_may_help)

    def _run_batch(self) -> None:
        job, arguments = self._job, self._job.arguments
        self._bar = Bar(len(job.documents), job.terminal)
        with closing(self._bar):
            batch = job.agent.map(
                self._prompts(),
                many=bool(arguments.many),
                concurrency=job.concurrency,
                merge_on=arguments.merge_on,
                journal=self._journal,
                progress=self._report,
                timeout=arguments.timeout,
                max_outage=self._max_outage,
                **job.rate_caps,
                **job.budgets,
            )
            with batch:
                for outcome in batch:
                    document = self._unfinished.pop(outcome.index)
                    name = document.source
                    say_notes(self._sources.pop(outcome.index, None))
                    if outcome.error:
                        self._last_failure = exit_for(outcome.error)
                        self._rerun_may_help |= may_be_temporary(outcome.error)
                        job.missing.add(name, "failed", without_name(name, explain(outcome.error)))
                    self._write(document, self._answers.add(name, outcome))

    def _write(self, document: Document, records: list[tuple[Any, Quotes]]) -> None:
        with self._job.destination.writing():
            for record in records:
                self._writer.write(document, *record)
            self._file.flush()

    def _prompts(self) -> Iterator[Prompt | Exception]:
        job = self._job
        for index, document in enumerate(job.documents):
            try:
                self._sources[index] = job.loader.source(document)
            except DripstoneError as error:
                yield error
            else:
                yield job.prompt(self._sources[index])

    @property
    def _max_outage(self) -> float:
        stated: float | None = self._job.arguments.max_outage
        return MAX_OUTAGE if stated is None else stated

    def _report(self, now: Progress) -> None:
        if now.paused != self._progress.paused:
            say_pause(self._max_outage, now.paused)
        self._progress = now
        self._bar(now)
