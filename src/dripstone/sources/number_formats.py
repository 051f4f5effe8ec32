"""A cell's number as Excel shows it, given its format code (ECMA-376 part 1, section 18.8.31).

A code has up to four sections, parted by ";": for positive numbers, negative ones, zero and text.
Each is turned once into a function. Where Excel follows the viewer's locale, the file cannot say
what was seen: such dates are written year first, and numbers with a decimal point.
"""

import operator
import re
from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache

type Show = Callable[[float], str]

BUILT_IN = {
    **dict(enumerate(["General", "0", "0.00", "#,##0", "#,##0.00"])),
    **dict.fromkeys((5, 6, 37, 38), "#,##0;(#,##0)"),
    **dict.fromkeys((7, 8, 39, 40), "#,##0.00;(#,##0.00)"),
    **dict(enumerate(["0%", "0.00%", "0.00E+00", "# ?/?", "# ??/??"], 9)),
    **dict.fromkeys((14, *range(27, 32), 36, *range(50, 59)), "yyyy-mm-dd"),
    **dict(enumerate(["d-mmm-yy", "d-mmm", "mmm-yy", "h:mm AM/PM", "h:mm:ss AM/PM"], 15)),
    **dict(enumerate(["h:mm", "h:mm:ss", "yyyy-mm-dd h:mm"], 20)),
    **dict.fromkeys(range(32, 36), "h:mm:ss"),
    **dict.fromkeys((41, 42), "#,##0;(#,##0);-"),
    **dict.fromkeys((43, 44), "#,##0.00;(#,##0.00);-"),
    **dict(enumerate(["mm:ss", "[h]:mm:ss", "mm:ss.0", "##0.0E+0", "@"], 45)),
}
_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]|general|am/pm|a/p|e[+-]|([ymdhs])\1*|.', re.I | re.S)
_DATE_PART = re.compile(r"[ymdhs]+|\[[hms]+]", re.I).fullmatch
_CONDITION = re.compile(r"\[([<>=]+) *(-?[\d.]+)]").fullmatch
_COLOUR = re.compile(r"\[(black|blue|cyan|green|magenta|red|white|yellow|color *\d+)]", re.I).search
_PART_OF_A_SECOND = re.compile(r"(?<![a-z])s+]?[.,]0+")
_COMPARE = {"<": operator.lt, "<=": operator.le, "=": operator.eq}
_COMPARE |= {">": operator.gt, ">=": operator.ge, "<>": operator.ne}
_PADDING = {"0": "0", "#": "", "?": ""}
_EXACT = Context(prec=1000, rounding=ROUND_HALF_UP)
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"


def general(number: float) -> str:
    """Excel's General format, with all its 15 digits, though a narrow column shows fewer."""
    text = f"{number + 0.0:.15g}"
    return f"{Decimal(text):f}" if "e" in text and 1e-10 < abs(number) < 1e21 else text


@lru_cache(512)
def formatter(code: str, from_1904: bool = False) -> Show:
    """A function that writes a number in this format. `from_1904` is the workbook's date system."""
    if re.search(r"\[\$-(F800|x-sysdate)]", code, re.I):
        code = BUILT_IN[14]
    sections: list[list[str]] = [[]]
    for match in _TOKEN.finditer(code[:255]):
        if match[0] == ";":
            sections.append([])
        else:
            sections[-1].append(match[0])
    sections = [tokens for tokens in sections[:3] if "@" not in tokens]
    if not sections or code.lower() in ("", "general"):
        return general
    choices = []
    for at, tokens in enumerate(sections):
        stated = next(filter(None, map(_CONDITION, tokens)), None)
        usual = (">" if len(sections) == 3 else ">=", "<", "=")[at]
        test, bound = (stated[1], float(stated[2])) if stated else (usual, 0.0)
        show = _date(tokens, from_1904) if _is_date(tokens) else _number(tokens)
        # A section for negative numbers alone writes its own sign, or brackets. One that tells
        # them only by colour is given a sign, since plain text has no colour.
        positive = sections[-1 if at == 0 else 0]
        is_colour_only = _COLOUR(code) and _marks(tokens) <= _marks(positive)
        has_sign = test in ("<", "<=") and bound <= 0 and not is_colour_only
        choices.append((_COMPARE.get(test, operator.eq), bound, show, has_sign))

    is_calendar = _is_date(sections[0]) and any(token[0] in "ydYD" for token in sections[0])

    def shown(number: float) -> str:
        if number < 0 and is_calendar:  # Excel has no dates before its first
            return general(number)
        for compare, bound, show, has_sign in choices:  # noqa: B007 (the last one is the default)
            if compare(number, bound):
                break
        try:
            text = show(abs(number)).strip()
        except ArithmeticError, ValueError:  # such as a date after the year 9999
            return general(number)
        return f"-{text}" if number < 0 and not has_sign and re.search("[1-9]", text) else text

    return shown


