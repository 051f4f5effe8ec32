"""Reads the dates and times of a text, in every way that each can be read."""

import re
from calendar import monthrange
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from dripstone.evidence.months import months_named
from dripstone.evidence.texts import Place

type Order = Literal["day", "month", "year"]
"""What comes first in a date that is all digits."""
LIKELY_YEARS = range(1700, 2200)  # others are slips, or years of another calendar


class Date(Struct, frozen=True, gc=False):
    """One reading."""

    place: Place
    year: int
    month: int | str
    """A word is looked up only when it matters, since most turn out to be no month."""
    day: int
    order: Order | None = None
    orders: tuple[Order, ...] = ()
    """Those in which the same digits are a date."""

    def months(self, stated: Order | None, in_any_language: bool = True) -> frozenset[int]:
        """There is none if the user has `stated` an order, and this reading goes against it."""
        if stated in self.orders and stated != self.order:
            return frozenset()
        return (
            months_named(self.month, in_any_language)
            if isinstance(self.month, str)
            else frozenset([self.month])
        )

    def in_iso_form(self, stated: Order | None) -> list[str]:
        months = (each for each in self.months(stated) if is_date(self.year, each, self.day))
        is_likely = self.year in LIKELY_YEARS
        return [f"{self.year}-{month:02}-{self.day:02}" for month in months if is_likely]


class Time(Struct, frozen=True, gc=False):
    place: Place
    hour: int
    minute: int
    second: int


_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "民國": 1911, "民国": 1911}
_STATED: dict[Order, str] = {
    "day": r"day[ -]first|day(?: before |[/.-])month|\bdd?[/.-]mm?\b",
    "month": r"month[ -]first|(?<!year[/.-])month(?: before |[/.-])day|(?<!y[/.-])\bmm?[/.-]dd?\b",
    "year": r"year[ -]first|\byy[/.-]mm\b",
}

