"""Writes invoice.pdf, the README's document. The firms in it are invented. Needs fpdf2."""

from datetime import UTC, datetime
from pathlib import Path

from fpdf import FPDF, FontFace

ROWS = [
    ("Item", "Delivered", "Quantity", "Price"),
    ("Oak workbench", "4 January 2027", "2", "£1,340.00"),
    ("Bench vice", "4 January 2027", "6", "£86.50"),
    ("Brass screws", "12 January 2027", "1,200", "£0.05"),
]


def invoice() -> FPDF:
    pdf = FPDF(format=(148, 210))
    pdf.set_creation_date(datetime(2027, 1, 15, tzinfo=UTC))  # so that each run gives the same file
    pdf.set_margins(14, 14)
    pdf.add_page()

    def write(text: str, size: int = 10, style: str = "", align: str = "L") -> None:
        pdf.set_font("Helvetica", style, size)
        pdf.multi_cell(0, size / 2, text, align=align, new_x="LMARGIN", new_y="NEXT")

    write("Fernhill Tools Ltd", 18, "B")
    write("Mill Lane, Ashcombe\n\n")
    write("Invoice FT-2041", 12, "B")
    write("Issued 15 January 2027\nBill to: Harlow Joinery\n\n")
    with pdf.table(
        ROWS,
        borders_layout="HORIZONTAL_LINES",
        col_widths=(4, 4, 2.5, 3),
        headings_style=FontFace(emphasis="B", fill_color=235),
        line_height=8,
        text_align=("LEFT", "LEFT", "RIGHT", "RIGHT"),
    ):
        pass
    write("\nTotal due: £3,259.00\n\n", 11, "B", "R")
    write("Prices are for one unit. Payable within 30 days.", 9)
    return pdf


if __name__ == "__main__":
    invoice().output(str(Path(__file__).with_name("invoice.pdf")))
