"""`dripstone extract`."""

import hashlib
import json
import os
import sys
from argparse import Namespace
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import IO, Any

from rich.console import Console

from dripstone.agent import Agent
from dripstone.batch.bar import Bar
from dripstone.cli.exits import Exit, FileError, exit_for, explain, printable
from dripstone.cli.inputs import STDIN, Loader, list_files
from dripstone.cli.live import watch
from dripstone.cli.outputs import CsvWriter, Destination, JsonWriter, Writer, with_source
from dripstone.cli.schemas import load_schema
from dripstone.errors import ConfigurationError, DripstoneError
from dripstone.limits import Limits
from dripstone.messages import Part, Prompt
from dripstone.output.output_type import output_type
from dripstone.output.shapes import Record
from dripstone.results import RunResult, clip, dotted

_FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}


def extract(arguments: Namespace) -> int:
    if not arguments.inputs and sys.stdin.isatty():
        raise ConfigurationError("Name a file or a folder to read, or pipe text in.")
    return Extraction(arguments).run()


class Extraction:
    def __init__(self, arguments: Namespace) -> None:
        self._arguments = arguments
        self._inputs: list[str] = arguments.inputs or [STDIN]
        self._single = len(self._inputs) == 1 and not (
            arguments.column or os.path.isdir(self._inputs[0])
        )
        self._console = Console(
            stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True
        )
        self._agent = Agent(
            arguments.model,
            name="extract",
            output_model=load_schema(arguments.schema),
            system_prompt=arguments.prompt,
            base_url=arguments.base_url,
            max_tokens=arguments.max_tokens,
            max_iter=arguments.max_iter,
            limits=Limits(max_total_tokens=arguments.max_total_tokens if self._single else None),
        )
        self._output = output_type(self._agent.output_model)
        self._destination = Destination(arguments.output)
        # Most servers that only claim to be compatible take no PDFs.
        sends_pdfs = self._agent.model_capabilities.documents and not arguments.model.startswith(
            "chat/"
        )
        self._loader = Loader(
            arguments.column, arguments.encoding, sends_pdfs, arguments.skip_scanned_pages
        )

    def run(self) -> Exit:
        arguments, destination = self._arguments, self._destination
        journal = [
            Path(arguments.journal + end).resolve()
            for end in ("", "-wal", "-shm")
            if arguments.journal
        ]
        own = {path for path in (destination.path, destination.aside, *journal) if path}
        if own & {Path(given).resolve() for given in self._inputs} or destination.path in journal:
            raise ConfigurationError("The inputs, --output and --journal must be different files.")
        files = list_files(self._inputs, own)
        if arguments.model.startswith("local/") and self._console.is_terminal:
            self._say(f"Loading {arguments.model.removeprefix('local/')}, on this machine…")
        with destination.open() as file:
            if self._single and not arguments.journal:
                return self._one(files, file)
            return self._all(files, file)

    def _one(self, files: list[str], file: IO[str]) -> Exit:
        ((source, content),) = self._loader.documents(files)
        if isinstance(content, DripstoneError):
            raise FileError(f"{source}: {content}")
        start = self._agent.stream_iterable if self._arguments.many else self._agent.stream_partial
        with start(self._prompt(content), timeout=self._arguments.timeout) as stream:
            if self._console.is_terminal:
                watch(stream, self._console)
            result: RunResult[Any] = stream.collect_sync()
        values = self._values(source, result)
        if self._arguments.format or self._arguments.output:
            with closing(self._writer(file)) as writer:
                for value in values:
                    writer.write(with_source(source, value))
        else:
            answer = values if self._arguments.many else values[0]
            print(json.dumps(answer, indent=2, ensure_ascii=False), file=file)
        self._destination.keep(complete=True)
        return Exit.OK

    def _all(self, files: list[str], file: IO[str]) -> Exit:
        arguments = self._arguments
        journal = Path(arguments.journal) if arguments.journal else self._own_journal()
        sources: deque[str] = deque()

        def prompts() -> Iterator[Prompt | Exception]:
            for source, content in self._loader.documents(files):
                sources.append(source)
                yield content if isinstance(content, Exception) else self._prompt(content)

        batch = self._agent.map(
            prompts(),
            many=bool(arguments.many),
            concurrency=arguments.concurrency
            if arguments.concurrency is not None
            else 1
            if arguments.model.startswith("local/")
            else 8,
            journal=journal,
            timeout=arguments.timeout,
            requests_per_minute=arguments.requests_per_minute,
            tokens_per_minute=arguments.tokens_per_minute,
            max_total_tokens=arguments.max_total_tokens,
        )
        again = f"Run the same command again to resume: finished documents are kept in {journal}"
        code, writer = Exit.OK, self._writer(file)
        try:
            with closing(Bar(self._count(files), self._console)) as bar, batch:
                for outcome in batch:
                    source = sources.popleft()
                    if outcome.error:
                        code = exit_for(outcome.error)
                        self._say(f"{source}: {explain(outcome.error)}")
                    for value in self._values(source, outcome.result) if outcome.result else ():
                        writer.write(with_source(source, value))
                    file.flush()
                    bar(batch.progress)
        except (DripstoneError, KeyboardInterrupt) as error:
            if batch.progress.done or isinstance(error, KeyboardInterrupt):
                error.add_note(again)
            raise
        finally:
            if writer.count:
                writer.close()
        done, failed = batch.progress.done, batch.progress.failed
        if not done:
            raise FileError("The table has no rows below its header.")
        self._say(
            f"{done - failed} of {done} documents done, {batch.progress.usage.total:,} tokens used."
        )
        if failed == done:
            return code
        if not writer.count:
            writer.close()
        target = self._destination.keep(complete=not failed)
        if target != self._destination.path:
            self._say(f"{arguments.output} is unchanged. The accepted records are in {target}.")
        if failed:
            self._say(again)
        elif not arguments.journal:
            journal.unlink()
        return Exit.SOME_FAILED if failed else Exit.OK

    def _own_journal(self) -> Path:
        """Kept until a run has no failures, so that no interruption loses what was paid for."""
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "dripstone")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        job = [os.getcwd(), self._inputs, self._arguments.schema, self._arguments.output]
        return folder / f"{hashlib.sha256(json.dumps(job).encode()).hexdigest()[:16]}.journal"

    def _count(self, files: list[str]) -> int | None:
        if not self._arguments.column:
            return len(files)
        rereadable = self._console.is_terminal and all(map(os.path.isfile, files))
        return sum(1 for _ in self._loader.documents(files)) if rereadable else None

    def _prompt(self, content: Part) -> Prompt:
        what = "every matching item" if self._arguments.many else "the data"
        lead = f"Extract {what} from this document."
        return f"{lead}\n\n{content}" if isinstance(content, str) else [lead, content]

    def _values(self, source: str, result: RunResult[Any]) -> list[Any]:
        for repair in (each for attempt in result.attempts for each in attempt.repairs):
            if repair.kind == "withdrawn":
                item = clip(json.dumps(repair.before, ensure_ascii=False), 200)
                self._say(f"{source}: the model withdrew item {dotted(repair.path)}: {item}")
        outputs = result.output if self._arguments.many else [result.output]
        return [self._output.adapter.dump_python(each, mode="json") for each in outputs]

    def _writer(self, file: IO[str]) -> Writer:
        suffix = Path(self._arguments.output or "").suffix.lower()
        kind = self._arguments.format or _FORMATS.get(suffix, "json")
        if kind != "csv":
            return Writer(file) if kind == "jsonl" else JsonWriter(file)
        shape = self._output.shape
        fields = shape.fields.values() if isinstance(shape, Record) else ()
        return CsvWriter(file, [field.keys[0] for field in fields])

    def _say(self, text: str) -> None:
        self._console.print(printable(text))
