"""Bytes as text. Which encoding they are in is left to chardet."""

import codecs
import re
from collections.abc import Callable
from contextlib import suppress

import chardet

from dripstone.errors import PromptError

type Note = Callable[[str], object]

# What a program writes to a terminal to colour its text, clear a line or move the cursor.
_TERMINAL_CODE = r"(?:\x1b\(B)?\x1b\[[0-9;:?]*[A-Za-z]"
# Mail programs and web pages name the first of each pair when they mean the second.
_SUPERSETS = {"iso8859-1": "cp1252", "shift_jis": "cp932", "gb2312": "gb18030", "euc_kr": "cp949"}


def decode(data: bytes, stated: str | None = None, note: Note | None = None) -> str:
    """Lines end in "\\n". `note` is told of an encoding that was guessed, and of stray bytes."""
    encoding = stated or _detect(data)
    if encoding is None:
        raise PromptError("It is not text, or a format that is read.", "save it as text or PDF")
    try:
        text = data.decode(encoding)
    except (UnicodeError, LookupError) as error:
        text = data.decode(encoding, "replace") if isinstance(error, UnicodeDecodeError) else ""
        strays = text.count("\ufffd")
        # In the right encoding, at least half of what is not ASCII can be read.
        if not 0 < 2 * strays <= len(text) - len(text.encode("ascii", "ignore")):
            cause = f"It cannot be read as text ({error})."
            raise PromptError(cause, "name its --encoding") from None
        if note:
            note(f"Bytes that are not {encoding} are shown as \ufffd ({strays:,} in all).")
    if note and not stated and not encoding.startswith("utf") and not text.isascii():
        note(f"Its encoding was guessed to be {encoding}. If that is wrong, name its --encoding.")
    text = re.sub(_TERMINAL_CODE, "", text.removeprefix("\ufeff"))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decode_declared(data: bytes, charset: str | None, note: Note, stated: str | None = None) -> str:
    """For a file that names its own charset. That is often left as it was when the file is saved
    again, so it counts only if the bytes fit it and are not plainly Unicode. An encoding that
    the user has `stated` overrides it."""
    if charset and not stated and not (_detect(data) or "").startswith("utf"):
        with suppress(PromptError, LookupError, ValueError):
            name = codecs.lookup(charset).name
            return decode(data, _SUPERSETS.get(name, name), note)
    return decode(data, stated, note)


def _detect(data: bytes) -> str | None:
    guesses = chardet.detect_all(
        re.sub(_TERMINAL_CODE.encode(), b"", data),  # many of them would pass for binary data
        ignore_threshold=True,
        # With the DOS, Mac and mainframe code pages too, short texts are often taken for those.
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=["cp1257"],  # Western names, such as Chloë, are often taken for Baltic
        max_bytes=len(data) or 1,  # the only accent may be on the last line
        prefer_superset=True,
        compat_names=False,
    )
    return max(guesses, key=_likelihood)["encoding"]


def _likelihood(guess: chardet.DetectionDict) -> float:
    """chardet's confidence, with weak guesses tilted toward cp1252.

    A text with an accent or two fits several code pages about as well, and that is the commonest.
    """
    is_weak = guess["confidence"] < 0.05
    return guess["confidence"] * (1.6 if is_weak and guess["encoding"] == "cp1252" else 1)
