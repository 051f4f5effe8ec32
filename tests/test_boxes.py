"""A span's boxes lie on its characters, on the page as it is shown."""

import io
import pickle
import re
from email.message import EmailMessage
from importlib.util import find_spec

import pytest
from fpdf import FontFace
from PIL import Image as Pillow
from PIL import ImageChops, ImageDraw
from pypdf.generic import RectangleObject

from dripstone import Source
from dripstone.sources import pdf as reader
from dripstone.sources.span import Span
from tests.support import require, shared_files
from tests.test_pdf import STATEMENT, blank, editable, place, prose, real, source
from tests.test_scans import on_page, paper, saved


def span_of(document, words, occurrence=0, derived=False):
    match = [*re.finditer(re.escape(words), document.text)][occurrence]
    return Span(document, *match.span(), derived)


def red_area(picture):
    """The edges of what is written in red, which shows where a value really is."""
    red, green, _ = picture.convert("RGB").split()
    edges = ImageChops.subtract(red, green).point(lambda level: level > 80).getbbox()
    return [edge / size for edge, size in zip(edges, picture.size * 2, strict=True)]


def assert_on_the_red(span, within=0.007):
    drawn = span.source.reading.pages[span.page].draw()
    lefts, tops, rights, bottoms = [*zip(*span.boxes, strict=True)][1:]
    around = [min(lefts), min(tops), max(rights), max(bottoms)]

    assert {box.page for box in span.boxes} == {span.page}
    assert around == pytest.approx(red_area(Pillow.open(io.BytesIO(drawn.data))), abs=within)


def with_red(pdf, before, red, after="", x=60, y=300):
    pdf.text(x, y, before)
    pdf.text(x + pdf.get_string_width(before + red), y, after)
    with pdf.local_context(text_color=(255, 0, 0)):
        pdf.text(x + pdf.get_string_width(before), y, red)
    return pdf


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("is_cropped", [False, True])
def test_a_repeated_value_inside_a_word_on_a_turned_and_cropped_page(rotation, is_cropped):
    writer = editable(with_red(place(blank(), STATEMENT), "a|b [1] Ref:WWW/", "40.00", "/iii"))
    writer.pages[0].rotate(rotation)
    if is_cropped:
        writer.pages[0].cropbox = RectangleObject([30, 90, 560, 800])
    span = span_of(source(writer), "40.00", 1)

    assert len(span.boxes) == 1
    assert_on_the_red(span)


def test_a_wrapped_cell_has_a_box_for_each_line():
    pdf, long = blank(), "Oak workbench with two drawers and a vice"
    with pdf.table() as table:
        table.row(["Code", "Item", "Note", "Price"])
        row = table.row()
        row.cell("A1")
        row.cell(long, style=FontFace(color=(255, 0, 0)))
        row.cell("Boxed")
        row.cell("40.00")
        table.row(["A2", "Saw", "None", "9.00"])
    span = span_of(source(pdf), long)

    assert len(span.boxes) == 2
    assert_on_the_red(span)


def test_a_span_over_cells_has_one_box_for_each_row():
    boxes = span_of(source(place(blank(), STATEMENT)), "Sons | 40.00 | \n3 Jan").boxes

    assert len(boxes) == 2
    assert boxes[0].right > 0.5 > boxes[1].right


def test_a_value_in_the_second_column():
    pdf = blank()
    with pdf.text_columns(ncols=2, gutter=30, text_align="J") as columns:
        columns.write(prose(1, 700) + " ")
        pdf.set_text_color(255, 0, 0)
        columns.write("Marlow7 ")
        pdf.set_text_color(0)
        columns.write(prose(2, 100))
    span = span_of(source(pdf), "Marlow7")

    assert span.boxes[0].left > 0.5
    assert_on_the_red(span)


def test_a_table_that_goes_on_and_a_span_over_the_page_break():
    pdf = place(blank(), STATEMENT)
    pdf.add_page()
    document = source(with_red(place(pdf, [["5 Jan", "Finch"]]), "", "9.00", x=420, y=100))
    start, last = span_of(document, "1,200.00").start, span_of(document, "9.00")

    assert document.text.endswith("Finch |  | 9.00")
    assert_on_the_red(last)
    assert [box.page for box in Span(document, start, last.end).boxes] == [1, 2]


def test_a_value_after_struck_out_text_and_beside_a_label_up_the_margin():
    pdf = with_red(place(blank(), [["Was 50.00 net"]]), "Now ", "40.00")
    pdf.line(60, 97, 60 + pdf.get_string_width("Was 50.00 net"), 97)
    with pdf.rotation(90, 30, 400):
        pdf.text(30, 400, "Copy")
    document = source(pdf)
    [label] = span_of(document, "Copy").boxes

    assert "[struck out: Was 50.00 net]" in document.text
    assert_on_the_red(span_of(document, "40.00"))
    assert label.right < 0.06


def test_a_pdf_attached_to_a_mail():
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "a@example.com", "Invoice"
    mail.set_content("It comes to 40.00.")
    data = bytes(with_red(blank(), "Total ", "40.00", " net").output())
    mail.add_attachment(data, "application", "pdf", filename="bill.pdf")
    document = Source(bytes(mail), name="a.eml")

    assert span_of(document, "40.00").boxes == span_of(document, "bill.pdf", 1).boxes == []
    assert_on_the_red(span_of(document, "40.00", 1))


def test_a_forms_value_has_its_own_box_and_not_the_fields():
    document = Source(real("sample-files/libreoffice-form.pdf"))
    [label], [name], [end] = (span_of(document, w).boxes for w in ("First Name", "Alice", "ice"))

    assert label.right < name.left < end.left < end.right == name.right < name.left + 0.06
    assert label.top < (name.top + name.bottom) / 2 < label.bottom


def test_a_page_is_laid_out_again_only_when_its_boxes_are_first_wanted(monkeypatch):
    calls, places = [], reader._places
    monkeypatch.setattr(reader, "_places", lambda *given: calls.append(given) or places(*given))
    span = span_of(source(place(blank(), STATEMENT)), "Harlow")

    assert not calls
    assert span.boxes == span.boxes != []
    assert len(calls) == 1
    assert pickle.loads(pickle.dumps(span)).boxes == span.boxes


@pytest.mark.parametrize("path", shared_files("documents", "*/*.pdf"))
def test_every_word_of_a_real_pdf_has_one_box(path):
    pages = Source(path).pages
    words = [(page, word) for page in pages for word in re.finditer(r"\w+", page.text)]

    assert [word[0] for page, word in words if len(page.locate(*word.span())) != 1] == []


@pytest.mark.parametrize(("tilt", "as_pdf"), [(0, True), *((n, False) for n in (3, 90, 180, 270))])
def test_part_of_a_line_on_a_scan(tilt, as_pdf):
    require(find_spec("rapidocr"), "the extra ocr is not installed")
    image = paper().convert("RGB")
    pen, before = ImageDraw.Draw(image), "We will bill William a little sum of "
    pen.text((100, 700), before, fill="black", font_size=28)
    pen.text((100 + pen.textlength(before, font_size=28), 700), "40.00", fill="red", font_size=28)
    image = image.rotate(tilt, Pillow.Resampling.BICUBIC, expand=True, fillcolor="white")
    span = span_of(source(on_page(image)) if as_pdf else Source(saved(image, "PNG")), "40.00", 1)

    assert_on_the_red(span, within=0.012)
    assert_on_the_red(pickle.loads(pickle.dumps(span)), within=0.012)
