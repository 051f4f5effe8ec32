"""The document that an answer comes from."""

import os
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from dripstone.errors import ConfigurationError, PromptError, Use
from dripstone.limits import MIB
from dripstone.media import Document, Image
from dripstone.messages import Part
from dripstone.sources.content import Page
from dripstone.sources.file import MAX_FILE_BYTES, File
from dripstone.sources.formats import format_of
from dripstone.sources.reading import Reading

SMALLEST_PART = 200


class Source:
    """A part of a prompt: a file of any supported kind, or a text. It is read once, when needed."""

    def __init__(
        self,
        file: str | os.PathLike[str] | bytes | None = None,
        *,
        text: str | None = None,
        name: str | None = None,
        encoding: str | None = None,
        pages: Iterable[int] | None = None,
        part_size: int | None = None,
        checked: bool = True,
    ) -> None:
        """`file` is a path or the file's bytes. `pages` selects some, counting from 1.

        `part_size` is the most characters that one call is given, if the default does not suit.
        Unless it is `checked`, a value that is not in it is accepted, with no evidence.
        """
        if (file is None) == (text is None):
            raise ConfigurationError("A Source takes either a file or text=.")
        is_bytes = isinstance(file, bytes | bytearray | memoryview)
        self._path = None if file is None or is_bytes else os.fspath(file)
        self._data = bytes(file) if is_bytes else None  # type: ignore[arg-type]
        self.name = name or (str(self._path)[:200] if self._path else "the source")
        self.notes: list[str] = []
        """What a person should know of how it was read, such as an encoding that was guessed."""
        if part_size is not None and (type(part_size) is not int or part_size < SMALLEST_PART):
            raise ConfigurationError(f"part_size must be {SMALLEST_PART} characters or more.")
        self.part_size, self.checked = part_size, checked
        self._encoding = encoding
        self._selected = None if pages is None else sorted(set(pages))
        self._pages = None if text is None else [Page(text)]
        self._recognised: dict[int, Page] = {}
        self._reading: Reading | None = None
        self._lock = threading.RLock()

    @property
    def text(self) -> str:
        """What it says. A scan is read by OCR, if the extra `ocr` is installed."""
        reading = self.reading
        for page in reading.pages.values():
            if page.scan:
                raise self._unreadable(page)
        return reading.text

    @property
    def reading(self) -> Reading:
        """The text that there is. A scan that nothing here can read gives what was typed on it."""
        if self._reading is None:
            pages = {at + 1: self._in_words(at) for at in self._indexes()}
            scans = [number for number in pages if self._all_pages()[number - 1].scan]
            self._reading = Reading(pages, scans)
        return self._reading

    @property
    def is_read(self) -> bool:
        """Whether it was given as text, so there is no file to read and nothing can be slow."""
        return self._data is None and self._path is None

    @property
    def pages(self) -> list[Page]:
        """The selected pages, slides or sheets, as they are read without OCR."""
        return [self._all_pages()[at] for at in self._indexes()]

    def parts(self, *, sees_images: bool, most_pdf_bytes: int = 0) -> list[str | Image | Document]:
        """What a model is sent. A PDF goes whole if it is within the size that the model takes."""
        indexes, pages, data = self._indexes(), self._all_pages(), self._data or b""
        if self._selected is None and len(data) <= most_pdf_bytes and self._is_pdf:
            return [Document(data, name=os.path.basename(self.name))]
        parts: list[str | Image | Document] = []
        for at in indexes:
            page = pages[at] if sees_images else self._in_words(at)
            if page.scan and not sees_images:
                raise self._unreadable(page)
            parts += [page.text, page.scan()] if page.scan else [page.text]
        if not any(parts):
            raise PromptError(f"{self.name}: It is empty.")
        return [part for part in parts if part]

    def scan_of(self, number: int) -> Image:
        draw = self._all_pages()[number - 1].scan
        assert draw is not None
        return draw()

    @property
    def _is_pdf(self) -> bool:
        return self._data is not None and format_of(self._data, self.name) == "pdf"

    def _indexes(self) -> Iterable[int]:
        """The indexes of the selected pages, counting from 0."""
        count = len(self._all_pages())
        if self._selected is None:
            return range(count)
        if not self._selected or not 1 <= self._selected[0] <= self._selected[-1] <= count:
            raise PromptError(f"{self.name}: It has pages 1 to {count}.", "select among those")
        return [number - 1 for number in self._selected]

    def _all_pages(self) -> list[Page]:
        with self._lock:
            if self._pages is None:
                file = File(self._bytes(), self.name, self._encoding)
                self._pages, self.notes = [*file.pages()], file.tally.notes
            return self._pages

    def _bytes(self) -> bytes:
        if self._data is None:
            assert self._path is not None
            try:
                with open(self._path, "rb") as file:
                    self._data = file.read(MAX_FILE_BYTES + 1)
            except (OSError, ValueError) as error:
                reason = getattr(error, "strerror", error)
                as_text = Use("text=", "if it is the document itself, pass it as {}")
                raise PromptError(f"{self.name}: It cannot be read: {reason}.", as_text) from None
        if len(self._data) > MAX_FILE_BYTES:
            raise PromptError(f"{self.name}: It is over {MAX_FILE_BYTES // MIB} MiB.", "split it")
        return self._data

    def _in_words(self, at: int) -> Page:
        """The page at this index, read by OCR if it is a scan and OCR is installed."""
        page = self._all_pages()[at]
        if page.scan is None:
            return page
        from dripstone.sources import ocr

        with self._lock:
            if at not in self._recognised:
                try:
                    self._recognised[at] = ocr.recognised(page)
                except ImportError:
                    return page
            # What draws it is added here, since that may hold resources that cannot be pickled.
            return replace(self._recognised[at], label=page.label, draw=page.scan)

    def _unreadable(self, scan: Page) -> PromptError:
        return PromptError(
            f"{self.name}{scan.label and ', '}{scan.label}: It is a scan or an image, "
            "and there is nothing here to read it.",
            "use a model that takes images",
            'install the extra "ocr": pip install "path/to/dripstone[ocr]"',
        )

    def __getstate__(self) -> dict[str, Any]:
        """Pages that came from a file are read again, since they may hold open resources."""
        pages = self._pages if self.is_read else None
        return vars(self) | {"_lock": None, "_pages": pages, "_reading": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def __repr__(self) -> str:
        return f"<Source {self.name!r}>"


Prompt = Part | Source | Sequence[Part | Source]
