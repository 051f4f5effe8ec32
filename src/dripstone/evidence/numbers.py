"""Reads the numbers of a text, in every way that each can be read: 1,200 is 1200 or 1.2."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, islice, pairwise

from msgspec import Struct

from dripstone.evidence.number_words import CJK_SCALES, SCALES, number_words_in
from dripstone.evidence.rows import CsvRows
from dripstone.evidence.texts import Place


class Number(Struct, frozen=True, gc=False):  # a text may have millions, and these are cheap
    """One reading. Its `key` is the number in the form that `key_of` gives."""

    place: Place
    key: str
    needs: frozenset[str] | None = None
    """If set, this is only a piece of a number, unless the answer has one of these too.

    So "2 150" holds 150 only beside 2, and "1.2 million" holds 1.2 only if the model quotes it.
    """


_MARKS = "\uff0e\uff0c\uff0d\u2212\u2013\u2010\u2011\u066b\u066c\uff1a\uff0f\uff05\u2019"
_PLAIN_MARKS = dict(zip(_MARKS, ".,-----.,:/%'", strict=True))
_FOREIGN = re.compile(rf"[^\D0-9]|[{_MARKS}]")
_SPACES = " \xa0\u202f\u2009"
_SHORT_SCALES = {"k": 3, "m": 6, "mm": 6, "b": 9}  # these may be units instead
_SCALE = "|".join(sorted([*SCALES, *_SHORT_SCALES], key=len, reverse=True))
_NUMBER = re.compile(
    rf"""([0-9](?:
            (?<![0-9A-Za-z/:.,][0-9]) (?<![0-9A-Za-z]-[0-9]) (?<!0)
            [0-9]{{0,2}} (?:[{_SPACES}][0-9]{{3}})+ (?:[.,][0-9]+)? (?![0-9]|[.,:/-][0-9])
          | [0-9]* (?:[.,'][0-9]+)* ))
        (?: [{_SPACES}]? (?: (%|percent\b|per\ cent\b) | (?i:({_SCALE}))\b | ([¼-¾⅐-⅞]) )
          | [eE]([+-]?[0-9]{{1,3}})\b )?""",
    re.VERBOSE,
)
_CURRENCY = r"(?:(?:[A-Z]{0,3}[$£¥€₹₩₽]|[A-Z]{2,3})\s?)?"
_MINUS = re.compile(
    rf"(?:(?<![0-9A-Za-z)%-])-|(?<=[0-9]-)-|[▲△]|\b(?i:minus|negative) ){_CURRENCY}\Z"
).search
_OPENS, _CLOSES = re.compile(rf"\({_CURRENCY}\Z").search, re.compile(rf" ?{_CURRENCY}\)").match
_MINUS_AFTER = re.compile(
    r"(?<=[.,][0-9][0-9])-(?=[\s;\x22|)€$£]|[,.](?![0-9])|[A-Z]{3}\b|\Z)"
).match
# A debit or a credit; or a dash that may be a minus, as after 1,250.
_MAY_BE_NEGATIVE = re.compile(r" ?[CD][Rr]\b|-(?=[\s|]|\Z)(?! +[0-9])").match
_BARE_POINT = re.compile(r"(?<![\w.)])\.\Z").search
_MAY_MATTER_BEFORE = re.compile(r"[-(▲△]|[sS](?<=(?i:minus)) |[eE](?<=(?i:negative)) |\.\Z").search
_MAY_MATTER_AFTER = re.compile(r"-| ?[CD]").match
_GROUPED = re.compile(
    rf"([1-9][0-9]{{0,2}}([.,'{_SPACES}])[0-9]{{3}}(?:\2[0-9]{{3}})*"
    r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3})"  # as in India
    r"(?:(?!\2)[.,]([0-9]+))?"
).fullmatch
_DECIMAL = re.compile(r"([0-9]+)[.,]([0-9]+)").fullmatch
_FRACTION = re.compile(
    r"(?<![\w/.,])(?:([0-9]+)[ -])?(1(?=/2)|[13](?=/4)|[1357](?=/8))/(.)(?![0-9/])"
)
_IN_A_CODE = re.compile(r"(?<=[A-Z])[0-9]+[A-Z]").match
# A date, a time, a telephone number or a version. Two numbers with one mark may be a range.
_COMPOUND = re.compile(
    r"[0-9](?<![0-9.][0-9])[0-9]*"
    r"(?:([-/])[0-9]+(?:\1[0-9]+)+|\.[0-9]{1,2}(?:\.[0-9]+)+|(?::[0-5][0-9]){1,2})(?!\.?[0-9])"
)
_DIGITS = re.compile(r"[0-9]+")
_YEAR = re.compile(r"(?<![0-9])(?:19|20)[0-9]{2}(?![0-9])")
_MOST_PIECES = 6


def with_plain_digits(text: str) -> str:
    """The same length, with the digits and marks of other scripts in ASCII."""
    if text.isascii():
        return text
    return _FOREIGN.sub(lambda found: _PLAIN_MARKS.get(found[0]) or str(int(found[0])), text)


def key_of(number: Decimal) -> str:
    """With no exponent, and no needless zero or sign."""
    if abs(number.adjusted()) > 400:
        return str(number)
    whole, _, fraction = f"{number.copy_abs():f}".partition(".")
    return "-" * (number < 0) + _key(whole, fraction)


def written_like(value: object, key: str) -> str | float:
    """The number as JSON data: a string if the model gave its value as one."""
    return key if type(value) is str else float(key) if "." in key else int(key)


def _key(whole: str, fraction: str = "") -> str:
    whole, fraction = whole.lstrip("0") or "0", fraction.rstrip("0")
    return f"{whole}.{fraction}" if fraction else whole


def numbers_in(text: str) -> Iterator[Number]:
    """In no particular order. `text` has plain digits."""
    return chain(numbers_in_digits(text, with_pieces=True), numbers_in_words(text))


def numbers_in_words(text: str) -> Iterator[Number]:
    for start, end, number in number_words_in(text):
        yield from _signed(text, start, end, [key_of(number)])


def numbers_in_digits(text: str, with_pieces: bool) -> list[Number]:
    """Pieces are slow to list, and seldom needed."""
    numbers: list[Number] = []

    def set_aside(compound: re.Match[str]) -> str:
        numbers.extend(_parts_of(compound.string, *compound.span(), with_pieces))
        return "x" * len(compound[0])

    text = _COMPOUND.sub(set_aside, text)
    csv = CsvRows(text)
    for found in _NUMBER.finditer(text):
        digits, (start, end) = found[1], found.span(1)
        keys = _readings(digits)
        if len(keys) > 1 and "," in digits and text[start - 1 : start] in ("$", "£"):
            del keys[0]  # these are never written with a decimal comma and three digits
        if digits.isdecimal() and _IN_A_CODE(text, start):
            numbers.append(Number((start, end), keys[0], frozenset()))
        elif not keys:  # a list
            numbers += _separately(text, start, end)
        elif found.lastindex == 1:
            numbers += _signed(text, start, end, keys)
        else:
            numbers += _with_suffix(text, found, keys)
        if keys and (" " in digits or ("," in digits and (with_pieces or csv.may_occur))):
            numbers += _pieces(text, start, end, csv)
        if found.lastindex != 1 and "," in digits and csv.hold(start, end):
            last = _NUMBER.match(text, text.rindex(",", start, end) + 1)  # the suffix is its alone
            if last and last.lastindex != 1 and (keys := _readings(last[1])):
                numbers += _with_suffix(text, last, keys)
    for found in _FRACTION.finditer(text) if "/" in text else ():
        fraction = Decimal(found[2]) / int(found[3])
        numbers.append(Number(found.span(), key_of(int(found[1] or 0) + fraction)))
    return numbers


def _parts_of(text: str, start: int, end: int, with_pieces: bool) -> Iterator[Number]:
    """The 3 of 2024-03-05 is a number only in an answer that has the 2024 or the 5 too."""
    if year := _YEAR.search(text, start, end):
        yield Number(year.span(), year[0])
    parts = [*islice(_DIGITS.finditer(text, start, end), _MOST_PIECES)] if with_pieces else []
    for part in parts:
        others = frozenset(_key(other[0]) for other in parts if other is not part)
        yield Number(part.span(), _key(part[0]), others)


def _readings(digits: str) -> list[str]:
    if digits.isdecimal():
        return [digits.lstrip("0") or "0"]
    keys = [_key(*decimal.groups())] if (decimal := _DECIMAL(digits)) else []
    if grouped := _GROUPED(digits):
        keys.append(_key(grouped[1].replace(grouped[2] or ",", ""), grouped[3] or ""))
    return keys


def _signed(
    text: str, start: int, end: int, keys: list[str], needs: frozenset[str] | None = None
) -> list[Number]:
    """The readings of a number, given what stands around it."""
    look_from, minus, either = max(start - 16, 0), None, None
    if text[end : end + 1] in CJK_SCALES or text[start - 1 : start] in CJK_SCALES:
        needs = frozenset()
    if _MAY_MATTER_BEFORE(text, look_from, start):
        if _BARE_POINT(text, look_from, start) and text[start:end].isdecimal():
            start, keys = start - 1, [_key("0", text[start:end])]
        if found := _MINUS(text, look_from, start):
            minus = found.start(), end
        elif (opens := _OPENS(text, look_from, start)) and (closes := _CLOSES(text, end)):
            either = opens.start(), closes.end()
    if not (minus or either or _MAY_MATTER_AFTER(text, end)):
        return [Number((start, end), key, needs) for key in keys]
    if found := _MINUS_AFTER(text, end):
        minus = start, found.end()
    elif found := _MAY_BE_NEGATIVE(text, end):
        either = start, found.end()
    numbers = [] if minus else [Number((start, end), key, needs) for key in keys]
    if negative := minus or either:
        numbers += [Number(negative, key if key == "0" else f"-{key}", needs) for key in keys]
    return numbers


def _with_suffix(text: str, found: re.Match[str], keys: list[str]) -> Iterator[Number]:
    _, percent, scale, fraction, exponent = found.groups()
    scale = (scale or "").lower()
    stands_alone = percent or scale in _SHORT_SCALES
    yield from _signed(text, *found.span(1), keys, None if stands_alone else frozenset())
    if found[3] in ("m", "mm") and text[found.start() - 1 : found.start()] not in ("$", "£", "€"):
        yield from _signed(text, *found.span(), [key_of(Decimal(f"{keys[0]}e6"))], frozenset())
        return  # it is more likely a length
    if fraction:
        wholes = (Decimal(key) + Decimal(str(unicodedata.numeric(fraction))) for key in keys)
    else:
        power = -2 if percent else int(exponent or _SHORT_SCALES.get(scale) or SCALES[scale])
        wholes = (Decimal(f"{key}e{power}") for key in keys)
    yield from _signed(text, *found.span(), [*map(key_of, wholes)])


def _separately(text: str, start: int, end: int) -> Iterator[Number]:
    for piece in re.compile(r"[^,]+").finditer(text, start, end):
        if keys := _readings(piece[0]):
            yield from _signed(text, *piece.span(), keys)
        else:
            for digits in _DIGITS.finditer(text, *piece.span()):
                yield Number(digits.span(), _key(digits[0]))


def _pieces(text: str, start: int, end: int, csv: CsvRows) -> Iterator[Number]:
    """A space or a comma within a number may instead stand between two numbers."""
    digits = text[start:end]
    separator = " " if " " in digits else ","
    if separator == "," and csv.hold(start, end):
        yield from _separately(text, start, end)
        return
    cuts = [at for at in range(start, end) if text[at] == separator]
    # No number begins with a zero and goes on with more digits.
    cuts = [at for at in cuts if text[at + 1] != "0" or not text[at + 2 : at + 3].isdecimal()]
    edges = [start - 1, *cuts, end]
    if len(edges) > _MOST_PIECES + 1:
        stretches = [(before + 1, last) for before, last in pairwise(edges)]
    else:
        stretches = [(a + 1, b) for a in edges for b in edges if a < b and b - a <= len(digits)]
    pieces = [(first, last, _readings(text[first:last])) for first, last in stretches]
    # Those who write a decimal point seldom group digits by spaces.
    is_a_row = separator == " " and len(cuts) == 1 and "." in digits
    for at, (first, last, keys) in enumerate(pieces):
        near = pieces[max(at - _MOST_PIECES**2, 0) : at + _MOST_PIECES**2]
        beside = (key for a, b, each in near if a == last + 1 or b == first - 1 for key in each)
        yield from _signed(text, first, last, keys, None if is_a_row else frozenset(beside))
