"""Words into lines, and a line into cells. Distances are judged against the size of the type."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter

from dripstone.sources.drawings import raised

type Box = tuple[float, float, float, float]
ADDED = -1
"""The `order` of a word that is not in the page's own text, such as a form's value."""

AMOUNT = re.compile(r"(?:[^\W\d]{1,3}\W)?\W*\d[\W\d]*(?:[^\W\d]{1,3})?").fullmatch
"""A number or a date, perhaps with a currency, a unit or a month."""

_DIGITS = re.compile(r"-?\d+")
_STRUCK_TWICE = re.compile(r"(?<=\[struck out: )(?:[^]]*\] \[struck out: )+")
_MARKER = re.compile(r"[\u2022\u25aa\u25cf\u25e6\u2610-\u2612]|\[[x ]\]").fullmatch
_NUMBERING = re.compile(r"[-*\u2013]|\(?(?:\d{1,2}|[a-z]|[ivx]+)[.)]").fullmatch
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]").search


@dataclass(slots=True)
class Word:
    left: float
    right: float
    base: float
    """Its baseline, which grows down the page."""
    size: float
    text: str
    order: int
    """The index of its first character in the page's text, which is the order of drawing."""
    is_spaced: bool = True
    """Whether a space is known to follow it."""
    box: Box | None = None
    """For a word that is `ADDED`: its field, in PDF's axes."""


class Cell:
    """Words that stand close together on a line."""

    __slots__ = ("as_read", "left", "right", "text", "words")

    def __init__(self, words: list[Word]) -> None:
        self.words, self.left, self.right = words, words[0].left, words[-1].right
        self.text, self.as_read = words[0].text, words
        for before, word in pairwise(words):
            touches = -0.3 < (word.left - before.right) / word.size < 0.12
            is_joined = touches and not before.is_spaced and word.order != ADDED
            is_raised = (
                word.size < 0.9 * before.size and before.base - word.base > 0.2 * before.size
            )
            text = superscript(word.text) if is_raised and touches else word.text
            self.text += text if is_joined else " " + text
        if "] [" in self.text:  # a phrase is marked once, not word by word
            self.text = _STRUCK_TWICE.sub(lambda m: m[0].replace("] [struck out:", ""), self.text)
        if not self.text.isascii() and _RIGHT_TO_LEFT(self.text):
            self.as_read = _from_the_right(words)
            self.text = " ".join(word.text for word in self.as_read)


@dataclass(slots=True)
class Line:
    base: float
    size: float
    cells: list[Cell]
    walls: list[float]
    """Where upright rules pass through it."""

    @property
    def words(self) -> list[Word]:
        return [word for cell in self.cells for word in cell.words]


class Rules:
    """The lines ruled on a page."""

    def __init__(self, boxes: Sequence[Box]) -> None:
        # A grid is often drawn cell by cell. Joining the pieces leaves few rules to look through.
        self._down: list[tuple[int, float, float]] = []
        pieces = (
            (round((x0 + x1) / 2), y0, y1) for x0, y0, x1, y1 in boxes if y1 - y0 > x1 - x0 + 3
        )
        for x, top, bottom in sorted(pieces):
            if self._down and self._down[-1][0] == x and top < self._down[-1][2] + 1:
                _, top, reached = self._down.pop()
                bottom = max(bottom, reached)
            self._down.append((x, top, bottom))
        self._across = sorted(
            ((y0 + y1) / 2, x0, x1) for x0, y0, x1, y1 in boxes if x1 - x0 > y1 - y0 + 3
        )

    def crossing(self, base: float, size: float) -> list[float]:
        """Where upright rules pass through a line of text, from left to right."""
        high, low = base - size * 0.6, base
        return [x for x, top, bottom in self._down if top < high and low < bottom]

    def parts(self, upper: Line, lower: Line, x: float) -> bool:
        """Whether a rule runs between two lines at this point."""
        start = bisect_left(self._across, (upper.base,))
        end = bisect_left(self._across, (lower.base - lower.size / 2,))
        # A rule no longer than the text above it is an underline.
        return any(
            left <= x <= right
            and not any(abs(c.left - left) + abs(c.right - right) < 3 for c in upper.cells)
            for _, left, right in self._across[start:end]
        )


