"""Bytes as text."""

import chardet

from dripstone.cli.exits import FileError

# With every encoding allowed, a short Windows-1252 text is often taken for another alphabet.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def decode(data: bytes, encoding: str | None = None) -> str:
    encoding = (
        encoding
        or chardet.detect(
            data,
            max_bytes=len(data) or 1,
            include_encodings=_ENCODINGS,
            no_match_encoding="utf-8",
            empty_input_encoding="utf-8",
        )["encoding"]
    )
    if encoding is None:
        raise FileError("It is not text, a PDF or an image. Save it as one of those.")
    try:
        text = data.decode(encoding)
    except (UnicodeError, LookupError) as error:
        raise FileError(f"It cannot be read as text ({error}). Name its --encoding.") from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
