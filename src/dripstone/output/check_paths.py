"""Translates paths between the validated output and the JSON that the model wrote.

The two differ where a field has an alias, or a validator sorts or filters a list. A check names a
place in the output, and a repair needs it in the JSON: `path_in_data`. Evidence is found for the
JSON, and users look it up by the output: `moves_in` and `moved`.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from dripstone.attempts import Path
from dripstone.output.shapes import Array, Map, Record, Shape
from dripstone.parsing.values import Json, leaves, spelling

type Moves = dict[str | int, tuple[str | int | None, Moves]]

_MOST_RIVALS = 200  # of the items that have one value, which keeps the pairing linear


def path_in_data(path: Path, output: Any, data: Json, root: Shape) -> Path:
    """A path of the output as one of the JSON. It stops short where the next step is uncertain."""
    steps: list[str | int] = []
    shape: Shape | None = root
    may_have_moved = False
    for step in path:
        if shape is None:
            break
        container = shape.closest(data)
        may_have_moved |= _runs_user_code(shape)
        output = _unwrapped(output)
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
        output = _member(output, step)
    return tuple(steps)


def _unwrapped(output: Any) -> Any:
    """A `RootModel` as its content, since the JSON has no level for it."""
    return output.root if getattr(output, "__pydantic_root_model__", False) else output


def _runs_user_code(shape: Shape) -> bool:
    return shape.has_code or any(each.has_code for each in shape.choices)


def _index_in_data(
    index: int, items: list[Any], data: list[Json], may_have_moved: bool
) -> int | None:
    if not may_have_moved:
        return index % len(data) if -len(data) <= index < len(data) else None
    return _origins(items, data)[index] if -len(items) <= index < len(items) else None


def _origins(items: list[Any], data: list[Json]) -> list[int | None]:
    """For each item of the output, its index in the JSON, found by its values. None if unsure."""
    written = [*map(_values_of, data)]
    holders = defaultdict(list)
    for at, values in enumerate(written):
        for value in values:
            holders[value].append(at)
    origins: list[int | None] = []
    used: set[int | None] = set()
    for index, item in enumerate(to_jsonable_python(items, fallback=str)):
        wanted, origin = _values_of(item), None
        if len(data) == 1 or (index < len(data) and written[index] == wanted and index not in used):
            origin = min(index, len(data) - 1)
        elif known := sorted((holders[each] for each in wanted if each in holders), key=len):
            rivals = sorted({at for each in known[:3] for at in each[:_MOST_RIVALS]})
            scores = [(len(wanted & written[at]), -len(written[at] - wanted)) for at in rivals]
            top = max(scores)
            best = [at for at, score in zip(rivals, scores, strict=True) if score == top]
            if all(data[at] == data[best[0]] for at in best):
                origin = min(best, key=lambda at: (at in used, at != index))
        origins.append(origin)
        used.add(origin)
    return origins


def moves_in(output: Any, data: Json, shape: Shape | None, has_code: bool = False) -> Moves:
    """For each step from the data, its step in the output and the moves under that.

    Only lists and the objects on the way to them are given. Steps are Python names and indexes.
    """
    container = shape.closest(data) if shape and type(data) in (dict, list) else None
    if shape is None or container is None:
        return {}
    has_code |= _runs_user_code(shape)
    output = _unwrapped(output)
    moves: Moves = {}
    if type(data) is dict:
        for key, member in data.items():
            if type(member) in (dict, list):
                field = container.by_key.get(key) if type(container) is Record else None
                name = field.name if field else key
                inner = moves_in(_member(output, name), member, container.child(key), has_code)
                moves[name] = name, inner
    elif isinstance(output, list | tuple):
        origins = _origins([*output], data) if has_code else [*range(len(data))]
        # An item that a validator has changed beyond recognition is taken to have stayed.
        is_in_order = all(origin in (None, at) for at, origin in enumerate(origins))
        if is_in_order and len(output) == len(data):
            origins = [*range(len(data))]
        moves = {at: (None, {}) for at in range(len(data))}
        for at, (origin, item) in enumerate(zip(origins, output, strict=False)):
            if origin is not None:
                moves[origin] = at, moves_in(item, data[origin], container.child(origin), has_code)
    return moves


def moved(path: Path, moves: Moves) -> Path | None:
    """A path of the JSON as one of the output. None if a validator took that item out."""
    steps = []
    for step in path:
        now, moves = moves.get(step, (step, {}))
        if now is None:
            return None
        steps.append(now)
    return tuple(steps)


def _member(output: Any, step: str | int) -> Any:
    return output.get(step) if isinstance(output, Mapping) else getattr(output, str(step), None)


def _values_of(item: Json) -> set[str]:
    return {*map(spelling, leaves(item))}
