"""PDF, through PDFium.

A PDF holds no paragraphs or tables, only characters and strokes at positions. For each page,
`words` and `fields` find the words and their boxes, `drawing` finds the ruled lines and tells
whether the page is a scan, and `layout` makes prose and tables of them.
"""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from dripstone.errors import PromptError
from dripstone.media import Image
from dripstone.sources.content import Page, PageWriter
from dripstone.sources.file import File
from dripstone.sources.pdf.drawing import Drawing
from dripstone.sources.pdf.fields import fields_on
from dripstone.sources.pdf.layout import Layout
from dripstone.sources.pdf.words import UNKNOWN, turned, words_on

_LOCK = threading.RLock()  # PDFium must not run on two threads, even for different files
_SCAN_PIXELS = 2000  # along the longer side: about 170 to the inch for A4


def read(file: File) -> Iterator[Page]:
    with _opened(file) as document:
        with _LOCK:
            count = len(document)
        file.require_pages(count)
        layout = Layout()
        losses: dict[str, list[int]] = {}
        for at in range(count):
            with _page(file, document, at) as page:
                result, lost = _read_page(page, layout, file, at)
            for loss in lost:
                losses.setdefault(loss, []).append(at + 1)
            yield result
        for loss, numbers in losses.items():
            listed = ", ".join(map(str, numbers[:10])) + ", ..." * (len(numbers) > 10)
            file.note(f"{loss}, on page{'s' * (len(numbers) > 1)} {listed}.")


def _read_page(page: pdfium.PdfPage, layout: Layout, file: File, at: int) -> tuple[Page, list[str]]:
    """The page, and what a person should know of how it was read."""
    drawing = Drawing(page)
    by_angle = words_on(page, drawing.strokes, drawing.covers)
    words = [word for group in by_angle.values() for word in group]
    unknown = sum(UNKNOWN in word.text for word in words)
    is_garbled = unknown > len(words) / 10
    is_scan = is_garbled or drawing.is_scan(sum(len(word.text) for word in words))
    angles = sorted(by_angle, key=lambda angle: -len(by_angle[angle])) or [page.get_rotation()]
    writer = PageWriter()
    for angle in angles:
        group = [w for w in by_angle.get(angle, []) if not (is_garbled and UNKNOWN in w.text)]
        if angle == angles[0]:
            rules = [turned(rule, angle) for rule in drawing.rules]
            layout.write(writer, group + fields_on(page, angle, group, drawing.tick_boxes()), rules)
        else:  # a label up the margin, or a watermark, would cut into the lines that it crosses
            Layout().write(writer, group)
    label = f"page {at + 1}"
    if is_scan:
        return writer.page(label, partial(_draw, file, at)), ["A scan is read from its picture"]
    losses = {
        f"Characters that cannot be decoded are given as {UNKNOWN}": unknown,
        "A picture beside the text is not read": drawing.has_picture,
        "Text that is painted over is left out": drawing.covers,
    }
    return writer.page(label), [loss for loss, happened in losses.items() if happened]


def _draw(file: File, at: int) -> Image:
    from dripstone.sources.picture import encoded

    with (
        _opened(file) as document,
        _page(file, document, at) as page,
        closing(page.render(_SCAN_PIXELS / max(page.get_size()))) as bitmap,
    ):
        picture = bitmap.to_pil().copy()
    return encoded(picture, f"page {at + 1}")


@contextmanager
def _opened(file: File) -> Iterator[pdfium.PdfDocument]:
    try:
        with _LOCK:
            document = pdfium.PdfDocument(file.data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise file.error("It needs a password.", "save a copy without one") from None
        raise file.error("It is a damaged PDF, or has no pages.", "save it again") from error
    try:
        with _LOCK:
            if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
                raise file.error(
                    "It is an XFA form, whose pages only Adobe's software can draw.",
                    "print it to PDF from there",
                )
            if document.get_formtype() != raw.FORMTYPE_NONE:
                # This configuration names no JavaScript platform, so no script can run.
                document.init_forms(raw.FPDF_FORMFILLINFO(version=2))
        yield document
    finally:
        with _LOCK:
            document.close()


@contextmanager
def _page(file: File, document: pdfium.PdfDocument, at: int) -> Iterator[pdfium.PdfPage]:
    try:
        with _LOCK, closing(document[at]) as page:
            yield page
    except PromptError:
        raise
    except Exception as error:
        cause = f"It is damaged ({type(error).__name__}: {error})."
        raise file.error(cause, "save it again", where=f"page {at + 1}") from error
