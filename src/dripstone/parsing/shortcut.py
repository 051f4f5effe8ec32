"""Reads a container that has arrived whole and clean at C speed.

It never decides an outcome: whatever it has doubts about is left to the resumable parser.
"""

import json
import re
from typing import Any

from dripstone.limits import Limits
from dripstone.parsing.values import Digits, Json

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_CONTAINERS = (dict, list)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) != len(pairs):
        raise ValueError("repeated key")
    return members


def _refuse(constant: str) -> None:
    raise ValueError(constant)


class Shortcut:
    def __init__(self, limits: Limits, digits: Digits) -> None:
        longest = limits.max_number_length

        def number(text: str) -> float:
            if len(text) > longest:
                raise ValueError("long number")
            return int(text) if text.lstrip("-").isdigit() else digits.read(text)

        self._limits = limits
        self._decode = json.JSONDecoder(
            object_pairs_hook=_without_repeats,
            parse_float=number,
            parse_int=number,
            parse_constant=_refuse,
            strict=False,
        ).raw_decode

    def read(self, text: str, start: int, depth: int) -> tuple[Json, int] | None:
        """The container at `start` and where it ends, or None."""
        try:
            value, end = self._decode(text, start)
        except ValueError, RecursionError:
            return None
        if _SURROGATE.search(text, start, end) or self._may_be_padded(text, start, end):
            return None
        room = self._limits.max_depth - depth
        if end - start > 2 * room and _deeper_than(value, room):
            return None
        return value, end

    def _may_be_padded(self, text: str, start: int, end: int) -> bool:
        # A run past the limit covers at least one whole block of half its length.
        block = max(1, self._limits.max_whitespace // 2)
        return end - start > block and any(
            text[at : at + block].isspace() for at in range(start, end, block)
        )


def _deeper_than(value: Json, depth: int) -> bool:
    level = [value]
    for _ in range(depth):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) in _CONTAINERS
        ]
        if not level:
            return False
    return True