def around(points: Iterable[Sequence[float]]) -> Box:
    """The smallest box that holds these points."""
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def superscript(text: str) -> str:
    return _DIGITS.sub(lambda match: raised(match[0]), text)


def lines_of(words: Iterable[Word], rules: Rules) -> list[Line]:
    groups: list[list[Word]] = []
    leaders: list[Word] = []  # the largest word of each line, so that superscripts stay in it
    for word in sorted(words, key=attrgetter("base")):
        if leaders and word.base - leaders[-1].base < _reach(word.size, leaders[-1].size):
            groups[-1].append(word)
            if word.size > leaders[-1].size:
                leaders[-1] = word
        else:
            groups.append([word])
            leaders.append(word)
    lines = []
    for leader, group in zip(leaders, groups, strict=True):
        walls = rules.crossing(leader.base, leader.size)
        lines.append(Line(leader.base, leader.size, _cells_of(group, walls), walls))
    return lines


def join_justified(lines: list[Line]) -> None:
    """Makes one cell of each line whose spaces were stretched to fill a paragraph's width."""
    for neighbour, line in (*pairwise(lines), *pairwise(lines[::-1])):
        if len(line.cells) > 1 and len(neighbour.cells) == 1:
            words, [full] = line.words, neighbour.cells
            gaps = [after.left - before.right for before, after in pairwise(words)]
            is_flush = abs(words[0].left - full.left) + abs(words[-1].right - full.right) < 2
            if is_flush and max(gaps) < min(1.2 * min(gaps), 6 * line.size):
                line.cells = [Cell(words)]


def _reach(one: float, other: float) -> float:
    """How far apart the baselines of words of these two sizes may be, within one line."""
    return 0.4 * one if one == other else min(0.5 * max(one, other), 0.75 * min(one, other))


def _cells_of(words: list[Word], walls: list[float]) -> list[Cell]:
    """Split a line's words into cells, at upright rules (`walls`) and at wide gaps."""
    words.sort(key=attrgetter("left"))
    groups = [[words[0]]]
    for before, word in pairwise(words):
        gap = (word.left - before.right) / min(word.size, before.size)
        if walls and bisect_left(walls, before.right - 1.5) < bisect_left(walls, word.left + 1.5):
            is_apart = (gap > 0.1 or before.is_spaced) and not (gap < 1 and _MARKER(before.text))
        else:
            is_apart = gap > 0.4 and _is_break(before, word, gap)
        if is_apart:
            groups.append([])
        groups[-1].append(word)
    if len(groups) == 2 and len(groups[0]) == 1 and not walls and _NUMBERING(words[0].text):
        groups = [words]
    return [Cell(group) for group in groups]


def _is_break(before: Word, word: Word, gap: float) -> bool:
    """Whether a gap that is wider than a usual space parts two cells."""
    if gap < 0.75:  # a typewriter's space is 0.6
        return abs(gap - 0.6) > 0.02 and bool(AMOUNT(before.text) and AMOUNT(word.text))
    if _MARKER(before.text):
        return gap > 2.5
    # Justifying prose stretches its spaces.
    is_next = 0 < word.order - before.order <= len(before.text) + 1
    is_prose = word.text[0].islower() or before.text[-1] in ".,;:?!" or before.text.islower()
    return not (gap < 1.5 and is_next and is_prose and word.text[0].isalpha())


def _from_the_right(words: list[Word]) -> list[Word]:
    """Hebrew and Arabic words run leftward, but the Latin words among them do not."""
    runs: list[list[Word]] = [[]]
    for word in words:
        if _RIGHT_TO_LEFT(word.text):
            runs += [[word], []]
        else:
            runs[-1].append(word)
    return [word for run in reversed(runs) for word in run]
