"""Finds data that would be lost in an answer which Pydantic takes as valid."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from dripstone.attempts import Path, Problem, clip
from dripstone.output.shapes import Array, Record, Shape
from dripstone.parsing.expected import is_not_data
from dripstone.parsing.values import Json

_EMPTY: tuple[Json, ...] = (None, "", [], {})


def foreign_objects(data: Json, root: Shape, deep: bool) -> list[Problem]:
    """Defaults would let an object that is something else pass, and its data be lost."""
    listed = type(root) is Array and type(data) is list
    for at, value in enumerate(data if listed else [data]):
        shape = root.child(at) if listed else root
        record = shape.narrow(value) if shape and type(value) is dict and value else None
        if type(record) is not Record or record.takes_any_keys:
            continue
        if value.keys().isdisjoint(record.keys) or is_not_data(value, record.keys):
            return [_wrong_keys(record, (at,) if listed else ())]
    return [*_emptied_objects(data, root)] if deep and type(data) in (dict, list) else []


def _wrong_keys(record: Record, path: Path) -> Problem:
    wanted = clip(", ".join(field.keys[0] for field in record.fields.values()), 300)
    return Problem(path, f"Expected the keys {wanted}")


def _emptied_objects(data: Json, shape: Shape | None, path: Path = ()) -> Iterator[Problem]:
    """The objects with none of their type's keys, which would become its defaults."""
    shape = shape and shape.closest(data)
    if shape is None or type(shape) is Shape or shape.rewritten:
        return
    if type(shape) is Record and type(data) is dict and data and shape.keys.isdisjoint(data):
        if not (shape.takes_any_keys or shape.keeps_extras):
            yield _wrong_keys(shape, path)
        return
    for step, member in _members(data):
        if type(member) in (dict, list):
            yield from _emptied_objects(member, shape.child(step), (*path, step))


def leaves_out(old: Json, new: Json, shape: Shape | None, failed: Sequence[Path]) -> bool:
    """Whether `new` lacks values of `old` that passed, beside those at the paths that failed."""
    if () in failed or type(new) is not type(old) or type(old) not in (dict, list):
        return False
    if not failed:
        return bool(old) and not new  # a placeholder for "unchanged"
    below: dict[str | int, list[Path]] = defaultdict(list)
    for step, *rest in failed:
        below[step].append(tuple(rest))
    shape = shape and shape.closest(new)
    if type(old) is list and len(new) != len(old):
        passed = [item for at, item in enumerate(old) if at not in below]
        others = iter(new)
        return len(new) < len(old) and not (passed and all(item in others for item in passed))
    for step, member in _members(old):
        child = shape and shape.child(step)
        if type(old) is list or step in new:
            if leaves_out(member, new[step], child, below[step]):
                return True
        elif child and member not in _EMPTY and () not in below[step]:
            return True
    return False


def _members(data: Json) -> Iterable[tuple[str | int, Json]]:
    return data.items() if type(data) is dict else enumerate(data)
