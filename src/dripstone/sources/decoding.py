"""Bytes as text."""

import re
from collections.abc import Callable

import chardet

from dripstone.errors import PromptError

# With every encoding allowed, a short Windows-1252 text is often taken for another alphabet.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def decode(
    data: bytes, stated: str | None = None, note: Callable[[str], object] | None = None
) -> str:
    encoding = (
        stated
        or chardet.detect(
            data,
            max_bytes=len(data) or 1,
            include_encodings=_ENCODINGS,
            no_match_encoding="utf-8",
            empty_input_encoding="utf-8",
        )["encoding"]
    )
    if encoding is None:
        raise PromptError("It is not text, a PDF or an image.", "save it as one of those")
    try:
        text = data.decode(encoding)
    except (UnicodeError, LookupError) as error:
        raise PromptError(f"It cannot be read as text ({error}).", "name its --encoding") from None
    if not stated and "1252" in encoding and _is_garbled(text):
        raise PromptError(
            "It is not in Unicode or Windows-1252.", "name its --encoding, as in cp1251"
        )
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _is_garbled(text: str) -> bool:
    """Any alphabet decodes as Windows-1252, but no Western text is mostly accented letters."""
    return len(re.findall("[\xc0-\xff]", text)) > max(len(re.findall("[A-Za-z]", text)), 7)
