"""Writes accepted records as JSON, JSON Lines or CSV."""

import csv
import json
import re
import tempfile
from typing import IO, Any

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
