"""Word, Excel and PowerPoint files read as they are shown."""

import datetime
import io
import re
import struct
import tracemalloc
import zipfile

import docx
import openpyxl
import PIL.Image
import pptx
import pytest
import xlsxwriter
import xlwt
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from dripstone.errors import PromptError
from dripstone.sources.excel import sheets
from dripstone.sources.file import File
from tests.support import shared, shared_files

SHEET, DOCUMENT = "xl/worksheets/sheet1.xml", "word/document.xml"
BOX = (0, 0, 900_000, 900_000)


def saved(document):
    document.save(buffer := io.BytesIO())
    return buffer.getvalue()


def pages_of(data):
    return [*File(data, "file").pages()]


def text_of(data):
    return "\n\n".join(page.text for page in pages_of(data))


def notes_of(data):
    file = File(data, "file")
    list(file.pages())
    return " ".join(file.tally.notes)


def picture():
    PIL.Image.new("RGB", (40, 40)).save(buffer := io.BytesIO(), "PNG")
    return io.BytesIO(buffer.getvalue())


def with_parts(data, parts, method=zipfile.ZIP_DEFLATED):
    """Each part is replaced by an iterable of bytes, and is stored last."""
    old, buffer = zipfile.ZipFile(io.BytesIO(data)), io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as new:
        for name in old.namelist():
            if name not in parts:
                new.writestr(name, old.read(name))
        for name, chunks in parts.items():
            with new.open(name, "w") as part:
                part.writelines(chunks)
    return buffer.getvalue()


def workbook(fill, **options):
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"in_memory": True, **options}) as book:
        fill(book, book.add_worksheet("Sales"))
    return buffer.getvalue()


def rows_of(data):
    return next(sheets(File(data, "file")))[1]


