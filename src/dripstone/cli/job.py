"""What the arguments of `dripstone extract` stand for: the agent, its inputs and its output."""

import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import IO, TYPE_CHECKING

from dripstone.agent import UNSET, Agent
from dripstone.cli.arguments import FORMATS
from dripstone.cli.columns import Columns
from dripstone.cli.destination import Destination, first_source, holds_records_of, identity
from dripstone.cli.documents import Document
from dripstone.cli.exits import FileError, say
from dripstone.cli.inputs import STDIN, Loader, list_files
from dripstone.cli.missing import Missing, is_missing_list
from dripstone.cli.outputs import CsvWriter, JsonWriter, TsvWriter, Writer
from dripstone.cli.schemas import load_schema, schema_files
from dripstone.cli.tables import TableReader
from dripstone.errors import ConfigurationError
from dripstone.limits import Limits, require_positive
from dripstone.output.output_type import output_type
from dripstone.pacing.shared import with_shared_pace
from dripstone.parts.run import part_size
from dripstone.prompts import Conversation
from dripstone.sources.source import Prompt, Source

if TYPE_CHECKING:
    from rich.console import Console

STDIN_FD, STDOUT_FD, STDERR_FD = 0, 1, 2
_ENDINGS = {f".{name}": name for name in FORMATS} | {".ndjson": "jsonl", "": "json"}
_WRITERS = {"json": JsonWriter, "jsonl": Writer, "csv": CsvWriter, "tsv": TsvWriter}


