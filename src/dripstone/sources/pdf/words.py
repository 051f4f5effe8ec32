"""A page's words, with their boxes.

PDFium gives one character's box for each call, and a loop in Python over every character would
cost more than all the rest. So `_query` lets `map` make the calls, straight into an array.
"""

import ctypes
import math
import re
from array import array
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import closing
from functools import lru_cache
from itertools import count, groupby, pairwise, repeat
from operator import attrgetter, sub
from typing import Any, Literal

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from dripstone.sources.drawings import placeholder
from dripstone.sources.pdf.covers import Cover
from dripstone.sources.pdf.lines import Box, Word, superscript

UNKNOWN = "\ufffd"
_UNDECODED = re.compile("[\0-\x1f\x7f-\x9f\ue000-\uf8ff]")  # control and private characters
_WORD = re.compile(r"[^\s\ufffe\x02]*[\ufffe\x02]|[^\s\ufffe\x02]+")
_DIGIT = re.compile(r"\d").search
# PDFium marks a hyphen at a line's end with either of the first two.
_PLAIN = str.maketrans({"\ufffe": "-", "\x02": "-", "\xad": "-"})


def words_on(
    page: pdfium.PdfPage, strokes: Sequence[Box], covers: Sequence[Cover]
) -> dict[int, list[Word]]:
    """The words by the angle that they are written at, each group turned to be upright."""
    with closing(page.get_textpage()) as layer:
        text, boxes = characters_on(layer)
        lefts, tops, rights, bottoms = boxes[::4], boxes[1::4], boxes[2::4], boxes[3::4]
        if covers:
            text = _uncovered(layer, text, boxes, covers)
        spans = [match.span() for match in _WORD.finditer(text)]
        starts = [start for start, _ in spans]
        # How far each character is from the one before, for text that runs to the right.
        jumps = [*map(sub, lefts[1:], rights)]
        matrices = _query(raw.FPDFText_GetMatrix, layer, starts, "f", 6)
        origins = _query(raw.FPDFText_GetCharOrigin, layer, starts, "d", 2, pointers=2)
        sizes = map(raw.FPDFText_GetFontSize, repeat(layer.raw), starts)
        types = [*map(_angle_and_size, sizes, *(matrices[n::6] for n in range(4)))]
        unmapped = [*map(raw.FPDFText_HasUnicodeMapError, repeat(layer.raw), starts)]
        for (start, end), (angle, _) in zip(spans, types, strict=True):
            feet = lefts if angle % 180 else bottoms
            if feet[start:end].count(feet[start]) < end - start and _DIGIT(text, start, end):
                word = _with_superscripts(layer, text[start:end], start, angle)
                text = text[:start] + word + text[end:]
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
    for angle, group in groups.items() if strokes else ():
        _mark_struck(group, [turned(stroke, angle) for stroke in strokes], boxes, angle)
    return groups


def _middle(boxes: Sequence[float], at: int, angle: int = 0) -> tuple[float, float]:
    """The middle of a character, in upright axes."""
    left, top, right, bottom = boxes[4 * at : 4 * at + 4]
    x, y = (left + right) / 2, (top + bottom) / 2
    return turned((x, y, x, y), angle)[:2]


def _uncovered(
    layer: pdfium.PdfTextPage, text: str, boxes: Sequence[float], covers: Sequence[Cover]
) -> str:
    """The text with spaces for the characters that are painted over."""
    hidden = defaultdict(list)
    for item, box in covers:
        hidden[ctypes.cast(item, ctypes.c_void_p).value].append(turned(box, 0))
    characters = list(text)
    for at in range(len(text)):
        item = ctypes.cast(raw.FPDFText_GetTextObject(layer, at), ctypes.c_void_p).value
        for left, top, right, bottom in hidden.get(item, ()):
            x, y = _middle(boxes, at)
            if left < x < right and top < y < bottom:
                characters[at] = " "
    return "".join(characters)


