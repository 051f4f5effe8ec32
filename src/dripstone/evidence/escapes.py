"""Reads the escapes of JSON and XML in a text, and keeps every offset as it is."""

import html
import re

_ENTITY = re.compile(r"&(?:[a-zA-Z]{2,8}|#[0-9]{2,6}|#x[0-9a-fA-F]{2,5});")
_IN_JSON = re.compile(r"\\(?:u([0-9a-fA-F]{4})|([nrt])|(/)|\\)")
_IS_JSON = re.compile(r'"[\w -]+": ?["\[{\d]|\A\s*\["').search
FILLER = "\u0300"  # an accent, which a search passes over, and takes in at the end of a match


def unescaped(text: str) -> str:
    if "&" in text:
        text = _ENTITY.sub(lambda found: html.unescape(found[0]).ljust(len(found[0]), FILLER), text)
    return _IN_JSON.sub(_character, text) if "\\" in text and _IS_JSON(text) else text


def _character(found: re.Match[str]) -> str:
    code, space, slash = found.groups()
    if code:  # half of an emoji is no character
        return ("" if 0xD800 <= int(code, 16) < 0xE000 else chr(int(code, 16))).ljust(6, FILLER)
    return "  " if space else slash + FILLER if slash else found[0]
