"""A PDF's text: rows whole, columns in order, and nothing lost silently."""

import csv
import io
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pypdf
import pytest
from fpdf import FPDF
from pypdf.generic import (
    ArrayObject,
    DictionaryObject,
    NameObject,
    NumberObject,
    RectangleObject,
    TextStringObject,
)

from dripstone.errors import PromptError
from dripstone.sources import file as limits
from dripstone.sources.source import Source
from tests.support import shared, shared_files

STATEMENT = [
    ("Date", "Payee", "Debit", "Credit"),
    ("2 Jan", "Oakley and Sons", "40.00", ""),
    ("3 Jan", "Harlow", "", "75.00"),
    ("4 Jan", "Finch", "1,200.00", ""),
]


def blank(font="helvetica"):
    pdf = FPDF(unit="pt")
    pdf.set_font(font, size=10)
    pdf.add_page()
    return pdf


def place(pdf, rows, top=100):
    for y, row in enumerate(rows):
        for x, cell in enumerate(row):
            pdf.text(60 + 120 * x, top + 14 * y, cell)
    return pdf


def source(pdf):
    if isinstance(pdf, FPDF):
        return Source(bytes(pdf.output()), name="a.pdf")
    pdf.write(buffer := io.BytesIO())
    return Source(buffer.getvalue(), name="a.pdf")


def editable(pdf):
    return pypdf.PdfWriter(clone_from=io.BytesIO(pdf.output()))


def lines(rows):
    return "\n".join(" | ".join(row) for row in rows)


def prose(seed, count):
    vocabulary = ["the", "ledger", "shows", "a", "payment", "of", "interest", "Marlow", "overdue."]
    return " ".join(random.Random(seed).choices(vocabulary, k=count))


def test_a_table_without_rules_keeps_its_empty_cells_and_knows_its_header():
    pdf = place(blank(), STATEMENT)
    pdf.text(60, 60, "Your statement")
    pdf.text(60, 200, "Thank you.")
    [page] = source(pdf).pages
    [table] = page.tables

    assert page.text == f"Your statement\n\n{lines(STATEMENT)}\n\nThank you."
    assert page.text[table.start : table.end] == lines(STATEMENT)
    assert page.text[table.start : table.header_end] == lines(STATEMENT[:1])


@pytest.mark.parametrize("align", ["LEFT", "CENTER", "RIGHT"])
@pytest.mark.parametrize("borders", ["ALL", "NONE", "HORIZONTAL_LINES", "NO_HORIZONTAL_LINES"])
@pytest.mark.parametrize("font", ["helvetica", "courier"])
def test_a_table_reads_the_same_in_any_style(align, borders, font):
    pdf = blank(font)
    with pdf.table(STATEMENT, text_align=align, borders_layout=borders):
        pass

    assert source(pdf).text == lines(STATEMENT)


@pytest.mark.parametrize("v_align", ["TOP", "MIDDLE"])
@pytest.mark.parametrize("borders", ["ALL", "NONE", "HORIZONTAL_LINES"])
def test_a_wrapped_cell_stays_in_its_row(v_align, borders):
    rows = [("Code", "Item", "Price")]
    rows += [(f"A{n}", prose(n, count), f"{n}.50") for n, count in enumerate([9, 2, 14, 2, 9])]
    pdf = blank()
    style = {"v_align": v_align, "borders_layout": borders, "text_align": "LEFT"}
    with pdf.table(rows, line_height=12, padding=4, **style):
        pass

    assert source(pdf).text == lines(rows)


@pytest.mark.parametrize("borders", ["ALL", "NONE", "SINGLE_TOP_LINE", "NO_HORIZONTAL_LINES"])
def test_rows_with_no_numbers_are_not_taken_for_wrapped_cells(borders):
    rows = [("Name", "Role", "Town"), ("Ada", "Chair", ""), ("Bo", "", "Hull"), ("Cy", "Cook", "")]
    pdf = blank()
    with pdf.table(rows, line_height=13, borders_layout=borders):
        pass

    assert source(pdf).text == lines(rows)


