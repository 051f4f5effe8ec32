"""Word documents.

A document stores no pages, only the breaks that its author typed and, if Word saved it, marks
where pages began at that time. Both end a page here, but a paragraph or a row is never cut at a
mark. Each header is given once, where its section begins, and each footer where it ends.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element

from dripstone.sources.content import Page, PageWriter
from dripstone.sources.drawings import pictures_in, scan_of
from dripstone.sources.file import File
from dripstone.sources.office import Package, is_set, outermost, value
from dripstone.sources.word_text import BREAKS, PAGE_BREAK, RENDERED_BREAK, Text, rows_of


def read(file: File) -> Iterator[Page]:
    package = Package(file)
    body = package.tree(package.main).find("body")
    if body is None:
        raise ValueError("the document has no body")
    pages = _Layout(package, body).pages
    has_words = any((each.text or "").strip() for each in body.iter("t"))
    if not has_words:
        scans = [scan_of(package, each) for each in pictures_in(package, package.main, body)]
        if drawn := [Page("", scan=scan) for scan in scans if scan]:
            typed = "\n\n".join(page.text for page in pages if page.text)
            pages = [replace(drawn[0], text=typed), *drawn[1:]]
    for number, page in enumerate(pages, 1):
        yield replace(page, label=f"page {number}" if len(pages) > 1 else "")


class _Layout:
    """Walks the document's body once, and leaves the result in `pages`."""

    def __init__(self, package: Package, body: Element) -> None:
        self.pages: list[Page] = []
        self._package, self._text = package, Text(package)
        self._writer, self._is_blank = PageWriter(), True
        settings = package.linked_tree(package.main, "settings")
        self._has_even_pages = is_set(settings.find("evenAndOddHeaders"))
        self._margins: dict[tuple[str, str], str] = {}
        self._given: set[str] = set()
        # A section's settings are stored at its end.
        self._sections = iter([*body.iterfind(".//p/pPr/sectPr"), *body.iterfind("sectPr")])
        self._section = next(self._sections, Element(""))
        self._begin_section()
        self._blocks(body)
        if self.pages and not self._writer.page().text:  # a break at the very end
            self._writer = self._last_writer
            self.pages.pop()
        self._write_margin("footer")
        self._end_page()
        if self._text.has_hidden:
            package.file.note("Hidden text was left out.")
        if any(body.find(f".//{tag}") is not None for tag in ("ins", "del", "moveTo")):
            package.file.note("It has tracked changes, which were read as accepted.")

    def _blocks(self, node: Element) -> None:
        for block in outermost(node, "p", "tbl", "altChunk"):
            if block.tag == "p":
                self._paragraph(block)
            elif block.tag == "tbl":
                self._table(block)
            else:  # a whole file, such as HTML, that Word converts when it opens the document
                part = self._package.target(self._package.main, block.get("r:id"))
                inner = self._package.file.attached(part, b"".join(self._package.chunks(part)))
                self._write("\n\n".join(page.text for page in inner.pages()))

    def _paragraph(self, node: Element) -> None:
        if is_set(node.find("pPr/pageBreakBefore")):
            self._break()
        for at, text in enumerate(self._text.paragraph(node).split(PAGE_BREAK)):
            if at:
                self._end_page()
            first, *rest = text.split(RENDERED_BREAK)
            if rest and not first.strip():
                self._break()
                del rest[0]
            self._write(BREAKS.sub("", text))
            if rest:
                self._break()
        if node.find("pPr/sectPr") is not None:
            self._write_margin("footer")
            self._section = next(self._sections, Element(""))
            if value(self._section, "type") not in ("continuous", "nextColumn"):
                self._break()
            self._begin_section()

    def _table(self, table: Element) -> None:
        nodes = rows_of(table)
        if len(nodes) == 1 and len(cells := [*outermost(nodes[0], "tc")]) == 1:
            self._blocks(cells[0])  # only a frame
            return
        header_rows = sum(is_set(row.find("trPr/tblHeader")) for row in nodes) or 1
        rows: list[list[str]] = []
        for node, row in zip(nodes, self._text.rows(table), strict=True):
            if node.find(".//lastRenderedPageBreak") is not None:
                self._writer.table(rows, header_rows)
                header_rows, rows = 0 if rows else header_rows, []
                self._break()
            if row:
                rows.append(row)
                self._is_blank = False
        self._writer.table(rows, header_rows)

    def _begin_section(self) -> None:
        """A section keeps the headers and footers of the one before, unless it has its own."""
        for kind in ("header", "footer"):
            for each in self._section.iterfind(f"{kind}Reference"):
                part = self._package.target(self._package.main, each.get("r:id"))
                self._margins[kind, each.get("type", "default")] = part
        self._write_margin("header")

    def _write_margin(
        self, kind: str, which_pages: Sequence[str] = ("first", "default", "even")
    ) -> None:
        """Write the section's headers or footers (the `kind`), unless they were written before."""
        is_shown = {"first": is_set(self._section.find("titlePg")), "even": self._has_even_pages}
        for pages in which_pages:
            if is_shown.get(pages, True) and (part := self._margins.pop((kind, pages), "")):
                text = self._text.of(self._package.tree(part), part).strip()
                if text not in self._given:
                    self._given.add(text)
                    self._writer.paragraph(text)

    def _write(self, text: str) -> None:
        self._writer.paragraph(text.strip("\n"))
        self._is_blank &= not text.strip()

    def _break(self) -> None:
        """End the page unless it is blank. Word also marks the page after a typed break, and that
        must not count twice."""
        if not self._is_blank:
            self._end_page()

    def _end_page(self) -> None:
        self._writer.paragraph("\n".join(self._text.notes))
        self._text.notes.clear()
        self._write_margin("footer", ["first"])
        self.pages.append(self._writer.page())
        self._package.file.require_pages(len(self.pages))
        self._last_writer, self._writer, self._is_blank = self._writer, PageWriter(), True
