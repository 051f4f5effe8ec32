"""Scans and images: which pages are pictures, what a model is sent, and OCR."""

import io
import os
import sys
from importlib.util import find_spec

import pytest
from PIL import Image as Pillow
from PIL import ImageDraw

from dripstone.errors import PromptError
from dripstone.sources import ocr, picture
from dripstone.sources.source import Source
from tests.support import require
from tests.test_pdf import STATEMENT, blank, editable, lines, pdf_object, place, prose, real, source


def paper(rows=STATEMENT):
    image = Pillow.new("L", (1240, 1754), 255)
    for y, row in enumerate(rows):
        for x, cell in enumerate(row):
            ImageDraw.Draw(image).text((100 + 290 * x, 400 + 50 * y), cell, fill=0, font_size=28)
    return image


def on_page(image):
    pdf = blank()
    pdf.image(image, 0, 0, pdf.w, pdf.h)
    return pdf


def saved(image, kind, **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def drawn(page):
    return Pillow.open(io.BytesIO(page.scan().data))


@pytest.mark.parametrize("stamp", ["", "7", "Scanned with PocketScan", "RECEIVED 4 May " * 5])
def test_a_scan_is_known_whatever_is_stamped_on_it(stamp):
    document = source(place(on_page(paper()), [[stamp]], top=500))
    [page] = document.pages

    assert document.notes == ["a.pdf: A scan is read from its picture, on page 1."]
    assert page.text == stamp.strip()
    assert max(drawn(page).size) >= 2000


def test_a_letterhead_a_logo_or_a_blank_page_is_not_a_scan():
    letterhead = Pillow.new("L", (620, 877), 245)
    ImageDraw.Draw(letterhead).text((40, 30), "Oakley and Sons", fill=0, font_size=40)
    with_logo = blank()
    with_logo.image(paper(), 400, 300, 80, 80)

    for pdf in on_page(letterhead), with_logo:
        assert source(place(pdf, [["Total 770"]], top=300)).text == "Total 770"
    assert source(blank()).pages[0].scan is None


def test_a_scan_whose_text_was_recognised_is_read_from_that_text():
    pdf = on_page(paper())
    pdf.text_mode = "INVISIBLE"

    assert source(place(pdf, STATEMENT)).text == lines(STATEMENT)


def test_a_picture_under_real_text_is_noted():
    document = source(place(on_page(paper()), [[prose(n, 12)] for n in range(12)]))

    assert document.pages[0].scan is None
    assert document.notes == ["a.pdf: A picture beside the text is not read, on page 1."]


def test_text_with_no_character_map_is_a_scan_and_not_garbage():
    writer = editable(place(blank(), [["Total due 7700"]]))
    [font] = writer.pages[0]["/Resources"]["/Font"].values()
    glyphs = [0, *(f"/g{code}x" for code in range(256))]
    font.get_object().update(pdf_object({"BaseFont": "/Odd", "Encoding": {"Differences": glyphs}}))
    [page] = source(writer).pages

    assert page.scan
    assert page.text == ""


def test_letters_drawn_as_shapes_are_a_scan():
    pdf = place(blank(), [["Page 1"]], top=800)
    for n in range(200):
        pdf.regular_polygon(60 + n % 40 * 10, 100 + n // 40 * 14, 24, 8, style="F")

    assert source(pdf).pages[0].scan


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "WEBP"])
def test_a_common_image_goes_as_it_is(kind):
    data = saved(Pillow.new("RGB", (30, 20)), kind)
    [image] = Source(data).parts(sees_images=True)

    assert image.data == data


@pytest.mark.parametrize(
    ("kind", "mode"), [("BMP", "P"), *(("TIFF", mode) for mode in ("1", "CMYK", "RGBA", "I;16"))]
)
def test_any_other_is_converted(kind, mode):
    [page] = Source(saved(Pillow.new("L", (30, 20)).convert(mode), kind)).pages

    assert drawn(page).format in ("PNG", "JPEG")
    assert drawn(page).size == (30, 20)


def test_each_frame_of_a_tiff_is_a_page():
    first, second = Pillow.new("1", (30, 20)), Pillow.new("1", (10, 40))
    pages = Source(saved(first, "TIFF", save_all=True, append_images=[second])).pages

    assert [(p.label, drawn(p).size) for p in pages] == [("page 1", (30, 20)), ("page 2", (10, 40))]


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_a_photo_on_its_side_is_turned_upright(kind):
    exif = Pillow.Exif()
    exif[0x0112] = 6
    [page] = Source(saved(Pillow.new("RGB", (30, 20)), kind, exif=exif)).pages

    assert drawn(page).size == (20, 30)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [10_000, 20_000])
def test_an_image_of_too_many_pixels_is_refused(side):
    data = bytearray(saved(Pillow.new("1", (1, 1)), "BMP"))
    data[18:26] = side.to_bytes(4, "little") * 2

    with pytest.raises(PromptError, match=f"over {picture.MAX_PIXELS:,} pixels"):
        _ = Source(bytes(data)).pages


def test_an_image_that_is_cut_short_is_an_error():
    with pytest.raises(PromptError, match=r"a\.png: It is damaged"):
        Source(saved(paper(), "PNG")[:2000], name="a.png").parts(sees_images=True)


def test_without_ocr_a_scan_is_refused_with_the_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    ocr._engine.cache_clear()

    with pytest.raises(PromptError, match=r"a\.pdf, page 1: It is a scan.*ocr"):
        _ = source(on_page(paper())).text


@pytest.mark.parametrize("tilt", [0, 2, 90, 180, 270])
def test_ocr_keeps_rows_and_empty_cells(tilt):
    require(find_spec("rapidocr"), "the extra ocr is not installed")
    image = paper().rotate(tilt, Pillow.Resampling.BICUBIC, expand=True, fillcolor=255)
    text = Source(saved(image, "PNG")).text

    assert text.replace(" ", "") == lines(STATEMENT).replace(" ", "")
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_ocr_reads_a_real_scan():
    require(find_spec("rapidocr"), "the extra ocr is not installed")
    path = real("markitdown/MEDRPT-2024-PAT-3847_medical_report_scan.pdf")

    assert "Heart Rate | 78 bpm" in Source(path, pages=[1]).text
