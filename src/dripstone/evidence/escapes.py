"""Reads the escapes of JSON and XML in a text, and keeps every offset as it is."""

import html
import re

_ENTITY = re.compile(r"&(?:[a-zA-Z]{2,8}|#[0-9]{2,6}|#x[0-9a-fA-F]{2,5});")
_IN_JSON = re.compile(r"\\(?:u(?![dD][89a-fA-F])([0-9a-fA-F]{4})|([nrt])|\\)")
_FILLER = "\u0300"  # an accent, which a search passes over, and takes in at the end of a match


def unescaped(text: str, is_json: bool) -> str:
    if "&" in text:
        text = _ENTITY.sub(
            lambda found: html.unescape(found[0]).ljust(len(found[0]), _FILLER), text
        )
    return _IN_JSON.sub(_character, text) if is_json and "\\" in text else text


def _character(found: re.Match[str]) -> str:
    code, space = found.groups()
    return chr(int(code, 16)).ljust(6, _FILLER) if code else "  " if space else found[0]
