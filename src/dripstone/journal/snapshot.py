"""An object's state as JSON data, and putting it back, without pickle.

A stored output is made again by validating the answer that it came from. That alone would give a
field such as `id: UUID = Field(default_factory=uuid4)` a new value, so what differs from the
snapshot is then set to what it was. The snapshot reads attributes, not the model's serialisers,
which may hide or alter them.
"""

import dataclasses
import math
from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_jsonable_python

_PLAIN = {str, int, bool, type(None)}
_COMMON = {date, datetime, Decimal, UUID}  # known to have no members, which saves asking


def snapshot(value: Any, within: tuple[int, ...] = ()) -> Any:
    if type(value) in _PLAIN:
        return value
    if type(value) is float:
        return value if math.isfinite(value) else repr(value)
    if type(value) in _COMMON:
        return to_jsonable_python(value)
    if hasattr(value, "__next__") or id(value) in within:
        return _opaque(value)  # looking at it would use it up, or never end
    within = (*within, id(value))
    if isinstance(value, list | tuple | set | frozenset):
        items = [snapshot(each, within) for each in value]
        return items if isinstance(value, list | tuple) else sorted(items, key=repr)
    if (members := _members(value)) is not None:
        return {
            str(name): each if type(each) in _PLAIN else snapshot(each, within)
            for name, each in members.items()
        }
    return to_jsonable_python(value, bytes_mode="hex", fallback=_opaque)


def restore(value: Any, stored: Any) -> Any:
    """`value`, with whatever differs from the snapshot set back. It may raise, or fall short."""
    if snapshot(value) == stored:
        return value
    if isinstance(value, dict):
        return {key: restore(each, stored[str(key)]) for key, each in value.items()}
    if (members := _members(value)) is not None:
        for name, each in list(members.items()):
            restored = restore(each, stored[name])
            if name in (private := getattr(value, "__pydantic_private__", None) or {}):
                private[name] = restored
            elif restored is not each:
                object.__setattr__(value, name, restored)  # it may be frozen
        return value
    if type(value) in (list, tuple):
        return type(value)(restore(each, old) for each, old in zip(value, stored, strict=True))
    return TypeAdapter(type(value)).validate_python(stored)


def _members(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, BaseModel):
        fields = {name: getattr(value, name, None) for name in value.__pydantic_fields__}
        return fields | (value.__pydantic_extra__ or {}) | (value.__pydantic_private__ or {})
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return value if isinstance(value, Mapping) else None


def _opaque(value: Any) -> str:
    return f"<{type(value).__qualname__}>"
