"""The lines of a text that look like headings, and which of them are in force at an offset.

Most texts do not say what level a heading has. So headings are sorted into kinds by their looks,
and the latest of each kind is taken to be in force: a chapter, its section, and a page's header.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, takewhile, zip_longest

from dripstone.evidence.distances import form_of
from dripstone.evidence.rows import cells_of, is_a_sum
from dripstone.evidence.texts import Place

_LONGEST, _MOST_WORDS = 100, 5
_LATEST, _LATEST_LABELS = 2, 4  # that are in force whatever their kind; and with a first word
_LONG_PARAGRAPH = 12  # lines. A record of several lines has fewer.
_LIKE_LINES, _DEEPEST = 4, 5
_RECURRING = 3  # times
_PAGE_NUMBER = re.compile(r"\b(?:page|seite|p\.) ?\d|^\W*\d+\W*$|\d (?:of|von) \d", re.I).search
_YEAR = re.compile(r"\W*(?:19|20)\d\d\W*").fullmatch
_ENDS_IN_AN_ABBREVIATION = re.compile(r"\s(?:[A-Z][A-Za-z]{0,3}\.|(?:\w\.){2,})$").search
_NUMBERING = re.compile(r"^(?:#+|\(?(?:9(?:\.9)*[.)]?|(?:[IVX]+|\w)[.)])(?= )|)")
_NOT_BLANK = re.compile(r"\S").search


class Paragraph:
    """Lines with no blank one between them. `widths` has the number of cells of each."""

    def __init__(self, text: str, start: int) -> None:
        self.lines = text.split("\n")
        self.widths = [len(cells_of(line)) for line in self.lines]
        self._starts = [*accumulate((len(line) + 1 for line in self.lines), initial=start)]

    def place_of(self, index: int) -> Place:
        return self._starts[index], self._starts[index + 1] - 1

    @property
    def is_a_long_table(self) -> bool:
        return len(self.lines) >= _LONG_PARAGRAPH and min(self.widths[:_LONG_PARAGRAPH]) > 1


class Headings:
    def __init__(self, text: str, paragraphs: Sequence[Paragraph]) -> None:
        lines = [each.place_of(at) for each, at in _headings_in(paragraphs)]
        if 3 * sum(end - start for start, end in lines) > len(text):
            lines = []  # they are the records
        self._text, self._all = text, lines
        self._kinds: dict[object, list[Place]] = defaultdict(list)
        self._labelled: dict[str, list[Place]] = defaultdict(list)
        self._sort(lines)
        for paragraph in paragraphs:
            for at, column in _group_rows(paragraph):
                self._kinds[column].append(paragraph.place_of(at))

    def in_force(self, offset: int) -> list[Place]:
        found = latest(self._all, offset, _LATEST)
        found += chain(*(latest(each, offset) for each in self._kinds.values()))
        labelled = chain(*(latest(each, offset) for each in self._labelled.values()))
        found += sorted(labelled)[-_LATEST_LABELS:]
        # Of equal lines, such as the headers of pages, only the last is wanted.
        return [*{self._text[slice(*line)]: line for line in sorted(found)}.values()]

    def _sort(self, lines: list[Place]) -> None:
        """By their looks, and by a first word that many have, such as "Chapter" or "Account:"."""
        text = self._text
        titles = [text[start:end].strip() for start, end in lines]
        patterns = [re.sub(r"\d+", "9", title) for title in titles]
        repeats = Counter(patterns)
        labels = Counter(
            each.split()[0] for each in dict(zip(titles, patterns, strict=True)).values()
        )
        depth, following = 0, len(text)  # how many headings stand right below this one
        for line, pattern in zip(reversed(lines), reversed(patterns), strict=True):
            depth = 0 if _NOT_BLANK(text, line[1], following) else min(depth + 1, _DEEPEST)
            numbering = re.sub(r"[^\W\d]+", "a", _NUMBERING.findall(pattern)[0])
            is_repeated, following = repeats[pattern] >= _RECURRING, line[0]
            self._kinds[numbering, pattern.isupper(), depth, is_repeated].append(line)
            label = pattern.split()[0]
            if labels[label] + label.endswith(":") >= _RECURRING and label[0].isalpha():
                self._labelled[label].append(line)
        for each in (*self._kinds.values(), *self._labelled.values()):
            each.reverse()


def latest(lines: list[Place], offset: int, count: int = 1) -> list[Place]:
    """The last of those that start before the offset."""
    at = bisect_left(lines, (offset, 0))
    return lines[max(at - count, 0) : at]


def _headings_in(paragraphs: Sequence[Paragraph]) -> Iterator[tuple[Paragraph, int]]:
    for paragraph, following in zip_longest(paragraphs, paragraphs[1:]):
        lines, widths, odd = paragraph.lines, paragraph.widths, _odd_ones(paragraph)
        # A few lines above a long table, such as an account and its holder, are all about it.
        is_a_caption = len(lines) <= _LIKE_LINES and following and following.is_a_long_table
        for at, line in enumerate(lines):
            if widths[at] == 1:
                stands_out = len(lines) == 1 or at in odd or widths[at + 1 : at + 2] > [1]
                if (stands_out or is_a_caption) and _may_be_a_heading(line.rstrip()):
                    yield paragraph, at
            elif line.rstrip()[-1] in "|,;" or line.endswith("\t"):
                first, *others = map(str.strip, cells_of(line))
                if first and not any(others) and _may_be_a_heading(first):
                    yield paragraph, at


def _group_rows(paragraph: Paragraph) -> Iterator[tuple[int, int]]:
    """Rows with a cell that holds for the blank ones below it, each with that cell's column."""
    lines, widths = paragraph.lines, paragraph.widths
    for at in range(len(lines) - 1):
        if widths[at] > 1 and lines[at + 1].lstrip(" ")[:1] in "|,;\t":
            pairs = zip(cells_of(lines[at]), cells_of(lines[at + 1]), strict=False)
            for column, (cell, _) in enumerate(takewhile(lambda pair: not pair[1].strip(), pairs)):
                if cell.strip():
                    yield at, column


def _may_be_a_heading(line: str) -> bool:
    if len(line) > _LONGEST or (_PAGE_NUMBER(line) and not _YEAR(line)):
        return False
    if line.startswith("#"):
        return True
    is_a_sentence = line.endswith((".", ",", "!", "?")) and not _ENDS_IN_AN_ABBREVIATION(line)
    return not (is_a_sentence or is_a_sum(line))


def _odd_ones(paragraph: Paragraph) -> set[int]:
    """The indexes of Markdown's headings, and of the short lines of a long paragraph that are
    unlike most, and stand at its top or above a run of like lines."""
    lines, widths = paragraph.lines, paragraph.widths
    odd = {at for at, line in enumerate(lines) if line.startswith("#")}
    if len(lines) < _LONG_PARAGRAPH or 1 not in widths:
        return odd
    forms = [form_of(line) if width == 1 else "" for line, width in zip(lines, widths, strict=True)]
    counts = Counter(forms)
    for at, form in enumerate(forms):
        below = forms[at + 1 : at + 1 + (_LIKE_LINES if at else 2 * _LONG_PARAGRAPH)]
        if form not in below and len(lines[at].split()) <= _MOST_WORDS:
            is_above_a_run = below[1:] == below[:1] * (_LIKE_LINES - 1)
            if not at or (is_above_a_run and _LONG_PARAGRAPH * counts[form] <= len(lines)):
                odd.add(at)
    return odd
