"""How far apart two places of a text are, by the breaks between them and not the characters.

A comma is little, a line's or a sentence's end is more, and a blank line is much.
"""

import re
from bisect import bisect_left
from functools import cached_property
from itertools import accumulate, islice

from dripstone.evidence.rows import lines_around
from dripstone.evidence.texts import Place

LINE = 100
BLANK_LINE = 200 * LINE
_BLANK, _WRAP = 1, 3  # groups of `_BREAK`
_WEIGHTS = {1: BLANK_LINE, 2: 1.5 * LINE, 3: LINE, 4: LINE, 5: LINE / 2, 6: 1}
_BREAK = re.compile(
    r"""(?=[\n.!?;,|\t\u3002\u3001])(?:
        ([.!?]?\n\s*\n) | ([.!?]\n) | (\n)
      | ( (?<!\b[A-Z]) (?<!\b[A-Z][a-z]) [.!?]\ +(?![a-z])  # but not after J. or Dr.
          (?! (?<=\b\d\.\ ) \w+\.?\ \d | (?<=\ \d\d\.\ ) \w+\.?\ \d{4} | (?<=[A-Z]\w\w\.\ ) \d )
        | \u3002 )  # nor within 5. März 2024 or Jan. 5
      | (;\s) | ((?<!\d),|,(?!\d)|[;|\t\u3001]) )""",
    re.VERBOSE,
)
PARAGRAPH = re.compile(r"\S[^\n]*(?:\n[^\S\n]*\S[^\n]*)*")
_SENTENCE_END = re.compile(r"[a-z0-9)][.!?](?:\s|$)")
_RUNNING_WORDS = re.compile(r" [a-z]+(?= [a-z])")
_RUN_OF_WORDS = re.compile(r"[^\W\d]+(?: [^\W\d]+)*")
_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")


class Distances:
    def __init__(self, text: str) -> None:
        self.text = text

    def between(self, one: Place, other: Place) -> float:
        offsets, depths = self._breaks
        first, second = (one, other) if one < other else (other, one)
        between = depths[bisect_left(offsets, second[0])] - depths[bisect_left(offsets, first[1])]
        return max(between, 0)

    def end_of_sentence(self, offset: int) -> int:
        """Or of the line, if that comes first."""
        offsets, depths = self._breaks
        at = bisect_left(offsets, offset)
        while at < len(offsets) and depths[at + 1] - depths[at] < LINE:
            at += 1
        return offsets[at] if at < len(offsets) else len(self.text)

    def is_running_text(self, start: int, end: int) -> bool:
        """Whether no line ends between them, but where a paragraph is wrapped."""
        if self.text.find("\n", start, end) < 0:
            return True
        starts, ends = self._wrapped
        paragraph = bisect_left(ends, end)
        return paragraph < len(starts) and starts[paragraph] <= start

    def line_at(self, offset: int) -> Place:
        return lines_around(self.text, offset, offset)

    @cached_property
    def _wrapped(self) -> tuple[list[int], list[int]]:
        """Where the paragraphs of wrapped prose start, and where they end."""
        found = [each.span() for each in PARAGRAPH.finditer(self.text) if is_wrapped(each[0])]
        return [start for start, _ in found], [end for _, end in found]

    @cached_property
    def _breaks(self) -> tuple[list[int], list[float]]:
        """Their offsets, and the weight of all those before each."""
        offsets, weights, has_prose = [], list[float](), bool(self._wrapped[0])
        for found in _BREAK.finditer(self.text):
            kind = found.lastindex or 0
            if (
                has_prose
                and kind <= _WRAP
                and kind != _BLANK
                and self.is_running_text(*found.span())
            ):
                weights.append(LINE * (kind != _WRAP))
                offsets.append(found.start())
            else:
                weights.append(_WEIGHTS[kind])
                # A value may end with its full stop, and the line's end still comes after it.
                offsets.append(found.start() + (kind < _WRAP and found[0][0] != "\n"))
        return offsets, [0, *accumulate(weights)]


def is_wrapped(paragraph: str) -> bool:
    """Whether its lines are sentences that end wherever the margin is, and not rows or entries."""
    if "\n" not in paragraph or "|" in paragraph or "\t" in paragraph:
        return False
    *lines, _ = paragraph.split("\n")
    shortest_full = max(max(map(len, lines)) - 20, 30)
    full = sum(len(line) >= shortest_full for line in lines)
    ended = sum(line.endswith((".", "!", "?")) for line in lines)
    return (
        full >= 0.8 * len(lines)
        and ended <= 0.6 * len(lines)
        and _occurs(_SENTENCE_END, paragraph, len(lines) // 5 + 1)
        and _occurs(_RUNNING_WORDS, paragraph, (len(lines) + 1) // 2)
    )


def _occurs(pattern: re.Pattern[str], text: str, times: int) -> bool:
    return any(islice(pattern.finditer(text), times - 1, None))


def form_of(line: str) -> str:
    """With "a" for each run of words, and 9 for each number."""
    return _RUN_OF_WORDS.sub("a", _FIGURE.sub("9", line))
