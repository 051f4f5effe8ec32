"""What the arguments of `dripstone extract` stand for: the agent, its inputs and its output."""

import json
import os
from argparse import Namespace
from pathlib import Path
from typing import IO, Any

from rich.console import Console

from dripstone.agent import Agent
from dripstone.attempts import clip, dotted
from dripstone.cli.destination import Destination, first_source, holds_records_of, identity
from dripstone.cli.exits import FileError, printable
from dripstone.cli.inputs import STDIN, Loader, list_files
from dripstone.cli.outputs import CsvWriter, JsonWriter, Writer
from dripstone.cli.schemas import load_schema, schema_files
from dripstone.errors import ConfigurationError
from dripstone.limits import Limits
from dripstone.output.output_type import output_type
from dripstone.output.serialise import as_json_data
from dripstone.output.shapes import Record
from dripstone.prompts import Prompt
from dripstone.results import RunResult
from dripstone.sources.source import Source

STDIN_FD, STDOUT_FD, STDERR_FD = 0, 1, 2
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
        self.budgets = {name: getattr(arguments, name) for name in ("max_total_tokens", "max_cost")}
        self.agent = Agent(
            arguments.model,
            name="extract",
            output_model=load_schema(arguments.schema),
            system_prompt=arguments.prompt,
            base_url=arguments.base_url,
            max_tokens=arguments.max_tokens,
            drop_invalid=arguments.drop_invalid,
            max_iter=arguments.max_iter,
            fallback=arguments.fallback or (),
            limits=Limits(**self.budgets) if self.is_single else Limits(),
        )
        self._output = output_type(self.agent.output_model)
        self.destination = Destination(arguments.output)
        self.files = self._documents()
        self.loader = Loader(
            arguments.column, arguments.encoding, arguments.skip_scanned_pages, self.say
        )

    def _documents(self) -> list[str]:
        """The files to read: those that were named or found, but for the command's own."""
        name, partial = self.arguments.journal, self.destination.partial
        journal = {identity(name + end) for end in ("", "-wal", "-shm") if name}
        outputs = {identity(path) for path in (self.destination.path, partial) if path}
        schema = {*map(identity, schema_files(self.arguments.schema))}
        if outputs & (journal | schema) or journal & schema:
            raise ConfigurationError(
                "The schema, --output and --journal must be different files.", "rename one of them"
            )
        # The shell may be sending our own output or messages into a folder that is read.
        own = journal | {identity(each) for each in (STDOUT_FD, STDERR_FD) if os.path.isfile(each)}
        named, files = set(self.inputs), []
        for file in list_files(self.inputs, self.say):
            found = identity(STDIN_FD if file == STDIN else file)
            if found in outputs:
                if file == STDIN or not holds_records_of(file, self.inputs):
                    raise ConfigurationError(
                        f"--output would replace {'stdin' if file == STDIN else file}, "
                        "which is one of the inputs.",
                        "give the output another name",
                    )
            elif found not in own and (found not in schema or file in named):
                files.append(file)
        if partial and first_source(partial) is None:
            raise ConfigurationError(
                f"A run with failures would replace {partial}, which does not hold records.",
                "move it",
                "give the output another name",
            )
        if not files:
            raise FileError(f"{', '.join(self.inputs)} holds no documents.", "check the name")
        return files

    def prompt(self, content: Source) -> Prompt:
        what = "every matching item" if self.arguments.many else "the data"
        return [f"Extract {what} from this document.", content]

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
