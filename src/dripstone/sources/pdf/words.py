"""A page's words, with their boxes.

PDFium gives one character's box for each call, and a loop in Python over every character would
cost more than all the rest. So `_ask` lets `map` make the calls, straight into an array.
"""

import ctypes
import math
import re
from array import array
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import closing
from functools import lru_cache
from itertools import count, pairwise, repeat
from operator import sub
from typing import Any, Literal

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
        boxes = _ask(raw.FPDFText_GetLooseCharBox, layer, range(len(text)), "f", 4)
        lefts, tops, rights, bottoms = boxes[::4], boxes[1::4], boxes[2::4], boxes[3::4]
        # How far each character is from the one before, for text that runs to the right.
        jumps = [*map(sub, lefts[1:], rights)]
        matrices = _ask(raw.FPDFText_GetMatrix, layer, starts, "f", 6)
        origins = _ask(raw.FPDFText_GetCharOrigin, layer, starts, "d", 2, pointers=2)
        sizes = map(raw.FPDFText_GetFontSize, repeat(layer.raw), starts)
        types = [*map(_type_of, sizes, *(matrices[n::6] for n in range(4)))]
        unmapped = [*map(raw.FPDFText_HasUnicodeMapError, repeat(layer.raw), starts)]
    west, south, east, north = page.get_bbox()
    groups: defaultdict[int, list[Word]] = defaultdict(list)
    for (start, end), (angle, size), x, y, is_unmapped in zip(
        spans, types, origins[::2], origins[1::2], unmapped, strict=True
    ):
        height = rights[start] - lefts[start] if angle % 180 else tops[start] - bottoms[start]
        if not height / 4 < size < height * 20:  # a Type 3 font may state any size
            size = height if height > 0.1 else size or 1
        pieces = [(start, end)]
        if not angle and end - start > 1 and max(jumps[start : end - 1]) > size / 2:
            # PDFium puts no space where cells are parted only by spacing their characters.
            cuts = (at for at in range(start + 1, end) if jumps[at - 1] > size / 2)
            pieces = [*pairwise((start, *cuts, end))]
        for first, last in pieces:
            left, right, base = lefts[first], rights[last - 1], -y
            if angle or lefts[last - 1] < left:
                left, right = min(lefts[first:last]), max(rights[first:last])
            if right < west or left > east or tops[first] < south or bottoms[first] > north:
                continue
            if angle:
                box = left, min(bottoms[first:last]), right, max(tops[first:last])
                left, _, right, _ = turned(box, angle)
                base = turned((x, y, x, y), angle)[1]
            word = text[first:last]
            if is_unmapped or not word.isprintable():
                word = _cleaned(word, is_unmapped == 1)
            is_spaced = text.startswith(" ", last)
            groups[angle].append(Word(left, right, base, size, word, first, is_spaced))
    return groups


@lru_cache(maxsize=256)
def _type_of(size: float, a: float, b: float, c: float, d: float) -> tuple[int, float]:
    """The angle and size on the page, from the font's size and the matrix that places it."""
    # Rounding keeps the slightly crooked lines of a recognised scan together.
    angle = round(math.degrees(math.atan2(b * size, a * size)) / 15) * 15 % 360
    return angle, abs(size * (a * d - b * c)) / (math.hypot(a, b) or 1)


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
    function: Any,
    layer: pdfium.PdfTextPage,
    indexes: Sequence[int],
    kind: Literal["f", "d"],
    numbers: int,
    pointers: int = 1,
) -> "array[float]":
    """For each index, the `numbers` floats or doubles that the function writes to its pointers."""
    results = array(kind, [0.0]) * (numbers * len(indexes))
    address, step = results.buffer_info()[0], numbers * results.itemsize
    places = [count(address + n * step // pointers, step) for n in range(pointers)]
    pointer = ctypes.c_void_p
    # This kind of call keeps the interpreter's lock, since releasing it costs more than the call.
    signature = ctypes.PYFUNCTYPE(ctypes.c_int, pointer, ctypes.c_int, *[pointer] * pointers)
    handle = repeat(ctypes.cast(layer.raw, pointer).value)
    deque(map(ctypes.cast(function, signature), handle, indexes, *places), maxlen=0)
    return results
