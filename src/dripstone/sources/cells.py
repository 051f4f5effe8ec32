"""How a table's cell is written, whichever format it came from."""

import re

_NUMBER = r"\d+(?:,\d\d)*(?:[,.'\s]\d{3})*(?:[.,]\d+)?"
# Letters before a whole number make a name, as in Q1. Before decimals they are a currency.
_CURRENCY = r"[A-Z]{0,3}[$¢-¥\u20a0-\u20bf]|[A-Za-z]{1,3}\.?(?= ?\d+[.,]\d)"
_UNIT = r"\s?[%$¢-¥\u20a0-\u20bf]|\s[A-Za-z]{1,3}\.?"
_SIGN = r"[-+\u2212(]?"
_AMOUNT = re.compile(rf"{_SIGN}(?:(?:{_CURRENCY})\s?{_SIGN})?(?!0\d){_NUMBER}(?:{_UNIT})?[-)]?")
_BREAK_BETWEEN_NUMBERS = re.compile(r"(\d[^\w\s]?(?: [^\w\s])?)\s*\n\s*(?=[^\w\s]{0,2}\d)")


def is_amount(text: str) -> bool:
    """Whether it is a number that could be added up, and not a date or a code."""
    return len(text) < 40 and bool(_AMOUNT.fullmatch(text.strip()))


def repeated(text: str, starts_row: bool) -> str:
    """What a cell that spans rows gives in each row after its first.

    A label is repeated, so that a row can be read alone. An amount is not, or it would be counted
    twice. Bare digits that start a row are a label, such as a year or an order's number.
    """
    return "" if is_amount(text) and not (starts_row and text.isdecimal()) else text


def on_one_line(text: str) -> str:
    """A cell's lines joined by semicolons. With spaces, 2 above 100 would read as 2 100."""
    lines = [" ".join(words) for line in text.splitlines() if (words := line.split())]
    ended = (line if line[-1] in ",;:.!?" else f"{line};" for line in lines[:-1])
    return " ".join([*ended, *lines[-1:]])


def with_numbers_apart(text: str) -> str:
    """A sheet's cell with a semicolon for each line break between two numbers.

    Its other breaks are mostly there to make words fit, and later become spaces.
    """
    return _BREAK_BETWEEN_NUMBERS.sub(r"\1; ", text)
