"""The text of a Word paragraph or table, with tracked changes accepted."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from dripstone.sources.cells import on_one_line, repeated
from dripstone.sources.content import line_of
from dripstone.sources.drawings import placeholder, raised, struck, texts_in
from dripstone.sources.equations import equation
from dripstone.sources.numerals import numeral
from dripstone.sources.office import Package, is_on, is_set, outermost, value
from dripstone.sources.word_numbering import Numbering, symbol

# XML cannot hold these characters, so they can mark places in a text without being mistaken.
PAGE_BREAK = "\f"
RENDERED_BREAK = "\v"
"""Where a page began when Word last drew the document."""
BREAKS = re.compile("([\f\v])")
_CHARACTERS = {"tab": "\t", "ptab": "\t", "cr": "\n", "noBreakHyphen": "-"}
_CHARACTERS["lastRenderedPageBreak"] = RENDERED_BREAK
_UNSEEN = {"del", "moveFrom", "pPr", "rPr", "sdtPr", "sdtEndPr", "rt"}
_MAX_COLUMNS = 64  # Word's own


class Text:
    """Gives the text of paragraphs and tables.

    Each must be asked for once and in order, since clause and footnote numbers are counted on the
    way.
    """

    def __init__(self, package: Package) -> None:
        self._package, self._part = package, package.main
        styles = package.linked_tree(package.main, "styles")
        self._numbering = Numbering(package.linked_tree(package.main, "numbering"), styles)
        self._notes = {
            (kind, each.get("id")): (part, each)
            for kind in ("footnote", "endnote", "comment")
            for part in package.linked(package.main, f"{kind}s")
            for each in package.tree(part)
        }
        self._counts = {"footnote": 0, "endnote": 0}
        self._in_code: list[bool] = []  # for each open field: is this its code, or its result?
        self._beside: list[str] = []
        """The text boxes and comments of the current paragraph, which are written after it."""
        self.notes: list[str] = []
        """The notes that were referred to, for the caller to take at the end of a page."""
        self.has_hidden = False

    def of(self, node: Element, part: str = "") -> str:
        """All that is in a cell, a note, a text box or a header."""
        outer = self._part, self._in_code
        self._part, self._in_code = part or self._part, []
        blocks = (
            self.paragraph(each) if each.tag == "p" else "\n".join(map(line_of, self.rows(each)))
            for each in outermost(node, "p", "tbl")
        )
        text = "\n".join(filter(str.strip, (BREAKS.sub("", block) for block in blocks)))
        self._part, self._in_code = outer
        return text

    def paragraph(self, node: Element) -> str:
        """The paragraph's text, with its number before it and its text boxes on lines after it."""
        outer, self._beside = self._beside, []
        is_deleted = (
            node.find("pPr/rPr/del") is not None or node.find("pPr/rPr/moveFrom") is not None
        )
        number = "" if is_deleted else self._numbering.next(node)
        text = self._inside(node)
        if words := text.lstrip(PAGE_BREAK + RENDERED_BREAK):
            text = text[: -len(words)] + number + words.rstrip(" \t")
        beside, self._beside = self._beside, outer
        text = "\n".join(filter(None, [text, *beside]))
        self._package.spend(len(text))
        return text

    def rows(self, table: Element) -> Iterator[list[str]]:
        """The cells of each row, or [] if it has no text. A cell that spans columns is padded."""
        width = min(len(table.findall("tblGrid/gridCol")), _MAX_COLUMNS)
        above: list[str] = []
        for row in rows_of(table):
            cells = [""] * min(int(value(row, "trPr/gridBefore", "0")), _MAX_COLUMNS)
            has_own_text = False
            for cell in outermost(row, "tc"):
                if cell.find("tcPr/cellDel") is not None:
                    continue
                text = self._cell(cell)
                has_own_text |= bool(text)
                if not text and _continues(cell.find("tcPr/vMerge")):
                    text = repeated("".join(above[len(cells) : len(cells) + 1]), not any(cells))
                    self._package.spend(len(text))
                span = min(int(value(cell, "tcPr/gridSpan", "1")), _MAX_COLUMNS)
                cells += [text, *[""] * (span - 1)]
            above = cells + [""] * (width - len(cells))
            yield above if has_own_text else []

    def _cell(self, cell: Element) -> str:
        """A row is one line, so a table inside a cell has its own rows parted by semicolons."""
        blocks = (
            self.paragraph(each)
            if each.tag == "p"
            else placeholder("table", "; ".join(line_of(row) for row in self.rows(each) if row))
            for each in outermost(cell, "p", "tbl")
        )
        return on_one_line(BREAKS.sub("", "\n".join(blocks)))

    def _inside(self, node: Element) -> str:
        return "".join([self._inline(child) for child in node if child.tag not in _UNSEEN])

    def _inline(self, node: Element) -> str:
        tag = node.tag
        if tag == "r":
            return self._run(node)
        if tag == "fldChar":
            return self._field(node)
        if not len(node) and True in self._in_code:
            return ""
        if tag == "t":
            return node.text or ""
        if tag == "br":
            return PAGE_BREAK if node.get("type") == "page" else "\n"
        if tag == "sym":
            return _symbol(node)
        if tag == "oMath":
            return equation(node)
        if tag in ("footnoteReference", "endnoteReference", "commentReference"):
            return self._note(tag.removesuffix("Reference"), node)
        if tag in ("drawing", "pict", "object"):
            return self._drawing(node)
        if tag == "sdt" and is_set(node.find("sdtPr/showingPlcHdr")):
            return placeholder("not filled in", self._inside(node))
        return _CHARACTERS.get(tag) or self._inside(node)

    def _run(self, node: Element) -> str:
        text, properties = self._inside(node), node.find("rPr")
        if properties is None or not text.strip():
            return text
        if is_set(properties.find("vanish")):
            self.has_hidden = True
            return ""
        if is_set(properties.find("strike")) or is_set(properties.find("dstrike")):
            return struck(text)
        if len(text) == 1 and "Wingdings" in value(properties, "rFonts", attribute="ascii"):
            return symbol(text, "•")
        return raised(text) if value(properties, "vertAlign") == "superscript" else text

    def _field(self, node: Element) -> str:
        """Handle a field's marker, and return the value of an old-style tick box or drop-down.

        A field is stored as its code and then its result. Only the result is text to be read.
        """
        kind = node.get("fldCharType")
        if kind == "begin":
            self._in_code.append(True)
        elif self._in_code:
            self._in_code[-1:] = [False] if kind == "separate" else []
        if (box := node.find("ffData/checkBox")) is not None:
            state = box.find("checked")
            return "☒" if is_set(box.find("default") if state is None else state) else "☐"
        choices = [each.get("val", "") for each in node.iterfind("ffData/ddList/listEntry")]
        at = int(value(node, "ffData/ddList/result", value(node, "ffData/ddList/default", "0")))
        return "".join(choices[at : at + 1])

    def _note(self, kind: str, reference: Element) -> str:
        """Queue a footnote, endnote or comment to be written, and return its mark in the text."""
        part, note = self._notes.pop((kind, reference.get("id")), ("", None))
        if note is None:
            return ""
        if kind == "comment":
            self._beside.append(placeholder("comment", self.of(note, part)))
            return ""
        mark = ""
        if not is_on(reference.get("customMarkFollows")):
            self._counts[kind] += 1
            mark = f"[{numeral(self._counts[kind], 'lowerRoman' if kind == 'endnote' else '')}]"
        self.notes.append(f"{mark} {self.of(note, part).strip()}".strip())
        return mark

    def _drawing(self, node: Element) -> str:
        described = value(node, ".//docPr", attribute="descr") or value(node, "shape", "", "alt")
        marks = []
        kinds = "txbxContent", "pic", "imagedata", "textpath", "chart", "relIds", "contentPart"
        for each in outermost(node, *kinds):
            if each.tag == "txbxContent":
                self._beside.append(self.of(each))
            elif each.tag == "textpath":  # WordArt, and watermarks
                self._beside.append(each.get("string", ""))
            elif each.tag in ("chart", "relIds"):
                self._beside += texts_in(self._package, self._part, [each])
            elif node.tag == "object":
                marks.append(placeholder("embedded object", value(node, "OLEObject", "", "ProgID")))
            elif each.tag != "imagedata" or each.get("r:id"):
                own = value(each, ".//cNvPr", attribute="descr")
                marks.append(placeholder("picture", own or described))
        return " ".join(marks)


def rows_of(table: Element) -> list[Element]:
    return [row for row in outermost(table, "tr") if row.find("trPr/del") is None]


def _continues(merge: Element | None) -> bool:
    return merge is not None and merge.get("val") != "restart"


def _symbol(node: Element) -> str:
    code, font = int(node.get("char", "20"), 16), node.get("font", "")
    if font == "Symbol":
        return _SYMBOL_FONT.get(chr(code & 0xFF), "[symbol]")
    if font == "Wingdings 2":
        return {0xA3: "☐", 0x52: "☒", 0x53: "☒", 0x54: "☒", 0x50: "✓"}.get(code & 0xFF, "[symbol]")
    return symbol(chr(code | 0xF000 if font == "Wingdings" else code), "[symbol]")


_SYMBOL_FONT = dict(
    zip(
        "abgdelmpstwDSW\xa3\xb3\xb1\xb0\xb4\xb8\xb9\xbb\xae\xb7\xd2\xd3\xd4-",
        "αβγδελμπστωΔΣΩ≤≥±°×÷≠≈→•®©™-",  # noqa: RUF001
        strict=True,
    )
)
