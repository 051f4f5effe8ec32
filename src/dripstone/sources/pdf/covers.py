"""Text that is in a PDF but cannot be seen, as after a correction in white or a bad redaction.

Places and colours say which texts may be hidden. A cover may be clipped, blended or hollow, so the
page is then drawn with and without those texts, to see whether they make a difference. Most pages
have no such text, and are never drawn.
"""

import ctypes
import itertools
import math
from array import array
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import closing
from typing import Any, Literal, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from dripstone.sources.pdf.lines import Box, around

type Cover = tuple[Any, Box]
"""A text object, and the rectangle that hides some of it."""

UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_FILLED_ANNOTATIONS = raw.FPDF_ANNOT_SQUARE, raw.FPDF_ANNOT_CIRCLE, raw.FPDF_ANNOT_POLYGON
_OPAQUE = 250  # of 255, as are the next three
_DARK = 80
_LIGHT = 200  # text on a lighter patch is taken as seen
_SAME_DARK = 40  # a printer's black is this far from a screen's
_LEAST_COVERED = 0.6  # of a line's height. A narrower bar only strikes it out.


class Patch(NamedTuple):
    """Something on the page that may hide text."""

    texts_before: int
    """How many texts were drawn before it, and so lie under it."""
    box: Box
    kind: str
    """One of "path", "picture", "annotation" and "redaction"."""
    item: Any = None
    matrix: Any = None


class _Suspect(NamedTuple):
    item: Any
    box: Box
    patch: Patch
    tolerance: int = 0
    """How much the text may change the page's colours, and still not be seen."""


def bounds_of(item: Any, matrix: Any) -> Box:
    sides = ctypes.c_float(), ctypes.c_float(), ctypes.c_float(), ctypes.c_float()
    raw.FPDFPageObj_GetBounds(item, *sides)
    box = sides[0].value, sides[1].value, sides[2].value, sides[3].value
    return matrix.on_rect(*box) if matrix else box


def matrix_of(item: Any, outer: Any) -> Any:
    """What places an object on the page. `outer` is the matrix of the group that it is in."""
    raw.FPDFPageObj_GetMatrix(item, own := raw.FS_MATRIX())
    matrix = pdfium.PdfMatrix.from_raw(own)
    return matrix.multiply(outer) if outer else matrix


def segments_of(path: Any) -> Iterator[tuple[float, float, int]]:
    """Where each segment ends, in the path's own axes, and its kind."""
    for at in range(raw.FPDFPath_CountSegments(path)):
        segment = raw.FPDFPath_GetPathSegment(path, at)
        raw.FPDFPathSegment_GetPoint(segment, x := ctypes.c_float(), y := ctypes.c_float())
        yield x.value, y.value, raw.FPDFPathSegment_GetType(segment)


def rectangle_of(annotation: Any) -> Box:
    raw.FPDFAnnot_GetRect(annotation, rect := raw.FS_RECTF())
    return around([(rect.left, rect.bottom), (rect.right, rect.top)])


def covers_on(
    page: pdfium.PdfPage, texts: list[tuple[Any, Any]], patches: list[Patch]
) -> list[Cover]:
    """The texts that are hidden. Those that are wholly hidden are switched off.

    `texts` are the text objects, each with its matrix. They and the `patches` are in drawing order.
    """
    suspects = texts and _suspects(texts, [*patches, *_annotations(page, len(texts))])
    if not suspects:
        return []
    hidden = _hidden(page, suspects)
    # PDFium drops a character that repeats the one under it, as the "0.00" of a new amount may.
    # So text that is all hidden is switched off, and the rest is moved a little out of the way.
    for item, box, patch, _ in {id(suspect.item): suspect for suspect in hidden}.values():
        along = int(_runs_upward(box))
        if patch.box[along] - 1 < box[along] and box[along + 2] < patch.box[along + 2] + 1:
            raw.FPDFPageObj_SetIsActive(item, False)
        else:
            left, bottom, right, top = bounds_of(item, None)
            raw.FPDFPageObj_Transform(item, 1, 0, 0, 1, 0, min(right - left, top - bottom) / 7)
    return [(suspect.item, suspect.patch.box) for suspect in hidden]


