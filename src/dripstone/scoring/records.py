"""Records in one form, whichever kind of file they came from, with only the truth's fields.

A nested object is flattened to names such as `address.city`, as a workbook has it. A list stays a
list of records, in which a plain item is a record whose one field has no name.
"""

import json
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dripstone.parsing.values import WrittenFloat
from dripstone.scoring.meanings import meaning

type Row = dict[str, Any]

_EVIDENCE = re.compile(r"_*evidence\.(.*\.)?(text|page|start|end|derived)", re.DOTALL).fullmatch


def flattened(value: Any) -> Row:
    return dict(_members(value, ""))


def _members(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if _EVIDENCE(name):
        return
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):  # CSV holds what is nested as JSON
            value = json.loads(value, parse_float=WrittenFloat)
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _members(each, f"{name}.{key}" if name else key)
    elif isinstance(value, list):
        yield name, [row for row in map(flattened, value) if has_values(row)]
    else:
        yield name, value


def has_values(row: Row) -> bool:
    return any(meaning(value) is not None for value in row.values())


@dataclass
class Record:
    values: Row = field(default_factory=dict)
    """Its plain values, without the empty ones."""
    lists: dict[str, list[Record]] = field(default_factory=dict)

    @cached_property
    def facts(self) -> frozenset[Hashable]:
        """Its content as a set, so that records compare by set operations, whatever their order.

        A fact is a field with its value's meaning. Repeats are numbered, so that each one counts.
        """
        said: Counter[Hashable] = Counter((n, meaning(each)) for n, each in self.values.items())
        for name, items in self.lists.items():
            said.update((name, fact) for item in items for fact in item.facts)
            said.update((name, item.facts) for item in items if len(item.facts) > 1)
        return frozenset((fact, n) for fact, times in said.items() for n in range(times))


class Layout:
    """The fields and lists that any of the truth's rows have."""

    def __init__(self, rows: Iterable[Row]) -> None:
        columns: dict[str, list[Any]] = {}
        for row in rows:
            for name, value in row.items():
                columns.setdefault(name, []).append(value)
        self.lists = {
            name: Layout([item for value in values for item in _items(value)] or [{"": None}])
            for name, values in columns.items()
            if any(isinstance(value, list) for value in values)
        }
        parents = {parent for name in columns for parent in _parents(name)}
        self.fields = [
            name
            for name, values in columns.items()
            if name not in self.lists
            # An object that is null in one row is scored by the fields that it has in another.
            and (name not in parents or any(meaning(value) is not None for value in values))
        ]
        names = [*self.fields, *self.lists]
        self._names = {name.casefold(): name for name in names} | {name: name for name in names}

    def records(self, rows: list[Row]) -> list[Record]:
        """The rows as records. Rows that `--explode` made of one record are joined again."""
        records: list[Record] = []
        exploded: dict[Hashable, Record] = {}
        for row in rows:
            record, loose = self._record(row)
            rest = record if not loose else exploded.setdefault(Record(record.values).facts, record)
            if rest is record:
                records.append(record)
            for name, item in loose.items():
                items = self.lists[name].records([item] * has_values(item))
                rest.lists.setdefault(name, []).extend(items)
        return records

    def _record(self, row: Row) -> tuple[Record, dict[str, Row]]:
        """The row as a record; and apart from it, any exploded item, by the name of its list."""
        record, loose = Record(), dict[str, Row]()
        for written, value in row.items():
            for start in (written, *_parents(written), ""):
                name = self._names.get(start, self._names.get(start.casefold()))
                if name is None or meaning(value) is None:
                    continue
                if name not in self.lists:
                    record.values[name] = value if start == written else {written: value}
                elif start == written and isinstance(value, list):
                    record.lists[name] = self.lists[name].records(value)
                else:
                    loose.setdefault(name, {})[written[len(start) + 1 :]] = value
                break
        return record, loose


def _items(value: Any) -> list[Row]:
    return value if isinstance(value, list) else [{"": value}] * (meaning(value) is not None)


def _parents(name: str) -> list[str]:
    return [name[:at] for at in range(len(name) - 1, 0, -1) if name[at] == "."]