def _is_date(tokens: list[str]) -> bool:
    """Whether a section is a date or a time. Beside 0 or #, letters are a unit, as in USD 0.00."""
    bare = "".join(t if len(t) == 1 or _DATE_PART(t) or t.isalpha() else " " for t in tokens)
    if re.match(r"[^0#?]*([ymd][-/.][ymd]|h]?:)", bare, re.I):  # zeros are then text, as in hh:00
        return True
    has_digits = re.search("[0#?]|general", _PART_OF_A_SECOND.sub("", bare.lower()))
    return any(map(_DATE_PART, tokens)) and not has_digits


def _marks(tokens: list[str]) -> Counter[str]:
    """What a section writes beside the number."""
    return Counter(re.sub(r"[0#?.,\s]", "", "".join(map(_literal, tokens))))


def _point(tokens: list[str]) -> int:
    """The decimal point's place, or the end. A full stop may also end a word, as in Rs. 0.00."""
    stops = [at for at, token in enumerate(tokens) if token == "."]
    before, after = [" ", *tokens], [*tokens[1:], " "]
    follow_digits = [at for at in stops if before[at] in (*_PADDING, ",")]
    lead_digits = [at for at in stops if after[at] in _PADDING and not before[at].isalpha()]
    return [*follow_digits, *lead_digits, len(tokens)][0]


def _literal(token: str) -> str:
    """The text that a token writes as it stands, without quotes, escapes or padding."""
    if token.startswith("[$"):  # a currency and its locale, as in [$€-407]
        return token[2:-1].partition("-")[0]
    return {'"': token[1:-1], "\\": token[1:], "_": "", "*": "", "[": ""}.get(token[0], token)


def _number(tokens: list[str]) -> Show:
    """The function for a section such as `#,##0.00`.

    `texts` has what each token writes. Literals are filled in once, and `show` puts the digits into
    the `slots`, which are the tokens 0, # and ?.
    """
    texts = [*map(_literal, tokens)]
    slots = [at for at, token in enumerate(tokens) if token in _PADDING]
    if not slots:
        parts = [None if a.lower() == "general" else b for a, b in zip(tokens, texts, strict=True)]
        return lambda number: "".join(general(number) if each is None else each for each in parts)
    if "/" in tokens[slots[0] : slots[-1] + 2]:
        return _fraction("".join(texts))
    power = next((at for at, each in enumerate(tokens) if each.lower() in ("e+", "e-")), None)
    end = len(tokens) if power is None else power
    point = _point(tokens[:end])
    whole = [at for at in slots if at < point]
    decimals = [at for at in slots if point < at < end]
    if decimals and {",", "."} & {*tokens[point + 1 : decimals[-1]]}:
        return general  # written for another locale, as in #.##0,00
    shift, grouping = 2 * tokens.count("%"), ""
    for at, token in enumerate(tokens):
        if token == "," and at > slots[0]:
            texts[at] = ""
            if whole and at < whole[-1]:
                grouping = ","
            else:
                shift -= 3  # a comma after the digits means "in thousands"
    unit = Decimal(1).scaleb(-len(decimals))
    least = len("".join(tokens[at] for at in whole).lstrip("#?"))
    least_decimals = sum(tokens[at] == "0" for at in decimals)
    for at in slots:
        texts[at] = ""
    is_one_run = grouping or not whole or not any(texts[whole[0] : whole[-1]])

    def show(number: float) -> str:
        out, exact = texts.copy(), Decimal(f"{number:.15g}").scaleb(shift)
        if power is not None:
            step = max(len(whole), 1)
            exponent = exact.adjusted() // step * step if exact else 0
            if _EXACT.quantize(exact.scaleb(-exponent), unit) >= 10**step:
                exponent += step
            exact = exact.scaleb(-exponent)
            out[power] = f"E{exponent:+0{sum(at > power for at in slots) + 1}}"
        digits, _, rest = f"{_EXACT.quantize(exact, unit):{grouping}f}".partition(".")
        digits = digits.lstrip("0").zfill(least)
        if not is_one_run:  # as in 000-00-0000
            for at in whole[:0:-1]:
                digits, out[at] = digits[:-1], digits[-1:]
        first = whole[0] if whole else min(point, slots[0])
        out[first] = digits + out[first]
        if decimals:
            out[decimals[0]] = rest.rstrip("0").ljust(least_decimals, "0")
        return "".join(out)

    return show


