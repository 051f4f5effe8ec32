"""Where records go. A file appears whole or not at all, and never in the place of an input."""

import csv
import glob
import io
import json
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
from dripstone.cli.tables import sheets_of
from dripstone.errors import DripstoneError
from dripstone.sources.file import File

# How our output begins: with `source` as the first key, or as the first column.
_JSON_START = re.compile(r'(?:\[\n  )?\{"_*source": ("(?:[^"\\]|\\.)*")').match
_CSV_START = re.compile(r"_*source(?:([,\t]).*)?\r\n").match
# JSON that is read may hold half of a character, which UTF-8 cannot write.
_ESCAPE = "backslashreplace"


class Destination:
    """Stdout, or an output file. Records go to an unnamed temporary file until `keep`."""

    MISSING_ENDING = ".missing.csv"

    def __init__(self, name: str | None) -> None:
        self._name = None if name == "-" else name or None
        self.path: Path | None = None
        """Where the records of a whole run go. None for stdout, a pipe or a device."""
        self.partial: Path | None = None
        """Where the records of an incomplete run go. None if `path` is."""
        self.missing: Path | None = None
        """Where the inputs that gave no record are listed. None if `path` is."""
        if self._name is None:
            return
        if os.path.isdir(self._name):
            raise FileError(f"Cannot write {name}, which is a folder.", "name a file")
        if identity(self._name) == identity(1):  # it is stdout under a name, like /dev/stdout
            self._name = None
        elif os.path.isfile(self._name) or not os.path.exists(self._name):
            self.path = Path(os.path.realpath(self._name))
            self.partial = self.path.with_suffix(f".partial{self.path.suffix}")
            self.missing = self.path.with_name(self.path.name + self.MISSING_ENDING)

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        with self.writing():
            file = self._opened()
        try:
            yield file
        finally:
            with suppress(OSError):  # `keep` has flushed it, or else an error is on its way
                file.close()

    def _opened(self) -> IO[str]:
        if self.path is None:
            target = self._name or sys.stdout.fileno()
            return open(
                target, "w", encoding="utf-8", errors=_ESCAPE, newline="", closefd=bool(self._name)
            )
        if self.path.exists() and not os.access(self.path, os.W_OK):
            raise FileError(f"Cannot write {self._name}, which is read-only.", "name another file")
        # With no name, it cannot be left behind, however the process ends.
        return tempfile.TemporaryFile(
            "w+", encoding="utf-8", errors=_ESCAPE, newline="", dir=self.path.parent
        )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Around any step that writes records, so that its error says what was being written."""
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            raise FileError(
                f"Cannot write {self._name or 'the output'}: {error.strerror}.",
                "write to a folder that exists, is yours and has room",
            ) from error

    def keep(self, file: IO[str], complete: bool) -> Path | None:
        """Copy what was written to the output file, or to `partial` if the run is not complete.

        Returns the path that was used, or None for stdout, a pipe or a device.
        """
        file.flush()
        if self.path is None or self.partial is None:
            if os.path.isfile(file.fileno()):  # a pipe cannot be synced
                os.fsync(file.fileno())
            return None
        target = self.path if complete else self.partial
        file.seek(0)
        self.put(file.buffer, target)  # type: ignore[attr-defined]
        return target

    def put(self, content: IO[bytes], target: Path) -> None:
        """Write one of the output's files, whole or not at all."""
        assert self.path is not None
        prefix = f".{self.path.name}.dripstone-"
        for leftover in self.path.parent.glob(f"{glob.escape(prefix)}*"):
            leftover.unlink(missing_ok=True)  # of a run that was killed during the copy below
        temporary = self.path.with_name(f"{prefix}{os.getpid()}")
        try:
            with open(temporary, "xb") as copy:
                if self.path.exists():
                    shutil.copymode(self.path, temporary)
                shutil.copyfileobj(content, copy)
                copy.flush()
                os.fsync(copy.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
        _sync_folder(target.parent)


def print_report(text: str) -> None:
    """Write to stdout as records are written: in UTF-8, and with a `FileError` if that fails."""
    stdout = Destination(None)
    with stdout.open() as file, stdout.writing():
        print(text, file=file, flush=True)


def _sync_folder(folder: Path) -> None:
    """Without this, a power cut could undo the renaming after the journal has been deleted."""
    with suppress(OSError):  # not every system can
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def identity(file: str | Path | int) -> object:
    """A value that is equal for one file under all its names, links and descriptors."""
    try:
        status = os.stat(file)
    except OSError:
        return file if isinstance(file, int) else os.path.realpath(file)
    return status.st_dev, status.st_ino


def first_source(path: str | Path) -> str | None:
    """The `source` of the first record in a file that `extract` may have written.

    It is "" if the file is absent or has no records, and None if it holds anything else.
    """
    if not os.path.isfile(path):
        return None if os.path.exists(path) else ""
    with open(path, encoding="utf-8", errors="replace", newline="") as file:
        start = file.read(65536)
    if start.startswith("PK\x03\x04"):
        return _first_source_of_workbook(Path(path))
    with suppress(ValueError, csv.Error):
        if found := _JSON_START(start):
            return str(json.loads(found[1])) or None
        if found := _CSV_START(start):
            lines = io.StringIO(start, newline="")
            _, *rows = filter(None, csv.reader(lines, delimiter=found[1] or ","))
            return (rows[0][0].removeprefix("'") or None) if rows else ""
    return "" if start.strip() in ("", "[]") else None


def _first_source_of_workbook(path: Path) -> str | None:
    with suppress(DripstoneError, IndexError, StopIteration):
        title, rows = next(iter((sheets_of(File(path.read_bytes(), path.name)) or {}).items()))
        if title == "records" and re.fullmatch("_*source", rows[0][0]):
            return (rows[1][0] or None) if rows[1:] else ""
    return None


def holds_records_of(path: str | Path, inputs: Sequence[str]) -> bool:
    """Whether a file is the output of an earlier run over these inputs, and so may be replaced."""
    source = first_source(path)
    if not source:
        return source is not None
    # A table's name is followed by a row's number, or by a sheet's name and a row's number.
    names = [source, *(re.sub(f"{sheet}:[0-9]+$", "", source) for sheet in (":[^:/]+", ""))]
    while (folder := os.path.dirname(names[-1])) not in ("", names[-1]):
        names.append(folder)
    given = {identity("stdin" if name == "-" else name) for name in inputs}
    return any(identity(name) in given for name in names if "\0" not in name)