# Each pattern begins with a digit, which lets the search skip other text at the speed of C. It
# takes only its first number, and looks ahead for the rest, so that matches may overlap.
_FIRST = r"[0-9](?<![0-9]{2})(?<![0-9][.:][0-9])"
_SMALL, _FULL = rf"({_FIRST}[0-9]?)(?![0-9])", rf"({_FIRST}[0-9]{{3}})(?![0-9])"
_ORDINAL = r"(?:(?i:st|nd|rd|th|er|ste|de|e|o)\b|[º°]|-\u0433\u043e)?"
_GAP = r"(?:[\s,./-]{0,3}(?:(?i:de|del|of|van|day of|the)\s)?)"
_WORD = r"([^\W\d_](?:[^\W\d_]|[\u0300-\u036f\u0900-\u0e7f]|\.(?=[\u0e00-\u0e7f]))+)"
_NO_YEAR_FOLLOWS = r"(?![0-9]|[.:][0-9]|(?<![-/]..),[0-9]|\w{0,2},? [12][0-9]{3}\b)"
_IS_NO_COUNT = r"(?!(?<= ..) [a-z]{4})"  # as 12 is in "5 March 12 guests"
_YEAR = rf"'?([0-9]{{4}}(?![0-9])|[0-9]{{2}}{_NO_YEAR_FOLLOWS}{_IS_NO_COUNT})"
_UNTIL = rf"(?:{_ORDINAL}\.?\s?(?:-|to|and|bis|au|al?)\s?[0-9][0-9]?)?"
_IN_DIGITS = re.compile(
    r"([0-9](?<![0-9]{2})[0-9]{0,3})"
    r"(?=( ?[./-] ?| de | )([0-9]{1,2})( ?[./-] ?| de | )([0-9]{4}|[0-9]{1,2})(?![0-9]))"
)
_OPENS_A_RANGE = re.compile(r"(?<![0-9.])([0-9][0-9]?)\. ?- ?\Z").search  # as in 05.-07.03.2024
_COMPACT = re.compile(r"[0-9](?<![0-9]{2})[0-9]{7}(?![0-9])")
_IN_CJK = re.compile(
    rf"({'|'.join(_ERAS)})? ?([0-9]{{1,4}}) ?[年년]"
    r" ?([0-9]{1,2}) ?[月월] ?([0-9]{1,2}) ?[日일号]?"
)
_IN_VIETNAMESE = re.compile(r"([0-9]{1,2}) tháng ([0-9]{1,2})(?: năm|,) ([0-9]{4})")
_NAMED = {
    # The letters say what the groups are. An "m" before the match is a word that stands before it.
    # These are slow to compile, so `re` is left to do that when one is first needed.
    "dmy": rf"{_SMALL}(?={_UNTIL}{_ORDINAL}{_GAP}{_WORD}{_GAP}{_YEAR})",
    "ymd": rf"{_FULL}(?={_GAP}{_WORD}{_GAP}([0-9][0-9]?){_NO_YEAR_FOLLOWS})",
    "ydm": rf"{_FULL}(?=[/-]([0-9][0-9]?)[/-]{_WORD})",
    "dym": rf"{_SMALL}(?=[/-]([0-9]{{4}})[/-]{_WORD})",
    "mdy": rf"{_SMALL}(?={_UNTIL}{_ORDINAL}(?:\s?,\s?|[\s./-]){_YEAR})",
    "myd": rf"{_FULL}(?=[/-]([0-9][0-9]?)(?![0-9]|[./-][0-9]))",
}
# What a text must have for a rare layout. It is far quicker to look for than the layout itself.
_MARK_AND_WORD = re.compile(r"[/-](?<=[0-9].)[^\W\d_]").search
_SIGNS = {
    "ydm": _MARK_AND_WORD,
    "dym": _MARK_AND_WORD,
    "myd": re.compile(r"[/-](?<=[0-9]{4}.)[0-9]{1,2}(?![0-9]|[./-][0-9])").search,
}
_WORD_BEFORE = re.compile(rf"{_WORD}{_GAP}(?:([0-9][0-9]?){_ORDINAL} ?(?:-|to|and) ?)?\Z").search
_WITHOUT_YEAR = rf"(?:{_WORD}{_GAP})?{_SMALL}(?=(?:{_ORDINAL}{_GAP}{_WORD})?)"
_TIME = re.compile(
    r"([0-9](?<![0-9]{2})(?:(?<![0-9][:.][0-9])|(?<=/[0-9]{4}:[0-9]))"  # as in 10/Oct/2023:13:55
    r"(?<!\+[0-9])[0-9]?)"  # +02:00 is a zone
    r"(?:(?:[:.h]| ?[時时点시] ?)([0-9]{2})(?:(?:[:.]| ?[分분] ?)([0-9]{2})(?:\.[0-9]+)?)?)?"
    r"(?![0-9])(?: ?(?:([ap])\.?m\b|(h\b|uhr|o'clock|[時时点시])))?",
    re.IGNORECASE,
)


def stated_order(words: str) -> Order | None:
    """The order that a field's description or an instruction gives, if it gives just one."""
    orders = [order for order, said in _STATED.items() if re.search(said, words, re.IGNORECASE)]
    return orders[0] if len(orders) == 1 else None


