"""Files, folders and stdin as a lazy series of documents."""

import io
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from dripstone.cli.exits import FileError
from dripstone.cli.tables import read_column
from dripstone.cli.text import decode
from dripstone.errors import DripstoneError
from dripstone.limits import MIB
from dripstone.media import Document, Image
from dripstone.messages import Part

STDIN = "-"
MAX_DOCUMENT_BYTES = 100 * MIB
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
    sends_pdfs: bool
    skip_scanned_pages: bool

    def documents(self, files: Sequence[str]) -> Iterator[tuple[str, Part | DripstoneError]]:
        """Each document's source, with its content or the reason why it has none."""
        for path in files:
            source = "stdin" if path == STDIN else _spelled(path)
            try:
                if self.column is None:
                    yield source, self._content(_read(path, MAX_DOCUMENT_BYTES), source)
                    continue
                rows = read_column(decode(_read(path, None), self.encoding), self.column)
                for number, row in enumerate(rows, 1):
                    yield f"{source}:{number}", _filled(row) if isinstance(row, str) else row
            except DripstoneError as error:
                yield source, error
            except OSError as error:
                yield source, FileError(f"It cannot be read: {error.strerror}.")

    def _content(self, data: bytes, source: str) -> Part | FileError:
        if Image.type_of(data):
            return Image(data, name=os.path.basename(source))
        if data.lstrip().startswith(b"%PDF-") or (
            source.lower().endswith(".pdf") and Document.type_of(data)
        ):
            return (
                Document(data, name=os.path.basename(source))
                if self.sends_pdfs
                else self._pdf_text(data)
            )
        return _filled(decode(data, self.encoding))

    def _pdf_text(self, data: bytes) -> str:
        import pypdf  # slow to load

        logging.getLogger("pypdf").setLevel(logging.CRITICAL)
        try:
            pages = pypdf.PdfReader(io.BytesIO(data)).pages
            texts = [page.extract_text() for page in pages]
            scans = [n + 1 for n, text in enumerate(texts) if not text.strip() and pages[n].images]
        except pypdf.errors.FileNotDecryptedError:
            raise FileError("The PDF needs a password.", "save a copy without one") from None
        except Exception as error:  # a damaged file raises errors of every kind
            raise FileError(f"The PDF is damaged ({error}).", "export it again") from None
        remedies = "run OCR on it", "use a model that reads PDFs"
        if not any(text.strip() for text in texts):
            raise FileError("The PDF has no text: it may be a scan.", *remedies)
        if scans and not self.skip_scanned_pages:
            raise FileError(
                f"The PDF has {len(scans)} scanned pages with no text, from page {scans[0]}.",
                *remedies,
                "pass --skip-scanned-pages",
            )
        return "\n\n".join(texts)


def _spelled(path: str) -> str:
    """Bytes of a name that are not UTF-8 are escaped, so that no two files share a source."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _read(path: str, most: int | None) -> bytes:
    with open(sys.stdin.fileno() if path == STDIN else path, "rb", closefd=path != STDIN) as file:
        data = file.read(most + 1 if most else None)
    if most and len(data) > most:
        raise FileError(f"It is over {most // MIB} MiB.", "split it", "read its rows with --column")
    return data


def _filled(text: str) -> str | FileError:
    return text.strip() or FileError("It is empty.")
