"""Writes accepted records. A file appears whole or not at all."""

import csv
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from dripstone.cli.exits import FileError

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]").match  # noqa: RUF001
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?").fullmatch


def with_source(source: str, value: Any) -> dict[str, Any]:
    fields = value if isinstance(value, dict) else {"value": value}
    key = "source"
    while key in fields:
        key = f"_{key}"
    return {key: source, **fields}


class Writer:
    """JSON Lines, as the records come."""

    def __init__(self, file: IO[str]) -> None:
        self.file = file
        self.count = 0

    def write(self, record: dict[str, Any]) -> None:
        self._write(json.dumps(record, ensure_ascii=False))
        self.count += 1

    def _write(self, text: str) -> None:
        self.file.write(f"{text}\n")

    def close(self) -> None:
        pass


class JsonWriter(Writer):
    def _write(self, text: str) -> None:
        self.file.write(f"{',' if self.count else '['}\n  {text}")

    def close(self) -> None:
        self.file.write("\n]\n" if self.count else "[]\n")


class CsvWriter(Writer):
    """Records wait on disk until the end, since any of them may bring a new column."""

    def __init__(self, file: IO[str], columns: list[str]) -> None:
        super().__init__(file)
        self._if_empty = with_source("", dict.fromkeys(columns))
        self._columns: dict[str, Any] = {}
        self._waiting = tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n")  # noqa: SIM115

    def write(self, record: dict[str, Any]) -> None:
        self._columns |= dict.fromkeys(record)
        super().write(record)

    def _write(self, text: str) -> None:
        self._waiting.write(f"{text}\n")

    def close(self) -> None:
        writer = csv.writer(self.file)
        writer.writerow(map(_cell, self._columns or self._if_empty))
        with self._waiting:
            self._waiting.seek(0)
            for record in map(json.loads, self._waiting):
                writer.writerow(_cell(record.get(column)) for column in self._columns)


def _cell(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else json.dumps(value, ensure_ascii=False)
    return f"'{value}" if _FORMULA(value) and not _NUMBER(value) else value


class Destination:
    """Stdout, or a temporary file that takes a name only when told to."""

    def __init__(self, path: str | None) -> None:
        self.path = Path(path).resolve() if path and path != "-" else None
        self.aside = self.path and self.path.with_suffix(f".partial{self.path.suffix}")
        self._target: Path | None = None

    def keep(self, complete: bool) -> Path | None:
        """Settle where the records go. Incomplete ones never replace a file."""
        if self.path:
            self._target = self.path if complete or not self.path.is_file() else self.aside
        return self._target

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        path = self.path
        if path is None or (path.exists() and not path.is_file() and not path.is_dir()):
            with open(
                path or sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=bool(path)
            ) as file:
                yield file
            return
        if path.is_dir() or not os.access(path.parent, os.W_OK):
            raise FileError(
                f"Cannot write {path}. Name a file in a folder that exists and is yours."
            )
        temporary = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            with open(temporary, "w", encoding="utf-8", newline="") as file:
                if path.exists():
                    shutil.copymode(path, temporary)
                yield file
                file.flush()
                os.fsync(file.fileno())
            if self._target:
                temporary.replace(self._target)
        finally:
            temporary.unlink(missing_ok=True)