def dates_in(text: str) -> Iterator[Date]:
    """In no particular order. `text` has plain digits."""
    for found in _IN_DIGITS.finditer(text):
        first, gap, second, other_gap, third = found.groups()
        start, end, mark = found.start(), found.end(5), gap.strip()
        # With no full year, it takes more to tell a date from an address, a code or three numbers.
        if 4 in (len(first), len(third)) or (
            mark == other_gap.strip() and not _goes_on(text, start, end, mark or ".")
        ):
            yield from _in_each_order(start, end, first, second, third)
            if mark == "." and (opening := _OPENS_A_RANGE(text, max(start - 7, 0), start)):
                days = _in_each_order(opening.start(), end, opening[1], second, third)
                yield from (each for each in days if each.order == "day")
    for found in _COMPACT.finditer(text):
        digits = found[0]
        yield from _in_each_order(*found.span(), digits[:4], digits[4:6], digits[6:])
        yield from _in_each_order(*found.span(), digits[:2], digits[2:4], digits[4:])
    for layout, pattern in _NAMED.items():
        if layout in _SIGNS and not _SIGNS[layout](text):
            continue
        for found in re.finditer(pattern, text):
            start, parts = found.start(), found.groups()
            if layout[0] == "m":
                if not (word := _WORD_BEFORE(text, max(start - 24, 0), start)):
                    continue
                start, parts = word.start(), (word[1], *parts)
            year, month, day = (parts[layout.index(part)] for part in "ymd")
            for full_year in _years(year):
                yield Date((start, found.end(found.re.groups)), full_year, month, int(day))
    if not text.isascii():
        for found in _IN_CJK.finditer(text):
            start = found.start(1 if found[1] else 2)
            for full_year in [_ERAS[found[1]] + int(found[2])] if found[1] else _years(found[2]):
                yield Date((start, found.end()), full_year, int(found[3]), int(found[4]))
        for found in _IN_VIETNAMESE.finditer(text):
            yield Date(found.span(), int(found[3]), int(found[2]), int(found[1]))


def _goes_on(text: str, start: int, end: int, mark: str) -> bool:
    """Whether the same mark joins another number to either end."""
    sides = text[max(start - 2, 0) : start][::-1], text[end : end + 2]
    return any(side[:1] == mark and side[1:].isdecimal() for side in sides)


def _years(digits: str) -> list[int]:
    year = int(digits)
    if len(digits) == 2:
        return [2000 + year] * (year < 70) + [1900 + year] * (year >= 30)
    return [year] if len(digits) == 4 and year >= 1000 else []


def _in_each_order(start: int, end: int, first: str, second: str, third: str) -> list[Date]:
    ways: list[tuple[Order, str, str, str]] = []
    if len(first) <= 2:
        ways += [("day", third, second, first), ("month", third, first, second)]
    if len(third) <= 2:
        ways += [("year", first, second, third)]
    readings = [
        (year, int(month), int(day), order)
        for order, digits, month, day in ways
        for year in _years(digits)
        if is_date(year, int(month), int(day))
    ]
    orders = tuple([reading[3] for reading in readings])
    return [Date((start, end), *reading, orders) for reading in readings]


def is_date(year: int, month: int, day: int) -> bool:
    return 1 <= month <= 12 and day >= 1 and (day <= 28 or day <= monthrange(year, month)[1])


def days_without_year(text: str) -> set[tuple[int, int]]:
    """Months and days, as in "March 5" or "05.03."."""
    pairs = [
        (int(a), int(b)) for a, b in re.findall(r"(?<![\d.])(\d\d?)[./](\d\d?)(?![\d:])", text)
    ]
    in_digits = {each for a, b in pairs for each in ((a, b), (b, a)) if is_date(2000, *each)}
    return in_digits | {
        (month, int(day))
        for before, day, after in re.findall(_WITHOUT_YEAR, text)
        for word in filter(None, (before, after))
        for month in months_named(word)
    }


def times_in(text: str) -> Iterator[Time]:
    for found in _TIME.finditer(text):
        hour, minute, second = (int(part or 0) for part in found.groups()[:3])
        if not any(found.groups()[1:]) or hour > 24 or minute > 59:
            continue
        if found[4] and hour <= 12:
            hours = [hour % 12 + 12 * (found[4].lower() == "p")]
        else:  # 2:30 may be in the afternoon, but 02:30 is not
            hours = [hour % 24] + [hour + 12] * (hour < 12 and found[1][0] != "0")
        for each in hours:
            yield Time(found.span(), each, minute, second)
