"""Finds a text, whatever its case, accents, spacing and punctuation.

The search runs on *skeletons*, which keep only letters and digits. A match is then checked against
the real text, so that it is not part of a longer word or number, and means the same.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import accumulate, islice, pairwise, takewhile
from operator import eq

from dripstone.evidence.escapes import FILLER, unescaped
from dripstone.evidence.rows import CsvRows

type Place = tuple[int, int]
"""The offsets of a stretch of text."""

LONG = 60  # letters, from which a quotation may differ slightly
_PROBE = 16  # letters of a long quotation that must be exact, to find where it lies
_LONGEST_BREAK = 300  # characters of a footer and a header
_MOST_STARTS = 50

IS_ADDRESS = re.compile(r"\S+@\S+|https?://\S+").fullmatch
_ADDRESS_GOES_ON = re.compile(r"[-._+]\w").match
_FIGURES = re.compile(r"\d+(?:[.,/:]\d+)*").findall
_ENDS_A_SENTENCE = re.compile(r"(?:\b[a-z]+|[a-z]{5})[.!?]\Z|:\Z").search
_BLANK_LINE = re.compile(r"\n\s*\n").finditer
_QUOTE_MARKS = re.compile(r"\n[> ]+")  # as in a reply to a mail
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\ufe00-\ufe0f]")
# Thai, Lao, Myanmar and Khmer, Chinese and Japanese have no spaces between words, and Hebrew,
# Arabic and Korean join particles to them.
_UNSPACED = re.compile("[\u0590-\u06ff\u0e00-\u11ff\u1780-\u17ff\u2e80-\ud7ff\uff66-\uff9f]").match
_PLAIN_LETTERS = str.maketrans("\u0131øłđ", "iold")
_DIGITS = re.compile(r"\d+").findall
_SIGN = r"(?<![\w)])[-\u2212\u2013](?=[$€£]?\d)"
# What changes a text's meaning, though it is no letter or digit: as in 1.5, -3, C++ and A-.
_TELLING = re.compile(rf"(?<=\d)[.,/:](?=\d)|{_SIGN}|(?<=[A-Z])-$|[+#%<>=$€£¥₹]").finditer
_MAY_TELL = re.compile(r"[^\w\s]").search
_GOES_ON = re.compile(r"[.,]?\d").match
_IS_CONTINUED = re.compile(r"\d[.,]?\d\Z").search
_IS_NEGATIVE = re.compile(rf"{_SIGN}[$€£]?\d\Z").search
# A code or an address may go on after a hyphen or a point, where a word would have ended.
_CODE = re.compile(r"(?=\S*[0-9@])\S*\w[-./@]\w\S*").fullmatch
_JOINED_AFTER = re.compile(r"-[0-9A-Z]|[._][0-9a-z]").match
_JOINED_BEFORE = re.compile(r"(?:[0-9A-Z]-|[0-9a-z][._])\Z").search
_ONE_NUMBER = re.compile(r"\d+(?:[ \xa0-]\d+)*").fullmatch


class _Table(dict[int, str | None]):
    """For `str.translate`. Each character is worked out when it is first met."""

    def __init__(self, work_out: Callable[[str], str]) -> None:
        self._work_out = work_out

    def __missing__(self, code: int) -> str | None:
        self[code] = self._work_out(chr(code)) or None  # which is dropped far faster than ""
        return self[code]


def _bones(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    category = unicodedata.category(character)
    if category == "No":  # a raised 2 or a half is not the digit that it would decompose to
        return character
    if category[0] not in "LMN":
        return ""
    letters = _ACCENT.sub("", unicodedata.normalize("NFKD", character).casefold())
    return "".join(letters.translate(_PLAIN_LETTERS).split())


_BONES = _Table(_bones)
_WIDTHS = _Table(lambda character: chr(len(_bones(character))))


def skeleton(text: str) -> str:
    return text.translate(_BONES)


class Texts:
    def __init__(self, text: str) -> None:
        """`text` has been `unescaped`."""
        self._text = text
        self._skeleton, self._csv = skeleton(text), CsvRows(text)

    @cached_property
    def _ends(self) -> list[int]:
        """For each character of the text, the length of the skeleton up to and with it."""
        return [*accumulate(self._text.translate(_WIDTHS).encode("latin-1"))]

    def places(self, value: str, is_strict: bool = True) -> list[Place]:
        """Unless it `is_strict`, 5.00 is found in -5.00, and A-1 in A-1-7."""
        bones = skeleton(value := unescaped(value))
        if not bones:
            return [(at, at + len(value)) for at in _occurrences(self._text, value)]
        found = []
        for at in _occurrences(self._skeleton, bones):
            start, end = place = self._place_of(at, len(bones))
            is_exact = self._text[start:end] == value and not _ACCENT.match(self._text, end)
            fitted = place if is_exact else self._fitted(value, place, bones)
            if fitted and not self._is_inside_another(fitted[0], fitted[1], is_strict):
                found.append(fitted)
        if IS_ADDRESS(value):
            return [at for at in found if not (is_strict and self._is_in_an_address(*at))]
        return found or self._nearly(bones) or self._interrupted(value, bones)

    def _is_in_an_address(self, start: int, end: int) -> bool:
        around = self._text[max(start - 2, 0) : start][::-1], self._text[end : end + 2]
        return any(map(_ADDRESS_GOES_ON, around))

    def _place_of(self, at: int, length: int) -> Place:
        start = bisect_right(self._ends, at)
        return start, bisect_left(self._ends, at + length, start) + 1

    def _fitted(self, value: str, place: Place, bones: str) -> Place | None:
        """The place of a match of skeletons that is written otherwise, if it is this value."""
        start, end = place
        if self._ends[end - 1] - (self._ends[start - 1] if start else 0) != len(bones):
            return None  # it begins or ends within a character, such as a Korean syllable
        start, end = self._with_edges(value, start, end)
        return (start, end) if _means_the_same(value, self._text[start:end]) else None

    def _with_edges(self, value: str, start: int, end: int) -> Place:
        """With the marks that the value has before its first letter and after its last."""
        text = self._text
        while end < len(text) and _ACCENT.match(text[end]):
            end += 1
        leading, trailing = _marks_around(value)
        for mark in reversed(leading):
            before = text[max(start - 2, 0) : start]
            if before.rstrip(" ").replace("\u2212", "-").replace("\u2013", "-").endswith(mark):
                start -= 1 + before.endswith(" ")
        for mark in trailing:
            if text[end : end + 2].lstrip(" \xa0").startswith(mark):
                end = text.index(mark, end) + 1
        return start, end

    def _is_inside_another(self, start: int, end: int, is_strict: bool) -> bool:
        text = self._text
        before, after = text[start - 1 : start], text[end : end + 1]
        if before in " \n" and after in " \n":
            return False
        first, last = text[start], text[end - 1]
        if not (before + last + after).isascii():  # an accent may be a character of its own
            head, tail = text[max(start - 8, 0) : start], text[end : end + 8]
            before, after = _ACCENT.sub("", head)[-1:], _ACCENT.sub("", tail)[:1]
            last = _ACCENT.sub("", text[start:end])[-1:] or last
        if first.isdecimal():
            lead = max(start - 2, 0), start + 1
            if _IS_CONTINUED(text, *lead) and not (before == "," and self._csv.hold(start, end)):
                return True
            if is_strict and _IS_NEGATIVE(text, *lead):
                return True
        goes_on = last.isdecimal() and _GOES_ON(text, end)
        if goes_on and not (after == "," and self._csv.hold(start, end)):
            return True
        if not (before.isalnum() or after.isalnum()):
            is_joined = _JOINED_AFTER(text, end) or _JOINED_BEFORE(text, max(start - 2, 0), start)
            return bool(is_strict and is_joined and _CODE(text, start, end))
        # Letters may touch a number, as in RM9.00. But A12 is not in A12B, nor Ann in Anna.
        words = text[start:end].split()
        return any(
            neighbour.isalnum()
            and edge.isalnum()
            and not (_UNSPACED(neighbour) or _UNSPACED(edge) or neighbour in "¹²³⁴⁵⁶⁷⁸⁹")
            and (neighbour.isalpha() if edge.isalpha() else any(map(str.isalpha, word)))
            for neighbour, edge, word in ((before, first, words[0]), (after, last, words[-1]))
        )

    def _interrupted(self, value: str, bones: str) -> list[Place]:
        """A sentence may go on after the footer of one page and the header of the next."""
        starts = _occurrences(self._skeleton, bones[:_PROBE]) if len(bones) > 2 * _PROBE else ()
        for first in islice(starts, _MOST_STARTS):
            at, rest = first, bones
            while not self._skeleton.startswith(rest, at):
                if not (step := self._past_a_break(at, rest)):
                    break
                at, rest = step
            else:
                place = self._place_of(first, at + len(rest) - first)
                has_its_figures = {*_FIGURES(value)} <= {*_FIGURES(self._text, *place)}
                is_inside = self._is_inside_another(*place, is_strict=True)
                return [place] if has_its_figures and not is_inside else []
        return []

    def _past_a_break(self, at: int, rest: str) -> tuple[int, str] | None:
        """Where in the skeleton the rest goes on after a few short paragraphs, and what is left."""
        same = sum(takewhile(bool, map(eq, rest, self._skeleton[at : at + len(rest)])))
        parting = bisect_right(self._ends, at + same)
        reach = max(parting - _PROBE, 0), parting + _LONGEST_BREAK
        blanks = [found.start() for found in _BLANK_LINE(self._text, *reach)]
        if blanks and at < self._ends[blanks[0]] <= at + same:
            rest = rest[self._ends[blanks[0]] - at :]
            for blank in blanks[1:]:
                if _ENDS_A_SENTENCE(self._text, blank - 8, blank):
                    break  # it is the document's own text, and no footer
                if self._skeleton.startswith(rest[:_PROBE], self._ends[blank]):
                    return self._ends[blank], rest
        return None

    def _nearly(self, bones: str) -> list[Place]:
        """A long quotation may differ in single letters, one in thirty, but in no digit."""
        if len(bones) < LONG:
            return []
        slack = len(bones) // 30
        for offset in (0, len(bones) // 2, len(bones) - _PROBE):
            if (at := self._skeleton.find(bones[offset : offset + _PROBE])) < 0:
                continue
            begin = max(at - offset - slack, 0)
            there = self._skeleton[begin : begin + len(bones) + 2 * slack]
            *blocks, _ = SequenceMatcher(None, bones, there, autojunk=False).get_matching_blocks()
            first, last = blocks[0].b, blocks[-1].b + blocks[-1].size
            differences = max(len(bones), last - first) - sum(block.size for block in blocks)
            # A longer difference could be a word, such as "not".
            gaps = (max(b.a - a.a, b.b - a.b) - a.size for a, b in pairwise(blocks))
            if (
                differences <= slack
                and max(gaps, default=0) < 2
                and _DIGITS(bones) == _DIGITS(there[first:last])
            ):
                return [self._place_of(begin + first, last - first)]
        return []


@lru_cache(maxsize=64)  # a value may occur thousands of times
def _marks_around(value: str) -> tuple[str, str]:
    letters = [at for at, character in enumerate(value) if _BONES[ord(character)]]
    return value[: letters[0]].replace(" ", ""), value[letters[-1] + 1 :].replace(" ", "")


def _occurrences(text: str, value: str) -> Iterator[int]:
    at = text.find(value)
    while at >= 0:
        yield at
        at = text.find(value, at + 1)


def identity_of(text: str) -> str:
    """Equal for texts that differ only in case, accents, spacing and idle punctuation."""
    return f"{skeleton(text)}{_telling_marks(text)}" if skeleton(text) else text


@lru_cache(maxsize=64)
def _means_the_same(value: str, written: str) -> bool:
    """Given that their skeletons are equal."""
    if value.isdecimal():
        return bool(_ONE_NUMBER(written))
    if IS_ADDRESS(value):  # in which every mark counts, though a line may end anywhere
        bare = ("".join(each.replace(FILLER, "").split()) for each in (value, written))
        return len({each.casefold().strip("./") for each in bare}) == 1
    value, written = (_QUOTE_MARKS.sub(" ", each) for each in (value, written))
    if not (_MAY_TELL(value) or _MAY_TELL(written)):
        return True
    if _telling_marks(value) == _telling_marks(written):
        return True
    return _telling_marks("".join(value.split())) == _telling_marks("".join(written.split()))


def _telling_marks(text: str) -> list[tuple[int, str]]:
    """Each with the number of letters and digits before it."""
    marks, count, last = [], 0, 0
    for mark in _TELLING(text):
        count, last = count + len(skeleton(text[last : mark.start()])), mark.start()
        marks.append((count, "-" if mark[0] in "\u2212\u2013" else mark[0]))
    return marks


def overlap(one: Place, other: Place) -> bool:
    return one[0] < other[1] and other[0] < one[1]
