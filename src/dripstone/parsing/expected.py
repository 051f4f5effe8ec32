"""What an answer looks like from the outside, to tell it from other JSON in the reply."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from dripstone.parsing.values import Json

_SCHEMA_KEYS = frozenset(
    {"$defs", "$schema", "additionalProperties", "description", "properties", "required"}
    | {"title", "type"}
)
_CALL_KEYS = ("id", "name", "type")


class Fit(IntEnum):
    NONE = 0
    WEAK = 1
    """It could be the answer, but prose has such things too: `[1]`, `{}`."""
    STRONG = 2


@dataclass(frozen=True, kw_only=True)
class Expected:
    keys: frozenset[str] = frozenset()
    """The field names, if the answer can be an object with fields."""
    any_object: bool = False
    array: bool = False
    text: bool = False
    envelope: str | None = None
    """The key under which an answer that is not an object was asked for."""
    item_keys: frozenset[str] = frozenset()
    repair_keys: frozenset[str] = frozenset()
    """The keys of the correction that was asked for, if one was."""
    nulls_omit: bool = False
    """Whether the schema offered null in place of leaving a field out."""

    @cached_property
    def telling_keys(self) -> frozenset[str]:
        envelope = {self.envelope} if self.envelope else set()
        return self.keys | self.item_keys | self.repair_keys | envelope

    def fit(self, value: Json) -> Fit:
        """How much a value, whole or not, resembles the answer."""
        if type(value) is dict:
            if not value:
                return Fit.WEAK if self.keys or self.any_object else Fit.NONE
            known = self.any_object or not value.keys().isdisjoint(self.telling_keys)
            return Fit.STRONG if known and not is_not_data(value, self.telling_keys) else Fit.NONE
        if type(value) is list:
            if value and type(value[0]) is dict and self.fit(value[0]) is Fit.STRONG:
                return Fit.STRONG
            return Fit.WEAK if self.array else Fit.NONE
        return Fit.WEAK if self.text else Fit.NONE

    def can_start(self, value: Json) -> bool:
        """Whether a value of this kind is worth showing before anything is known of it."""
        return not self.repair_keys and self.fit(type(value)()) is Fit.WEAK

    def is_envelope(self, value: Json) -> bool:
        if type(value) is not dict or self.envelope not in value:
            return False
        # An item may have a field of the envelope's name. Its other fields give it away.
        return self.envelope not in self.item_keys or len(self.item_keys & value.keys()) == 1

    def is_row(self, value: Json) -> bool:
        """Whether this is one item on its own, as in JSON Lines."""
        return (
            type(value) is dict
            and not self.repair_keys
            and not value.keys().isdisjoint(self.item_keys)
            and not self.is_envelope(value)
        )

    def may_be_repair(self, value: Json) -> bool:
        return bool(self.repair_keys) and type(value) is dict and value.keys() <= self.repair_keys

    def unwrap(self, value: Json) -> Json:
        return value[self.envelope] if self.is_envelope(value) else value


def is_not_data(value: dict[str, Json], fields: frozenset[str]) -> bool:
    """Whether an object is the schema for these fields, or a tool call written out as text."""
    for key in ("arguments", "parameters"):
        if (
            type(value.get(key)) is dict
            and key not in fields
            and value.keys() <= {key, *_CALL_KEYS}
        ):
            return not fields.isdisjoint(value[key])
    properties = value.get("properties")
    if type(properties) is not dict or not value.keys() <= _SCHEMA_KEYS:
        return False
    if "properties" in fields:
        return properties.keys() == fields
    return not fields.isdisjoint(properties)
