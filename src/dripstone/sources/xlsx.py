"""The cells of .xlsx and .xlsm workbooks. Rows are read one by one, as a sheet may be huge."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from xml.etree.ElementTree import Element

from dripstone.sources.drawings import pictures_in, placeholder, raised, scan_of, struck, texts_in
from dripstone.sources.file import File
from dripstone.sources.grid import MAX_COLUMNS, MAX_ROWS, Grid
from dripstone.sources.number_formats import BUILT_IN, formatter, general
from dripstone.sources.office import Package, is_on, is_set, plain, value

_DIGITS = "0123456789"
_ESCAPE = re.compile("_x(00[0-9A-F]{2})_")
_HEADER_CODE = re.compile(r'&(?:(&)|"[^"]*"|K[\w+-]{6}|\d+|[A-Z])')


def grids(file: File) -> Iterator[Grid | str]:
    """Each sheet's cells, or only its name if it is hidden."""
    package = Package(file)
    book = package.tree(package.main)
    reader = _Reader(package, book)
    for sheet in book.iterfind("sheets/sheet"):
        name = sheet.get("name", "")
        if sheet.get("state", "visible") == "visible":
            yield reader.grid(name, package.target(package.main, sheet.get("r:id")))
        else:
            yield name


class _Reader:
    def __init__(self, package: Package, book: Element) -> None:
        self._package = package
        self._strings: list[str] = []
        self._when_struck: dict[int, str] = {}
        """How each text in runs reads in a cell whose own font is struck out."""
        for part in package.linked(package.main, "sharedStrings"):
            for item in package.stream(part, Element(""), "sst"):
                if len(item) and item[0].tag.endswith("}r"):
                    self._when_struck[len(self._strings)] = _string(item, is_struck=True)
                self._strings.append(_string(item))
                package.spend(8)  # even an empty one takes memory
        styles = package.linked_tree(package.main, "styles")
        codes = BUILT_IN | {
            int(each.attrib["numFmtId"]): each.get("formatCode", "")
            for each in styles.iterfind("numFmts/numFmt")
        }
        self._from_1904 = is_on(value(book, "workbookPr", attribute="date1904"))
        self._formats = {
            str(at): formatter(codes.get(int(style.get("numFmtId", 0)), ""), self._from_1904)
            for at, style in enumerate(styles.iterfind("cellXfs/xf"))
        }
        fonts = enumerate(styles.iterfind("fonts/font"))
        struck_fonts = {str(at) for at, font in fonts if is_set(font.find("strike"))}
        self._struck_styles = {
            str(at)
            for at, style in enumerate(styles.iterfind("cellXfs/xf"))
            if style.get("fontId") in struck_fonts
        }
        # A program that cannot calculate may store 0 for each formula, and ask Excel to do it.
        self._zero_is_unknown = is_on(value(book, "calcPr", attribute="fullCalcOnLoad"))
        self._uncalculated = 0

    def grid(self, name: str, part: str) -> Grid:
        package, holder = self._package, Element("")
        grid, at, self._uncalculated = Grid(name, package.spend), -1, 0
        for count, row in enumerate(package.stream(part, holder, "worksheet", "sheetData")):
            at = int(row.get("r", at + 2)) - 1
            if at < 0 or max(at, count) >= MAX_ROWS:
                raise ValueError(f"sheet {name} has rows outside 1 to {MAX_ROWS:,}")
            if cells := self._cells(row):
                package.spend(sum(map(len, cells)) + 3 * len(cells))
                grid.rows[at] = cells
                grid.has_hidden_cells |= is_on(row.get("hidden"))
        sheet = plain(holder[0])
        width = max(map(len, grid.rows.values()), default=0)
        grid.has_hidden_cells |= any(
            is_on(column.get("hidden")) and int(column.get("min", 1)) <= width
            for column in sheet.iterfind("cols/col")
        )
        for merged in sheet.iterfind("mergeCells/mergeCell"):
            first, _, last = merged.attrib["ref"].partition(":")
            grid.merged.append((*_position(first), *_position(last or first)))
        self._add_remarks(grid, part, sheet)
        if self._uncalculated:
            package.file.note(
                f"Sheet {name} has formulas with no stored value ({self._uncalculated}). "
                "To have them calculated, open it in Excel and save it."
            )
        return grid

    def _cells(self, row: Element) -> list[str]:
        namespace = row.tag[:-3]
        value_tag, formula_tag = f"{namespace}v", f"{namespace}f"
        cells: list[str] = []
        at = -1
        for cell in row:
            place, kind, text = cell.get("r"), cell.get("t", "n"), cell.findtext(value_tag)
            at = _column(place.rstrip(_DIGITS)) if place else at + 1
            is_struck = self._struck_styles and cell.get("s", "0") in self._struck_styles
            is_unknown = text == "0" and self._zero_is_unknown if text else kind != "str"
            if is_unknown and (formula := cell.findtext(formula_tag)) is not None:
                text = placeholder("formula, not calculated", formula and f"={formula}")
                self._uncalculated += 1
            elif kind == "inlineStr" and (inline := cell.find(f"{namespace}is")) is not None:
                text, is_struck = _string(inline, bool(is_struck)), False
            elif not text:
                continue
            elif kind == "s" and is_struck and int(text) in self._when_struck:
                text, is_struck = self._when_struck[int(text)], False
            elif kind == "s":
                text = self._strings[int(text)]
            elif kind in ("n", "d"):
                show = self._formats.get(cell.get("s", "0"), general)
                if kind == "d":
                    text = text if show is general else show(self._serial(text))
                elif show is not general or not text.isdigit():
                    text = show(float(text))
            elif kind == "b":
                text = "TRUE" if is_on(text) else "FALSE"
            if text and not text.isspace():
                if is_struck:
                    text = struck(text)
                if at == len(cells):
                    cells.append(text)
                else:
                    cells += [""] * (at + 1 - len(cells))
                    cells[at] = text
        return cells

    def _serial(self, text: str) -> float:
        start = datetime(1904, 1, 1) if self._from_1904 else datetime(1899, 12, 30)
        if "-" not in text:  # a time alone
            text = f"{start.date()}T{text.lstrip('T')}"
        return (datetime.fromisoformat(text).replace(tzinfo=None) - start) / timedelta(1)

    def _add_remarks(self, grid: Grid, part: str, sheet: Element) -> None:
        package = self._package
        for each in sheet.iterfind("headerFooter/*"):
            if words := _HEADER_CODE.sub(lambda code: code[1] or " ", each.text or "").split():
                grid.remarks.append(" ".join(words))
        for comment in package.linked_tree(part, "comments").iter("comment"):
            text = "".join(each.text or "" for each in comment.iter("t"))
            grid.remarks.append(placeholder(f"comment on {comment.get('ref')}", text))
        for drawing in package.linked(part, "drawing"):
            tree = package.tree(drawing)
            texts = [*texts_in(package, drawing, tree)]
            grid.remarks += texts
            pictures = pictures_in(package, drawing, tree)
            if not grid.rows and len(texts) == len(pictures) == 1:
                grid.scan = scan_of(package, pictures[0])
        if package.linked(part, "ctrlProp") or package.linked(part, "control"):
            package.file.note(f"The state of form controls on sheet {grid.name} is not read.")
        for embedded in sheet.iter("oleObject"):
            grid.remarks.append(placeholder("embedded object", embedded.get("progId")))


def _string(item: Element, is_struck: bool = False) -> str:
    """A text is whole or in runs. Its other children, such as pronunciation, are not shown."""
    namespace = item.tag[:-2]
    if text := item.findtext(f"{namespace}t"):
        text = struck(text) if is_struck else text
    else:
        text = "".join(_run(run, namespace, is_struck) for run in item.findall(f"{namespace}r"))
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text) if "_x" in text else text


def _run(run: Element, namespace: str, is_cell_struck: bool) -> str:
    text, font = run.findtext(f"{namespace}t", ""), run.find(f"{namespace}rPr")
    if is_cell_struck if font is None else is_set(font.find(f"{namespace}strike")):
        return struck(text)
    return raised(text) if value(font, f"{namespace}vertAlign") == "superscript" else text


@lru_cache(MAX_COLUMNS)
def _column(letters: str) -> int:
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError(f"there is no column {letters}")
    return sum((ord(each) - 64) * 26**at for at, each in enumerate(letters.upper()[::-1])) - 1


def _position(place: str) -> tuple[int, int]:
    letters = place.rstrip(_DIGITS)
    return int(place[len(letters) :]) - 1, _column(letters)
