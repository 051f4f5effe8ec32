"""Numbers in English words and in Chinese, Japanese and Korean characters."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal

SCALES = {
    word: power
    for power, words in {
        3: "thousand tausend tsd mille тыс",
        5: "lakh lakhs",
        6: "million millions millionen millón millones milhão milhões milione milioni miljoen "
        "mio mln mn млн",
        7: "crore crores",
        9: "billion billions milliard milliards milliarde milliarden miliardo miliardi miljard "
        "mrd bn млрд",
        12: "trillion",
    }.items()
    for word in words.split()
}
"""The powers of ten of the words that may follow digits."""
CJK_SCALES = {
    character: 10**power
    for power, characters in {
        1: "十",
        2: "百백",
        3: "千천",
        4: "万萬만",
        8: "亿億억",
        12: "兆",
    }.items()
    for character in characters
}

_ONES = "one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_LARGE = {"dozen": 12} | {word: 10 ** SCALES[word] for word in ("thousand", "million", "billion")}
_VALUES = {
    **{word: value for value, word in enumerate(f"zero {_ONES} {_TEENS}".split())},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
    **{character: value for value, character in enumerate("零一二三四五六七八九")},
    "\u3007": 0,
    "两": 2,
    "兩": 2,
}
_SMALL_SCALES = {"hundred": 100} | {each: size for each, size in CJK_SCALES.items() if size < 10**4}
_LARGE_SCALES = _LARGE | {each: size for each, size in CJK_SCALES.items() if size >= 10**4}

_ONE, _TEEN, _TEN, _SCALE = (
    f"(?:{'|'.join(words)})\\b" for words in (_ONES.split(), _TEENS.split(), _TENS.split(), _LARGE)
)
_UNDER_100 = rf"(?:{_TEN}(?:[- ]{_ONE})?|{_TEEN}|{_ONE})"
_UNDER_1000 = rf"(?:(?:{_UNDER_100}|a) hundred\b(?:(?: and)? {_UNDER_100})?|{_UNDER_100})"
_ENGLISH = re.compile(
    rf"\b(?=[aefnostz])(?:zero\b|(?:{_UNDER_1000}|(?<!half )a(?= {_SCALE}))"
    rf"(?: and a half\b)?(?: {_SCALE}(?:,? (?:and )?{_UNDER_1000}(?: {_SCALE})?)*)?)"
    r"(?!-(?:first|second|third|\w+th)s?\b)",
    re.IGNORECASE | re.ASCII,
)
_CJK_DIGIT = f"[{''.join(each for each in _VALUES if len(each) == 1)}]"
_DIGITS = r"[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?"
_CJK = re.compile(
    rf"(?:(?:(?<![0-9.,]){_DIGITS}|{_CJK_DIGIT}{{1,2}}|(?=十))[{''.join(CJK_SCALES)}]+"
    rf"(?: (?=[0-9]))?)+(?:(?<! ){_DIGITS}|{_CJK_DIGIT}{{1,2}})?(?<! )|{_CJK_DIGIT}+"
)
_TOKENS = re.compile(rf"{_DIGITS}|[a-z]+|\w").findall


def number_words_in(text: str) -> Iterator[tuple[int, int, Decimal]]:
    for pattern in (_ENGLISH,) if text.isascii() else (_ENGLISH, _CJK):
        for found in pattern.finditer(text):
            yield *found.span(), _sum_of(_TOKENS(found[0].lower()))


def _sum_of(tokens: Iterable[str]) -> Decimal:
    """A small scale multiplies the number before it, and a large one all since the last such."""
    total = group = last = Decimal()
    for token in tokens:
        if token in _SMALL_SCALES:
            group, last = group + (last or 1) * _SMALL_SCALES[token], Decimal()
        elif token in _LARGE_SCALES:
            total, group, last = (
                total + (group + last or 1) * _LARGE_SCALES[token],
                *[Decimal()] * 2,
            )
        elif token[0].isdecimal():
            last = Decimal(token.replace(",", ""))
        elif token == "half":
            last += Decimal("0.5")
        elif token in _VALUES:
            last = last * (10 if len(token) == 1 else 1) + _VALUES[token]
    return total + group + last
