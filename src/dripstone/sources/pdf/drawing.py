"""What a page holds besides text: rules, tick boxes, pictures, and letters drawn as shapes."""

import ctypes
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from dripstone.sources.pdf.covers import Patch, bounds_of, covers_on, matrix_of, segments_of
from dripstone.sources.pdf.lines import Box

_THIN = 3  # points
_TICK = 24  # points
_LARGEST_PATCH = 0.15  # of the page. A larger picture over text is likely a scan of that text.
_MOST_IN_A_STAMP = 300  # characters, spaces apart


class Drawing:
    def __init__(self, page: pdfium.PdfPage) -> None:
        self.rules: list[Box] = []
        """Lines, and the sides of rectangles, in PDF's axes."""
        self.strokes: list[Box] = []
        """The lines alone, which may strike text out."""
        self._small: list[tuple[Any, Box]] = []  # paths of the size of a tick or its box
        self._page = page
        self._texts: list[Any] = []
        self._paths: list[Any] = []
        self._covered = 0.0  # the share of the page that is under pictures
        self._outlined = 0.0  # about how many letters are drawn as shapes
        self._has_shapes = False
        area = page.get_width() * page.get_height()
        texts: list[tuple[Any, Any]] = []
        patches: list[Patch] = []
        for item, kind, matrix in self._items(page.raw, None, 0):
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                self._texts.append(item)
                texts.append((item, matrix))
                continue
            left, bottom, right, top = box = bounds_of(item, matrix)
            if kind == raw.FPDF_PAGEOBJ_IMAGE:
                self._covered += (share := (right - left) * (top - bottom) / area)
                if share < _LARGEST_PATCH:
                    patches.append(Patch(len(texts), box, "picture"))
            elif kind == raw.FPDF_PAGEOBJ_PATH:
                self._paths.append(item)
                segments = raw.FPDFPath_CountSegments(item)
                is_thin = min(right - left, top - bottom) < _THIN
                if not is_thin and max(right - left, top - bottom) < _TICK and segments <= 6:
                    self._small.append((item, box))
                if not is_thin:
                    patches.append(Patch(len(texts), box, "path", item, matrix))
                if is_thin and segments <= 5:
                    self.rules.append(box)
                    self.strokes.append(box)
                elif segments in (4, 5) and (right - left) * (top - bottom) < 0.8 * area:
                    self.rules += [(x, bottom, x, top) for x in (left, right)]
                    self.rules += [(left, y, right, y) for y in (bottom, top)]
                elif segments > 8:
                    self._has_shapes = True
                    self._outlined += segments / 25 if top - bottom < 30 else 0
        self.covers = covers_on(page, texts, patches)

    def tick_boxes(self) -> list[tuple[Box, str]]:
        """Small squares, if one has a tick or a cross in it. Otherwise they may be ornament."""
        marks, squares = [], {}
        for item, box in self._small:
            left, bottom, right, top = box
            raw.FPDFPath_GetDrawMode(item, ctypes.c_int(), is_stroked := ctypes.c_int())
            if is_stroked.value and _slants(item):
                marks.append(((left + right) / 2, (bottom + top) / 2))
            elif is_stroked.value and abs(right - left - top + bottom) < 2:
                squares[round(left), round(top)] = box
        boxes = [
            (b, "[x]" if any(b[0] < x < b[2] and b[1] < y < b[3] for x, y in marks) else "[ ]")
            for b in squares.values()
        ]
        return boxes if any(text == "[x]" for _, text in boxes) else []

    @property
    def has_picture(self) -> bool:
        """Whether there is one larger than a logo, whose text nobody has recognised."""
        return self._covered > 0.03 and not self._has_hidden_text()

    def is_scan(self, typed: int) -> bool:
        """Whether the page says more in pictures than in its `typed` characters."""
        if not typed:
            return self._covered > 0 or self._has_shapes
        if self._outlined > max(typed, 50):
            return True
        most = _MOST_IN_A_STAMP if self._covered > 0.5 else _MOST_IN_A_STAMP / 5
        return typed < most and self._covered > 0.15 and self.has_picture and self._has_detail()

    def _has_hidden_text(self) -> bool:
        """A scanner that has recognised the text lays it invisibly over the picture."""
        modes = [*map(raw.FPDFTextObj_GetTextRenderMode, self._texts)]
        return modes.count(raw.FPDF_TEXTRENDERMODE_INVISIBLE) > len(modes) / 2

    def _has_detail(self) -> bool:
        """Whether the pictures have sharp marks in mid-page, where a letterhead leaves room."""
        from PIL import ImageFilter

        for item in self._texts + self._paths:
            raw.FPDFPageObj_SetIsActive(item, False)
        scale = 800 / max(self._page.get_size())
        with closing(self._page.render(scale, draw_annots=False, may_draw_forms=False)) as bitmap:
            edges = bitmap.to_pil().convert("L").filter(ImageFilter.FIND_EDGES)
        width, height = edges.size
        middle = edges.crop((width // 12, height // 6, width * 11 // 12, height * 5 // 6))
        return bool(sum(middle.histogram()[120:]) > middle.width * middle.height / 1000)

    def _items(self, parent: Any, matrix: Any, depth: int) -> Iterator[tuple[Any, int, Any]]:
        """Every object, with the matrix that places it if it is inside a group (an XObject)."""
        count = raw.FPDFFormObj_CountObjects if depth else raw.FPDFPage_CountObjects
        get = raw.FPDFFormObj_GetObject if depth else raw.FPDFPage_GetObject
        for at in range(count(parent)):
            kind = raw.FPDFPageObj_GetType(item := get(parent, at))
            if kind == raw.FPDF_PAGEOBJ_FORM:
                yield from self._items(item, matrix_of(item, matrix), depth + 1)
            else:
                yield item, kind, matrix


def _slants(path: Any) -> bool:
    """Whether the path has a line that is neither level nor upright."""
    return any(
        kind == raw.FPDF_SEGMENT_LINETO
        and min(abs(x1 - x0), abs(y1 - y0)) > max(abs(x1 - x0), abs(y1 - y0)) / 5
        for (x0, y0, _), (x1, y1, kind) in pairwise(segments_of(path))
    )
