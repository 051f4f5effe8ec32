"""Promise 11: nothing that the model wrote is discarded unseen.

A *stray* is a value under a key that its object's type does not know, so that Pydantic would drop
it. A *vacancy* is a field with no value. A stray is a problem if it has a *home*, which is a
place that might have held it. In order of likelihood, that is:

1. a list beside it, if the stray holds objects like that list's items;
2. a vacancy with a like name, at any depth above or below it;
3. any absent field of its own object that takes such a value.

A stray with no home, such as a remark in an answer that is otherwise full, is dropped.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import lru_cache

from dripstone.attempts import Path
from dripstone.output.shapes import Array, Field, Record, Scalar, Shape
from dripstone.parsing.rivals import is_other_list
from dripstone.parsing.values import Json, is_empty, leaves, members

MOST_NAMES = 50  # that are compared, of those inside one stray or one field
MOST_HOMES = 8  # a key that is like a field of every item is probably about none of them


@dataclass(frozen=True)
class Stray:
    path: Path
    value: Json
    homes: list[Path] = field(default_factory=list)
    is_misnamed: bool = False
    """Whether its name points at its homes, so that it is surely meant for one of them."""
    siblings: frozenset[str] = frozenset()
    """The known keys beside it that have values."""
    items: list[Json] = field(default_factory=list)
    """If its home is a list, the items that it holds."""


class Vacancies:
    """The vacancies of one answer, sorted by the list items that enclose them.

    A stray may belong in its own item, in one around it or in one inside it, but never in a
    neighbour.
    """

    def __init__(self) -> None:
        self._in_item: dict[Path, dict[int, tuple[Field, list[Path]]]] = defaultdict(dict)
        self._in_or_below: dict[Path, dict[int, tuple[Field, list[Path]]]] = defaultdict(dict)

    def add(self, value: dict[str, Json], record: Record, path: Path) -> None:
        items = _enclosing_items(path)
        tables = [self._in_item[items[-1]], *(self._in_or_below[item] for item in items)]
        for each in record.fields.values():
            if is_empty(value.get(key := each.key_in(value))):
                for table in tables:
                    table.setdefault(id(each), (each, []))[1].append((*path, key))

    def named_like(self, key: str, value: Json, path: Path) -> list[Path]:
        """The vacancies named like this key, or like a key inside its value. The closest win."""
        *outer, own = _enclosing_items(path)
        tables = [self._in_or_below[own], *(self._in_item[item] for item in outer)]
        vacancies = [each for table in tables for each in table.values()]
        homes: dict[Path, None] = {}
        for name in [key, *_keys_within(value)][:MOST_NAMES]:
            scores = [_likeness(name, _names_of(each)) for each, _ in vacancies]
            best = max(scores, default=0)
            for score, (_, paths) in zip(scores, vacancies, strict=True):
                if score and score == best:
                    homes |= dict.fromkeys(paths)
        return [*homes]


def find_home(
    key: str, parent: dict[str, Json], record: Record, path: Path, vacancies: Vacancies, sure: bool
) -> Stray:
    """The `Stray` for an unknown `key` of `parent`, which is the object at `path`.

    `sure` is false if a validator sees the object first and may rename the key. It then has no
    homes.
    """
    value, place, siblings = parent[key], (*path, key), filled_keys(parent, record)
    for each in record.fields.values() if sure else ():
        held = parent.get(list_key := each.key_in(parent))
        array = each.shape.narrow(held) if type(held) is list and held else None
        if type(array) is Array and (items := items_within(value, array.positions[0])):
            return Stray(place, value, [(*path, list_key)], items=items)
    if homes := vacancies.named_like(key, value, path):
        is_misnamed = len(homes) <= MOST_HOMES
        return Stray(place, value, homes if sure else [], is_misnamed, siblings)
    absent = (each for each in record.fields.values() if each.key_in(parent) not in parent)
    homes = [(*path, each.keys[0]) for each in absent if sure and _might_hold(each.shape, value)]
    return Stray(place, value, homes, siblings=siblings)


def filled_keys(value: dict[str, Json], record: Record) -> frozenset[str]:
    return frozenset(key for key in record.keys & value.keys() if not is_empty(value[key]))


def items_beside(envelope: dict[str, Json], items: list[Json], item: Shape) -> list[Json]:
    """Items that an envelope has outside its list. A title or a count there is harmless."""
    beside = {key: value for key, value in envelope.items() if value is not items}
    records = [each for each in item.choices if type(each) is Record]
    for record in records:  # an item's keys may have been written straight into the envelope
        known = filled_keys(beside, record)
        if len(known) > 1 or (known and has_required(beside, record)):
            return [beside]
    if records:
        return items_within([*beside.values()], item)
    return _plain_items_within(beside, items)


def _plain_items_within(value: Json, items: list[Json]) -> list[Json]:
    if is_other_list(value, items):
        return [*value]
    return [found for _, member in members(value) for found in _plain_items_within(member, items)]


def items_wrapped_by(row: Json, item: Shape) -> list[Json]:
    """If this item looks like a wrapper, with a list of items under a stray key, those items."""
    record = item.closest(row)
    if type(row) is not dict or type(record) is not Record or row.keys() <= record.keys:
        return []
    if record.keeps_extras or record.rewritten:
        return []
    strays = [row[key] for key in row if key not in record.keys]
    return items_within([each for each in strays if _has_list(each)], item)


def _has_list(value: Json) -> bool:
    return type(value) is list or any(_has_list(member) for _, member in members(value))


def items_within(value: Json, item: Shape) -> list[Json]:
    """The objects, at any depth of `value`, that look like this type of item."""
    if type(value) is dict and any(_looks_like(value, each) for each in item.choices):
        return [value]
    return [found for _, member in members(value) for found in items_within(member, item)]


def _looks_like(value: dict[str, Json], shape: Shape) -> bool:
    if type(shape) is not Record:
        return False
    known = len(filled_keys(value, shape))
    is_demanding = any(each.required for each in shape.fields.values())
    return 2 * known > sum(not is_empty(each) for each in value.values()) or (
        is_demanding and has_required(value, shape)
    )


def has_required(value: dict[str, Json], record: Record) -> bool:
    return all(each.key_in(value) in value for each in record.fields.values() if each.required)


def _enclosing_items(path: Path) -> list[Path]:
    """The answer itself, and then each list item on the way to `path`."""
    return [(), *(path[:n] for n, step in enumerate(path, 1) if type(step) is int)]


def _keys_within(value: Json) -> Iterator[str]:
    for step, member in members(value):
        if type(step) is str and not is_empty(member):
            yield step
        yield from _keys_within(member)


def _names_of(vacant: Field) -> tuple[str, ...]:
    """The names that a field goes by, and those of the fields inside it."""
    names, pending = {vacant.name: None, **dict.fromkeys(vacant.keys)}, [vacant.shape]
    for shape in pending:
        for choice in shape.choices if len(names) < MOST_NAMES else ():
            inside = choice.positions if type(choice) is Array else []
            if type(choice) is Record:
                names |= dict.fromkeys(choice.by_key)
                inside = [each.shape for each in choice.fields.values()]
            pending += [each for each in inside if each not in pending]
    return tuple(names)


@lru_cache(maxsize=4096)
def _likeness(key: str, names: tuple[str, ...]) -> int:
    """2 for a name that differs only in case and punctuation, 1 for a near one, or else 0."""
    mine, *theirs = (re.sub(r"[\W_]", "", each[:80].casefold()) for each in (key, *names))
    if mine in theirs:
        return 2
    return any(
        (min(len(mine), len(name)) > 3 and (mine in name or name in mine))
        or SequenceMatcher(None, mine, name).ratio() >= 0.8
        for name in theirs
    )


def is_key_of(key: str, shape: Shape) -> bool:
    """Whether it names one of this object's fields, but for case and punctuation."""
    return type(shape) is Record and _likeness(key, tuple(shape.by_key)) == 2


def _might_hold(shape: Shape, value: Json) -> bool:
    """Whether the model may have meant this value for such a field.

    The test is generous: "next May" is no date, but may have been meant for one.
    """
    if not all(type(each) is Scalar for each in shape.choices):
        return True
    if shape.scalar_kinds <= {"bool"}:
        return any(str(leaf).lower() in ("true", "false", "yes", "no") for leaf in leaves(value))
    if shape.scalar_kinds <= {"int", "float", "decimal"}:
        return any(re.search(r"\d", str(leaf)) for leaf in leaves(value))
    return any(type(leaf) is not bool for leaf in leaves(value))
