"""The text that a web page shows. Nothing is fetched, and no script is run.

lxml reports each tag as it opens and closes. Text goes to the current `Flow`, which is the page or
a table's cell. When a table closes, `html_tables` adds its cells to the flow around it.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from lxml import etree

from dripstone.sources.content import Page, PageWriter
from dripstone.sources.decoding import decode_declared
from dripstone.sources.file import File
from dripstone.sources.html_styles import Styles
from dripstone.sources.html_tables import Cell, Flow, Grid, add_table
from dripstone.sources.numerals import numeral

MAX_DEPTH = 1000

_CHARSET = re.compile(rb"<(?:meta|\?xml)[^<>]*(?:charset|encoding)\s*=[\s\"']*([\w:-]+)", re.I)
_UNSEEN = re.compile("script|style|template|datalist|xml|desc|metadata|annotation|rp").fullmatch
_PARAGRAPH = re.compile("p|h[1-6]|title|pre|blockquote|table|hr|figure|fieldset").fullmatch
_LINE = re.compile(
    "div|li|[oud]l|d[td]|t[rdh]|caption|section|article|aside|header|footer|nav|main|form|address"
    "|center|legend|details|summary|figcaption|text"
).fullmatch
_NUMERALS = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}


def read(file: File) -> Iterator[Page]:
    charset = found[1].decode() if (found := _CHARSET.search(file.data, 0, 65536)) else None
    markup = decode_declared(file.data, charset, file.note, file.encoding)
    writer = PageWriter()
    write_html(markup, writer, file)
    yield writer.page()


def write_html(markup: str, writer: PageWriter, file: File) -> bool:
    """Write the markup's text and tables, and return whether it had any."""
    reader = _Reader(file, Styles(markup))
    parser = etree.HTMLParser(target=reader, encoding="utf-8", no_network=True, huge_tree=True)  # type: ignore[call-overload]
    etree.fromstring(markup.encode(errors="replace") or b" ", parser)
    for error in parser.error_log.filter_from_fatals():  # lxml stops at one, and does not raise
        raise file.error(f"It cannot be read past line {error.line} ({error.message.strip()}).")
    for at, block in enumerate(reader.page.blocks):
        if isinstance(block, Grid):
            writer.table(*block)
        else:
            follows_prose = at > 0 and not isinstance(reader.page.blocks[at - 1], Grid)
            writer.paragraph(block.text, block.gap if follows_prose else "\n\n")
    return bool(reader.page.blocks)


@dataclass
class _Element:
    """An open element. It inherits the fields before `tag` from its parent."""

    flow: Flow
    is_hidden: bool = False
    keeps_spaces: bool = False
    is_struck: bool = False
    rows: list[list[Cell]] | None = None
    numbering: _Element | None = None
    tag: str = ""
    attributes: Mapping[str, str] = field(default_factory=dict)
    number: int = 0
    """Of a list's latest item."""
    on_close: Callable[[], object] | None = None
    gap: str = ""
    display: str = ""
    is_box: bool = False
    """Whether it stands apart from the text beside it, with no space in the markup."""
    is_right_aligned: bool = False


