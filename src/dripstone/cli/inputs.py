"""Files, folders and stdin as documents."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from dripstone.cli.documents import Document
from dripstone.cli.exits import FileError
from dripstone.cli.tables import EmptyTable, TableReader
from dripstone.errors import DripstoneError
from dripstone.review.folder import is_review
from dripstone.sources.file import MAX_FILE_BYTES, File
from dripstone.sources.source import Source

STDIN = "-"
_CLUTTER = ("Thumbs.db", "desktop.ini", ".DS_Store", "__MACOSX", "__pycache__")


def list_files(inputs: Sequence[str]) -> Iterator[Document]:
    """Folders give their files at any depth, by name."""
    for given in inputs:
        if os.path.isdir(given):
            yield from _walk(given, set())
        elif given == STDIN or os.path.exists(given):
            yield _file(given)
        else:
            raise FileError(f"{given} does not exist.", "check its name")


def _walk(folder: str, above: set[str]) -> Iterator[Document]:
    if (real := os.path.realpath(folder)) in above:  # a link may lead back up
        return
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        yield _unreadable(_file(folder), error)
        return
    for name in names:
        path = os.path.join(folder, name)
        if name.startswith(("._", "~$", ".~lock.")) or name in _CLUTTER or is_review(Path(path)):
            continue
        if name.startswith("."):
            yield _file(path, "It is hidden.")
        elif os.path.isdir(path):
            yield from _walk(path, above | {real})
        elif os.path.isfile(path) or not os.path.exists(path):
            yield _file(path)
        else:  # reading a pipe could wait for ever
            yield _file(path, "It is a pipe, a socket or a device.")


def _file(path: str, passed_over: str | None = None) -> Document:
    # Bytes of a name that are not UTF-8 are escaped, so that no two files share a source.
    name = "stdin" if path == STDIN else os.fsencode(path).decode(errors="backslashreplace")
    return Document(name, path, passed_over=passed_over)


def _unreadable(file: Document, error: OSError) -> Document:
    return Document(file.source, error=FileError(f"It cannot be read: {error.strerror}."))


@dataclass(frozen=True)
class Loader:
    encoding: str | None
    note: Callable[[str], object]
    skip_scanned_pages: bool = False
    checked: bool = True

    def rows(self, table: Document, reader: TableReader) -> Iterator[Document]:
        if table.path is None or table.passed_over:
            yield table
            return
        try:
            file = File(_read(table.path), table.source, self.encoding)
            row = None
            try:
                for row in reader.documents(file):
                    yield row
            finally:
                for note in file.tally.notes:
                    self.note(note)
            if row is None:
                raise EmptyTable("It is empty.")
        except DripstoneError as error:
            yield Document(table.source, error=error)
        except OSError as error:
            yield _unreadable(table, error)

    def source(self, document: Document) -> Source:
        """Raises the document's error, if it has one."""
        name, path = document.source, document.path
        if document.error:
            raise document.error
        if path is None:
            return Source(text=document.text, name=name, checked=self.checked)
        # One byte past the limit is enough for Source to refuse it.
        file = _read(path, MAX_FILE_BYTES + 1) if path == STDIN else path
        opened = partial(Source, file, name=name, encoding=self.encoding, checked=self.checked)
        source = opened()
        if self.skip_scanned_pages:
            typed = [number for number, page in enumerate(source.pages, 1) if page.scan is None]
            if 0 < len(typed) < len(source.pages):
                self.note(f"{name}: {len(source.pages) - len(typed)} scanned pages are left out.")
                return opened(pages=typed)
        return source


def _read(path: str, most: int = -1) -> bytes:
    with open(sys.stdin.fileno() if path == STDIN else path, "rb", closefd=path != STDIN) as file:
        return file.read(most)
