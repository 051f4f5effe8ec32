"""A number beside the words quoted for it: the same, a slip, or one that follows from theirs."""

import math
import re
from difflib import SequenceMatcher
from itertools import permutations

from msgspec.structs import replace

from dripstone.evidence.claims import Claim
from dripstone.evidence.corpus import Corpus, number_key
from dripstone.evidence.numbers import numbers_in, written_like
from dripstone.evidence.quoted.backing import Backing, derived
from dripstone.evidence.texts import Place, overlap, skeleton
from dripstone.parsing.values import Json

_CONTEXT = 24  # characters on each side that may hold a number's sign or scale
_MOST_DIGITS = 100
_WORDS = re.compile(r"[^\W\d_]+").findall
_CURRENCY = re.compile(r"[A-Z]{2,3}|(?i:euros?|dollars?|pounds?)").fullmatch
# What the words or the field may say of a scale or a sign; and what a table's heading may.
_SCALED = re.compile(
    r"thousand|[mb]illion|cent|pence|\bpct\b|\bbps\b|basis|ratio|fraction|[¢%‰]|[0-9][ptkm]\b"
    r"|\b(?:k|mn?|bn|minor)\b"
).search
_ALL_SCALED = re.compile(
    r"\bin (?:\S{1,4} )?(?:thousand|[mb]illion|tausend|tsd|mio|millier|mil[e ]|cent)"
    r"|[$€£'(]000|teur"
).search
_NEGATIVE = re.compile(
    r"loss|lost|discount|refund|credit|debit|withdraw|less|below|decrease|decline|deficit|drop|down"
    r"|fell|owe|negative|signed|rabatt|verlust|remise|perte|descuento"
).search
_ALL_NEGATIVE = re.compile(r"withdrawal|debit|paid out|money out|\bsoll\b").search
# It may be a minus or only a dash, as in "Coupon - $40.00". The model has said which.
_LOOSE_DASH = re.compile(r"(?<![0-9])(?<![0-9] )- ?(?:(?:[A-Z]{0,3}[$£¥€₹]|[A-Z]{3}) ?)?\Z").search
# A model that has no figure gives 0, and quotes whatever stands nearby.
_NOTHING = re.compile(
    r"\b(?:no|none|not|nil|nothing|free|without|waived|included|null|kein\w*|frei|gratis|gratuit\w*"
    r"|aucun\w*|sans|sin|ningun\w*|nenhum\w*|nessun\w*|geen)\b|^\W+$",
    re.IGNORECASE,
).search
_UNITS = (
    {"s(ec(ond)?)?": 1, "min(ute)?": 60, "h(ou)?r?": 3600, "day": 86400, "week": 604800},
    {"month": 1, "quarter": 3, "year": 12},
    {"mm": 1, "cm": 10, "m(et(er|re))?": 1e3, "km": 1e6, "in(che?)?": 25.4, "f(ee|oo)?t": 304.8}
    | {"mi(le)?": 1609344},
    {"mg": 1, "g(ram)?": 1e3, "kg": 1e6, "t(on(ne)?)?": 1e9, "lb|pound": 453592.37, "oz": 28349.5},
    {"ml": 1, "cl": 10, "l(it(er|re))?": 1000},
)


def of_number(claim: Claim, value: Json, place: Place, corpus: Corpus) -> Backing | None:
    offset, key, words = max(place[0] - _CONTEXT, 0), number_key(value), corpus.plain[slice(*place)]
    around = numbers_in(corpus.plain[offset : place[1] + _CONTEXT])
    shifted = (replace(r, place=(r.place[0] + offset, r.place[1] + offset)) for r in around)
    readings = sorted(
        (each for each in shifted if overlap(each.place, place)), key=lambda r: (r.place, r.key)
    )
    if any(len(each) > _MOST_DIGITS or "E" in each for each in (key, *(r.key for r in readings))):
        return None  # it is beyond the arithmetic below
    if same := [each for each in readings if each.key == key]:
        if claim.may_mean_nothing and key == "0":  # it takes a label to say which 0 is meant
            return Backing([value], place) if _WORDS(words) else None
        return Backing([value], same[0].place)
    if not (keys := [*dict.fromkeys(each.key for each in readings if each.needs is None)]):
        # Words such as "drei" or "half" give a round number, and never 77.30.
        is_round = _NOTHING(words) if key == "0" else float(key) * 4 % 1 == 0
        return derived(value, place) if is_round else None
    unsigned = (each.place[0] for each in readings if f"-{each.key}" == key and each.needs is None)
    if any(_LOOSE_DASH(corpus.plain, max(start - _CONTEXT, 0), start) for start in unsigned):
        return Backing([value], place)
    numbers = [*map(float, keys)]
    if _is_rescaled(claim, value, numbers, words, corpus) or _follows(float(key), numbers, words):
        return derived(value, place)
    spelt = corpus.plain[readings[0].place[0] : max(each.place[1] for each in readings)]
    others = (word for word in _WORDS(words.replace(spelt, " ")) if not _CURRENCY(word))
    is_bare = {word.lower() for word in others} <= {*claim.rule.words.split()}
    is_slip = SequenceMatcher(None, skeleton(key), skeleton(keys[0])).ratio() >= 0.7
    values = [written_like(value, each) for each in keys]
    return Backing(values, place, is_certain=is_slip or is_bare)


def _is_rescaled(
    claim: Claim, value: Json, numbers: list[float], words: str, corpus: Corpus
) -> bool:
    """Whether it has their digits, and something accounts for its other scale or sign."""
    size, said = abs(float(value)), f"{claim.rule.words} {words.lower()}"
    for number in filter(None, numbers if size else ()):
        power = math.log10(size / abs(number))
        if not math.isclose(power, round(power), abs_tol=1e-9):
            continue
        is_cents = type(value) is int and round(power) == 2 and re.search(r"[.,]\d\d\b", words)
        has_scale = (
            not round(power) or is_cents or _SCALED(said) or _ALL_SCALED(corpus.text.lower())
        )
        is_negated = float(value) < 0 < number
        if has_scale and (not is_negated or _NEGATIVE(said) or _ALL_NEGATIVE(corpus.text.lower())):
            return True
    return False


def _follows(value: float, numbers: list[float], words: str) -> bool:
    """By simple arithmetic, a change of unit, or a year's century."""
    results = [century + number for number in numbers if number < 100 for century in (1900, 2000)]
    if len(numbers) > 1 and not re.fullmatch(r"\D*[\d.,]+\D*", words):
        results.append(sum(numbers))
        for a, b in permutations(numbers[:6], 2):
            # Of these, the last three are dollars and cents, hours and minutes, feet and inches.
            results += [a + b, a - b, a * b, b and a / b, a + b / 100, a * 60 + b, a * 12 + b]
    if any(math.isclose(value, result) for result in results):
        return True
    if "°" in words:
        return any(min(abs(value - n * 1.8 - 32), abs(value - (n - 32) / 1.8)) < 1 for n in numbers)
    return any(
        math.isclose(value, number * size / other, rel_tol=0.002)
        for sizes in _UNITS
        for unit, size in sizes.items()
        if re.search(rf"(?<![a-z])(?:{unit})s?\b", words, re.IGNORECASE)
        for other in set(sizes.values()) - {size}
        for number in numbers
    )
