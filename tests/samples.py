"""Writes one file of each kind that a plain install reads: python -m tests.samples FOLDER

Each says "Fernhill". `.ci/installs` reads them where no test dependency is present.
"""

import sys
from pathlib import Path

import docx
import openpyxl
import pptx
import xlwt

from tests.test_cli import pdf
from tests.test_mail import mail, msg

WORD = "Fernhill"


def write(folder):
    (folder / "a.pdf").write_bytes(pdf(WORD))
    (folder / "a.html").write_text(f"<p>{WORD}</p>")
    (folder / "a.csv").write_text(f"supplier,total\n{WORD},770\n")
    (folder / "a.txt").write_bytes(f"{WORD} Café".encode("cp1252"))
    (folder / "a.eml").write_bytes(bytes(mail(WORD)))
    (folder / "a.msg").write_bytes(msg({0x0037: "Bill", 0x1000: WORD})._data)

    letter = docx.Document()
    letter.add_paragraph(WORD)
    letter.save(str(folder / "a.docx"))

    slides = pptx.Presentation()
    slides.slides.add_slide(slides.slide_layouts[0]).shapes.title.text = WORD
    slides.save(str(folder / "a.pptx"))

    book, old_book = openpyxl.Workbook(), xlwt.Workbook()
    book.active.append([WORD])
    book.save(folder / "a.xlsx")
    old_book.add_sheet("Sheet").write(0, 0, WORD)
    old_book.save(folder / "a.xls")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
