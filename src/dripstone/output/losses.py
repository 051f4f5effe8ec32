"""Finds data that would be lost in an answer which Pydantic takes as valid."""

from collections.abc import Iterator, Sequence

from dripstone.output.shapes import Record, Shape
from dripstone.parsing.values import Json
from dripstone.results import Path, Problem, clip

_EMPTY: tuple[Json, ...] = (None, "", [], {})


def wrong_keys(record: Record, path: Path) -> Problem:
    wanted = clip(", ".join(field.keys[0] for field in record.fields.values()), 300)
    return Problem(path, f"Expected the keys {wanted}")


def emptied_objects(data: Json, shape: Shape | None, path: Path = ()) -> Iterator[Problem]:
    """The objects with none of their type's keys, which would become its defaults."""
    shape = shape and shape.narrow(data)
    if shape is None or type(shape) is Shape or shape.rewritten:
        return
    if type(shape) is Record and type(data) is dict and data and shape.keys.isdisjoint(data):
        if not (shape.takes_any_keys or shape.keeps_extras):
            yield wrong_keys(shape, path)
        return
    for step, member in data.items() if type(data) is dict else enumerate(data):
        if type(member) in (dict, list):
            yield from emptied_objects(member, shape.child(step), (*path, step))


def leaves_out(old: Json, new: Json, shape: Shape | None, failed: Sequence[Path]) -> bool:
    """Whether `new` lacks values of `old` that passed, beside those at the paths that failed."""
    if () in failed or type(new) is not type(old):
        return False
    steps = {path[0] for path in failed}
    shape = shape and shape.narrow(new)
    if type(old) is list and len(new) != len(old):
        passed = [item for at, item in enumerate(old) if at not in steps]
        rest = iter(new)
        return len(new) < len(old) and not (passed and all(item in rest for item in passed))
    if type(old) is dict:
        for key in old.keys() - new.keys():
            known = shape is None or shape.child(key) is not None
            if known and old[key] not in _EMPTY and (key,) not in failed:
                return True
        steps &= old.keys() & new.keys()
    return any(
        leaves_out(
            old[step],
            new[step],
            shape and shape.child(step),
            [path[1:] for path in failed if path[0] == step],
        )
        for step in steps
    )