class _Reader:
    """The target of lxml's parser, which calls `start`, `data`, `end` and `close`."""

    def __init__(self, file: File, styles: Styles) -> None:
        self.page = Flow()
        self._file, self._styles, self._open = file, styles, [_Element(self.page)]
        self._in_header = False
        self._latest_link: str | None = None
        """Where a link leads, if it has just closed and no text has followed."""
        self._options: list[tuple[bool, Flow]] = []

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if len(self._open) > MAX_DEPTH:
            raise self._file.error(f"It is nested more than {MAX_DEPTH} deep.", "save it as PDF")
        up, attributes = self._open[-1], dict(attributes)
        new = _Element(up.flow, up.is_hidden, up.keeps_spaces, up.is_struck, up.rows, up.numbering)
        new.tag, new.attributes = tag, attributes
        self._open.append(new)
        style = self._styles.of(attributes)
        display = new.display = style.get("display", "")
        # A page that is hidden as a whole is waiting for a script to show it.
        new.is_hidden |= bool(_UNSEEN(tag)) or (display == "none" and tag not in ("html", "body"))
        if new.is_hidden:
            return
        new.is_hidden = style.get("visibility") == "hidden" and tag not in ("html", "body")
        new.keeps_spaces |= tag in ("pre", "textarea") or "pre" in style.get("white-space", "")
        if not display.startswith("inline"):
            is_line = _LINE(tag) or display in ("block", "flex", "grid", "table", "table-row")
            new.gap = "\n\n" if _PARAGRAPH(tag) else "\n" if is_line else ""
        decoration = style.get("text-decoration", "")
        strikes = tag in ("del", "s", "strike") or "line-through" in decoration
        new.is_struck |= strikes
        new.is_box = (
            strikes
            or display.startswith(("inline-", "table-cell"))
            or up.display.endswith(("flex", "grid"))
            or (display == "inline" and bool(_LINE(tag) or _PARAGRAPH(tag)))
        )
        align = style.get("text-align") or attributes.get("align", "").lower()
        new.is_right_aligned = align in ("right", "end") if align else up.is_right_aligned
        new.is_right_aligned &= tag != "table"  # that places the table, not the text in it
        if new.gap:
            up.flow.end_block(new.gap)
        up.flow.is_at_edge |= new.is_box
        if not new.is_hidden or tag in ("td", "th"):  # an invisible cell keeps its place
            self._begin(new)

    def _begin(self, new: _Element) -> None:
        """Do what is particular to this tag, and set what is to be done when it closes."""
        flow, get = new.flow, new.attributes.get
        match new.tag:
            case "br":
                flow.add("\n", keeps_spaces=True)
            case "table":
                rows = new.rows = []
                new.on_close, self._in_header = lambda: add_table(rows, flow, self._file), False
            case "thead":
                self._in_header = True
                new.on_close = lambda: setattr(self, "_in_header", False)
            case "tr" if new.rows is not None:
                new.rows.append([])
            case "td" | "th" if new.rows is not None:
                new.flow = Flow()
                new.on_close = new.flow.end_block
                across, down = _number(get("colspan"), 1), _number(get("rowspan"), 1)
                if not new.rows:
                    new.rows.append([])
                is_header = new.tag == "th" or self._in_header
                new.rows[-1].append(Cell(new.flow, across, down, is_header, new.is_right_aligned))
            case "ol" | "ul":
                new.numbering, new.number = new, _number(get("start"), 1) - 1
            case "li":
                flow.marker = _marker(new)
                new.on_close = flow.end_item
            case "a" | "button":
                # A menu's links touch in the markup, and only a style sheet parts them.
                if self._latest_link not in (None, get("href")) or new.tag == "button":
                    flow.add(" ")
                new.on_close = lambda: setattr(self, "_latest_link", get("href", ""))
            case "img" if get("alt", "").strip():
                flow.add(f" [image: {get('alt')}] ")
            case "iframe" | "frame" | "embed" | "object":
                flow.add(f" [not read: {(get('src') or get('data') or new.tag)[:200]}] ")
            case "input":
                flow.add(_field(new.attributes))
            case "select":
                self._options = []
                new.on_close = lambda: flow.add(f" [{_chosen(self._options, new.attributes)}] ")
            case "option":
                new.flow = Flow()
                new.on_close = new.flow.end_block
                self._options.append(("selected" in new.attributes, new.flow))
            case "textarea":
                flow.add(" [")
                new.on_close = lambda: flow.add("] ")
            case "sup" if flow.last_character.isdigit():
                flow.before_digit = "^"  # or 10 squared would read as 102
                new.on_close = lambda: setattr(flow, "before_digit", "")

    def data(self, text: str) -> None:
        if not (element := self._open[-1]).is_hidden:
            element.flow.add(text, element.keeps_spaces, element.is_struck)
            self._latest_link = None

    def end(self, tag: str) -> None:
        element = self._open.pop()
        if element.on_close:
            element.on_close()
        element.flow.is_at_edge |= element.is_box
        if element.gap:
            self._open[-1].flow.end_block(element.gap)

    def close(self) -> None:
        self.page.end_block()


def _field(attributes: Mapping[str, str]) -> str:
    """An `<input>` as text: a tick box, or its value in brackets."""
    kind = attributes.get("type", "").lower()
    if kind in ("checkbox", "radio"):
        return " [x] " if "checked" in attributes else " [ ] "
    return "" if kind in ("hidden", "password") else f" [{attributes.get('value', '')}] "


def _chosen(options: list[tuple[bool, Flow]], attributes: Mapping[str, str]) -> str:
    shown_at_first = [] if "multiple" in attributes else options[:1]
    return ", ".join(flow.text for _, flow in [o for o in options if o[0]] or shown_at_first)


def _marker(item: _Element) -> str:
    """The bullet or number of a list's item. It also advances the list's count."""
    if item.numbering is None or item.numbering.tag == "ul":
        return "- "
    if "reversed" in item.numbering.attributes and "start" not in item.numbering.attributes:
        return "- "  # its first number depends on items that are still to come
    step = -1 if "reversed" in item.numbering.attributes else 1
    number = _number(item.attributes.get("value"), item.numbering.number + 1)
    item.numbering.number = number + step - 1
    style = _NUMERALS.get(item.numbering.attributes.get("type", ""), "")
    # After z, HTML goes on with aa and ab, where Office and `numeral` have aa and bb.
    return f"{number if 'Letter' in style and number > 26 else numeral(number, style)}. "


def _number(text: str | None, default: int) -> int:
    digits = re.match(r"\s*-?[0-9]{1,9}", text or "")
    return int(digits[0]) if digits else default