@pytest.mark.parametrize("count", [1, 3])
def test_a_later_page_keeps_the_columns_of_the_first(count):
    credits = [(f"{day} Feb", "Harlow", "", "9.00") for day in range(1, count + 1)]
    pdf = place(blank(), STATEMENT)
    pdf.add_page()
    _, page = source(place(pdf, credits)).pages

    assert page.text == lines(credits)
    assert page.tables[0].header_end == page.tables[0].start


@pytest.mark.parametrize("pages", [0, 2])
def test_a_table_keeps_its_columns_after_a_heading_or_a_page_of_prose(pages):
    credits = [(f"{day} Feb", "Harlow", "", "9.00") for day in (1, 2)]
    pdf = place(blank(), STATEMENT)
    for _ in range(pages):
        pdf.add_page()
        pdf.text(60, 60, "Terms apply.")
    pdf.text(60, 220, "February")

    assert source(place(pdf, credits, top=234)).text.endswith(lines(credits))


@pytest.mark.parametrize(
    "rows",
    [
        [("Item", "Amount"), ("Tea", "20"), ("Rent", "120000.55"), ("Ink", "3")],
        [("Item", "Qty", "Unit"), ("Flour", "25", "kg"), ("Screws", "10", "5 mm")],
        [("Item", "Amount", "Ref"), ("Rent", "11000.50", "a"), ("Tea", "100", "b")],
    ],
)
def test_a_spreadsheet_has_names_to_the_left_and_numbers_to_the_right(rows):
    pdf = blank()
    for y, row in enumerate(rows):
        for x, cell in enumerate(row):
            indent = 57.5 - pdf.get_string_width(cell) if y and x == 1 else 0
            pdf.text(60 + 60 * x + indent, 100 + 14 * y, cell)

    assert source(pdf).text == lines(rows)


@pytest.mark.parametrize("v_align", ["MIDDLE", "BOTTOM"])
def test_a_tall_cell_stays_in_its_row_though_all_lines_are_evenly_spaced(v_align):
    rows = [("Code", "Item", "Price")]
    rows += [(f"A{n}", prose(n, count), f"{n}.50") for n, count in enumerate([14, 2, 14, 24, 2])]
    pdf = blank()
    with pdf.table(rows, v_align=v_align, borders_layout="NONE", text_align="LEFT"):
        pass

    assert source(pdf).text == lines(rows)


def test_a_superscript_does_not_fuse_with_its_number():
    pdf = blank()
    for text, position in ("$19", "LINE"), ("99", "SUP"), (" or 250", "LINE"), ("1", "SUP"):
        pdf.char_vpos = position
        pdf.write(14, text)

    assert source(pdf).text == "$19\u2079\u2079 or 250\u00b9"


def test_struck_out_text_is_marked_and_underlined_text_is_not():
    pdf = blank()
    for text, style in ("Price", "U"), (" ", ""), ("was 120", "S"), ("95", ""):
        pdf.set_font(style=style)
        pdf.write(14, text)

    assert source(pdf).text == "Price [struck out: was 120]95"


@pytest.mark.parametrize("label", ["", "Due "])
def test_text_that_is_painted_over_is_left_out_with_a_note(label):
    pdf = blank()
    pdf.text(120 - pdf.get_string_width(label), 60, f"{label}450.00")
    pdf.set_fill_color(255)
    pdf.rect(119, 48, 60, 16, "F")
    pdf.text(120, 60, "380.00")
    corrected = source(pdf)

    assert corrected.text.replace(" | ", " ") == f"{label}380.00"
    assert "painted over" in corrected.notes[0]


def test_a_white_rectangle_that_is_clipped_away_hides_nothing():
    pdf = place(blank(), STATEMENT)
    pdf.set_fill_color(255)
    with pdf.rect_clip(0, 0, 20, 20):
        pdf.rect(0, 0, 590, 300, "F")

    assert source(pdf).text == lines(STATEMENT)


def test_a_cross_drawn_in_a_drawn_box_is_a_tick():
    pdf = place(blank(), [["Single"], ["Married"]])
    pdf.rect(44, 91, 10, 10)
    pdf.rect(44, 105, 10, 10)
    pdf.line(44, 105, 54, 115)
    pdf.line(44, 115, 54, 105)

    assert source(pdf).text == "[ ] Single\n[x] Married"


