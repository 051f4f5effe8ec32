"""Clause numbers. Word stores only a paragraph's list and level, and counts as it draws."""

import re
from xml.etree.ElementTree import Element

from dripstone.sources.numerals import numeral
from dripstone.sources.office import value

_LEVELS = 9
_BOXES = {"\uf0a8": "☐", "\uf06f": "☐", "\uf071": "☐", "\uf0fe": "☒", "\uf0fd": "☒", "\uf0fc": "✓"}


def symbol(character: str, otherwise: str) -> str:
    """Symbol fonts use private code points, which mean nothing without the font."""
    return _BOXES.get(character, otherwise if "\ue000" <= character <= "\uf8ff" else character)


class Numbering:
    def __init__(self, numbering: Element, styles: Element) -> None:
        self._styles = {each.get("styleId", ""): each for each in styles.iterfind("style")}
        abstracts = {
            each.get("abstractNumId", ""): each for each in numbering.findall("abstractNum")
        }
        by_style = {value(each, "styleLink"): each for each in abstracts.values()}
        # Lists with the same abstract definition count together, unless one asks to restart.
        self._lists: dict[str, tuple[dict[int, Element], dict[int, int]]] = {}
        self._restarts: dict[tuple[str, int], int] = {}
        counts: dict[Element, dict[int, int]] = {}
        for each in numbering.iterfind("num"):
            name = each.get("numId", "")
            abstract = abstracts.get(value(each, "abstractNumId"), Element(""))
            abstract = by_style.get(value(abstract, "numStyleLink", "none"), abstract)
            levels = [*abstract[:30], *each.iter("lvl")]
            self._lists[name] = (
                {int(level.get("ilvl", 0)): level for level in levels if level.tag == "lvl"},
                counts.setdefault(abstract, {}),
            )
            for override in each.iterfind("lvlOverride"):
                if start := value(override, "startOverride"):
                    self._restarts[name, int(override.get("ilvl", 0))] = int(start)

    def next(self, paragraph: Element) -> str:
        """Count this paragraph, and give what stands before it."""
        name, depth = self._place(paragraph)
        levels, counts = self._lists.get(name, ({}, {}))
        if depth not in levels:
            return ""
        level = levels[depth]
        for above in range(depth):
            counts.setdefault(above, _start(levels.get(above)))
        usual = counts.get(depth, _start(level) - 1) + 1
        counts[depth] = self._restarts.pop((name, depth), usual)
        for below in range(depth + 1, _LEVELS):
            if depth < int(value(levels.get(below), "lvlRestart", str(below))):
                counts.pop(below, None)

        def number(match: re.Match[str]) -> str:
            at = int(match[1]) - 1
            style = value(levels.get(at), "numFmt")
            is_legal = level.find("isLgl") is not None and style != "decimalZero"
            return numeral(counts.get(at, 1), "decimal" if is_legal else style)

        text = value(level, "lvlText")[:100]
        if value(level, "numFmt") == "bullet":
            text = "•" if text == "o" else symbol(text, "•")
        text = re.sub(r"%([1-9])", number, text)
        return text and f"{'  ' * depth}{text} "

    def _place(self, paragraph: Element) -> tuple[str, int]:
        """Its list and level: its own, or else those of its style or what that is based on."""
        properties = paragraph.find("pPr")
        if properties is None:
            return "", 0
        name, depth = value(properties, "numPr/numId"), value(properties, "numPr/ilvl")
        style = value(properties, "pStyle")
        for _ in range(20):  # styles may be based on each other in a circle
            if (found := self._styles.get(style)) is None or (name and depth):
                break
            name = name or value(found, "pPr/numPr/numId")
            depth = depth or value(found, "pPr/numPr/ilvl")
            for at, level in self._lists.get(name, ({}, {}))[0].items():
                if not depth and value(level, "pStyle") == style:
                    depth = str(at)
            style = value(found, "basedOn")
        return name, min(int(depth or 0), _LEVELS - 1)


def _start(level: Element | None) -> int:
    return int(value(level, "start", "0"))
