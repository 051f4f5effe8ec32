"""What the words that a model quotes make of a value that the search did not find.

- Words that spell the value in a way that the search holds back from confirm it.
- Words that spell another value give that one. Where code could only guess, the model chooses.
- Words that spell none, or from which the value plainly follows, make it *derived*.
"""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from difflib import SequenceMatcher
from itertools import permutations

from dripstone.evidence.claims import Claim
from dripstone.evidence.corpus import Corpus, clock_of, number_key
from dripstone.evidence.dates import LIKELY_YEARS, dates_in, days_without_year, is_date, times_in
from dripstone.evidence.numbers import numbers_in
from dripstone.evidence.texts import Place, skeleton
from dripstone.parsing.values import Json

_CONTEXT = 24  # characters on each side that may hold a number's sign or scale
_PLACEHOLDERS = {
    *("na", "nil", "none", "null", "string", "unknown", "unspecified"),
    *(f"not{word}" for word in ("applicable", "available", "given", "provided", "specified")),
}
_RELATIVE = re.compile(
    r"\b(?:days?|weeks?|months?|years?|after|before|following|net|tagen?|wochen?|monaten?|nach"
    r"|jours?|semaines?|mois|après|días?|semanas?|meses|después|dagen|giorni|dias)\b(?! ?:| of)",
    re.IGNORECASE,
).search
_ZONE = re.compile(r"\b(?:UTC|[A-Z]{1,3}T)\b|[0-9] ?[+-][0-9]{2}:?[0-9]{2}\b").search
_CURRENCY = re.compile(r"[A-Z]{2,3}|(?i:euros?|dollars?|pounds?)").fullmatch
_WORDS = re.compile(r"[^\W\d_]+").findall
_UNITS = (
    {"s(ec(ond)?)?": 1, "min(ute)?": 60, "h(ou)?r?": 3600, "day": 86400, "week": 604800},
    {"month": 1, "quarter": 3, "year": 12},
    {"mm": 1, "cm": 10, "m(et(er|re))?": 1e3, "km": 1e6, "in(che?)?": 25.4, "f(ee|oo)?t": 304.8}
    | {"mi(le)?": 1609344},
    {"mg": 1, "g(ram)?": 1e3, "kg": 1e6, "t(on(ne)?)?": 1e9, "lb|pound": 453592.37, "oz": 28349.5},
    {"ml": 1, "cl": 10, "l(it(er|re))?": 1000},
)


@dataclass(frozen=True, slots=True)
class Backing:
    """The `values` that the words at `place` allow. With several, the model has to choose."""

    values: list[Json]
    place: Place
    derived: bool = False
    is_certain: bool = True
    """If not, the model is to confirm even a single value."""


def backing_for(claim: Claim, value: Json, place: Place, corpus: Corpus) -> Backing | None:
    """`value` is what the model now says the claim's value is, having quoted the words there."""
    read = {"text": _text, "number": _number, "date": _date, "time": _time}[claim.kind]
    return read(claim, value, place, corpus)


def _derived(claim: Claim, value: Json, place: Place) -> Backing | None:
    return None if claim.rule.mark == "copied" else Backing([value], place, derived=True)


def _text(claim: Claim, value: str, place: Place, corpus: Corpus) -> Backing | None:
    words = " ".join(corpus.text[slice(*place)].split())
    if skeleton(value) in _PLACEHOLDERS:
        return None
    if inside := [at for at in corpus.places("text", value) if _overlap(at, place)]:
        return Backing([value], inside[0])
    own, theirs = ([*filter(None, map(skeleton, text.split()))] for text in (value, words))
    likeness = SequenceMatcher(None, "".join(own)[:200], "".join(theirs)[:200]).ratio()
    lacks_digits, is_misnamed = _lacks_digits(value, words), _is_misnamed(value, own, theirs)
    is_slip = len(own) == len(theirs) and (is_misnamed or likeness >= 0.8 - 0.2 * lacks_digits)
    if claim.rule.mark == "copied":
        return Backing([words], place, is_certain=likeness >= 0.6)
    if is_slip and sorted(own) != sorted(theirs) and (lacks_digits or _WORDS(value)):
        return Backing([words], place)
    return None if lacks_digits or is_misnamed else _derived(claim, value, place)


def _lacks_digits(value: str, words: str) -> bool:
    """A code cannot be worked out from words that do not have it. A dialling prefix can."""
    digits = "".join(re.findall(r"\d", skeleton(words)))
    given = "".join(re.findall(r"\d", skeleton(value)))
    if value.startswith("+") and len(digits) > 6 and given.endswith(digits.lstrip("0")):
        return False
    runs = set(re.findall(r"\d+", words)) | {number.key for number in numbers_in(words)}
    return given != digits and not runs.issuperset(re.findall(r"\d{3,}", value))


def _is_misnamed(value: str, own: list[str], theirs: list[str]) -> bool:
    """Whether this is a name that has one part right, and another in place of the source's."""
    if not 2 <= len(own) <= 6 or any(word[0].islower() for word in value.split()):
        return False
    steps = {step[0] for step in SequenceMatcher(None, own, theirs).get_opcodes()}
    return {"equal", "replace"} <= steps and not set(own) <= set(theirs)