def test_a_typewritten_table_is_parted_at_its_runs_of_spaces():
    pdf = place(blank("courier"), [[f"{a:8}{b:18}{c:>9}{d:>9}"] for a, b, c, d in STATEMENT])

    assert source(pdf).text == lines(STATEMENT)


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("align", ["LEFT", "JUSTIFY"])
def test_prose_in_columns_is_in_reading_order(count, align):
    pdf, text = blank("times"), prose(0, 1500)
    with pdf.text_columns(ncols=count, gutter=14, text_align=align) as columns:
        columns.write(text)

    assert source(pdf).text.split() == text.split()


def test_columns_that_were_drawn_across_the_page_are_still_read_downward():
    left, right = ([f"{side} column goes on with its line {n}" for n in range(6)] for side in "ab")
    pdf = place(blank(), [(a, "", b) for a, b in zip(left, right, strict=True)])

    assert source(pdf).text.split() == " ".join(left + right).split()


def test_a_list_is_not_a_table():
    pdf = blank()
    for n, item in enumerate(["Mix", "Bake", "Serve"], 1):
        pdf.text(60, 100 + 14 * n, f"{n}.")
        pdf.text(85, 100 + 14 * n, item)

    assert source(pdf).text == "1. Mix\n2. Bake\n3. Serve"


@pytest.mark.parametrize("page_angle", [0, 90, 180, 270])
@pytest.mark.parametrize("text_angle", [0, 90, 180, 270])
def test_a_rotated_page_or_table_reads_the_same(page_angle, text_angle):
    pdf = blank()
    with pdf.rotation(text_angle, 297, 297):
        place(pdf, STATEMENT)
    writer = editable(pdf)
    writer.pages[0].rotate(page_angle)

    assert source(writer).text == lines(STATEMENT)


def test_a_watermark_does_not_cut_into_the_rows():
    pdf = place(blank(), STATEMENT)
    pdf.set_font_size(40)
    with pdf.rotation(45, 150, 200):
        pdf.text(150, 200, "NOT PAID")

    assert source(pdf).text == f"{lines(STATEMENT)}\n\nNOT PAID"


def pdf_object(value):
    if isinstance(value, dict):
        return DictionaryObject({NameObject(f"/{k}"): pdf_object(v) for k, v in value.items()})
    if type(value) is list:
        return ArrayObject(map(pdf_object, value))
    if isinstance(value, str):
        return NameObject(value) if value.startswith("/") else TextStringObject(value)
    return NumberObject(value) if isinstance(value, int) else value


def annotated(*entries, is_listed=True):
    """Each entry is a label and the annotation to its right."""
    pdf, references = blank(), []
    for n, (label, _) in enumerate(entries):
        pdf.text(60, 100 + 30 * n, label)
    writer = editable(pdf)
    for n, (label, entry) in enumerate(entries):
        rect = RectangleObject([160, 737 - 30 * n, 300, 755 - 30 * n])
        entry = {"Type": "/Annot", "Subtype": "/Widget", "T": label, "Rect": rect} | entry
        references.append(writer.add_annotation(0, pdf_object(entry)).indirect_reference)
    if is_listed:
        writer.root_object[NameObject("/AcroForm")] = pdf_object({"Fields": references})
    return source(writer)


@pytest.mark.parametrize("is_listed", [True, False])
def test_values_ticks_and_notes_stand_by_their_labels(is_listed):
    form = annotated(
        ("Name", {"FT": "/Tx", "V": "Mira Ho\u0142t"}),
        ("Member", {"FT": "/Btn", "V": "/Yes", "AS": "/Yes"}),
        ("Student", {"FT": "/Btn", "V": "/Off", "AS": "/Off"}),
        ("Town", {"Subtype": "/FreeText", "Contents": "Hull"}),
        ("Fee", {"Subtype": "/Text", "Contents": "Waived"}),
        is_listed=is_listed,
    )

    assert form.text == (
        "Name | Mira Ho\u0142t\nMember | [x]\nStudent | [ ]\nTown | Hull\nFee | [Note: Waived]"
    )


