"""The places that were found for an answer before, so that a long source is not searched again.

An item keeps its places for as long as it is unchanged, wherever in its list it moves to.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from dripstone.attempts import Path
from dripstone.parsing.values import Json, members
from dripstone.sources.span import Span


class Known:
    def __init__(self, data: Json, spans: Mapping[Path, Span]) -> None:
        """`spans` are by JSON paths."""
        inner: dict[Path, dict[Path, Span]] = defaultdict(dict)
        for path, span in spans.items():
            unit = unit_of(path)
            inner[unit][path[len(unit) :]] = span
        self._spans: dict[str, list[dict[Path, Span]]] = defaultdict(list)
        for path, value in _units(data, ()):
            self._spans[_key(path, value)].append(inner[path])
        self.start_over()

    def start_over(self) -> None:
        self._used: dict[str, int] = defaultdict(int)

    def recall(self, data: Json, is_item: bool) -> dict[Path, dict[Path, Span]]:
        """For each unit that is unchanged, its spans by their paths within it."""
        recalled = {}
        for path, value in [((), data)] if is_item else _units(data, ()):
            key = _key((0,) if is_item else path, value)
            if (turn := self._used[key]) < len(self._spans.get(key, ())):
                recalled[path], self._used[key] = self._spans[key][turn], turn + 1
        return recalled


def unit_of(path: Path) -> Path:
    """A unit is an item of an outermost list, or a plain value outside all lists."""
    return next((path[: at + 1] for at, step in enumerate(path) if type(step) is int), path)


def _units(data: Json, path: Path) -> Iterator[tuple[Path, Json]]:
    for step, member in members(data):
        if type(step) is int or type(member) not in (dict, list):
            yield (*path, step), member
        else:
            yield from _units(member, (*path, step))
    if not path and type(data) not in (dict, list):
        yield (), data


def _key(path: Path, value: Json) -> str:
    return f"{[step for step in path if type(step) is str]}{value!r}"
