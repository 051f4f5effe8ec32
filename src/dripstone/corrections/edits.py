"""Reads and changes JSON data by path. Only the containers on the way are copied."""

from collections.abc import Iterator
from typing import Any

from dripstone.attempts import Path
from dripstone.parsing.values import Json

ABSENT: Any = type("Absent", (), {"__repr__": lambda _: "ABSENT"})()
"""Stands for a value that is not there."""


def value_in(data: Json, path: Path) -> Json:
    for step in path:
        if type(data) is dict:
            data = data.get(step, ABSENT)
        elif type(data) is list and type(step) is int and 0 <= step < len(data):
            data = data[step]
        else:
            return ABSENT
    return data


def with_value(data: Json, path: Path, value: Json) -> Json:
    """`data` with this value at `path`, or with none there if it is `ABSENT`."""
    step, copy = path[0], data.copy()
    if len(path) > 1:
        copy[step] = with_value(data[step], path[1:], value)
    elif value is ABSENT:
        del copy[step]
    else:
        copy[step] = value
    return copy


def ancestors(path: Path) -> Iterator[Path]:
    """The paths of the containers around this place, from the whole answer inward."""
    return (path[:n] for n in range(len(path)))


def is_within(path: Path, outer: Path) -> bool:
    return path[: len(outer)] == outer


def droppable_item(path: Path) -> Path | None:
    """The innermost list item that holds this place. A row's cells count as one item, since
    dropping one would move the others into the wrong columns."""
    for depth in range(len(path), 0, -1):
        if type(path[depth - 1]) is int and (depth == 1 or type(path[depth - 2]) is not int):
            return path[:depth]
    return None