def test_a_field_gives_what_it_shows():
    form = annotated(
        ("Land", {"FT": "/Ch", "Ff": 1 << 17, "V": "2", "Opt": [["1", "Peru"], ["2", "Chad"]]}),
        ("Phone", {"FT": "/Tx"}),
        ("PIN", {"FT": "/Tx", "Ff": 1 << 13, "V": "1234"}),
        ("Hidden", {"FT": "/Tx", "F": 2, "V": "internal"}),
    )

    assert " ".join(form.text.split()) == "Land | Chad Phone | ____ PIN | **** Hidden"


def test_a_form_that_is_only_xfa_is_refused():
    writer = editable(place(blank(), [["Please wait..."]]))
    writer.root_object[NameObject("/AcroForm")] = pdf_object({"Fields": [], "XFA": []})
    writer.root_object[NameObject("/NeedsRendering")] = pypdf.generic.BooleanObject(True)

    with pytest.raises(PromptError, match=r"a\.pdf: It is an XFA form"):
        _ = source(writer).text


def test_an_encrypted_file_opens_unless_it_needs_a_password():
    def locked(password):
        writer = editable(place(blank(), [["Total 770"]]))
        writer.encrypt(password, "owner", algorithm="RC4-128")
        return source(writer)

    assert locked("").text == "Total 770"
    with pytest.raises(PromptError, match="needs a password"):
        _ = locked("secret").text


def test_damage_is_an_error_that_names_the_page():
    writer = editable(place(blank(), [["One"]]))
    writer.root_object["/Pages"][NameObject("/Count")] = NumberObject(2)

    with pytest.raises(PromptError, match=r"a\.pdf, page 2: It is damaged"):
        _ = source(writer).text
    with pytest.raises(PromptError, match=r"b\.pdf: It is a damaged PDF"):
        _ = Source(b"%PDF-1.7 and no more", name="b.pdf").text


def test_too_many_pages_are_refused_before_any_is_read(monkeypatch):
    monkeypatch.setattr(limits, "MAX_PAGES", 1)
    pdf = blank()
    pdf.add_page()

    with pytest.raises(PromptError, match="over 1 pages"):
        next(limits.File(bytes(pdf.output()), "a.pdf").pages())


def test_files_can_be_read_on_many_threads():
    data = bytes(place(blank(), STATEMENT).output())
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: Source(data).text, range(100))) == {lines(STATEMENT)}


def real(name):
    if shared("documents") is None:
        pytest.skip("DRIPSTONE_SHARED is not set")
    return shared("documents") / name


def test_every_row_of_a_long_report_is_whole():
    pages = Source(real("pdfplumber/ca-warn-report.pdf")).pages
    _, *rows = csv.reader(real("pdfplumber/ca-warn-report.rows.csv").read_text().splitlines())

    assert len(rows) == 633
    for number, *cells in rows:
        assert " | ".join(cells) in pages[int(number) - 1].text.splitlines()


def test_tight_figures_stay_under_their_headers():
    [page] = Source(real("pdfplumber/background-checks.pdf")).pages
    [table] = page.tables
    header = page.text[table.start : table.header_end].splitlines()[-1].split(" | ")
    rows = [row.split(" | ") for row in page.text[table.header_end + 1 : table.end].splitlines()]

    assert len(header) == 25
    assert all(header)
    assert len(rows) == 56
    for _, *cells in rows:
        *parts, total = (int(cell.replace(",", "").replace(" ", "") or 0) for cell in cells)
        assert sum(parts) == total


def test_a_real_paper_reads_down_each_column():
    text = " ".join(Source(real("sample-files/multicolumn.pdf")).text.split())

    assert "Donec nonummy pellentesque ante." in text
    assert "Vestibulum ante ipsum primis in faucibus orci luctus et ultrices" in text


def test_a_real_form_gives_its_values():
    text = Source(real("sample-files/libreoffice-form.pdf")).text

    assert "First Name | Alice" in text
    assert "[ ] Female" in text
    assert "Bob" in text


@pytest.mark.parametrize("path", shared_files("documents/invoice2data", "*.pdf"))
def test_a_real_invoice_has_its_number(path):
    [expected] = json.loads(path.with_suffix(".json").read_text())

    assert expected["invoice_number"] in Source(path).text