def _suspects(texts: list[tuple[Any, Any]], patches: list[Patch]) -> list[_Suspect]:
    """The texts that lie under an opaque patch, or on one of their own colour."""
    painted = [(patch, colour) for patch in patches if (colour := _paint_of(patch)) is not None]
    colours = {colour for _, colour in painted if colour and min(colour) < _LIGHT}
    inks = _four_each(raw.FPDFPageObj_GetFillColor, texts, "I") if colours else []
    # For each colour of a patch, the colours of text that would be lost on it.
    palette = set(inks)
    alike = {c: {ink for ink in palette if _distance(ink, c) <= _tolerance(c)} for c in colours}
    reaches = [len(texts) if alike.get(colour) else patch.texts_before for patch, colour in painted]
    reached = texts[: max(reaches, default=0)]
    bounds = zip(_four_each(raw.FPDFPageObj_GetBounds, reached, "f"), reached, strict=True)
    boxes = [matrix.on_rect(*box) if matrix else box for box, (_, matrix) in bounds]
    lines = _Lines(boxes)
    under: list[_Suspect] = []
    upon: defaultdict[int, list[_Suspect]] = defaultdict(list)
    for (patch, colour), reach in zip(painted, reaches, strict=True):
        found = []
        for at in lines.near(patch.box, len(texts) if upon else reach):
            if at < patch.texts_before:
                if _crosses(patch.box, boxes[at]):
                    found.append((at, 0))
            elif at < reach and inks[at] in alike[colour]:
                found.append((at, _tolerance(colour)))
            elif at in upon and _holds(patch.box, boxes[at]):
                del upon[at]  # a border is often a dark box with a smaller, light one on it
        for piece in _pieces(patch) if found else ():
            for at, tolerance in found:
                if _crosses(piece.box, boxes[at]):
                    suspect = _Suspect(texts[at][0], boxes[at], piece, tolerance)
                    (under if at < patch.texts_before else upon[at]).append(suspect)
    return under + [suspect for group in upon.values() for suspect in group]


def _four_each(function: Any, texts: list[tuple[Any, Any]], kind: Literal["f", "I"]) -> list[Any]:
    """For each text, the four numbers that the function writes. `map` is faster than a loop."""
    results = array(kind, [0]) * (4 * len(texts))
    address, size = results.buffer_info()[0], results.itemsize
    places = [itertools.count(address + n * size, 4 * size) for n in range(4)]
    call = ctypes.cast(function, ctypes.PYFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 5))
    deque(map(call, (item for item, _ in texts), *places), maxlen=0)
    return [*zip(*(results[n::4] for n in range(4)), strict=True)]


def _tolerance(colour: tuple[int, ...]) -> int:
    return _SAME_DARK if max(colour) < _DARK else 0


class _Lines:
    """Finds the texts whose middle line a patch lies on, without trying every one."""

    def __init__(self, boxes: list[Box]) -> None:
        self._level: list[tuple[float, int, float, float]] = []
        self._upward: list[tuple[float, int, float, float]] = []
        for at, box in enumerate(boxes):
            left, bottom, right, top = box
            if _runs_upward(box):
                self._upward.append(((left + right) / 2, at, bottom, top))
            elif left < right and bottom < top:  # a space has no size
                self._level.append(((bottom + top) / 2, at, left, right))
        self._level.sort()
        self._upward.sort()

    def near(self, cover: Box, count: int) -> list[int]:
        """The indexes of those among the first `count` texts."""
        left, bottom, right, top = cover
        return [
            at
            for lines, low, high, first, last in (
                (self._level, bottom, top, left, right),
                (self._upward, left, right, bottom, top),
            )
            for _, at, start, end in lines[bisect_left(lines, (low,)) : bisect_left(lines, (high,))]
            if at < count and start < last and first < end
        ]


def _runs_upward(text: Box) -> bool:
    """A single letter is often taller than it is wide, but is seldom this tall as well."""
    return text[3] - text[1] > max(2 * (text[2] - text[0]), 15)


def _crosses(cover: Box, text: Box) -> bool:
    """Whether it lies over most of the text's height, for at least a letter's width."""
    along, up = (1, 0) if _runs_upward(text) else (0, 1)
    shared = [min(text[n + 2], cover[n + 2]) - max(text[n], cover[n]) for n in (0, 1)]
    is_long_enough = shared[along] >= min(3, text[along + 2] - text[along])
    return is_long_enough and shared[up] >= _LEAST_COVERED * (text[up + 2] - text[up])


def _holds(outer: Box, inner: Box) -> bool:
    return all(outer[n] <= inner[n] and inner[n + 2] <= outer[n + 2] for n in (0, 1))


def _colour_of(item: Any, getter: Any = raw.FPDFPageObj_GetFillColor) -> tuple[int, ...]:
    """Red, green, blue and opacity."""
    parts = ctypes.c_uint(), ctypes.c_uint(), ctypes.c_uint(), ctypes.c_uint()
    getter(item, *parts)
    return parts[0].value, parts[1].value, parts[2].value, parts[3].value


def _distance(one: tuple[int, ...], other: tuple[int, ...]) -> int:
    return max(abs(one[n] - other[n]) for n in range(3))


def _paint_of(patch: Patch) -> tuple[int, ...] | None:
    """A path's red, green and blue, or None if it can be seen through. Empty for other kinds."""
    if patch.kind != "path":
        return ()
    raw.FPDFPath_GetDrawMode(patch.item, is_filled := ctypes.c_int(), ctypes.c_int())
    if raw.FPDFPath_CountSegments(patch.item) == 2:  # a broad line, as from a marker pen
        colour = _colour_of(patch.item, raw.FPDFPageObj_GetStrokeColor)
    elif is_filled.value:
        colour = _colour_of(patch.item)
    else:
        return None
    return colour[:3] if colour[3] >= _OPAQUE else None