class Job:
    """Built before any call, so that a wrong option or an unsafe output costs nothing."""

    def __init__(self, arguments: Namespace) -> None:
        self.arguments = arguments
        self.inputs: list[str] = arguments.inputs or [STDIN]
        is_alone = len(self.inputs) == 1 and not (arguments.column or os.path.isdir(self.inputs[0]))
        self.is_single = is_alone and not arguments.journal
        """Whether it runs as one stream (`one`), and not as a batch (`many`)."""
        self.is_local = arguments.model.startswith("local/")
        self.terminal = _terminal()
        self.budgets = {name: getattr(arguments, name) for name in ("max_total_tokens", "max_cost")}
        self.rate_caps = {
            name: getattr(arguments, name) for name in ("requests_per_minute", "tokens_per_minute")
        }
        usual = Limits().max_concurrent_parts if self.is_single else 8
        self.concurrency = usual if arguments.concurrency is None else arguments.concurrency
        require_positive("concurrency", self.concurrency)
        own_budgets = self.budgets if self.is_single else {}  # a batch keeps one for all
        self.agent = Agent(
            arguments.model,
            name="extract",
            output_model=load_schema(arguments.schema),
            system_prompt=arguments.prompt,
            base_url=arguments.base_url,
            temperature=arguments.temperature,
            max_tokens=arguments.max_tokens,
            drop_invalid=arguments.drop_invalid,
            max_iter=arguments.max_iter,
            fallback=arguments.fallback or (),
            limits=Limits(max_concurrent_parts=self.concurrency, **own_budgets),
        )
        self.prepared = self.agent._prepared
        self.options = self.agent._options(
            None, arguments.timeout, UNSET, arguments.merge_on, many=arguments.many
        )
        self.output = output_type(self.agent.output_model)
        self.destination = Destination(arguments.output)
        self.missing = Missing(self.destination)
        self.loader = Loader(
            arguments.encoding,
            arguments.skip_scanned_pages,
            not arguments.no_evidence,
            arguments.pages,
            arguments.part_size,
            is_alone,
        )
        found = self._files()
        self._format = arguments.format or self._format_by_name()
        if self._format == "xlsx" and arguments.output in (None, "-") and sys.stdout.isatty():
            raise ConfigurationError("A workbook cannot be shown here.", "name a file with -o")
        if arguments.column:  # every table is read first, since the output needs all their columns
            reader = TableReader(arguments.column, arguments.header_row, arguments.trust_quotes)
            found = [row for table in found for row in self.loader.rows(table, reader)]
        own = dict.fromkeys(name for document in found for name in document.cells)
        self.columns = Columns(self.output.shape, own, arguments.explode, arguments.evidence)
        self.documents = [document for document in found if not document.passed_over]
        for document in found:
            if document.passed_over:
                self.missing.add(document.source, "passed over", document.passed_over)
        if not self.documents:
            remedy = "mend what was passed over" if found else "check the name"
            raise FileError(f"{', '.join(self.inputs)} holds no documents.", remedy)

    def _format_by_name(self) -> str:
        ending = Path(self.arguments.output or "").suffix.lower()
        if ending not in _ENDINGS and self.destination.path:
            raise ConfigurationError(
                f"--output cannot write a {ending} file.",
                f"end its name in one of .{', .'.join(FORMATS)}",
                "say what to write with --format",
            )
        return _ENDINGS.get(ending, "json")

    def _files(self) -> list[Document]:
        """The files to read, without the command's own schema, journal and outputs.

        Raises if an output would replace a file that is not the output of an earlier run.
        """
        name, partial = self.arguments.journal, self.destination.partial
        missing = self.destination.missing
        journal = {identity(name + end) for end in ("", "-wal", "-shm") if name}
        outputs = {identity(path) for path in (self.destination.path, partial, missing) if path}
        schema = {*map(identity, schema_files(self.arguments.schema))}
        if outputs & (journal | schema) or journal & schema:
            raise ConfigurationError(
                "The schema, --output and --journal must be different files.", "rename one of them"
            )
        # The shell may be sending our own output or messages into a folder that is read.
        own = journal | {identity(each) for each in (STDOUT_FD, STDERR_FD) if os.path.isfile(each)}
        named, files = set(self.inputs), []
        for document in list_files(self.inputs):
            file = document.path or document.source
            found = identity(STDIN_FD if file == STDIN else file)
            if is_missing_list(file) and (found in outputs or named != {file}):
                continue
            if found in outputs and not document.passed_over:
                if file == STDIN or not holds_records_of(file, self.inputs):
                    raise ConfigurationError(
                        f"--output would replace {'stdin' if file == STDIN else file}, "
                        "which is one of the inputs.",
                        "give the output another name",
                    )
            elif found not in own | outputs and (found not in schema or file in named):
                files.append(document)
        if partial and first_source(partial) is None:
            raise ConfigurationError(
                f"A run with failures would replace {partial}, which does not hold records.",
                "move it",
                "give the output another name",
            )
        if missing and os.path.lexists(missing) and not is_missing_list(missing):
            raise ConfigurationError(
                f"The list of inputs without records would replace {missing}.",
                "move it",
                "give the output another name",
            )
        return files

    def prompt(self, content: Source) -> Prompt:
        what = "every matching item" if self.arguments.many else "the data"
        return [f"Extract {what} from this document.", content]

    def part_size(self, conversation: Conversation) -> int | None:
        """The size of a part if the document is split from the start, and otherwise None."""
        gate = with_shared_pace(self.prepared, self.options).gate
        assert gate is not None
        return part_size(self.prepared, conversation, gate.width, self.options.many)

    def keep(self, file: IO[str], complete: bool) -> None:
        """Put the records under their final name, and remove an earlier run's partial output."""
        target, partial = self.destination.keep(file, complete), self.destination.partial
        if target and not complete:
            say(f"{self.arguments.output} was not written. The accepted records are in {target}.")
        elif partial and partial.is_file() and holds_records_of(partial, self.inputs):
            partial.unlink()  # it is from an earlier try at what is now whole

    def writer(self, file: IO[str]) -> Writer:
        if self._format != "xlsx":
            return _WRITERS[self._format](file, self.columns)
        from dripstone.cli.workbook import WorkbookWriter  # its library is slow to load

        return WorkbookWriter(file, self.columns)


def _terminal() -> Console | None:
    """Rich's console if stderr is a terminal. Rich is slow to load, so a piped run does without."""
    may_be_forced = "FORCE_COLOR" in os.environ or "TTY_COMPATIBLE" in os.environ
    if not (may_be_forced or os.isatty(STDERR_FD)):
        return None
    from rich.console import Console

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    return console if console.is_terminal else None
