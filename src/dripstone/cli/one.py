"""A run over one document: a stream, with a journal if the document is long."""

from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Any

from dripstone.attempts import spent
from dripstone.batch.outcomes import Outcome
from dripstone.cli.answers import Answers
from dripstone.cli.exits import Exit, FileError, may_pass
from dripstone.cli.job import Job
from dripstone.cli.live import watch
from dripstone.cli.quotes import Quotes
from dripstone.cli.resuming import OwnJournal, how_to_go_on
from dripstone.errors import DripstoneError
from dripstone.journal.journal import Journal
from dripstone.journal.records import evidence_of
from dripstone.output.serialise import as_json_data, as_json_text
from dripstone.parts.run import SourceRun
from dripstone.prompts import Conversation
from dripstone.results import RunResult
from dripstone.streams.stream import Stream


class JournalledRun(SourceRun):
    """It opens the journal itself, since SQLite ties a connection to the thread that made it."""

    def __init__(self, job: Job, conversation: Conversation, path: Path) -> None:
        super().__init__(job.prepared, conversation, job.options)
        self._journal = Journal(path, job.prepared, job.options, None)

    async def produce(self) -> RunResult[Any]:
        with closing(self._journal) as journal:
            await journal.open()
            entry = await journal.look_up(self._conversation)
            if entry.result:  # an earlier run got this far, but could not write its output
                return entry.result
            self._asker.journal = entry.parts
            result = await super().produce()
            evidence = evidence_of(self.spans, self.quotations, self._conversation.sources)
            await journal.save(entry, result, self.data, evidence)
            return result


class OneDocument:
    def __init__(self, job: Job, file: IO[str], answers: Answers) -> None:
        self._job, self._file, self._answers = job, file, answers
        (self._document,) = job.documents
        self._own: OwnJournal | None = None

    def run(self) -> Exit:
        try:
            self._write(self._extract(), complete=True)
            self._job.missing.save()
        except (DripstoneError, OSError, KeyboardInterrupt) as error:
            if self._own and not self._own.delete_if_empty():
                error.add_note(how_to_go_on("parts", self._own.path, may_pass(error)))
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
            run = self._run_of(Conversation((), prompt))
            with Stream[Any, Any](run, job.prepared.output, job.options.many) as stream:
                if job.console.is_terminal:
                    watch(stream, job.console, is_split=self._own is not None)
                result = stream.collect_sync()
        except DripstoneError as error:
            self._answers.add(name, Outcome(0, error=error, prompt=prompt))
            if run and run.pages and error.items:
                self._keep_items_of(error)
            raise
        finally:
            job.say_notes(source)
        records = self._answers.add(name, Outcome(0, result, prompt=prompt))
        if result.usage.cost is not None:
            job.say(f"{spent(result.usage)}.")
        return records

    def _run_of(self, conversation: Conversation) -> SourceRun:
        job = self._job
        if job.part_size(conversation) is None:
            return SourceRun(job.prepared, conversation, job.options)
        self._own = OwnJournal(job.arguments, job.inputs)
        return JournalledRun(job, conversation, self._own.path)

    def _keep_items_of(self, error: DripstoneError) -> None:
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
