"""The inside of a quoted string, decoded as far as its escapes are whole."""

import re
from json.decoder import scanstring  # type: ignore[attr-defined]

_HEX = "[0-9a-fA-F]"
_HIGH = rf"\\u[dD][89abAB]{_HEX}{{2}}"
_ESCAPE = rf'\\["\\/bfnrt]|\\u(?![dD][89a-fA-F]){_HEX}{{4}}|{_HIGH}\\u[dD][c-fC-F]{_HEX}{{2}}'
_PYTHON_ESCAPE = rf"\\'|\\x{_HEX}{{2}}|\\U00(?:0[1-9a-fA-F]|10){_HEX}{{4}}"
# The repeat is bounded because the regex engine keeps a stack entry for each turn.
_RUNS = {
    '"': re.compile(rf'(?:[^"\\]+|{_ESCAPE}){{0,2000}}').match,
    "'": re.compile(rf"(?:[^'\\]+|{_ESCAPE}|{_PYTHON_ESCAPE}){{0,2000}}").match,
}
_PYTHON_ONLY = re.compile(r'\\x..|\\U.{8}|\\.|"')

unfinished_escape = re.compile(
    rf"(?:{_HIGH})?(?:\\(?:u{_HEX}{{0,3}}|x{_HEX}?|U{_HEX}{{0,7}})?)?\Z"
).match


def read_run(text: str, start: int, quote: str) -> tuple[str, int]:
    """Decode from `start` up to the closing quote, or to an escape that is unfinished or bad."""
    run = _RUNS[quote](text, start)
    assert run is not None
    piece = run[0]
    if "\\" in piece:
        if quote == "'":
            piece = _PYTHON_ONLY.sub(_as_json, piece)
        piece = scanstring(piece + '"', 0, False)[0]
    return piece, run.end()


def _as_json(match: re.Match[str]) -> str:
    escape = match[0]
    if escape[:2] == "\\x":
        return "\\u00" + escape[2:]
    if escape[:2] == "\\U":
        return chr(int(escape[2:], 16))
    return {"\\'": "'", '"': '\\"'}.get(escape, escape)