def _pieces(patch: Patch) -> list[Patch]:
    """One path may draw several bars, and the text between those is not covered."""
    if patch.kind != "path" or (count := raw.FPDFPath_CountSegments(patch.item)) in (4, 5):
        return [patch]
    matrix = matrix_of(patch.item, patch.matrix)
    outlines: list[list[tuple[float, float]]] = []
    for x, y, kind in segments_of(patch.item):
        if not outlines or kind == raw.FPDF_SEGMENT_MOVETO:
            outlines.append([])
        outlines[-1].append(matrix.on_point(x, y))
    if count == 2:  # PDFium's bounds for a broad line are wider than its ink
        raw.FPDFPageObj_GetStrokeWidth(patch.item, width := ctypes.c_float())
        half = width.value * math.hypot(matrix.a, matrix.b) / 2
        left, bottom, right, top = around([point for points in outlines for point in points])
        wider, taller = (0.0, half) if right - left > top - bottom else (half, 0.0)
        outlines = [[(left - wider, bottom - taller), (right + wider, top + taller)]]
    return [patch._replace(box=around(points)) for points in outlines]


def _annotations(page: pdfium.PdfPage, texts_before: int) -> Iterator[Patch]:
    for at in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, at)
        try:
            if kind := _kind_of(annotation):
                yield from (Patch(texts_before, box, kind) for box in _areas_of(annotation))
        finally:
            raw.FPDFPage_CloseAnnot(annotation)


def _kind_of(annotation: Any) -> str | None:
    """None unless it may hide text."""
    subtype = raw.FPDFAnnot_GetSubtype(annotation)
    if subtype == raw.FPDF_ANNOT_REDACT:
        kind, may_hide = "redaction", raw.FPDFAnnot_HasKey(annotation, b"IC")  # its fill colour
    elif subtype in _FILLED_ANNOTATIONS:
        # With an appearance of its own, it may be filled whatever its colours say.
        kind = "annotation"
        may_hide = any(raw.FPDFAnnot_HasKey(annotation, key) for key in (b"IC", b"AP"))
    elif subtype == raw.FPDF_ANNOT_HIGHLIGHT:
        # Only a black one hides. PDFium gives black too if it cannot tell the colour.
        colour = _colour_of(annotation, lambda a, *parts: raw.FPDFAnnot_GetColor(a, 0, *parts))
        kind, may_hide = "annotation", max(colour[:3]) < _DARK
    else:
        return None
    return kind if may_hide and not raw.FPDFAnnot_GetFlags(annotation) & UNSEEN else None


def _areas_of(annotation: Any) -> list[Box]:
    """One for each line that it marks, or else its rectangle. PDFium gives no redaction's lines."""
    areas = []
    for at in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, at, q := raw.FS_QUADPOINTSF())
        areas.append(around([(q.x1, q.y1), (q.x2, q.y2), (q.x3, q.y3), (q.x4, q.y4)]))
    return areas or [rectangle_of(annotation)]


def _hidden(page: pdfium.PdfPage, suspects: list[_Suspect]) -> list[_Suspect]:
    from PIL import ImageChops

    shown = _pixels(page, suspects)
    for suspect in suspects:
        raw.FPDFPageObj_SetIsActive(suspect.item, False)
    without = _pixels(page, suspects)
    hidden = []
    for suspect, before, after in zip(suspects, shown, without, strict=True):
        raw.FPDFPageObj_SetIsActive(suspect.item, True)
        change = max(ImageChops.difference(before, after).tobytes())
        # A scan's recognised text is invisible, or lies under the picture, and so never makes a
        # difference. It is hidden only where the page is blank.
        mode = raw.FPDFTextObj_GetTextRenderMode(suspect.item)
        if mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE or suspect.patch.kind == "picture":
            change = max(change, *(most - least for least, most in after.getextrema()))
        # PDFium does not draw the fill of a redaction that is marked but not yet applied.
        if change <= suspect.tolerance or suspect.patch.kind == "redaction":
            hidden.append(suspect)
    return hidden


def _pixels(page: pdfium.PdfPage, suspects: list[_Suspect]) -> list[Any]:
    """How the page looks where each text and its patch overlap, away from the patch's edge."""
    scale, parts = 1200 / max(page.get_size()), []
    annotated = any(suspect.patch.kind == "annotation" for suspect in suspects)
    with closing(page.render(scale, draw_annots=annotated, may_draw_forms=False)) as bitmap:
        picture, place = bitmap.to_pil(), bitmap.get_posconv(page).to_bitmap
        for _, box, patch, _ in suspects:
            near = place(*(max(box[n] - 0.5, patch.box[n] + 1) for n in (0, 1)))
            far = place(*(min(box[n] + 0.5, patch.box[n] - 1) for n in (2, 3)))
            left, top, right, bottom = around([near, far])
            parts.append(picture.crop((left, top, max(right, left + 1), max(bottom, top + 1))))
    return parts
