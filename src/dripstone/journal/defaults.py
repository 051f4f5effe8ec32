"""Gives a stored output back the defaults that were generated for it, and nothing else.

Validating a stored answer again would give `id: UUID = Field(default_factory=uuid4)` a new value.
All other values are today's, so that a validator which has since been corrected takes effect.
"""

import dataclasses
from collections import defaultdict, deque
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, PydanticUserError, TypeAdapter

from dripstone.journal.snapshot import members_of, snapshot
from dripstone.parsing.values import spelling

# These give an empty value for a validator to fill in. What the field holds is then today's work.
_PLACEHOLDERS = (str, bytes, int, float, bool, Decimal)


def restore_generated(value: Any, stored: Any, written: set[str]) -> None:
    """In place. `stored` is the snapshot of the output as it first was, and `written` has the
    spellings of the values that the model wrote."""
    if isinstance(value, list | tuple) and type(stored) is list:
        for item, old in _paired(value, stored):
            restore_generated(item, old, written)
    elif type(stored) is dict and (members := members_of(value)) is not None:
        generated = _generated(value)
        for name, member in [*members.items()]:
            if str(name) not in stored:
                continue
            old = stored[str(name)]
            # A dataclass does not say which fields the model gave, so their values have to.
            was_given = not isinstance(value, BaseModel) and spelling(old) in written
            if name in generated and type(old) not in (dict, list) and not was_given:
                _set_back(value, name, member, old)
            else:
                restore_generated(member, old, written)


def _generated(value: Any) -> set[str]:
    """The attributes that a factory filled, unless it derives them from the other fields."""
    fields: dict[str, Any]
    if isinstance(value, BaseModel):
        fields = {**type(value).model_fields, **value.__private_attributes__}
        given = value.model_fields_set
    elif dataclasses.is_dataclass(value):
        fields = getattr(value, "__pydantic_fields__", None) or value.__dataclass_fields__
        given = set()
    else:
        return set()
    return {
        name
        for name, field in fields.items()
        if callable(field.default_factory)
        and field.default_factory not in _PLACEHOLDERS
        and name not in given
        and not getattr(field, "default_factory_takes_validated_data", False)
    }


def _set_back(owner: Any, name: str, fresh: Any, stored: Any) -> None:
    with suppress(ValueError, PydanticUserError):  # a type that JSON cannot hold keeps a new value
        old = TypeAdapter(type(fresh)).validate_python(stored)
        if snapshot(fresh) != stored == snapshot(old):
            private = getattr(owner, "__pydantic_private__", None) or {}
            if name in private:
                private[name] = old
            else:
                object.__setattr__(owner, name, old)  # it may be frozen


def _paired(items: Any, stored: list[Any]) -> list[tuple[Any, Any]]:
    """By their other values where those are unchanged, since today's validator may sort them."""
    names = {name for item in items for name in _generated(item)}

    def rest(state: Any) -> str:
        is_object = isinstance(state, Mapping)
        return repr({k: state[k] for k in state if k not in names} if is_object else state)

    waiting: dict[str, deque[int]] = defaultdict(deque)
    for at, old in enumerate(stored):
        waiting[rest(old)].append(at)
    equals = (waiting.get(rest(snapshot(item))) for item in items)
    places = [equal.popleft() if equal else None for equal in equals]
    free = set(range(len(stored))) - set(places) if len(items) == len(stored) else set()
    places = [at if place is None and at in free else place for at, place in enumerate(places)]
    return [(item, stored[at]) for item, at in zip(items, places, strict=True) if at is not None]
