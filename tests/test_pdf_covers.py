"""Text that a PDF hides is not read, and text that it only shades or highlights is."""

import pytest
from fpdf.enums import TextMode
from PIL import Image as Pillow
from pypdf.generic import ArrayObject, DictionaryObject, FloatObject, NameObject

from tests.test_pdf import blank, editable, source

BAR = 99, 50, 36, 13  # over "Secret" in `written`
YELLOW = 255, 255, 0


def written(pdf=None):
    pdf = pdf or blank()
    pdf.text(100 - pdf.get_string_width("Name: "), 60, "Name: Secret   and more")
    return pdf


def assert_read(pdf, is_hidden):
    read = source(pdf)
    words = read.text.replace("|", "").split()
    assert words == ["Name:", *["Secret"] * (not is_hidden), "and", "more"]
    assert any("painted over" in note for note in read.notes) == is_hidden


def broad_line(pdf):
    pdf.set_line_width(13)
    pdf.line(99, 56.5, 132, 56.5)


def two_bars_in_one_path(pdf):
    pdf._out(f"99 {pdf.h - 63} 36 13 re 300 {pdf.h - 63} 36 13 re f")


def blended(colour, **style):
    def draw(pdf):
        with pdf.local_context(**style):
            pdf.set_fill_color(*colour)
            pdf.rect(*BAR, "F")

    return draw


COVERS = {
    "black": (blended((0, 0, 0)), True),
    "yellow": (blended(YELLOW), True),
    "rounded": (lambda pdf: pdf.rect(*BAR, "F", round_corners=True, corner_radius=2), True),
    "broad line": (broad_line, True),
    "two bars": (two_bars_in_one_path, True),
    "picture": (lambda pdf: pdf.image(Pillow.new("RGB", (4, 4)), *BAR), True),
    "translucent": (blended((0, 0, 0), fill_opacity=0.4), False),
    "multiplied": (blended(YELLOW, blend_mode="Multiply"), False),
    "outline": (lambda pdf: pdf.rect(*BAR), False),
    "frame": (
        lambda pdf: pdf._out("20 750 300 60 re 22 752 296 56 re f*"),
        False,
    ),
    "thick strike": (lambda pdf: pdf.rect(99, 55.5, 36, 3.5, "F"), False),
}


@pytest.mark.parametrize(("draw", "hides"), COVERS.values(), ids=COVERS)
def test_only_an_opaque_cover_hides_the_text_before_it(draw, hides):
    draw(pdf := written())
    assert_read(pdf, hides)


@pytest.mark.parametrize(("shade", "hides"), [(0, True), (30, True), (128, False), (230, False)])
def test_text_on_a_bar_is_hidden_only_if_it_has_the_bars_colour(shade, hides):
    pdf = blank()
    pdf.set_fill_color(shade)
    pdf.rect(*BAR, "F")
    assert_read(written(pdf), hides)


def test_white_text_on_a_dark_cell_and_black_text_in_a_dark_border_are_read():
    pdf = blank()
    pdf.rect(20, 40, 300, 30, "F")
    pdf.set_text_color(255)
    assert_read(written(pdf), False)
    pdf = blank()
    pdf.rect(20, 40, 300, 30, "F")
    pdf.set_fill_color(255)
    pdf.rect(21, 41, 298, 28, "F")
    assert_read(written(pdf), False)


def test_a_bar_hides_narrow_letters_that_are_set_one_by_one_but_not_its_own_label():
    pdf = blank()
    for at, letter in enumerate("li.1"):
        pdf.text(102 + 5 * at, 60, letter)
    pdf.rect(*BAR, "F")
    pdf.set_text_color(255)
    pdf.text(101, 60, "(b)(6)")
    assert source(pdf).text == "(b)(6)"


def test_a_bar_hides_part_of_a_line_that_runs_upward():
    pdf = blank()
    with pdf.rotation(90, 200, 200):
        pdf.text(100, 60, "Secret    and a good deal more")
        pdf.rect(*BAR, "F")
    assert source(pdf).text == "and a good deal more"


def test_a_bar_hides_the_invisible_text_of_a_recognised_scan():
    pdf = blank()
    pdf.text_mode = TextMode.INVISIBLE
    written(pdf).rect(*BAR, "F")
    assert_read(pdf, True)


def test_text_under_a_picture_of_itself_is_read():
    pdf = written()
    pdf.image(Pillow.effect_noise((36, 13), 80), *BAR)
    assert_read(pdf, False)


@pytest.mark.parametrize(
    ("subtype", "entries", "hides"),
    [
        ("Square", {"IC": [0, 0, 0]}, True),
        ("Square", {"IC": [1, 1, 1]}, True),
        ("Square", {"IC": [0, 0, 0], "CA": 0.4}, False),
        ("Square", {"C": [1, 0, 0]}, False),
        ("Redact", {"IC": [0, 0, 0]}, True),
        ("Highlight", {"C": [0, 0, 0], "Rect": [0, 0, 500, 840]}, True),
        ("Highlight", {"C": [0, 0, 0]}, True),
        ("Highlight", {"C": [1, 1, 0]}, False),
    ],
)
def test_only_an_opaque_annotation_hides_text(subtype, entries, hides):
    pdf = written()
    left, bottom, right, top = box = [98, pdf.h - 64, 135, pdf.h - 49]
    if subtype != "Square":
        entries = entries | {"QuadPoints": [left, top, right, top, left, bottom, right, bottom]}
    annotation = DictionaryObject({NameObject("/Subtype"): NameObject(f"/{subtype}")})
    for key, value in ({"Rect": box} | entries).items():
        annotation[NameObject(f"/{key}")] = (
            ArrayObject(map(FloatObject, value)) if type(value) is list else FloatObject(value)
        )
    writer = editable(pdf)
    writer.add_annotation(0, annotation)
    assert_read(writer, hides)
