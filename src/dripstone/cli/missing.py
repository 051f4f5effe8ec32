"""Accounts for the inputs that gave no record: on stderr, and in a file beside the output."""

import csv
import io
import os
from pathlib import Path
from typing import Literal

from dripstone.cli.destination import Destination
from dripstone.cli.exits import say
from dripstone.cli.outputs import csv_cell

type Status = Literal["failed", "no records", "not reached", "passed over"]

# No file of a user's begins like this, so the list is known wherever it turns up.
_HEADER = "input_without_records,status,reason\r\n"
_NAMED_IN_SUMMARY = 10


class Missing:
    """Collects the inputs without records, each with a status and a reason."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._entries: list[tuple[str, Status, str]] = []

    def add(self, source: str, status: Status, reason: str = "") -> None:
        self._entries.append((source, status, reason))
        if status != "not reached":
            label = "" if status == "failed" else f"{status}. "
            say(f"{source}: {label}{reason}".rstrip())

    def summarise(self) -> None:
        for status in dict.fromkeys(status for _, status, _ in self._entries):
            sources = [source for source, each, _ in self._entries if each == status]
            more = ", …" if len(sources) > _NAMED_IN_SUMMARY else ""
            say(f"{len(sources)} {status}: {', '.join(sources[:_NAMED_IN_SUMMARY])}{more}")

    def save(self) -> None:
        """Write the list beside the output. With nothing to list, remove an earlier run's."""
        path = self._destination.missing
        if path is None or (os.path.lexists(path) and not is_missing_list(path)):
            return
        with self._destination.writing():
            if not self._entries:
                path.unlink(missing_ok=True)
                return
            text = io.StringIO()
            csv.writer(text).writerows(map(csv_cell, entry) for entry in self._entries)
            data = (_HEADER + text.getvalue()).encode(errors="backslashreplace")
            self._destination.put(io.BytesIO(data), path)
        say(f"The inputs without records are listed in {path}.")


def is_missing_list(path: str | Path) -> bool:
    if not str(path).endswith(Destination.MISSING_ENDING) or not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            return file.read(len(_HEADER)) == _HEADER.encode()
    except OSError:
        return False
