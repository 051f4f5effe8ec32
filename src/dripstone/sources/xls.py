"""The cells of .xls workbooks, from Excel 2003 and before."""

import io
import re
from collections.abc import Iterator
from itertools import pairwise

import xlrd

from dripstone.sources.drawings import placeholder, raised, struck
from dripstone.sources.file import File
from dripstone.sources.formats import NEEDS_PASSWORD
from dripstone.sources.grid import Grid, column_name
from dripstone.sources.number_formats import BUILT_IN, formatter, general


def grids(file: File) -> Iterator[Grid | str]:
    """Each sheet's cells, or only its name if it is hidden."""
    try:
        book = xlrd.open_workbook(
            file_contents=file.data,
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
            logfile=io.StringIO(),  # or it prints its warnings among our output
        )
    except xlrd.biffh.XLRDError as error:
        if "encrypted" in str(error):
            raise file.error(*NEEDS_PASSWORD) from None
        raise
    codes = {key: each.format_str or "" for key, each in book.format_map.items()}
    codes |= {key: code for key, code in BUILT_IN.items() if key in (14, 22) or not codes.get(key)}
    formats = {
        at: formatter(codes.get(style.format_key, ""), bool(book.datemode))
        for at, style in enumerate(book.xf_list)
    }
    struck_fonts = {at for at, font in enumerate(book.font_list) if font.struck_out}
    struck_styles = {at for at, each in enumerate(book.xf_list) if each.font_index in struck_fonts}

    def shown(cell: xlrd.sheet.Cell) -> str:
        if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
            return formats.get(cell.xf_index or 0, general)(float(cell.value))
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return "TRUE" if cell.value else "FALSE"
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return str(xlrd.error_text_from_code.get(int(cell.value), "#N/A"))
        return str(cell.value) if str(cell.value).strip() else ""

    def in_font(text: str, index: int) -> str:
        font = book.font_list[index]
        return struck(text) if font.struck_out else raised(text) if font.escapement == 1 else text

    def styled(cell: xlrd.sheet.Cell, runs: list[tuple[int, int]] | None) -> str:
        """Each run is where it starts, and its font."""
        text, style = shown(cell), cell.xf_index or 0
        if not runs:
            return struck(text) if style in struck_styles else text
        starts, fonts = zip((0, book.xf_list[style].font_index), *runs, strict=True)
        return "".join(map(in_font, (text[a:b] for a, b in pairwise([*starts, None])), fonts))

    for index in range(book.nsheets):
        sheet = book.sheet_by_index(index)
        book.unload_sheet(index)
        if sheet.visibility:
            yield sheet.name
            continue
        grid, runs = Grid(sheet.name, file.count_unpacked), sheet.rich_text_runlist_map
        for at in range(sheet.nrows):
            cells = [styled(cell, runs.get((at, n))) for n, cell in enumerate(sheet.row(at))]
            grid.spend(sum(map(len, cells)) + 8 * len(cells))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                grid.rows[at] = cells
        grid.merged = [
            (top, left, end - 1, right - 1) for top, end, left, right in sheet.merged_cells
        ]
        grid.has_hidden_cells = any(row.hidden for row in sheet.rowinfo_map.values()) or any(
            column.hidden for at, column in sheet.colinfo_map.items() if at < sheet.ncols
        )
        grid.remarks = [
            placeholder(f"comment on {column_name(column)}{row + 1}", note.text)
            for (row, column), note in sheet.cell_note_map.items()
        ]
        yield grid
    # The record that opens a workbook's drawings: its number, its length, and its first bytes.
    if re.search(rb"\xeb\x00..\x0f\x00\x00\xf0", file.data, re.DOTALL):
        file.note(
            "Text boxes, charts and pictures in an .xls file are not read; in .xlsx they are."
        )
