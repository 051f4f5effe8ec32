"""A date or a time beside the words quoted for it."""

import re
from datetime import date

from dripstone.evidence.claims import Claim
from dripstone.evidence.corpus import Corpus, clock_of
from dripstone.evidence.dates import LIKELY_YEARS, dates_in, days_without_year, is_date, times_in
from dripstone.evidence.numbers import numbers_in
from dripstone.evidence.quoted.backing import Backing, derived
from dripstone.evidence.texts import Place
from dripstone.evidence.zones import agrees, offsets_at, zone_of

_RELATIVE = re.compile(
    r"\b(?:days?|weeks?|months?|years?|after|following|next|tagen?|wochen?|monaten?|nach"
    r"|jours?|semaines?|mois|après|días?|semanas?|meses|después|dagen|giorni|dias)\b(?! ?:| of)",
    re.IGNORECASE,
).search
_DAYS_IN = {"tomorrow": 1, "yesterday": 1, "day": 1, "week": 7, "fortnight": 14, "month": 30}
_BIRTH = re.compile(r"birth|born|dob|geb|naiss|nacim", re.IGNORECASE).search
_PART_OF_AN_HOUR = re.compile(r"\b(?:half|quarter|past|to|halb|viertel)\b", re.IGNORECASE).search


def of_date(claim: Claim, value: str, place: Place, corpus: Corpus) -> Backing | None:
    words, day, time = corpus.plain[slice(*place)], value[:10], value[11:]
    readings = {
        reading: each.place
        for each in dates_in(words)
        for reading in each.in_iso_form(claim.rule.order)
    }
    rest = words
    for start, end in readings.values():
        rest = rest[:start] + " " * (end - start) + rest[end:]
    year, *month_and_day = map(int, day.split("-"))
    is_likely = year in LIKELY_YEARS and is_date(year, *month_and_day)
    partial = days_without_year(rest)
    if day in readings:
        readings = {day: readings[day]}
    elif is_likely and (
        (tuple(month_and_day) in partial and all(abs(int(r[:4]) - year) < 2 for r in readings))
        or (not readings and (not partial or _RELATIVE(rest)))
        or any(_is_reckoned_from(each, day, rest) for each in readings)
        or (any(day[2:] == each[2:] for each in readings) and _BIRTH(claim.rule.words + rest))
    ):
        return derived(value, place)
    elif not readings:
        days = sorted(each for each in partial if is_likely and is_date(year, *each))
        values = [f"{year}-{month:02}-{number:02}{value[10:]}" for month, number in days]
        return Backing(values, place, values) if values else None
    times = [""]
    if time:
        spelt = _times(time, rest)
        if day in readings and any(clock_of(time)) and _is_derived_time(time, spelt, rest):
            return derived(value, place)
        times = [f"T{each}" for each in spelt or [f"00:00:00{zone_of(time)}"]]
    elif len(readings) == 1:
        ((start, end),) = readings.values()
        place = place[0] + start, place[0] + end
    is_certain = day in readings or not (partial or _RELATIVE(rest))
    return Backing([each + at for each in readings for at in times], place, (), is_certain)


def _is_reckoned_from(start: str, day: str, words: str) -> bool:
    """As in "30 days after" or "net 30", in days, working days, weeks, months or years."""
    days = abs((date.fromisoformat(day) - date.fromisoformat(start)).days)
    counts = [abs(float(number.key)) for number in numbers_in(re.sub(r"\d+:[\d:]+", "", words))]
    if not counts:
        lengths = (n for word, n in _DAYS_IN.items() if re.search(rf"\b{word}\b", words.lower()))
        return any(abs(days - length) <= length // 30 for length in lengths)
    if not _RELATIVE(words):
        return days in counts and bool(re.search(r"\bnet", words, re.IGNORECASE))
    return any(
        days in (count, count * 7)
        or any(abs(days - count * length) <= 2 for length in (1.4, 30.44, 365.25))
        for count in counts
    )


def of_time(claim: Claim, value: str, place: Place, corpus: Corpus) -> Backing | None:
    words = corpus.plain[slice(*place)]
    spelt = _times(value, words)
    if _is_derived_time(value, spelt, words):
        return derived(value, place)
    return Backing(spelt, place) if spelt else None


def _is_derived_time(time: str, spelt: list[str], words: str) -> bool:
    """As from "noon", another zone's time, "half past 2", or the start of "9 to 5pm"."""
    hour, minute, _ = clock_of(time)
    if time in spelt:
        return False
    hours = {int(run) % 12 for run in re.findall(r"(?<![0-9:.])[0-9]{1,2}(?![0-9])", words)}
    if minute and _PART_OF_AN_HOUR(words):
        return not hours or not hours.isdisjoint((hour % 12, (hour + 1) % 12))
    # A time that was moved to another zone has another clock. With the same, its zone is wrong.
    if any(offsets_at(words, each.place[1]) for each in times_in(words)):
        clocks = [*map(clock_of, spelt)]
        return clock_of(time) not in clocks and any(m % 15 == minute % 15 for _, m, _ in clocks)
    if spelt:
        return not minute and hour % 12 in hours - {clock_of(each)[0] % 12 for each in spelt}
    return hour % 12 in hours or bool(not hours and re.search(r"[^\W\d]", words))


def _times(written: str, words: str) -> list[str]:
    """Those of the words, in the model's zone unless the words state another."""
    times = []
    for each in times_in(words):
        offsets = offsets_at(words, each.place[1])
        is_same_zone = agrees(written, offsets)
        if is_same_zone and (each.hour, each.minute, each.second) == clock_of(written):
            return [written]
        zones = [zone_of(written)] if is_same_zone else offsets
        times += [f"{each.hour:02}:{each.minute:02}:{each.second:02}{zone}" for zone in zones]
    return [*dict.fromkeys(times)]