SHOWN = [
    (0.075, "0.0%", "7.5%"),
    (501, "00000", "00501"),
    (0.1 + 0.2, "General", "0.3"),
    (123456789012345, "General", "123456789012345"),
    (0.00001, "General", "0.00001"),
    (2.675, "0.00", "2.68"),
    (-0.001, "0.00", "0.00"),
    (0.5, "#.##", ".5"),
    (1234.5, '"$"#,##0.00', "$1,234.50"),
    (-1234.5, '"$"#,##0.00', "-$1,234.50"),
    (-1234.5, "#,##0.00_);[Red](#,##0.00)", "(1,234.50)"),
    (-5, "0.00;[Red]0.00", "-5.00"),
    (-5, "0.00;[Blue]0.00", "-5.00"),
    (-5, "#,##0.00;[Color10]#,##0.00", "-5.00"),
    (-5, '0 "a-b";[Red]0 "a-b"', "-5 a-b"),
    (-5, '0;[Red]-0;"-"', "-5"),
    (-5, "[Red][<0]0;0", "-5"),
    *((1234.5, f"{each}#,##0.00", f"{each}1,234.50") for each in ("USD ", "Rs. ", "Rs.", "HK$")),
    (-1234.5, "CHF #,##0.00", "-CHF 1,234.50"),
    (12, "Rs.0", "Rs.12"),
    (12, "RM General", "RM 12"),
    (1234.5, "#.##0,00 €", "1234.5"),
    (612345678, "0# ## ## ## ##", "06 12 34 56 78"),
    (45000.5, "yyyy-mm-dd hh:00", "2023-03-15 12:00"),
    (45000, "d/m/bbbb", "2023-03-15"),
    (-5, '0 "Dr";0 "Cr"', "5 Cr"),
    (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
    (0, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$-"),
    (1234567, '0.0,,"M"', "1.2M"),
    (12345.678, "0.00E+00", "1.23E+04"),
    (0.00099999, "0.00E+00", "1.00E-03"),
    (12345678, "000-00-0000", "012-34-5678"),
    (2125551234, "[<=9999999]###-####;(###) ###-####", "(212) 555-1234"),
    (5551234, "[<=9999999]###-####;(###) ###-####", "555-1234"),
    (1.75, "# ?/?", "1 3/4"),
    (12, 'General" kg"', "12 kg"),
    (12, "0.0 €", "12.0 €"),
    (12, "0.00 USD", "12.00 USD"),
    (12, "@", "12"),
    (45356, "dd/mm/yyyy", "05/03/2024"),
    (45356, "dddd, mmmm d, yyyy", "Tuesday, March 5, 2024"),
    (45356.75, "d-mmm-yy h:mm AM/PM", "5-Mar-24 6:00 PM"),
    (0.354166666666666, "hh:mm", "08:30"),
    (1.5, "[h]:mm:ss", "36:00:00"),
    (61.25 / 86400, "mm:ss.00", "01:01.25"),
    (1, "yyyy-mm-dd", "1900-01-01"),
    (-1, "yyyy-mm-dd", "-1"),
    (1e10, "yyyy-mm-dd", "10000000000"),
    (True, "General", "TRUE"),
    ("007", "0.00", "007"),
]


@pytest.mark.parametrize(("stored", "code", "shown"), SHOWN)
def test_a_cell_reads_as_it_is_shown(stored, code, shown):
    new = workbook(lambda b, sheet: sheet.write(0, 0, stored, b.add_format({"num_format": code})))
    old = xlwt.Workbook()
    old.add_sheet("Sales").write(0, 0, stored, xlwt.easyxf(num_format_str=code))

    assert rows_of(new) == rows_of(saved(old)) == [[shown]]


@pytest.mark.parametrize("from_1904", [False, True])
def test_a_date_in_the_viewers_locale_is_written_year_first(from_1904):
    def fill(book, sheet):
        sheet.write(0, 0, datetime.date(2024, 3, 5), book.add_format({"num_format": 14}))

    assert rows_of(workbook(fill, date_1904=from_1904)) == [["2024-03-05"]]


def test_rows_and_columns_keep_their_numbers():
    data = workbook(lambda _, sheet: sheet.write_row("B3", ["a", None, "b"]))

    assert [*sheets(File(data, "file"))] == [("Sales", [[], [], ["", "a", "", "b"]])]


def test_a_title_is_not_the_header_and_merged_cells_shift_nothing():
    def fill(book, sheet):
        sheet.merge_range("A1:C1", "Spring")
        sheet.write_row("A3", ["Region", "Debit", "Credit"])
        sheet.merge_range("A4:A5", "North")
        sheet.write("B4", 1)
        sheet.write("C5", 2)
        sheet.write_row("A7", ["Total", 1, 2])

    [page] = pages_of(workbook(fill))
    [table] = page.tables

    assert page.label == "sheet Sales"
    assert page.text[: table.start] == "Sheet: Sales\nSpring\n\n"
    assert page.text[table.start : table.header_end] == "Region | Debit | Credit"
    assert page.text[table.header_end :] == "\nNorth | 1 | \nNorth |  | 2\nTotal | 1 | 2"


def sheet_text(*rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    [page] = pages_of(saved(book))
    return page.text.splitlines()[2:], len(page.tables)


@pytest.mark.parametrize(
    ("section", "tables"), [(["May", "Receipts"], 1), (["May", None, "In"], 2)]
)
def test_a_cell_stays_under_its_header_after_a_blank_row(section, tables):
    rows = ["Item", "Debit", "Credit"], ["Rent", 500], [], section, ["Sale", None, 900]
    lines, count = sheet_text(*rows)

    assert (lines[-1], count) == ("Sale |  | 900", tables)


def test_a_break_in_a_sheets_cell_is_marked_between_numbers():
    lines, _ = sheet_text(["Unit\nprice", "Qty"], ["$5\n$6", "2\n100\n3"])

    assert lines == ["Unit price | Qty", "$5; $6 | 2; 100; 3"]


@pytest.mark.parametrize(
    ("text", "below"),
    [(each, "") for each in ("10", "-1,234.50", "($5.00)", "1.234,50 €", "USD 5.00", "7.5%")]
    + [(each, each) for each in ("Q1", "2024-03-05", "15.03.2023", "00501", "Room 12")],
)
def test_a_merged_label_is_repeated_and_a_merged_amount_is_given_once(text, below):
    document, deck = docx.Document(), pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    for table in (document.add_table(2, 3), slide.shapes.add_table(2, 3, *BOX).table):
        for at, top in enumerate(["1001", text]):
            table.cell(0, at).merge(table.cell(1, at))
            table.cell(0, at).text = top
        table.cell(0, 2).text, table.cell(1, 2).text = "Pen", "2\n100"
    rows = ["1001", text, "Pen"], [None, None, "2\n100"]
    lines = [f"1001 | {text} | Pen", f"1001 | {below} | 2; 100"]

    assert sheet_text(*rows, merged=["A1:A2", "B1:B2"])[0] == lines
    assert text_of(saved(document)).splitlines() == text_of(saved(deck)).splitlines() == lines


@pytest.mark.parametrize("is_inline", [False, True])
def test_struck_out_and_raised_text_in_a_cell_is_marked(is_inline):
    def fill(book, sheet):
        strike, bold = book.add_format({"font_strikeout": True}), book.add_format({"bold": True})
        sheet.write_row("A1", ["Gone", 20], strike)
        sheet.write_rich_string("C1", strike, "120", "95")
        sheet.write_rich_string("D1", "120", bold, "95", strike)
        sheet.write_rich_string("E1", "10", book.add_format({"font_script": 1}), "6")

    old, strike = xlwt.Workbook(), xlwt.easyxf("font: struck_out on")
    sheet = old.add_sheet("Sales")
    sheet.write(0, 0, "Gone", strike)
    sheet.write(0, 1, 20, strike)
    sheet.write_rich_text(0, 2, [("120", strike.font), ("95", xlwt.Font())])
    sheet.write_rich_text(0, 3, ["120", ("95", xlwt.Font())], strike)
    sheet.write_rich_text(0, 4, ["10", ("6", xlwt.easyfont("escapement superscript"))])
    new = workbook(fill, in_memory=not is_inline, constant_memory=is_inline)
    row = ["[struck out: Gone]", "[struck out: 20]", *["[struck out: 120]95"] * 2, "10⁶"]

    assert rows_of(new) == rows_of(saved(old)) == [row]


def test_an_ampersand_in_a_page_header_keeps_the_letter_after_it():
    assert text_of(workbook(lambda _, sheet: sheet.set_header("&CR&&D P&&L"))).endswith("R&D P&L")


def test_a_formula_gives_its_stored_value_or_says_that_it_has_none():
    def fill(_, sheet):
        sheet.write_formula("A1", "=1+1", value=2)
        sheet.write_formula("B1", "=1/0", value="#DIV/0!")
        sheet.write_formula("C1", "=2+2")

    book = openpyxl.Workbook()
    book.active["A1"] = "=2+2"

    assert rows_of(workbook(fill)) == [["2", "#DIV/0!", "[formula, not calculated: =2+2]"]]
    assert rows_of(saved(book)) == [["[formula, not calculated: =2+2]"]]
    assert "no stored value" in notes_of(saved(book))


def test_what_is_beside_the_cells_is_read_and_what_is_hidden_is_noted():
    def fill(book, sheet):
        sheet.write_column("A1", ["Name", "Filtered"])
        sheet.set_row(1, options={"hidden": True})
        sheet.write_rich_string("A3", "1,2", book.add_format({"bold": True}), "34", ".50")
        sheet.write_comment("A1", "Check this")
        sheet.insert_textbox("D1", "Paid in full")
        sheet.insert_image("D9", "a.png", {"image_data": picture(), "description": "Logo"})
        sheet.set_footer("&LACME &RPage &P")
        book.add_worksheet("Workings").hide()

    data = workbook(fill)
    [page] = pages_of(data)

    for part in ("Filtered", "1,234.50", "on A1: Check this]", "Paid in full", ": Logo]", "ACME"):
        assert part in page.text
    assert "hidden sheet Workings" in notes_of(data)
    assert "hidden rows" in notes_of(data)


def test_rows_written_as_they_come_are_all_read():
    book = openpyxl.Workbook(write_only=True, iso_dates=True)
    sheet = book.create_sheet()
    for number in range(3000):
        sheet.append([f"row {number}", number, datetime.date(2024, 3, 5)])

    assert rows_of(saved(book)) == [[f"row {n}", str(n), "2024-03-05"] for n in range(3000)]


def test_two_cells_far_apart_make_a_short_text():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "first", "last"

    assert text_of(saved(book)) == "Sheet: Sheet\n\nfirst | \n | last"


def word(body, **parts):
    """A document with this XML as its body, and further parts named by the kind of their link."""
    spaces = nsdecls("w", "m", "r") + ' xmlns:mc="urn:mc" xmlns:v="urn:v"'
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    links = "".join(f'<Relationship Id="{k}" Type="{kinds}/{k}" Target="{k}.xml"/>' for k in parts)
    texts = {f"word/{k}.xml": f"<w:{k} {spaces}>{xml}</w:{k}>" for k, xml in parts.items()}
    texts[DOCUMENT] = f"<w:document {spaces}><w:body>{body}</w:body></w:document>"
    texts["word/_rels/document.xml.rels"] = f"<Relationships>{links}</Relationships>"
    return with_parts(saved(docx.Document()), {k: [xml.encode()] for k, xml in texts.items()})


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def field(kind, inside=""):
    return f'<w:r><w:fldChar w:fldCharType="{kind}">{inside}</w:fldChar></w:r>'


def form(control):
    return field("begin", f"<w:ffData>{control}</w:ffData>") + field("end")


TEXT_BOX = f"<w:pict><w:txbxContent><w:p>{run('Boxed')}</w:p></w:txbxContent></w:pict>"
PARAGRAPHS = {
    "1,234.50": run("1,2") + run("34", "<w:b/>") + run(".50"),
    "10³": run("10") + run("3", '<w:vertAlign w:val="superscript"/>'),
    "new": f"<w:del>{run('old')}</w:del><w:ins>{run('new')}</w:ins>",
    "seen": run("seen", '<w:vanish w:val="0"/>') + run("unseen", "<w:vanish/>"),
    "[struck out: 5] 6": run("5 ", "<w:strike/>") + run("6"),
    "☒☐": form("<w:checkBox><w:checked/></w:checkBox>") + form("<w:checkBox/>"),
    "☒": '<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>',
    "B": form(
        '<w:ddList><w:result w:val="1"/><w:listEntry w:val="A"/><w:listEntry w:val="B"/></w:ddList>'
    ),
    "Alice": f"<w:sdt><w:sdtContent>{run('Alice')}</w:sdtContent></w:sdt>",
    "[not filled in: Name]": "<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr>"
    f"<w:sdtContent>{run('Name')}</w:sdtContent></w:sdt>",
    "result": (field("begin") * 2 + field("separate") + run("inner") + field("end"))
    + (field("separate") + run("result") + field("end")),
    "Text\nBoxed": f"<w:r><mc:AlternateContent><mc:Choice>{TEXT_BOX}</mc:Choice>"
    f"<mc:Fallback>{TEXT_BOX}</mc:Fallback></mc:AlternateContent></w:r>{run('Text')}",
    "(a+b)/2": "<m:oMath><m:f><m:num><m:r><m:t>a+b</m:t></m:r></m:num>"
    "<m:den><m:r><m:t>2</m:t></m:r></m:den></m:f></m:oMath>",
}


@pytest.mark.parametrize("shown", PARAGRAPHS)
def test_a_paragraph_reads_as_it_is_shown(shown):
    assert text_of(word(f"<w:p>{PARAGRAPHS[shown]}</w:p>")) == shown


def test_clauses_are_numbered_as_word_counts_them():
    def level(at, style, text):
        return (
            f'<w:lvl w:ilvl="{at}"><w:start w:val="1"/><w:numFmt w:val="{style}"/>'
            f'<w:lvlText w:val="{text}"/></w:lvl>'
        )

    levels = level(0, "upperRoman", "%1.") + level(1, "lowerLetter", "%1(%2)")
    numbering = (
        f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
        '<w:num w:numId="2"><w:abstractNumId w:val="0"/>'
        '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride></w:num>'
    )
    body = "".join(
        f'<w:p><w:pPr><w:numPr><w:ilvl w:val="{at}"/><w:numId w:val="{name}"/></w:numPr></w:pPr>'
        f"{run('x')}</w:p>"
        for name, at in [(1, 0), (1, 1), (1, 1), (1, 0), (1, 1), (2, 0), (2, 0)]
    )

    numbers = text_of(word(body, numbering=numbering)).split()[::2]

    assert numbers == ["I.", "I(a)", "I(b)", "II.", "II(a)", "IX.", "X."]


def test_a_footnote_stays_on_its_page_and_a_marked_break_counts_once():
    mark, typed = "<w:r><w:lastRenderedPageBreak/></w:r>", '<w:r><w:br w:type="page"/></w:r>'
    body = (
        f'<w:p>{run("One")}<w:r><w:footnoteReference w:id="7"/></w:r>{typed}</w:p>'
        f"<w:p>{mark}{run('Two, ')}{mark}{run('whole')}</w:p><w:p>{run('Three')}{typed}</w:p>"
    )
    note = f'<w:footnote w:id="7"><w:p>{run("Net of tax")}</w:p></w:footnote>'

    assert [(page.label, page.text) for page in pages_of(word(body, footnotes=note))] == [
        ("page 1", "One[1]\n\n[1] Net of tax"),
        ("page 2", "Two, whole"),
        ("page 3", "Three"),
    ]


def test_a_table_keeps_its_columns_and_has_its_header_on_its_first_page():
    document = docx.Document()
    table = document.add_table(3, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Wide"
    table.cell(0, 2).text = "Sum"
    table.cell(1, 0).merge(table.cell(2, 0)).text = "Tall"
    inner = table.cell(1, 1).add_table(2, 1)
    inner.cell(0, 0).text, inner.cell(1, 0).text = "a", "b"
    last = table.cell(2, 2).paragraphs[0].add_run("9")
    last.element.insert(0, parse_xml(f"<w:lastRenderedPageBreak {nsdecls('w')}/>"))

    first, second = pages_of(saved(document))

    assert first.text == "Wide |  | Sum\nTall | [table: a; b] | "
    assert second.text == "Tall |  | 9"
    assert (first.tables[0].header_end, second.tables[0].header_end) == (13, 0)


@pytest.mark.parametrize("differs", [False, True])
def test_a_first_page_footer_is_read_if_it_is_shown(differs):
    document = docx.Document()
    [section] = document.sections
    section.different_first_page_header_footer = differs
    section.header.paragraphs[0].text = "Head"
    section.first_page_footer.paragraphs[0].text = "Foot"
    document.add_paragraph("Body")

    assert text_of(saved(document)).split() == ["Head", "Body", "Foot"][: 2 + differs]


def test_a_document_that_is_only_a_picture_is_a_scan():
    document = docx.Document()
    document.add_picture(picture())
    [page] = pages_of(saved(document))
    assert page.scan().data == picture().read()

    document.add_paragraph("Words")
    [page] = pages_of(saved(document))
    assert (page.text, page.scan) == ("[picture]\n\nWords", None)


def test_slides_come_in_the_presentations_order_with_all_that_is_on_them():
    deck = pptx.Presentation()
    scanned, hidden, full = (deck.slides.add_slide(deck.slide_layouts[5]) for _ in range(3))
    scanned.shapes.add_picture(picture(), 0, 0)
    hidden.shapes.title.text = "Draft"
    hidden.element.set("show", "0")
    full.shapes.title.text = "Results"
    full.shapes.add_group_shape().shapes.add_textbox(*BOX).text = "Grouped"
    table = full.shapes.add_table(1, 3, *BOX).table
    table.cell(0, 0).merge(table.cell(0, 1))
    table.cell(0, 0).text, table.cell(0, 2).text = "Wide", "Sum"
    figures = CategoryChartData(number_format="0%")
    figures.categories = ["North", "South"]
    figures.add_series("Share", [0.25, 0.75])
    full.shapes.add_chart(XL_CHART_TYPE.PIE, *BOX, figures)
    full.notes_slide.notes_text_frame.text = "Speak up"
    order = deck.element.sldIdLst
    order.insert(0, order[-1])

    first, second, third = pages_of(saved(deck))

    assert first.text.split("\n\n") == [
        "Results",
        "Grouped",
        "Wide |  | Sum",
        "[chart]\n | Share\nNorth | 25%\nSouth | 75%",
        "Notes: Speak up",
    ]
    assert (first.scan, second.scan().data) == (None, picture().read())
    assert (third.label, third.text) == ("slide 3", "")
    assert "hidden slide 3" in notes_of(saved(deck))


def test_smartart_gives_its_text():
    body = '<w:p><w:r><w:drawing><v:relIds r:dm="diagramData"/></w:drawing></w:r></w:p>'
    data = f"<v:pt><v:t><w:p>{run('Plan')}</w:p></v:t></v:pt>"

    assert text_of(word(body, diagramData=data)) == "Plan"


def understated(data):
    """The archive's last member claims to unpack to 1,000 bytes."""
    at = data.rindex(b"PK\x01\x02") + 24
    return data[:at] + struct.pack("<I", 1000) + data[at + 4 :]


@pytest.mark.parametrize(
    ("make", "part"), [(docx.Document, DOCUMENT), (openpyxl.Workbook, SHEET)], ids=["word", "excel"]
)
@pytest.mark.parametrize(
    ("chunks", "change", "cause"),
    [
        ([b"<a>", *[b"<b/>" * 2**18] * 60], bytes, "times its size"),
        ([b"<a>", *[b" " * 2**20] * 60], understated, "damaged"),
        ([b"<a>" * 2**20], bytes, "too deep"),
        ([b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'], bytes, "entities"),
        (['<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'.encode("utf-16")], bytes, "entities"),
    ],
    ids=["large", "lying", "deep", "entity", "entity in UTF-16"],
)
def test_a_bomb_is_refused_before_it_is_unpacked(make, part, chunks, change, cause):
    data = change(with_parts(saved(make()), {part: chunks}))
    tracemalloc.start()
    try:
        with pytest.raises(PromptError, match=cause):
            pages_of(data)
        assert tracemalloc.get_traced_memory()[1] < 30 * 2**20
    finally:
        tracemalloc.stop()


def test_a_damaged_workbook_is_an_error_that_names_it():
    with pytest.raises(PromptError, match="file: It is damaged"):
        rows_of(with_parts(saved(openpyxl.Workbook()), {SHEET: [b"<worksheet><sheetData>"]}))


def test_one_long_text_in_many_cells_is_refused():
    data = workbook(lambda _, sheet: sheet.write_column(0, 0, ["x" * 32_000] * 4000))

    with pytest.raises(PromptError, match="characters"):
        rows_of(data)


@pytest.mark.parametrize("path", shared_files("documents", "*/*.[dxp][olp][cst]x"))
def test_no_stored_text_of_a_real_file_is_lost(path):
    text, archive = "".join(text_of(path.read_bytes()).split()), zipfile.ZipFile(path)
    shown = r"word/(document|header|footer)|xl/sharedStrings|ppt/slides/slide"

    for name in filter(re.compile(shown).match, archive.namelist()):
        for stored in re.findall(r"<(?:\w:)?t(?: [^>]*)?>([^<&]+)<", archive.read(name).decode()):
            assert "".join(stored.split()) in text


@pytest.mark.skipif(shared("documents") is None, reason="DRIPSTONE_SHARED is not set")
def test_real_files_keep_their_structure():
    def text(name):
        return text_of((shared("documents") / name).read_bytes())

    assert text("markitdown/test.xls") == text("markitdown/test.xlsx")
    assert text("docling/textbox.docx").count("Student falls ill") == 1
    assert "2.3.8.3. Third" in text("docling/unit_test_headers_numbered.docx")
    assert "1.2 |  | Cell 1.3" in text("docling/word_tables.docx")
    assert "☐ Tea; ☒ Coffee" in text("docling/docx_checkboxes.docx")
