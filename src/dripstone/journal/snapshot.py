"""An object's state as JSON data.

It reads attributes, and not a model's serialisers, which may hide or alter them. Keys are made
from snapshots, so any change here orphans stored results.
"""

import dataclasses
import math
from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from dripstone.journal.identity import stated_key_of

_PLAIN = {str, int, bool, type(None)}
_COMMON = {date, datetime, Decimal, UUID}  # known to have no members, which saves asking


def snapshot(value: Any, unread: list[Any] | None = None, within: tuple[int, ...] = ()) -> Any:
    """Objects, which it may show only in part, are added to `unread` for a closer comparison."""
    if type(value) in _PLAIN:
        return value
    if type(value) is float:
        return value if math.isfinite(value) else repr(value)
    if type(value) in _COMMON:
        return to_jsonable_python(value)
    if id(value) in within:
        return _opaque(value)
    within = (*within, id(value))
    if isinstance(value, list | tuple | set | frozenset):
        items = [snapshot(each, unread, within) for each in value]
        return items if isinstance(value, list | tuple) else sorted(items, key=repr)
    if unread is not None and not isinstance(value, Mapping):
        unread.append(value)
        if stated_key_of(value):
            return _opaque(value)
        unread = []  # its members are compared as part of it
    if (members := members_of(value)) is not None:
        return {
            str(name): each if type(each) in _PLAIN else snapshot(each, unread, within)
            for name, each in members.items()
        }
    if hasattr(value, "__next__"):
        return _opaque(value)  # looking at it would use it up
    return to_jsonable_python(value, bytes_mode="hex", fallback=_opaque)


def members_of(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, BaseModel):
        fields = {name: getattr(value, name, None) for name in value.__pydantic_fields__}
        return fields | (value.__pydantic_extra__ or {}) | (value.__pydantic_private__ or {})
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return value if isinstance(value, Mapping) else None


def _opaque(value: Any) -> str:
    return f"<{type(value).__qualname__}>"
