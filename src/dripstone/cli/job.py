"""What the arguments of `dripstone extract` stand for: the agent, its inputs and its output."""

import json
import os
from argparse import Namespace
from pathlib import Path
from typing import IO, Any

from rich.console import Console

from dripstone.agent import Agent
from dripstone.attempts import clip, dotted
from dripstone.cli.destination import Destination, holds_records_of
from dripstone.cli.exits import FileError, printable
from dripstone.cli.inputs import STDIN, Loader, list_files
from dripstone.cli.outputs import CsvWriter, JsonWriter, Writer
from dripstone.cli.schemas import load_schema, schema_files
from dripstone.errors import ConfigurationError
from dripstone.limits import Limits
from dripstone.messages import Part, Prompt
from dripstone.output.output_type import output_type
from dripstone.output.serialise import as_json_data
from dripstone.output.shapes import Record
from dripstone.results import RunResult

_FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}


class Job:
    def __init__(self, arguments: Namespace) -> None:
        self.arguments = arguments
        self.inputs: list[str] = arguments.inputs or [STDIN]
        self.is_single = len(self.inputs) == 1 and not (
            arguments.column or arguments.journal or os.path.isdir(self.inputs[0])
        )
        self.is_local = arguments.model.startswith("local/")
        self.console = Console(
            stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True
        )
        self.agent = Agent(
            arguments.model,
            name="extract",
            output_model=load_schema(arguments.schema),
            system_prompt=arguments.prompt,
            base_url=arguments.base_url,
            max_tokens=arguments.max_tokens,
            drop_invalid=arguments.drop_invalid,
            max_iter=arguments.max_iter,
            limits=Limits(max_total_tokens=arguments.max_total_tokens if self.is_single else None),
        )
        self._output = output_type(self.agent.output_model)
        self.destination = Destination(arguments.output)
        self.files = self._documents()
        # Most servers that only claim to be compatible take no PDFs.
        unknown_server = arguments.model.startswith("chat/")
        sends_pdfs = self.agent.model_capabilities.documents and not unknown_server
        self.loader = Loader(
            arguments.column, arguments.encoding, sends_pdfs, arguments.skip_scanned_pages
        )

    def _documents(self) -> list[str]:
        """The files to read. Those that this run writes are left out, unless they are documents."""
        name, destination = self.arguments.journal, self.destination
        journal = [Path(name + end).resolve() for end in ("", "-wal", "-shm") if name]
        outputs = [destination.path, destination.partial] if destination.partial else []
        written = {_identity(path) for path in (*outputs, *journal) if path}
        read = [*self.inputs, *schema_files(self.arguments.schema)]
        if written & {*map(_identity, read)} or set(outputs) & set(journal):
            raise ConfigurationError(
                "The inputs, the schema, --output and --journal must be different files."
            )
        files = []
        for file in list_files(self.inputs, self.say):
            if not written or _identity(file) not in written:
                files.append(file)
            elif Path(file).resolve() not in journal and not holds_records_of(
                Path(file), self.inputs
            ):
                raise ConfigurationError(
                    f"--output would replace {file}, which is one of the inputs.",
                    "name a file outside the folder that is read",
                )
        if not files:
            raise FileError(f"{', '.join(self.inputs)} holds no files.", "check the folder's name")
        return files

    def prompt(self, content: Part) -> Prompt:
        what = "every matching item" if self.arguments.many else "the data"
        lead = f"Extract {what} from this document."
        return f"{lead}\n\n{content}" if isinstance(content, str) else [lead, content]

    def records(self, source: str, result: RunResult[Any]) -> list[Any]:
        for repair in (each for attempt in result.attempts for each in attempt.repairs):
            if repair.kind == "withdrawn":
                item = clip(json.dumps(repair.before, ensure_ascii=False), 200)
                self.say(f"{source}: left out {dotted(repair.path)}: {item}")
        outputs = result.output if self.arguments.many else [result.output]
        return [as_json_data(each, self._output, by_alias=None) for each in outputs]

    def writer(self, file: IO[str]) -> Writer:
        suffix = Path(self.arguments.output or "").suffix.lower()
        kind = self.arguments.format or _FORMATS.get(suffix, "json")
        if kind != "csv":
            return Writer(file) if kind == "jsonl" else JsonWriter(file)
        shape = self._output.shape
        fields = shape.fields.values() if isinstance(shape, Record) else ()
        return CsvWriter(file, [field.keys[0] for field in fields])

    def say(self, text: str) -> None:
        self.console.print(printable(text))


def _identity(path: str | Path) -> object:
    """The same for one file under any of its names, links and letter cases."""
    try:
        status = os.stat(path)
    except OSError:
        return Path(path).resolve()
    return status.st_dev, status.st_ino
