"""What the arguments of `dripstone extract` stand for: the agent, its inputs and its output."""

import json
import os
from argparse import Namespace
from pathlib import Path
from typing import IO, Any

from rich.console import Console

from dripstone.agent import Agent
from dripstone.attempts import clip, dotted
from dripstone.cli.exits import printable
from dripstone.cli.inputs import STDIN, Loader, list_files
from dripstone.cli.outputs import CsvWriter, Destination, JsonWriter, Writer
from dripstone.cli.schemas import load_schema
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
        self.files = list_files(self.inputs, self._own_files())
        # Most servers that only claim to be compatible take no PDFs.
        unknown_server = arguments.model.startswith("chat/")
        sends_pdfs = self.agent.model_capabilities.documents and not unknown_server
        self.loader = Loader(
            arguments.column, arguments.encoding, sends_pdfs, arguments.skip_scanned_pages
        )

    def _own_files(self) -> set[Path]:
        """Those that this run writes, and so must not read."""
        name, destination = self.arguments.journal, self.destination
        journal = [Path(name + end).resolve() for end in ("", "-wal", "-shm") if name]
        own = {path for path in (destination.path, destination.aside, *journal) if path}
        if own & {Path(given).resolve() for given in self.inputs} or destination.path in journal:
            raise ConfigurationError("The inputs, --output and --journal must be different files.")
        return own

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
