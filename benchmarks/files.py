"""The CPU of reading files, beside markitdown, and how it grows with a file's size.

    python -m benchmarks.files [FILE...]

Files that you name are compared too.
"""

import os
import random
import statistics
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import docx
import xlsxwriter
from fpdf import FPDF

from dripstone import Source

HEADER = ("Date", "Payee", "Debit", "Credit", "Rate")
WORDS = "oak supply north freight harbour tools mill union paper garden steel market".split()  # noqa: SIM905
ROWS_ON_A_PAGE = 30


def entries(count):
    chance = random.Random(count)
    for _ in range(count):
        day = date(2026, 1, 1) + timedelta(chance.randrange(365))
        amounts = chance.sample([chance.randrange(10**6) / 100, None], 2)
        yield day, " ".join(chance.sample(WORDS, 2)).title(), *amounts, chance.randrange(200) / 1000


def as_text(row):
    return ["" if cell is None else str(cell) for cell in row]


def prose(seed):
    return " ".join(random.Random(seed).choices(WORDS, k=120)).capitalize() + "."


def write_pdf(path, pages):
    pdf, rows = FPDF(), entries(pages * ROWS_ON_A_PAGE)
    pdf.set_font("Helvetica", size=9)
    for page in range(pages):
        pdf.add_page()
        pdf.multi_cell(0, 5, prose(page))
        for line, row in enumerate([HEADER, *(next(rows) for _ in range(ROWS_ON_A_PAGE))]):
            for column, cell in enumerate(as_text(row)):
                if cell:
                    pdf.text(12 + 38 * column, 70 + 6 * line, cell)
    pdf.output(path)


def write_docx(path, pages):
    document, rows = docx.Document(), entries(pages * 10)
    for page in range(pages):
        document.add_heading(f"Section {page}")
        document.add_paragraph(prose(page))
        table = document.add_table(0, len(HEADER))
        for row in [HEADER, *(next(rows) for _ in range(10))]:
            for cell, text in zip(table.add_row().cells, as_text(row), strict=True):
                cell.text = text
    document.save(str(path))


def write_xlsx(path, rows):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        sheet.set_column(2, 3, 12, book.add_format({"num_format": "#,##0.00"}))
        sheet.set_column(4, 4, 12, book.add_format({"num_format": "0.0%"}))
        for number, row in enumerate([HEADER, *entries(rows)]):
            sheet.write_row(number, 0, row)


def made(folder, kind, size):
    path = Path(folder, f"{size}-{'rows' if kind == 'xlsx' else 'pages'}.{kind}")
    {"pdf": write_pdf, "docx": write_docx, "xlsx": write_xlsx}[kind](path, size)
    return path


def cpu(read, path):
    """Milliseconds: the median of as many readings as fit in a second."""
    times = []
    while sum(times) < 1:
        began = time.process_time()
        assert read(path)
        times.append(time.process_time() - began)
    return statistics.median(times) * 1000


def report(named=()):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # markitdown imports onnxruntime
    from markitdown import MarkItDown

    converter = MarkItDown()
    readers = (lambda path: Source(path).text, lambda path: converter.convert(path).text_content)
    with tempfile.TemporaryDirectory() as folder:
        small = [made(folder, *each) for each in (("pdf", 1), ("docx", 1), ("xlsx", 100))]
        large = [made(folder, *each) for each in (("pdf", 50), ("docx", 50), ("xlsx", 20_000))]
        for read in readers:  # so that no import is timed
            assert all(map(read, small))
        print("| File | Dripstone, ms | markitdown, ms | Ratio |\n|---|---|---|---|")
        for path in [*small, *large, *named]:
            ours, theirs = (cpu(read, path) for read in readers)
            print(f"| {path.name} | {ours:,.1f} | {theirs:,.1f} | {theirs / ours:.1f}x |")
        for kind, size in (("pdf", 2_000), ("xlsx", 200_000)):
            tenth, whole = (cpu(readers[0], made(folder, kind, n)) for n in (size // 10, size))
            print(f"{kind}, {size:,}: {whole:,.0f} ms, {whole / tenth:.1f}x that of a tenth")


if __name__ == "__main__":
    report([*map(Path, sys.argv[1:])])
