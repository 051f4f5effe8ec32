"""When two values are the same. A table has only text, so text may mean a number or a time."""

import re
import unicodedata
from collections.abc import Hashable
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

# Digits after a leading zero or a plus are a code, such as a postcode or a telephone number.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[+-][0-9]{1,4})?").fullmatch
# These can be read in only one way. `1,234` can be read in two, so it stays text.
_GROUPED = re.compile(r"-?[1-9][0-9]{0,2}((,[0-9]{3})+\.[0-9]+|(,[0-9]{3}){2,})").fullmatch
_SPACED = re.compile(r"-?[1-9][0-9]{0,2}( [0-9]{3})+(\.[0-9]+)?").fullmatch
_DECIMAL_COMMA = re.compile(
    r"-?([1-9][0-9]{0,2}([. ][0-9]{3})+,[0-9]+|(0|[1-9][0-9]*),(?![0-9]{3}$)[0-9]+)"
).fullmatch
# As accounts write it. Without decimals, `(2)` may be a note's number.
_NEGATIVE_AMOUNT = re.compile(r"^(?:\(([0-9.,]+[.,][0-9]+)\)|([0-9.,]+[.,][0-9]+)-)$").sub
# A spreadsheet saves an amount as it shows it.
_CURRENCY_SIGN = re.compile(r"[$£€¥₹] ?(?=-?[0-9])|(?<=[0-9]) ?[$£€¥₹]").sub
# The minus sign, and the full-width digits and punctuation of East Asian keyboards.
_ASCII = {0x2212: "-"} | {wide: wide - 0xFEE0 for wide in range(0xFF0C, 0xFF1A)}
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[t ]\d\d:").match


def meaning(value: Any) -> Hashable:
    """A form in which to compare a value: 9 and "9.00" have the same. None if it is empty."""
    if value is None or value != value or value in ([], {}):  # pandas has NaN for an empty cell
        return None
    text = " ".join(unicodedata.normalize("NFC", str(value)).casefold().split())
    return number if (number := _number(text)) is not None else _moment(text) or text or None


def _number(text: str) -> Decimal | None:
    is_english = "$" in text or "£" in text  # with these signs, a comma is never a decimal point
    text = _NEGATIVE_AMOUNT(r"-\1\2", _CURRENCY_SIGN("", text).translate(_ASCII))
    if _GROUPED(text) or (is_english and re.fullmatch(r"-?[0-9]{1,3},[0-9]{3}", text)):
        text = text.replace(",", "")
    elif _SPACED(text):
        text = text.replace(" ", "")
    elif _DECIMAL_COMMA(text):
        text = re.sub("[. ]", "", text).replace(",", ".")
    return Decimal(text) if _PLAIN_NUMBER(text) else None


def _moment(text: str) -> str | None:
    if _MOMENT(text):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(text.upper())
            text = str(moment.astimezone(UTC) if moment.tzinfo else moment)
            return text.removesuffix(" 00:00:00")  # a spreadsheet's date is its midnight
    return None