def _with_superscripts(layer: pdfium.PdfTextPage, word: str, start: int, angle: int) -> str:
    """Raises the digits that are smaller than the word's largest type and above its baseline."""
    indexes = range(start, start + len(word))
    matrices = _query(raw.FPDFText_GetMatrix, layer, indexes, "f", 6)
    stated = map(raw.FPDFText_GetFontSize, repeat(layer.raw), indexes)
    sizes = [size for _, size in map(_angle_and_size, stated, *(matrices[n::6] for n in range(4)))]
    largest = max(sizes)
    origins = _query(raw.FPDFText_GetCharOrigin, layer, indexes, "d", 2, pointers=2)
    bases = [
        turned((x, y, x, y), angle)[1] for x, y in zip(origins[::2], origins[1::2], strict=True)
    ]
    limit = bases[sizes.index(largest)] - 0.2 * largest
    runs = groupby(range(len(word)), lambda at: sizes[at] < 0.9 * largest and bases[at] < limit)
    texts = ((is_raised, "".join(word[at] for at in run)) for is_raised, run in runs)
    return "".join(superscript(text) if is_raised else text for is_raised, text in texts)


def _mark_struck(words: list[Word], strokes: list[Box], boxes: Sequence[float], angle: int) -> None:
    """Marks what a stroke runs through, unless it runs on past the text, as a table's rule does."""
    by_base = sorted(words, key=attrgetter("base"))
    bases = [word.base for word in by_base]
    reach = max(word.size for word in words) / 2
    struck: set[int] = set()
    for left, top, right, bottom in strokes:
        y = (top + bottom) / 2
        near = by_base[bisect_left(bases, y) : bisect_left(bases, y + reach)]
        hit = [
            w
            for w in near
            if 0.15 < (w.base - y) / w.size < 0.45 and left < w.right and w.left < right
        ]
        if (
            hit
            and right - left > bottom - top
            and min(w.left - w.size for w in hit) < left
            and right < max(w.right + w.size for w in hit)
        ):
            indexes = (w.order + at for w in hit for at in range(len(w.text)))
            struck.update(at for at in indexes if left < _middle(boxes, at, angle)[0] < right)
    for word in words if struck else ():
        runs = groupby(enumerate(word.text, word.order), lambda pair: pair[0] in struck)
        texts = ((is_struck, "".join(letter for _, letter in run)) for is_struck, run in runs)
        word.text = "".join(
            placeholder("struck out", t) if is_struck else t for is_struck, t in texts
        )


@lru_cache(maxsize=256)
def _angle_and_size(size: float, a: float, b: float, c: float, d: float) -> tuple[int, float]:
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


def characters_on(layer: pdfium.PdfTextPage) -> tuple[str, array[float]]:
    """One character for each of PDFium's indexes; and its left, top, right and bottom."""
    length = layer.count_chars()
    text: str = layer.get_text_range() if length else ""
    if len(text) != length:
        codes = map(raw.FPDFText_GetUnicode, repeat(layer.raw), range(length))
        text = "".join(chr(code) if code < 0x110000 else UNKNOWN for code in codes)
    return text, _query(raw.FPDFText_GetLooseCharBox, layer, range(length), "f", 4)


def _cleaned(word: str, is_unmapped: bool) -> str:
    if len(word) == 1 and word in "\uf0b7\uf0a7\uf0d8":  # Word's bullets, in its symbol fonts
        return "\u2022"
    if is_unmapped:  # PDFium then gives glyph numbers, which may look like letters
        return UNKNOWN * len(word)
    word = word.translate(_PLAIN).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return _UNDECODED.sub(UNKNOWN, word)


def _query(
    function: Any,
    layer: pdfium.PdfTextPage,
    indexes: Sequence[int],
    kind: Literal["f", "d"],
    numbers: int,
    pointers: int = 1,
) -> array[float]:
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