def _fraction(code: str) -> Show:
    match = re.fullmatch(r"(.*?)([#0?,]+ +)?[#0?]+ */ *([1-9]\d*|[#0?]+)(.*)", code)
    if match is None:
        return general
    before, is_mixed, below, after = match.groups()

    def show(number: float) -> str:
        nearest = Fraction(number).limit_denominator(10 ** len(below) - 1)
        parts = int(below) if below[0] in "123456789" else nearest.denominator
        count = int(number * parts + 0.5)
        whole, count = divmod(count, parts) if is_mixed else (0, count)
        text = f"{whole or ''} {count}/{parts}" if count else str(whole)
        return before + text.strip() + after

    return show


def _date(tokens: list[str], from_1904: bool) -> Show:
    """The function for a section such as `d mmm yyyy`, which becomes a `str.format` template."""
    keys = [token.lower() for token in tokens]
    if {"g", "e", "b", "a"} & {*keys}:  # an era, another calendar's year, or a Japanese weekday
        return formatter(BUILT_IN[22 if {"h", "hh"} & {*keys} else 14], from_1904)
    parts = [at for at, key in enumerate(keys) if _DATE_PART(key)]
    letters = ["", *(keys[at].strip("[")[0] for at in parts), ""]
    fields = [_literal(token).replace("{", "{{").replace("}", "}}") for token in tokens]
    names = {"y": "t.year", "m": "t.month", "d": "t.day", "h": "hour", "s": "t.second"}
    for at, before, after in zip(parts, letters, letters[2:], strict=False):
        key = keys[at]
        width = ":02" if len(key.strip("[]")) > 1 else ""
        if key[0] == "[":
            field = f"all_{key[1]}{width}"
        elif key[0] == "y":
            field = "t.year" if len(key) > 2 else "year:02"
        elif key[0] in "md" and len(key) > 2:
            field = key[0] + {3: ":.3", 5: ":.1"}.get(len(key), "")
        elif key[0] == "m" and (before == "h" or after == "s"):
            field = f"t.minute{width}"
        else:
            field = names[key[0]] + width
        fields[at] = f"{{{field}}}"
    places, is_12_hour = 0, "am/pm" in keys or "a/p" in keys
    for at, key in enumerate(keys):
        if key in ("am/pm", "a/p"):
            fields[at] = "{half}M" if key == "am/pm" else "{half}"
        elif key == "0" and "s" in letters and at > parts[-1] and places < 6:
            fields[at], places = f"{{fraction[{places}]}}", places + 1
    template, months, days = "".join(fields), _MONTHS.split(), _DAYS.split()

    def show(number: float) -> str:
        # Seconds are rounded, but a day or a minute is shown until it is over.
        seconds = round(number * 86400, places if "s" in letters else 3)
        # Excel counts a 29 February 1900, which never was.
        start = (1904, 1, 1) if from_1904 else (1899, 12, 31 if number < 60 else 30)
        t = datetime(*start) + timedelta(seconds=seconds)
        return template.format(
            t=t,
            year=t.year % 100,
            m=months[t.month - 1],
            d=days[t.weekday()],
            hour=(t.hour % 12 or 12) if is_12_hour else t.hour,
            half="AP"[t.hour >= 12],
            fraction=f"{round(seconds % 1 * 1e6):06}",
            all_h=int(seconds // 3600),
            all_m=int(seconds // 60),
            all_s=int(seconds),
        )

    return lru_cache(4096)(show)  # a column of dates repeats itself
