"""The text that an answer was drawn from, and the places in it that spell a value."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import accumulate, chain
from operator import attrgetter
from typing import Any

from dripstone.evidence.claims import ISO_TIME, Kind
from dripstone.evidence.dates import Date, Order, Time, dates_in, times_in
from dripstone.evidence.escapes import unescaped
from dripstone.evidence.numbers import (
    Number,
    key_of,
    numbers_in,
    numbers_in_digits,
    numbers_in_words,
    with_plain_digits,
)
from dripstone.evidence.texts import Place, Texts
from dripstone.evidence.zones import agrees, offsets_at
from dripstone.parsing.values import Json
from dripstone.sources.source import Source
from dripstone.sources.span import Span
from dripstone.sources.stretches import Stretch

_BETWEEN = "\n\n\x00\n\n"
_WITH_ITS_DATE = 40  # characters from a date within which a time joins its span
_AMOUNT = re.compile(r"-?(?:[1-9][0-9]*|0)(?:\.[0-9]+)?").fullmatch
# Only such a number is likely to be both in digits and in words.
_IS_ROUND = re.compile(r"-?[0-9]{1,3}0*(?:\.5)?").fullmatch
_IS_KEY = re.compile(r"-?[1-9][0-9]*(?:\.[0-9]*[1-9])?").fullmatch
_JOINT = r"(?:T|, *| +| at | [-|] )"  # between a date and its time
_HAS_A_TIME = re.compile(rf"{_JOINT}(?=[0-9][0-9]?:[0-9][0-9])").match
_PADDED = re.compile(r"0[0-9]").match


class Corpus:
    """Stretches as one text. Each index of it is made when it is first needed."""

    def __init__(self, stretches: Sequence[Stretch]) -> None:
        self._stretches = stretches
        texts = [each.text for each in stretches]
        self._starts = [0, *accumulate(len(text) + len(_BETWEEN) for text in texts[:-1])]
        self._origins = [
            (each.source, each.start - start, each.end)
            for each, start in zip(stretches, self._starts, strict=False)
        ]
        self.text = _BETWEEN.join(texts)
        self._known: dict[tuple[Kind, Json, Order | None], list[Place]] = {}
        self._passages: dict[str, list[Place]] = {}
        self._listed: dict[Order | None, dict[Place, list[str]]] = {}

    def span(self, place: Place, derived: bool) -> Span:
        source, shift, limit = self._origins[bisect_right(self._starts, place[0]) - 1]
        end = place[1] + shift
        return Span(source, place[0] + shift, end if end < limit else limit, derived)

    def offset_of(self, source: Source, offset: int) -> int | None:
        """Of a source's offset in this text, if it is here."""
        for stretch, start in zip(self._stretches, self._starts, strict=True):
            if stretch.source is source and stretch.start <= offset < stretch.end:
                return start + offset - stretch.start
        return None

    def places(self, kind: Kind, value: Json, order: Order | None = None) -> list[Place]:
        """In the text's order. The list is shared, and must not be changed."""
        places = self._known.get((kind, value, order))
        if places is None:
            places = self._known[kind, value, order] = self._search(kind, value, order)
        return places

    def passages(self, words: str) -> list[Place]:
        """Where the model's quotation is."""
        if words not in self._passages:
            self._passages[words] = (
                self._texts.places(words.strip(), False) if words.strip() else []
            )
        return self._passages[words]

    def dates(self, order: Order | None) -> dict[Place, list[str]]:
        """The readings, in ISO form, of all that is plainly meant as a date."""
        if order not in self._listed:
            listed = self._listed[order] = {}
            for each in sorted(chain(*self._dates.values()), key=attrgetter("place")):
                if not self.plain[slice(*each.place)].replace(" ", "").isdecimal():
                    for day in each.in_iso_form(order):
                        listed.setdefault(each.place, []).append(day)
        return self._listed[order]

    def may_be_a_piece(self, value: Json) -> bool:
        return number_key(value) in self._pieces

    def pieces(self, value: Json, others: set[str]) -> list[Place]:
        """Where a number is part of what might be one longer number, but for the `others`."""
        readings = self._pieces.get(number_key(value), ())
        return sorted(each.place for each in readings if each.needs and each.needs & others)

    def _search(self, kind: Kind, value: Json, order: Order | None) -> list[Place]:
        if kind == "number":
            readings = self._in_digits.get(key := number_key(value), [])
            if not readings or _IS_ROUND(key):
                readings = readings + self._in_words.get(key, [])
            return sorted({each.place for each in readings if each.needs is None})
        if kind == "date":
            return self._moments(value, order)
        if kind == "time":
            return self._times_of(value)
        places = self._texts.places(value.strip())
        if not places and _AMOUNT(value):  # but a code with zeros in front is another code
            return [at for at in self.places("number", value) if not _PADDED(self.plain, at[0])]
        return places

    def _moments(self, value: str, order: Order | None) -> list[Place]:
        year, month, day, time = int(value[:4]), int(value[5:7]), int(value[8:10]), value[11:]
        readings = self._dates.get((year, day), ())
        for in_any_language in (False, True):
            dates = sorted({r.place for r in readings if month in r.months(order, in_any_language)})
            if dates:
                break
        if not time:
            return dates
        times = self._times_of(time)
        if dates and all(_HAS_A_TIME(self.plain, end) for _, end in dates):
            # It has a time of its own wherever it stands, and takes none from another timestamp.
            ours = {found.end() for _, end in dates if (found := _HAS_A_TIME(self.plain, end))}
            times = [at for at in times if at[0] in ours or not self._follows_a_date(at)]
        together = []
        for start, end in dates if times else ():
            at = bisect_left(times, (start, start))
            near = [(max(t[0] - end, start - t[1]), t) for t in times[max(at - 1, 0) : at + 1]]
            if (gap := min(near))[0] <= _WITH_ITS_DATE:
                together.append((min(start, gap[1][0]), max(end, gap[1][1])))
        is_elsewhere = any(":" in self.plain[slice(*at)] for at in times)  # 9.15 may be a price
        # Midnight is what a model writes when the source gives no time.
        return together or (dates if is_elsewhere or not any(clock_of(time)) else [])

    def _follows_a_date(self, time: Place) -> bool:
        at = bisect_left(self._date_ends, time[0] - 4)
        ends = self._date_ends[at : at + 1]
        return any(re.fullmatch(_JOINT, self.plain[end : time[0]]) for end in ends)

    @cached_property
    def _date_ends(self) -> list[int]:
        return sorted(end for _, end in self.dates(None))

    def _times_of(self, value: str) -> list[Place]:
        hour, minute, second = clock_of(value)
        readings = self._times.get((hour, minute), ())
        times = [each for each in readings if agrees(value, offsets_at(self.plain, each.place[1]))]
        exact = [each.place for each in times if each.second == second]
        # A model may leave out the seconds, which are then written as 00.
        return exact or [each.place for each in times if not second]

    @cached_property
    def _unescaped(self) -> str:
        return unescaped(self.text)

    @cached_property
    def plain(self) -> str:
        return with_plain_digits(self._unescaped)

    @cached_property
    def _texts(self) -> Texts:
        return Texts(self._unescaped)

    @cached_property
    def _in_digits(self) -> dict[str, list[Number]]:
        return _grouped(numbers_in_digits(self.plain, with_pieces=False), "key")

    @cached_property
    def _in_words(self) -> dict[str, list[Number]]:
        return _grouped(numbers_in_words(self.plain), "key")

    @cached_property
    def _pieces(self) -> dict[str, list[Number]]:
        return _grouped((each for each in numbers_in(self.plain) if each.needs), "key")

    @cached_property
    def _dates(self) -> dict[tuple[int, int], list[Date]]:
        return _grouped(dates_in(self.plain), "year", "day")

    @cached_property
    def _times(self) -> dict[tuple[int, int], list[Time]]:
        return _grouped(times_in(self.plain), "hour", "minute")


def _grouped[Reading](readings: Iterable[Reading], *fields: str) -> dict[Any, list[Reading]]:
    index, key_of_reading = defaultdict(list), attrgetter(*fields)
    for reading in readings:
        index[key_of_reading(reading)].append(reading)
    return index


def number_key(value: Json) -> str:
    text = str(value).strip()
    return text if _IS_KEY(text) else key_of(Decimal(text))


def clock_of(value: str) -> tuple[int, int, int]:
    parts = ISO_TIME.fullmatch(value)
    assert parts is not None
    return int(parts[1]), int(parts[2]), int(parts[3] or 0)
