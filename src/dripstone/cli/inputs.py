"""Files, folders and stdin as a lazy series of documents."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from dripstone.cli.exits import FileError
from dripstone.cli.tables import read_column
from dripstone.errors import DripstoneError
from dripstone.sources.decoding import decode
from dripstone.sources.source import Source

STDIN = "-"
_CLUTTER = ("Thumbs.db", "desktop.ini", "__MACOSX", "__pycache__")


def list_files(inputs: Sequence[str], note: Callable[[str], object]) -> list[str]:
    """Folders give their files at any depth, by name, but for hidden ones."""
    files: list[str] = []
    for given in inputs:
        if os.path.isdir(given):
            files += _walk(given, set(), note)
        elif given == STDIN or os.path.exists(given):
            files.append(given)
        else:
            raise FileError(f"{given} does not exist.", "check its name")
    return files


def _walk(folder: str, above: set[str], note: Callable[[str], object]) -> Iterator[str]:
    if (real := os.path.realpath(folder)) in above:  # a link may lead back up
        return
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        yield folder  # reading it fails in turn, as one document among the others
        return
    for name in names:
        path = os.path.join(folder, name)
        if name.startswith((".", "~$")) or name in _CLUTTER:
            continue
        if os.path.isdir(path):
            yield from _walk(path, above | {real}, note)
        elif os.path.isfile(path) or not os.path.exists(path):
            yield path
        else:  # reading a pipe could wait for ever
            note(f"{path}: passed over, since it is a pipe, a socket or a device.")


@dataclass(frozen=True)
class Loader:
    column: str | None
    encoding: str | None
    skip_scanned_pages: bool
    note: Callable[[str], object]

    def documents(self, files: Sequence[str]) -> Iterator[tuple[str, Source | DripstoneError]]:
        """Each document's source, with its content or the reason why it has none."""
        for path in files:
            name = "stdin" if path == STDIN else _spelled(path)
            try:
                if self.column is None:
                    yield name, self._source(_read(path) if path == STDIN else path, name)
                    continue
                text = decode(_read(path), self.encoding, partial(self._note, name))
                for number, row in enumerate(read_column(text, self.column), 1):
                    yield f"{name}:{number}", _filled(row) if isinstance(row, str) else row
            except DripstoneError as error:
                yield name, error
            except OSError as error:
                yield name, FileError(f"It cannot be read: {error.strerror}.")

    def _note(self, name: str, text: str) -> None:
        self.note(f"{name}: {text}")

    def _source(self, file: str | bytes, name: str) -> Source:
        source = Source(file, name=name, encoding=self.encoding)
        if self.skip_scanned_pages:
            typed = [number for number, page in enumerate(source.pages, 1) if page.scan is None]
            if 0 < len(typed) < len(source.pages):
                self.note(f"{name}: {len(source.pages) - len(typed)} scanned pages are left out.")
                return Source(file, name=name, encoding=self.encoding, pages=typed)
        return source


def _spelled(path: str) -> str:
    """Bytes of a name that are not UTF-8 are escaped, so that no two files share a source."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _read(path: str) -> bytes:
    with open(sys.stdin.fileno() if path == STDIN else path, "rb", closefd=path != STDIN) as file:
        return file.read()


def _filled(text: str) -> Source | FileError:
    return Source(text=text.strip()) if text.strip() else FileError("It is empty.")
