"""Text that is painted over in white, which is how many programs correct a PDF."""

import ctypes
from bisect import bisect_left, insort
from contextlib import closing
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from dripstone.sources.pdf.lines import Box

Cover = tuple[Any, Box]
"""A text object, and the rectangle that hides some of it."""


def bounds_of(item: Any, matrix: Any) -> Box:
    sides = ctypes.c_float(), ctypes.c_float(), ctypes.c_float(), ctypes.c_float()
    raw.FPDFPageObj_GetBounds(item, *sides)
    box = sides[0].value, sides[1].value, sides[2].value, sides[3].value
    return matrix.on_rect(*box) if matrix else box


def is_white(path: Any) -> bool:
    colour = ctypes.c_uint(), ctypes.c_uint(), ctypes.c_uint(), ctypes.c_uint()
    raw.FPDFPageObj_GetFillColor(path, *colour)
    if min(part.value for part in colour) < 250:
        return False
    raw.FPDFPath_GetDrawMode(path, fill := ctypes.c_int(), ctypes.c_int())
    return bool(fill.value)


def covers_on(
    page: pdfium.PdfPage, texts: list[tuple[Any, Any]], whites: list[tuple[int, Box]]
) -> list[Cover]:
    """The texts that a white rectangle hides. Those that are wholly hidden are switched off.

    `texts` are the text objects in drawing order, each with its matrix. Each of the `whites` comes
    with the number of texts that were drawn before it, since it can hide only those.
    """
    drawn: list[tuple[float, int, Box]] = []  # by the height of their middles
    suspects: list[tuple[Any, Box, Box]] = []
    for count, white in whites:
        for at in range(len(drawn), count):
            box = bounds_of(*texts[at])
            insort(drawn, ((box[1] + box[3]) / 2, at, box))
        for _, at, box in drawn[bisect_left(drawn, (white[1],)) : bisect_left(drawn, (white[3],))]:
            if min(box[2], white[2]) - max(box[0], white[0]) > 3:
                item = texts[at][0]
                if raw.FPDFTextObj_GetTextRenderMode(item) != raw.FPDF_TEXTRENDERMODE_INVISIBLE:
                    suspects.append((item, box, white))
    if not suspects:
        return []
    # A rectangle may be clipped or blended, so only drawing the page shows what it hides.
    shown = _pixels(page, suspects)
    for item, _, _ in suspects:
        raw.FPDFPageObj_SetIsActive(item, False)
    pairs = zip(suspects, shown, _pixels(page, suspects), strict=True)
    hidden = [suspect for suspect, before, after in pairs if before == after]
    for item, _, _ in suspects:
        raw.FPDFPageObj_SetIsActive(item, True)
    # PDFium drops a character that repeats the one under it, as the "0.00" of a new amount may.
    # So text that is all hidden is switched off, and the rest is moved a little out of the way.
    for item, box, white in {id(suspect[0]): suspect for suspect in hidden}.values():
        if white[0] - 1 < box[0] and box[2] < white[2] + 1:
            raw.FPDFPageObj_SetIsActive(item, False)
        else:
            left, bottom, right, top = bounds_of(item, None)
            raw.FPDFPageObj_Transform(item, 1, 0, 0, 1, 0, min(right - left, top - bottom) / 7)
    return [(item, white) for item, _, white in hidden]


def _pixels(page: pdfium.PdfPage, suspects: list[tuple[Any, Box, Box]]) -> list[bytes]:
    """How the page looks where each text and its rectangle overlap."""
    scale, parts = 1200 / max(page.get_size()), []
    with closing(page.render(scale, draw_annots=False, may_draw_forms=False)) as bitmap:
        picture, place = bitmap.to_pil(), bitmap.get_posconv(page).to_bitmap
        for _, box, white in suspects:
            x0, y0 = place(max(box[0], white[0] + 1), max(box[1], white[1] + 1))
            x1, y1 = place(min(box[2], white[2] - 1), min(box[3], white[3] - 1))
            parts.append(
                picture.crop((min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))).tobytes()
            )
    return parts
