"""A check sees the validated output, so its `path` has to be traced back to the JSON."""

from collections.abc import Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from dripstone.attempts import Path
from dripstone.output.shapes import Array, Map, Record, Shape
from dripstone.parsing.values import Json, leaves, spelling


def path_in_data(path: Path, output: Any, data: Json, root: Shape) -> Path:
    """The same place in JSON keys and indexes, as far as it can be told for certain."""
    steps: list[str | int] = []
    shape: Shape | None = root
    may_have_moved = False
    for step in path:
        if shape is None:
            break
        container = shape.closest(data)
        may_have_moved |= shape.has_code or any(each.has_code for each in shape.choices)
        output = getattr(output, "root", output) if _is_root_model(output) else output
        key: Any
        if type(container) is Record and type(data) is dict:
            field = container.fields.get(str(step)) or container.by_key.get(str(step))
            key, step = (field.key_in(data), field.name) if field else (step, step)
            if field is None and key not in data:
                break
        elif type(container) in (Map, Shape) and type(data) is dict:
            if (key := str(step)) not in data:
                break
        elif type(container) in (Array, Shape) and type(data) is list and type(step) is int:
            items = [*output] if hasattr(output, "__len__") else []
            may_have_moved |= isinstance(output, set | frozenset)
            key = _index_in_data(step, items, data, may_have_moved)
            if key is None:
                break
            output = dict(enumerate(items, -len(items) if step < 0 else 0))
        else:
            break
        assert container is not None
        steps.append(key)
        shape, data = container.child(key), data.get(key) if type(data) is dict else data[key]
        output = (
            output.get(step) if isinstance(output, Mapping) else getattr(output, str(step), None)
        )
    return tuple(steps)


def _is_root_model(output: Any) -> bool:
    return bool(getattr(output, "__pydantic_root_model__", False))


def _index_in_data(
    index: int, items: list[Any], data: list[Json], may_have_moved: bool
) -> int | None:
    """A validator may sort or filter a list. The item is then known by its values."""
    if not may_have_moved:
        return index % len(data) if -len(data) <= index < len(data) else None
    if not -len(items) <= index < len(items):
        return None
    index %= len(items)
    wanted = _values_of(to_jsonable_python(items[index], fallback=str))
    scores = [(len(wanted & own), -len(own - wanted)) for own in map(_values_of, data)]
    top = max(scores, default=(0, 0))
    best = [at for at, score in enumerate(scores) if score == top]
    if not top[0] or any(data[at] != data[best[0]] for at in best):
        return 0 if len(data) == 1 else None
    return index if index in best else best[0]


def _values_of(item: Json) -> set[str]:
    return {*map(spelling, leaves(item))}
