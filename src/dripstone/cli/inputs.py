"""Files, folders and stdin as documents."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from dripstone.cli.documents import Document
from dripstone.cli.exits import FileError, say
from dripstone.cli.pages import PageRanges
from dripstone.cli.tables import EmptyTable, TableReader
from dripstone.errors import DripstoneError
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
    from dripstone.review.folder import is_review  # a run over named files need not load it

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
    """Reads documents with the command's options for input."""

    encoding: str | None
    skip_scanned_pages: bool = False
    checked: bool = True
    pages: PageRanges | None = None
    part_size: int | None = None
    is_alone: bool = False
    """A lone document must have every page that is named. One of many gives those that it has."""

    def rows(self, table: Document, reader: TableReader) -> Iterator[Document]:
        """Each row of a table as a document. A failure is given as a document with an error."""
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
                    say(note)
            if row is None:
                raise EmptyTable("It is empty.")
        except DripstoneError as error:
            yield Document(table.source, error=error)
        except OSError as error:
            yield _unreadable(table, error)

    def source(self, document: Document) -> Source:
        """The document as a `Source`, with only the selected pages. Raises if it cannot be read."""
        name, path = document.source, document.path
        if document.error:
            raise document.error
        made = partial(Source, name=name, part_size=self.part_size, checked=self.checked)
        if path is None:
            return made(text=document.text)
        # A pipe can be read only once. One byte past the limit is enough for Source to refuse it.
        is_pipe = path == STDIN or Path(path).is_fifo()
        file = _read(path, MAX_FILE_BYTES + 1) if is_pipe else path
        source = made(file, encoding=self.encoding)
        if self.pages or self.skip_scanned_pages:
            numbers = self._selected(source)
            if len(numbers) < len(source.pages):
                return made(file, encoding=self.encoding, pages=numbers)
        return source

    def _selected(self, source: Source) -> list[int]:
        pages, wanted = source.pages, self.pages
        numbers = [n for n in range(1, len(pages) + 1) if wanted is None or n in wanted]
        if wanted and (not numbers or (self.is_alone and wanted.highest > len(pages))):
            raise FileError(
                f"{source.name}: --pages names page {wanted.highest}, but its last is {len(pages)}."
            )
        typed = [number for number in numbers if pages[number - 1].scan is None]
        if self.skip_scanned_pages and 0 < len(typed) < len(numbers):
            say(f"{source.name}: {len(numbers) - len(typed)} scanned pages are left out.")
            return typed
        return numbers


def say_notes(source: Source | None) -> None:
    """Tell the user how a source was read: a guessed encoding, a hidden sheet and the like."""
    for note in source.notes if source else ():
        say(note)


def _read(path: str, most: int = -1) -> bytes:
    with open(sys.stdin.fileno() if path == STDIN else path, "rb", closefd=path != STDIN) as file:
        return file.read(most)
