"""PowerPoint presentations: a page for each slide.

The title comes first. Other shapes keep their stored order, which is the reading order that an
author sets for screen readers; sorting by position would interleave columns.
"""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from dripstone.sources.cells import on_one_line, repeated
from dripstone.sources.content import Page, PageWriter
from dripstone.sources.drawings import pictures_in, placeholder, scan_of, text_of, texts_in
from dripstone.sources.file import File
from dripstone.sources.office import Package, is_on, outermost, value

_MARGINS = ("sldNum", "dt", "ftr", "hdr")


def read(file: File) -> Iterator[Page]:
    package = Package(file)
    slides = package.tree(package.main).findall("sldIdLst/sldId")
    file.require_pages(len(slides))
    templates: dict[str, list[str]] = {}
    for number, entry in enumerate(slides, 1):
        part, label = package.target(package.main, entry.get("r:id")), f"slide {number}"
        slide = package.tree(part)
        if is_on(slide.get("show", "1")):
            yield _page(package, part, slide, label, _inherited(package, part, slide, templates))
        else:
            file.note(f"The hidden {label} was left out.")
            yield Page("", label=label)  # so that pages are numbered as slides are


def _page(package: Package, part: str, slide: Element, label: str, inherited: list[str]) -> Page:
    writer, has_words = PageWriter(), False
    shapes = sorted(_shapes(slide), key=lambda shape: _role(shape) not in ("title", "ctrTitle"))
    for shape in shapes:
        if (table := shape.find(".//tbl")) is not None:
            writer.table(_rows(package, table))
            has_words = True
            continue
        for text in texts_in(package, part, [shape]):
            writer.paragraph(text)
            has_words |= bool(text) and shape.tag != "pic" and _role(shape) not in _MARGINS
    for text in inherited:
        writer.paragraph(text)
    for shape in _shapes(package.linked_tree(part, "notesSlide")):
        if _role(shape) not in _MARGINS and (text := text_of(shape)):
            writer.paragraph(f"Notes: {text}")
    for comment in package.linked_tree(part, "comments").iter("cm"):
        writer.paragraph(placeholder("comment", comment.findtext("text") or text_of(comment)))
    candidates = [*sorted(shapes, key=_area, reverse=True), *slide.iterfind("cSld/bg")]
    pictures = [] if has_words else [p for c in candidates for p in pictures_in(package, part, c)]
    if len(pictures) > 1:
        package.file.note(f"Of the pictures that make up {label}, only the largest is read.")
    return writer.page(label, scan_of(package, pictures[0]) if pictures else None)


def _inherited(package: Package, part: str, node: Element, seen: dict[str, list[str]]) -> list[str]:
    """Text that the slide's layout and master draw on it. Their placeholders are only prompts."""
    kind = {"sld": "slideLayout", "sldLayout": "slideMaster"}.get(node.tag)
    parents = package.linked(part, kind) if kind and is_on(node.get("showMasterSp", "1")) else []
    for parent in parents[:1]:
        if parent not in seen:
            tree = package.tree(parent)
            seen[parent] = [text_of(each) for each in _shapes(tree) if each.find(".//ph") is None]
            seen[parent] += _inherited(package, parent, tree, seen)
        return seen[parent]
    return []


def _shapes(node: Element) -> Iterator[Element]:
    for shape in outermost(node, "sp", "pic", "graphicFrame", "grpSp"):
        if not is_on(value(shape, "*/cNvPr", attribute="hidden")):
            yield from _shapes(shape) if shape.tag == "grpSp" else [shape]


def _rows(package: Package, table: Element) -> Iterator[list[str]]:
    """Cells that a merged one covers are stored too."""
    above: dict[int, str] = {}
    for row in table.iterfind("tr"):
        cells = row.findall("tc")
        for at, cell in enumerate(cells):
            if is_on(cell.get("vMerge")):
                above[at] = repeated(above.get(at, ""), starts_row=at == 0)
            else:
                above[at] = "" if is_on(cell.get("hMerge")) else on_one_line(text_of(cell))
        texts = [above.get(at, "") for at in range(len(cells))]
        package.spend(sum(map(len, texts)))
        yield texts


def _role(shape: Element) -> str:
    return value(shape, "*/nvPr/ph", attribute="type")


def _area(shape: Element) -> float:
    width, height = (float(value(shape, "spPr/xfrm/ext", "0", side)) for side in ("cx", "cy"))
    return width * height
