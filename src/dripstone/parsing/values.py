"""JSON data that remembers how its numbers were written."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

type Json = Any

_FRACTION = re.compile(r"-?[0-9]+\.[0-9]+").fullmatch


@dataclass(frozen=True)
class Unread:
    """Stands in broken JSON for a value that had begun, but may not have been read to its end."""

    start: Json = None


def is_empty(value: Json) -> bool:
    """Whether a value says nothing. Zero and false do say something."""
    return value is None or (not value and type(value) in (str, list, dict))


def members(value: Json) -> Iterable[tuple[str | int, Json]]:
    """The keys or indexes of a container, each with its value."""
    if type(value) is dict:
        return value.items()
    return enumerate(value) if type(value) is list else ()


def leaves(value: Json) -> Iterator[Json]:
    """The strings, numbers and booleans at any depth, but for empty ones."""
    if type(value) in (dict, list):
        for _, member in members(value):
            yield from leaves(member)
    elif not is_empty(value):
        yield value


def spelling(leaf: Json) -> str:
    """A plain value in a form that the usual slips and coercions, such as "1" for 1.0, keep."""
    text = str(leaf).strip().casefold()
    return text.rstrip("0").rstrip(".") if _FRACTION(text) else text


class WrittenFloat(float):
    """A float that prints as it was written, so that a `Decimal` made from it has every digit."""

    __slots__ = ("_text",)

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return WrittenFloat, (self._text,)


NUMBERS = (int, float, WrittenFloat)


class Digits:
    """Keeps the text of each number that a float does not reproduce, such as 1.10.

    The table is keyed by identity, so that parsed values stay plain floats for whoever reads
    a preview. It holds on to each float, which keeps the ids unique.

    With `as_written`, such a number is a `WrittenFloat` instead, and may be beyond a float's range.
    """

    def __init__(self, as_written: bool = False) -> None:
        self._as_written = as_written
        self._written: dict[int, tuple[float, str]] = {}

    def read(self, text: str) -> float:
        number = float(text)
        if repr(number) != text:
            overflows = math.isinf(number) and not self._as_written
            if overflows or len(text.lower().partition("e")[2]) > 9:
                raise ValueError("out of range")
            if self._as_written:
                return WrittenFloat(text)
            self._written[id(number)] = number, text
        return number

    def text(self, number: float) -> str:
        written = self._written.get(id(number))
        return written[1] if written else repr(number)

    def same(self, first: Json, second: Json) -> bool:
        """Equality as JSON means it: `true` is not 1, and every digit counts."""
        if type(first) in NUMBERS and type(second) in NUMBERS:
            return Decimal(self.text(first)) == Decimal(self.text(second))
        if type(first) is not type(second):
            return False
        if type(first) is dict:
            return first.keys() == second.keys() and all(
                self.same(value, second[key]) for key, value in first.items()
            )
        if type(first) is list:
            return len(first) == len(second) and all(map(self.same, first, second))
        return bool(first == second)