def _number(claim: Claim, value: Json, place: Place, corpus: Corpus) -> Backing | None:
    offset, key = max(place[0] - _CONTEXT, 0), number_key(value)
    around = numbers_in(corpus.plain[offset : place[1] + _CONTEXT])
    shifted = (each._replace(start=each.start + offset, end=each.end + offset) for each in around)
    readings = sorted((each for each in shifted if _overlap(each[:2], place)), key=lambda r: r[:3])
    words = corpus.text[slice(*place)]
    if same := [each for each in readings if each.key == key]:
        if claim.may_mean_nothing and key == "0":  # it takes a label to say which 0 is meant
            return Backing([value], place) if _WORDS(words) else None
        return Backing([value], same[0][:2])
    keys = [*dict.fromkeys(each.key for each in readings if each.needs is None)]
    if not keys:
        return _derived(claim, value, place)
    labels = {word.lower() for word in _WORDS(" ".join(claim.rule.field))}
    spelt = corpus.text[min(each.start for each in readings) : max(each.end for each in readings)]
    others = [w for w in _WORDS(words.replace(spelt, " ")) if w.lower() not in labels]
    others = [word for word in others if not _CURRENCY(word)]
    if _follows(float(key), [*map(float, keys)], words, bool(others)):
        return _derived(claim, value, place)
    is_slip = SequenceMatcher(None, skeleton(key), skeleton(keys[0])).ratio() >= 0.7
    values = [_like(value, each) for each in keys]
    return Backing(values, place, is_certain=is_slip or not others)


def _follows(value: float, numbers: list[float], words: str, has_other_words: bool) -> bool:
    """By a change of unit, by simple arithmetic, or by a sign that is given in words."""
    results = [-number for number in numbers if number < 0 or has_other_words]
    if len(re.findall(r"\d+(?:[.,']\d+)*", words)) > 1:
        pairs = [*permutations(numbers[:8], 2)]
        results += [sum(numbers), *(r for a, b in pairs for r in (a + b, a - b, a * b))]
    if any(math.isclose(value, result) for result in results):
        return True
    return any(
        math.isclose(value, number * size / other, rel_tol=0.002)
        for sizes in _UNITS
        for unit, size in sizes.items()
        if re.search(rf"(?<![a-z])(?:{unit})s?\b", words, re.IGNORECASE)
        for other in set(sizes.values()) - {size}
        for number in numbers
    )


def _like(written: Json, key: str) -> Json:
    """The number in the JSON form that the model used."""
    if type(written) is str:
        return key
    return float(key) if "." in key else int(Decimal(key))


def _date(claim: Claim, value: str, place: Place, corpus: Corpus) -> Backing | None:
    words, (day, time) = corpus.plain[slice(*place)], (value[:10], value[11:])
    readings = {
        reading: (each.start + place[0], each.end + place[0])
        for each in dates_in(words)
        for reading in each.in_iso_form(claim.rule.order)
    }
    if not readings or (day not in readings and _RELATIVE(words)):
        year, *month_and_day = map(int, day.split("-"))
        days = set() if _RELATIVE(words) else days_without_year(words)
        if year not in LIKELY_YEARS:
            return None
        if days and tuple(month_and_day) not in days:
            dates = [f"{year}-{m:02}-{d:02}{value[10:]}" for m, d in days if is_date(year, m, d)]
            return Backing(sorted(dates), place, derived=True) if dates else None
        return _derived(claim, value, place)
    if day in readings:
        readings = {day: readings[day]}
    times = [""]
    if time:
        if _ZONE(words) and day in readings:  # it may have been moved to another zone
            return _derived(claim, value, place)
        dates_gone = words.replace(corpus.plain[slice(*next(iter(readings.values())))], " ")
        if not (spelt := _times(time, dates_gone)) and day in readings and any(clock_of(time)):
            return _derived(claim, value, place)  # as from "at noon"
        times = [f"T{each}" for each in spelt or [f"00:00:00{_zone_of(time)}"]]
    values = [date + each for date in readings for each in times]
    return Backing(values, place if time or len(readings) > 1 else next(iter(readings.values())))


def _time(claim: Claim, value: str, place: Place, corpus: Corpus) -> Backing | None:
    words = corpus.plain[slice(*place)]
    times = [] if _ZONE(words) else _times(value, words)
    return Backing(times, place) if times else _derived(claim, value, place)


def _times(written: str, words: str) -> list[str]:
    clocks = [each[2:] for each in times_in(words)]
    if clock_of(written) in clocks:
        return [written]
    return [f"{h:02}:{m:02}:{s:02}{_zone_of(written)}" for h, m, s in dict.fromkeys(clocks)]


def _zone_of(time: str) -> str:
    return time.lstrip("0123456789:.")


def _overlap(one: Place, other: Place) -> bool:
    return one[0] < other[1] and other[0] < one[1]
