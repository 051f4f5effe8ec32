"""PDF, through PDFium.

A PDF holds no paragraphs or tables, only characters and strokes at positions. For each page,
`words` and `fields` find the words and their boxes, `drawing` finds the ruled lines and tells
whether the page is a scan, and `layout` makes prose and tables of them. Boxes are seldom wanted,
so none is kept: a page is read again when they are asked for, and `places` maps its text to them.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from copy import copy
from dataclasses import replace
from functools import partial

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from dripstone.media import Image
from dripstone.sources.content import Edges, Page, PageWriter
from dripstone.sources.file import File
from dripstone.sources.formats import NEEDS_PASSWORD
from dripstone.sources.pdf.drawing import Drawing
from dripstone.sources.pdf.fields import fields_on
from dripstone.sources.pdf.glyphs import Glyphs
from dripstone.sources.pdf.layout import Layout
from dripstone.sources.pdf.places import Places, Written
from dripstone.sources.pdf.words import UNKNOWN, turned, words_on

_LOCK = threading.RLock()  # PDFium must not run on two threads, even for different files
_SCAN_PIXELS = 2000  # along the longer side: about 170 to the inch for A4
_PAGES_WITH_PLACES = 4  # how many of a document's are remembered


def read(file: File) -> Iterator[Page]:
    with _opened(file) as document:
        with _LOCK:
            count = len(document)
        file.require_pages(count)
        layout, locator = Layout(), _Locator(file)
        losses: dict[str, list[int]] = {}
        for at in range(count):
            locate, draw = partial(locator.locate, at, copy(layout)), partial(_draw, file, at)
            with _page(file, document, at) as page:
                result, lost = _read_page(page, Drawing(page), layout, draw)
            for loss in lost:
                losses.setdefault(loss, []).append(at + 1)
            yield replace(result, label=f"page {at + 1}", locate=locate, draw=draw)
        for loss, numbers in losses.items():
            listed = ", ".join(map(str, numbers[:10])) + ", ..." * (len(numbers) > 10)
            file.note(f"{loss}, on page{'s' * (len(numbers) > 1)} {listed}.")


def _read_page(
    page: pdfium.PdfPage, drawing: Drawing, layout: Layout, draw: Callable[[], Image]
) -> tuple[Page, list[str]]:
    """The page, and what a person should know of how it was read."""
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
            Layout(layout.written).write(writer, group)
    if is_scan:
        return writer.page(scan=draw), ["A scan is read from its picture"]
    losses = {
        f"Characters that cannot be decoded are given as {UNKNOWN}": unknown,
        "A picture beside the text is not read": drawing.has_picture,
        "Text that is painted over is left out": drawing.covers,
    }
    return writer.page(), [loss for loss, happened in losses.items() if happened]


class _Locator:
    """Finds boxes by reading a page again. It keeps the places of the last few pages."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._recent: dict[int, Places] = {}

    def locate(self, at: int, layout: Layout, start: int, end: int) -> list[Edges]:
        """`layout` is as it was before this page."""
        with _LOCK:
            if at not in self._recent:
                if len(self._recent) == _PAGES_WITH_PLACES:
                    del self._recent[next(iter(self._recent))]
                self._recent[at] = _places(self._file, at, layout)
            return self._recent[at](start, end)


def _places(file: File, at: int, layout: Layout) -> Places:
    """Read one page again, and this time record where each of its characters is."""
    written: Written = []
    with _opened(file) as document:
        with _page(file, document, at) as page:
            drawing = Drawing(page)  # first, since it takes out the text that is painted over
            glyphs = flat = Glyphs(page)
            layout = replace(layout, written=written)
            text = _read_page(page, drawing, layout, partial(_draw, file, at))[0].text
        if any(word.box for _, word in written):
            # Flattening makes a form's values part of the page, once that is loaded again.
            with _page(file, document, at) as page:
                raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
            with _page(file, document, at) as page:
                flat = Glyphs(page)
    return Places(
        text, written, lambda w: flat.of_field(w.text, w.box) if w.box else glyphs.of_word(w)
    )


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
            raise file.error(*NEEDS_PASSWORD) from None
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
    with file.reporting_damage(f"page {at + 1}"), _LOCK, closing(document[at]) as page:
        yield page
