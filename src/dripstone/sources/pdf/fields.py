"""What was put on top of a page: a form's values and ticks, typed notes and stamps."""

import ctypes
from collections.abc import Sequence
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from dripstone.sources.pdf.covers import UNSEEN, rectangle_of
from dripstone.sources.pdf.lines import ADDED, Box, Word
from dripstone.sources.pdf.words import turned

_PICTURE = "[Stamp: a picture]"


def fields_on(
    page: pdfium.PdfPage, angle: int, words: Sequence[Word], drawn: Sequence[tuple[Box, str]]
) -> list[Word]:
    """Each as one word, on the line of the nearest word beside it, which is likely its label."""
    fields = []
    for at in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, at)
        try:
            left, _, right, _ = box = rectangle_of(annotation)
            text = " ".join(_text_of(annotation, page.formenv).split())
        finally:
            raw.FPDFPage_CloseAnnot(annotation)
        # Some programs leave a speck of a stamp as their mark.
        if text and (text != _PICTURE or right - left > 10):
            fields.append(_placed(text, box, angle, words))
    for box, text in drawn:
        tick = _placed(text, box, angle, words)
        # A box that holds a typed mark or a field is read from that.
        if not any(
            abs(w.base - tick.base) < w.size / 2 and tick.left < (w.left + w.right) / 2 < tick.right
            for w in (*words, *fields)
        ):
            fields.append(tick)
    return fields


def _placed(text: str, box: Box, angle: int, words: Sequence[Word]) -> Word:
    left, top, right, bottom = turned(box, angle)
    beside = [word for word in words if top <= word.base - word.size / 3 <= bottom]
    base, size = min((top + bottom) / 2 + 3, top + 12), 10.0
    if beside:
        label = min(beside, key=lambda w: max(w.left - right, left - w.right, 0) + w.base - top)
        base, size = label.base, label.size
    return Word(left, right, base, size, text, ADDED, box=box)


def _text_of(annotation: Any, form: Any) -> str:
    def entry(key: bytes) -> str:
        return _string(raw.FPDFAnnot_GetStringValue, annotation, key)

    kind = raw.FPDFAnnot_GetSubtype(annotation)
    if raw.FPDFAnnot_GetFlags(annotation) & UNSEEN:
        return ""
    if kind in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):  # a popup repeats its note
        return ""
    if kind == raw.FPDF_ANNOT_FREETEXT:
        return entry(b"Contents")
    if kind == raw.FPDF_ANNOT_STAMP:
        return f"[Stamp: {name}]" if (name := entry(b"Contents") or entry(b"Name")) else _PICTURE
    if kind != raw.FPDF_ANNOT_WIDGET:
        return f"[Note: {note}]" if (note := entry(b"Contents")) else ""
    field = raw.FPDFAnnot_GetFormFieldType(form, annotation) if form else -1
    state = entry(b"AS")
    if field in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON) or (
        field < 0 and state
    ):
        return "[ ]" if (state or entry(b"V")) in ("", "Off") else "[x]"
    if field < 0:  # merging PDFs often keeps the fields but loses the form that lists them
        return entry(b"V")
    if field == raw.FPDF_FORMFIELD_SIGNATURE:
        return "[signed]" if raw.FPDFAnnot_HasKey(annotation, b"V") else ""
    # A list stores a code for each choice, and shows its label.
    chosen = [
        _string(raw.FPDFAnnot_GetOptionLabel, form, annotation, at)
        for at in range(raw.FPDFAnnot_GetOptionCount(form, annotation))
        if raw.FPDFAnnot_IsOptionSelected(form, annotation, at)
    ]
    value = ", ".join(chosen) or _string(raw.FPDFAnnot_GetFormFieldValue, form, annotation)
    is_secret = raw.FPDFAnnot_GetFormFieldFlags(form, annotation) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
    if field == raw.FPDF_FORMFIELD_PUSHBUTTON:
        return ""
    # An empty field is shown, or the next label would be taken for its value.
    return ("*" * len(value) if is_secret else value).strip() or "____"


def _string(function: Any, *arguments: Any) -> str:
    length = function(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (length // 2 + 1))()
    function(*arguments, buffer, length)
    return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0")
