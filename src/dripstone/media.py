"""Images and PDFs for a prompt. Files are read at once; a URL is only ever passed on."""

import base64
import os
import re
from functools import cached_property
from typing import ClassVar
from urllib.parse import urlsplit

from dripstone.errors import PromptError
from dripstone.limits import MIB

MAX_FILE_BYTES = 100 * MIB  # no provider takes more in a request


class Media:
    _signatures: ClassVar[dict[str, bytes]]
    _formats: ClassVar[str]

    def __init__(
        self,
        source: str | os.PathLike[str] | bytes,
        *,
        media_type: str | None = None,
        name: str | None = None,
    ) -> None:
        """Take a path, the file's bytes, or an http(s) URL for the provider to fetch.

        `media_type` is for a URL whose ending does not tell. Bytes speak for themselves.
        """
        self.url: str | None = None
        self.data = b""
        path = ""
        if isinstance(source, bytes | bytearray | memoryview):
            self.data = bytes(source)
        elif isinstance(source, str) and re.match("https?://", source, re.IGNORECASE):
            self.url, path = source, urlsplit(source).path
        else:
            path = os.fspath(source)
            self.data = self._read(path)
        self.name = name or os.path.basename(path) or type(self).__name__.lower()
        self.media_type = self._type_of_url(path, media_type) if self.url else self._type_of_data()

    def _read(self, path: str) -> bytes:
        try:
            with open(path, "rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            raise PromptError(
                f"Cannot read {path[:200]!r}: {error.strerror}. "
                f"{type(self).__name__} takes a file's path, its bytes or an http(s) URL."
            ) from error
        if len(data) > MAX_FILE_BYTES:
            raise PromptError(f"{path} is over 100 MiB, which no provider takes. Split it.")
        return data

    @classmethod
    def type_of(cls, data: bytes) -> str | None:
        """The media type that these bytes begin like, if it is one of this class's."""
        types = cls._signatures.items()
        return next((kind for kind, start in types if re.match(start, data, re.DOTALL)), None)

    def _type_of_data(self) -> str:
        if media_type := self.type_of(self.data):
            return media_type
        raise PromptError(
            f"{self.name} is not {self._formats}. Convert it, or pass its text as a string."
        )

    def _type_of_url(self, path: str, stated: str | None) -> str:
        import mimetypes  # slow to load, and only URLs need it

        guessed = mimetypes.guess_type(path)[0] or ""
        media_type = stated or (guessed if guessed.startswith("image/") else "")
        if media_type and media_type not in self._signatures:
            raise PromptError(
                f"{self.name} is {media_type}, not {self._formats}. Convert it first."
            )
        return media_type or ("application/pdf" if isinstance(self, Document) else "")

    @cached_property
    def base64(self) -> str:
        return base64.b64encode(self.data).decode("ascii")

    @property
    def location(self) -> str:
        """The URL, or the bytes as a data URL."""
        return self.url or f"data:{self.media_type};base64,{self.base64}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and (self.url, self.data) == (other.url, other.data)

    def __hash__(self) -> int:
        return hash((self.url, self.data))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} {self.media_type}>"


class Image(Media):
    """A JPEG, PNG, GIF or WebP image."""

    _formats = "a JPEG, PNG, GIF or WebP image"
    _signatures: ClassVar = {
        "image/jpeg": rb"\xff\xd8\xff",
        "image/png": rb"\x89PNG\r\n",
        "image/gif": rb"GIF8[79]a",
        "image/webp": rb"RIFF....WEBP",
    }


class Document(Media):
    """A PDF."""

    _formats = "a PDF"
    _signatures: ClassVar = {"application/pdf": rb".{0,1024}?%PDF-"}

    @property
    def file_name(self) -> str:
        """OpenAI goes by the ending."""
        return self.name if self.name.lower().endswith(".pdf") else f"{self.name}.pdf"
