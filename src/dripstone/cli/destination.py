"""Where records go. A file appears whole or not at all, and never in the place of an input."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from dripstone.cli.exits import FileError

# How our records begin: with their `source` as the first key, or as the first column.
_FIRST_SOURCE = re.compile(r"""(?:\[\s*)?\{"_*source": "(.*)|_*source(?:,.*)?\r?\n"?'?(.*)""").match
_NO_RECORDS = re.compile(r"(?:\[\]|_*source,.*)?\s*").fullmatch


class Destination:
    """Stdout, or a file with no name that is given one by `keep`."""

    def __init__(self, path: str | None) -> None:
        self.path = Path(path).resolve() if path and path != "-" else None
        if self.path and self.path.is_dir():
            raise FileError(f"Cannot write {self.path}, which is a folder.", "name a file")
        is_file = self.path is not None and (self.path.is_file() or not self.path.exists())
        self.partial = (
            self.path.with_suffix(f".partial{self.path.suffix}") if self.path and is_file else None
        )
        """Where the records of an incomplete run go. None for stdout, a pipe or a device."""

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        path = self.path
        if path is None or self.partial is None:
            target = path or sys.stdout.fileno()
            with open(target, "w", encoding="utf-8", newline="", closefd=bool(path)) as file:
                yield file
            return
        if not os.access(path.parent, os.W_OK):
            raise FileError(
                f"Cannot write {path}.", "name a file in a folder that exists and is yours"
            )
        # With no name, it cannot be left behind, however the process ends.
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="", dir=path.parent) as file:
            yield file

    def keep(self, file: IO[str], complete: bool) -> Path | None:
        """Put what was written safely under its name, and return that."""
        file.flush()
        if self.path is None or self.partial is None:
            with suppress(OSError):  # a pipe cannot be synced, but stdout may be a file
                os.fsync(file.fileno())
            return None
        target = self.path if complete else self.partial
        temporary = self.path.with_name(f".{self.path.name}.{os.getpid()}")
        try:
            with open(temporary, "w", encoding="utf-8", newline="") as copy:
                if self.path.exists():
                    shutil.copymode(self.path, temporary)
                file.seek(0)
                shutil.copyfileobj(file, copy)
                copy.flush()
                os.fsync(copy.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
        return target


def holds_records_of(path: Path, inputs: Sequence[str]) -> bool:
    """Whether a file is what an earlier run over these inputs wrote, and so no document."""
    with open(path, encoding="utf-8", errors="replace", newline="") as file:
        start = file.read(65536)
    first = _FIRST_SOURCE(start)
    source = first and (first[1] or first[2])
    spellings = (each for name in inputs for each in (name, name.replace("\\", "\\\\")))
    return bool(_NO_RECORDS(start) or (source and source.startswith(tuple(spellings))))
