"""A page's words, with their boxes.

PDFium gives one character's box for each call, and a loop in Python over every character would
cost more than all the rest. So `_ask` lets `map` make the calls, straight into an array.
"""

import ctypes
import math
import re
from array import array
from collections import deque
from collections.abc import Sequence
from contextlib import closing
from itertools import compress, count, pairwise, repeat
from operator import gt, sub
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from dripstone.sources.pdf.lines import Box, Word

UNKNOWN = "\ufffd"
_UNDECODED = re.compile("[\0-\x1f\x7f-\x9f\ue000-\uf8ff]")  # control and private characters
_WORD = re.compile(r"[^\s\ufffe\x02]*[\ufffe\x02]|[^\s\ufffe\x02]+")
# PDFium marks a hyphen at a line's end with either of the first two.
_PLAIN = str.maketrans({"\ufffe": "-", "\x02": "-", "\xad": "-"})


def words_on(page: pdfium.PdfPage) -> dict[int, list[Word]]:
    """The words by the angle that they are written at, each group turned to be upright."""
    with closing(page.get_textpage()) as layer:
        text = _characters(layer)
        spans = [match.span() for match in _WORD.finditer(text)]
        starts = [start for start, _ in spans]
        boxes = _ask(raw.FPDFText_GetLooseCharBox, layer, range(len(text)), 4)
        matrices = _ask(raw.FPDFText_GetMatrix, layer, starts, 6)
        handle = repeat(layer.raw)
        sizes = [*map(raw.FPDFText_GetFontSize, handle, starts)]
        unmapped = [*map(raw.FPDFText_HasUnicodeMapError, handle, starts)]
        x, y = ctypes.c_double(), ctypes.c_double()
        lefts, tops, rights, bottoms = (boxes[side::4].tolist() for side in range(4))
        # How far each character is from the one before, for text that runs to the right.
        jumps = [*map(sub, lefts[1:], rights)]
        west, south, east, north = page.get_bbox()
        groups: dict[int, list[Word]] = {}
        for at, (start, end) in enumerate(spans):
            a, b, c, d = matrices[6 * at : 6 * at + 4]
            if sizes[at] < 0:
                a, b = -a, -b
            # Rounding keeps the slightly crooked lines of a recognised scan together.
            angle = round(math.degrees(math.atan2(b, a)) / 15) * 15 % 360 if b or a < 0 else 0
            size = abs(sizes[at] * (a * d - b * c)) / (math.hypot(a, b) or 1)
            height = rights[start] - lefts[start] if angle % 180 else tops[start] - bottoms[start]
            if size < height / 4 or size > height * 20:  # a Type 3 font may state any size
                size = height
            size = max(size, 0.1)
            cuts = [start, end]
            if not angle and end - start > 1 and max(jumps[start : end - 1]) > size / 2:
                # PDFium puts no space where cells are parted only by spacing their characters.
                gaps = map(sub, lefts[start + 1 : end], rights[start:end])
                cuts[1:1] = compress(count(start + 1), map(gt, gaps, repeat(size / 2)))
            for first, last in pairwise(cuts):
                left, right = min(lefts[first], lefts[last - 1]), max(rights[first:last])
                if right < west or left > east or tops[first] < south or bottoms[first] > north:
                    continue
                raw.FPDFText_GetCharOrigin(layer.raw, first, x, y)
                base = -y.value
                if angle:
                    box = left, min(bottoms[first:last]), right, max(tops[first:last])
                    left, _, right, _ = turned(box, angle)
                    base = turned((x.value, y.value) * 2, angle)[1]
                word = text[first:last]
                if unmapped[at] == 1 or not word.isprintable():
                    word = _cleaned(word, unmapped[at] == 1)
                is_spaced = text[last : last + 1] == " "
                groups.setdefault(angle, []).append(
                    Word(left, right, base, size, word, first, is_spaced)
                )
    return groups


def turned(box: Box, angle: int) -> Box:
    """From PDF's axes to those in which text at this angle is upright, and y grows downward."""
    x0, y0, x1, y1 = box
    if not angle:
        return x0, -y1, x1, -y0
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    xs = [x * cos + y * sin for x in (x0, x1) for y in (y0, y1)]
    ys = [x * sin - y * cos for x in (x0, x1) for y in (y0, y1)]
    return min(xs), min(ys), max(xs), max(ys)


def _characters(layer: pdfium.PdfTextPage) -> str:
    """One character for each of PDFium's indexes."""
    length = layer.count_chars()
    text: str = layer.get_text_range() if length else ""
    if len(text) == length:
        return text
    codes = map(raw.FPDFText_GetUnicode, repeat(layer.raw), range(length))
    return "".join(chr(code) if code < 0x110000 else UNKNOWN for code in codes)


def _cleaned(word: str, is_unmapped: bool) -> str:
    if len(word) == 1 and word in "\uf0b7\uf0a7\uf0d8":  # Word's bullets, in its symbol fonts
        return "\u2022"
    if is_unmapped:  # PDFium then gives glyph numbers, which may look like letters
        return UNKNOWN * len(word)
    word = word.translate(_PLAIN).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return _UNDECODED.sub(UNKNOWN, word)


def _ask(
    function: Any, layer: pdfium.PdfTextPage, indexes: Sequence[int], floats: int
) -> "array[float]":
    """The structures of so many floats that the function fills in, one for each index."""
    results = array("f", bytes(4 * floats * len(indexes)))
    pointer = ctypes.c_void_p
    # This kind of call keeps the interpreter's lock, since releasing it costs more than the call.
    call = ctypes.cast(function, ctypes.PYFUNCTYPE(ctypes.c_int, pointer, ctypes.c_int, pointer))
    places = count(results.buffer_info()[0], 4 * floats)
    deque(map(call, repeat(ctypes.cast(layer.raw, pointer)), indexes, places), maxlen=0)
    return results
