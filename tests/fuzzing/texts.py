"""Texts that no sane document has, and values to look for in them."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

DIGITS = ("0", "1", "7", "00", "12", "31", "60", "000", "999", "2024", "0000", "9" * 30, "1" * 4400)
MARKS = (*".,-/:'%()+$€£|;\"#@_<>&\\", "e", "E+", "e-", "e999", "k", "m", "h", "T", "Z", "[…]")
SPACES = (" ", " ", " ", "\n", "\n\n", "\t", "\r\n", "\r", "\f", "\xa0", "\u202f", "\u2028", "\x00")
WORDS = (
    *("one", "twenty", "hundred", "million", "and", "a half", "point", "minus", "percent", "zero"),
    *("March", "feb", "Mai", "de", "th", "to", "pm", "UTC", "CET", "days", "in thousands", "CR"),
    *("Total", "Page", "Ann", "Anna", "C++", "A-1", "none"),
)
# Digits that `int` refuses, letters whose case or decomposition has another length, and the like.
ODD = (
    *"²½⅐↉①Ⅷ万億兆千十〇零年月日時分ßİŉǅΐﬃﷺ㍿한ำ😀",
    *"\u0663\u0967\uff11\uff0c\uff0e\u066b\u2212\u2013\u017f\u212a\u0131\U0001d7d8",
    *"\u0301\u0345\u200b\u200d\u202e\ufe0f\ufeff\uffff\U0010ffff",
    "令和",
)


def hostile(rng, pieces):
    kinds = [DIGITS[:-1], MARKS, SPACES, WORDS, ODD, DIGITS, None]
    weights = [rng.random() ** 2 for _ in kinds[:-2]] + [0.02, rng.choice([0, 0.1])]
    return "".join(
        rng.choice(kind) if kind else _any_character(rng)
        for kind in rng.choices(kinds, weights, k=pieces)
    )


def _any_character(rng):
    code = rng.randrange(rng.choice([0x300, 0x3400, 0x20000]))
    return "?" if 0xD800 <= code < 0xE000 else chr(code)


def cutting_from(rng, text):
    start = rng.randrange(len(text) + 1)
    return text[start : start + rng.choice([1, 2, 4, 9, 20, 90])]


def value_of(rng, kind, text):
    """As JSON data. Many are in the text, or nearly."""
    if kind is str:
        return cutting_from(rng, text) if rng.random() < 0.7 else hostile(rng, rng.randint(1, 5))
    if kind in (int, float, Decimal):
        number = rng.choice([0, 1, -1, 7, 12, 2024, 10**30, rng.randint(-(10**6), 10**6)])
        if kind is not int and rng.random() < 0.5:
            number = rng.choice([-0.0, 0.5, 0.12, 1e308, 5e-324, 1e-7, number / 100])
        extreme = rng.choice(["1e999", "-1E-999", "0e50", "1e999999", str(number)])
        return extreme if kind is Decimal and rng.random() < 0.3 else number
    moment = rng.choice([datetime.min, datetime.max, datetime(2024, 2, 29), datetime(2012, 12, 31)])
    if rng.random() < 0.5:
        moment = datetime(2024, 1, 1) + timedelta(minutes=rng.randrange(10**6))
    zone = rng.choice(["", "", "Z", "+23:59", "-07:00"])
    return {
        date: moment.date().isoformat(),
        time: moment.time().isoformat() + zone,
        datetime: moment.isoformat() + zone,
    }[kind]
