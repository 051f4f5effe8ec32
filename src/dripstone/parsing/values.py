"""JSON data that remembers how its numbers were written."""

import math
from decimal import Decimal
from typing import Any, TypeAlias

Json: TypeAlias = Any


class Digits:
    """Keeps the text of each number that a float does not reproduce, such as 1.10.

    The table is keyed by identity, so that parsed values stay plain floats for whoever reads
    a preview. It holds on to each float, which keeps the ids unique.
    """

    def __init__(self) -> None:
        self._written: dict[int, tuple[float, str]] = {}

    def read(self, text: str) -> float:
        number = float(text)
        if repr(number) != text:
            if math.isinf(number) or len(text.lower().partition("e")[2]) > 9:
                raise ValueError("out of range")
            self._written[id(number)] = number, text
        return number

    def text(self, number: float) -> str:
        written = self._written.get(id(number))
        return written[1] if written else repr(number)

    def same(self, first: Json, second: Json) -> bool:
        """Equality as JSON means it: `true` is not 1, and every digit counts."""
        if type(first) in (int, float) and type(second) in (int, float):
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
