"""The JSON form of a Python type, read from Pydantic's core schema.

Previews, repairs and the step before validation all walk data beside its type. They share this
small picture of it, with wrappers and validators peeled off. Children are built on demand, which
is what lets a type refer to itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic_core import SchemaValidator, to_json

from dripstone.output.traits import EVIDENCE_MARK, Traits
from dripstone.parsing.values import Json, is_empty

type Core = Any

_WRAPPERS = {
    "custom-error": "schema",
    "dataclass": "schema",
    "default": "schema",
    "function-after": "schema",
    "function-before": "schema",
    "function-wrap": "schema",
    "json-or-python": "json_schema",
    "lax-or-strict": "lax_schema",
    "model": "schema",
    "nullable": "schema",
    "call": "arguments_schema",
}
_ARRAYS = {"list", "set", "frozenset", "deque", "generator", "tuple", "named-tuple", "arguments"}
_SCALARS = {
    *("none", "bool", "int", "float", "decimal", "fraction", "complex", "bytes", "literal", "enum"),
    *("date", "time", "datetime", "timedelta", "uuid", "url", "multi-host-url"),
}
ANY: Core = {"type": "any"}


class Shape:
    """Any JSON value, and the base of the other shapes."""

    def __init__(self, shapes: Shapes, core: Core, inner: Core, peeled: Sequence[Core] = ()):
        self.core = core
        """The schema with its wrappers, from which a repair's schema is made."""
        self.inner = inner
        self._shapes = shapes
        kinds = {wrapper["type"] for wrapper in peeled}
        self.nullable = "nullable" in kinds
        self.rewritten = bool(kinds & {"function-before", "function-wrap"})
        """A validator sees the value first, so it may take other forms too."""
        self.has_code = self.rewritten or any(
            layer["type"] == "function-after" or layer.get("post_init") for layer in peeled
        )
        """The user's code runs on the value, so the output may not mirror the JSON."""
        self.sees_siblings = any(
            layer["type"].startswith("function-") and layer["function"]["type"] == "with-info"
            for layer in peeled
        )
        """A validator is given the fields before this one, so the fault may lie with those."""
        marks = (layer.get("metadata", {}).get(EVIDENCE_MARK) for layer in (inner, *peeled[::-1]))
        self.mark: str | None = next(filter(None, marks), None)
        """Whether it is `Copied` or `Inferred`."""

    def narrow(self, value: Json) -> Shape | None:
        """The shape that this value has, if it can be told."""
        return self

    def closest(self, value: Json) -> Shape | None:
        """The same; or, for an object with no telling tag, what all the choices have among them."""
        return self

    def child(self, step: Any) -> Shape | None:
        return self if type(self) is Shape else None

    @property
    def choices(self) -> list[Shape]:
        return [self]

    @cached_property
    def takes_text(self) -> bool:
        return any(type(shape) in (Shape, Text) or shape.rewritten for shape in self.choices)

    @cached_property
    def takes_null(self) -> bool:
        return self.nullable or any(
            each.nullable
            or type(each) is Shape
            or each.inner["type"] == "none"
            or (isinstance(each, Scalar) and None in each.constants)
            for each in self.choices
        )

    def takes_kind_of(self, value: Json) -> bool:
        """Whether an object, an array or a plain value, whichever this is, has a place here."""
        containers: dict[type, tuple[type, ...]] = {dict: (Record, Map), list: (Array,)}
        kinds = containers.get(type(value), (Text, Scalar))
        return self.intercepted or any(type(each) in (Shape, *kinds) for each in self.choices)

    @cached_property
    def intercepted(self) -> bool:
        """Whether this shape, or one of its choices, is `rewritten`."""
        return self.rewritten or any(each.rewritten for each in self.choices)

    @cached_property
    def scalar_kinds(self) -> frozenset[str]:
        return frozenset(each.kind for each in self.choices if isinstance(each, Scalar))

    @cached_property
    def is_moment(self) -> bool:
        """Whether a date or a time is the only thing that a number could be taken for."""
        return bool(self.scalar_kinds & {"date", "datetime", "time"}) and not (
            self.scalar_kinds & {"int", "float", "decimal"}
            or any(type(each) in (Shape, Text) for each in self.choices)
        )

    @property
    def traits(self) -> Traits:
        return self._shapes.traits

    @cached_property
    def validator(self) -> SchemaValidator:
        """For this part of the type alone. A lazy iterable is validated at once, as a list."""
        core = self.inner | {"type": "list"} if self.inner["type"] == "generator" else self.core
        return SchemaValidator(self._shapes.with_definitions(core))


class Text(Shape):
    pass


class Scalar(Shape):
    """A number, date, enum or the like, which means nothing until it is whole."""

    @cached_property
    def kind(self) -> str:
        return str(self.inner["type"])

    @property
    def _members(self) -> list[Any]:
        return self.inner.get("expected") or self.inner.get("members") or []

    @cached_property
    def constants(self) -> list[Json]:
        return [getattr(member, "value", member) for member in self._members]

    def convert(self, value: Json) -> Any:
        """The real type, made without constraints or any code of the user's. Raises ValueError."""
        if self.constants:
            return self._members[self.constants.index(value)]
        return self._validator.validate_json(to_json(value))

    @cached_property
    def _validator(self) -> SchemaValidator:
        bare: Core = {"type": self.kind}
        return SchemaValidator(bare)


class Array(Shape):
    @cached_property
    def positions(self) -> list[Shape]:
        """The shape of each position of a tuple; or the one shape of every item."""
        inner = self.inner
        if named := inner.get("fields") or inner.get("arguments_schema"):
            return [self._shapes.of(field["schema"]) for field in named]
        items = inner.get("items_schema") or ANY
        return [self._shapes.of(core) for core in (items if type(items) is list else [items])]

    @property
    def fixed(self) -> bool:
        tuples = ("tuple", "named-tuple", "arguments")
        return self.inner["type"] in tuples and "variadic_item_index" not in self.inner

    def child(self, step: Any) -> Shape | None:
        return self.positions[min(step, len(self.positions) - 1)] if type(step) is int else None


class Map(Shape):
    def child(self, step: Any) -> Shape:
        return self._shapes.of(self.inner.get("values_schema") or ANY)


@dataclass(frozen=True)
class Field:
    name: str
    keys: tuple[str, ...]
    """The JSON keys that it is read from, the one in the schema first."""
    shape: Shape
    required: bool
    core: Core = None
    """Pydantic's schema of the field, with its description and how it is serialised."""

    nested: tuple[tuple[str | int, ...], ...] = ()
    """Its `AliasPath`s. The schema cannot express them, and shows the field under its name."""

    def key_in(self, value: dict[str, Json]) -> str:
        return next((key for key in self.keys if key in value), self.keys[0])


class Record(Shape):
    """A model, dataclass or TypedDict."""

    def __init__(self, shapes: Shapes, core: Core, inner: Core, peeled: Sequence[Core] = ()):
        super().__init__(shapes, core, inner, peeled)
        self._config: dict[str, Any] = {}
        for layer in (*peeled, inner):
            self._config = layer.get("config", self._config)

    @cached_property
    def fields(self) -> dict[str, Field]:
        fields = self.inner["fields"]
        pairs = fields.items() if type(fields) is dict else [(f["name"], f) for f in fields]
        return {name: self._field(name, field) for name, field in pairs}

    def _field(self, name: str, field: Core) -> Field:
        alias = field.get("validation_alias") or name
        paths = [[alias]] if type(alias) is str else alias if type(alias[0]) is list else [alias]
        keys = [path[0] for path in paths if len(path) == 1] or [name]
        nested = tuple(tuple(path) for path in paths if len(path) > 1)
        if self._config.get("validate_by_alias") is False:
            keys = [name]
        elif self._config.get("validate_by_name"):
            keys.append(name)
        required = field.get("required", True) and field["schema"]["type"] != "default"
        shape = self._shapes.of(field["schema"])
        return Field(name, tuple(dict.fromkeys(keys)), shape, required, field, nested)

    @cached_property
    def by_key(self) -> dict[str, Field]:
        return {key: field for field in self.fields.values() for key in field.keys}

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(self.by_key) | {path[0] for _, path in self.alias_paths}

    @cached_property
    def alias_paths(self) -> list[tuple[Field, Any]]:
        return [(field, path) for field in self.fields.values() for path in field.nested]

    @property
    def keeps_extras(self) -> bool:
        return self._config.get("extra_fields_behavior") == "allow"

    @cached_property
    def takes_any_keys(self) -> bool:
        """Whether an object with none of the fields can still be a true answer."""
        required = any(field.required for field in self.fields.values())
        return (self.rewritten and required) or not self.fields

    def child(self, step: Any) -> Shape | None:
        if field := self.by_key.get(step):
            return field.shape
        return (
            self._shapes.of(self.inner.get("extras_schema") or ANY) if self.keeps_extras else None
        )


class Choice(Shape):
    """A union."""

    @cached_property
    def choices(self) -> list[Shape]:
        listed = self.inner["choices"]
        cores = listed.values() if type(listed) is dict else listed
        shapes = [self._shapes.of(core[0] if type(core) is tuple else core) for core in cores]
        return list(dict.fromkeys(choice for shape in shapes for choice in shape.choices))

    def _of(self, *kinds: type[Shape]) -> list[Any]:
        return [shape for shape in self.choices if type(shape) in kinds]

    @cached_property
    def _tags(self) -> list[tuple[Record, list[Field]]]:
        """Each record with the fields that are a constant in all, if those tell them apart."""
        records: list[Record] = self._of(Record)
        if len(records) < 2 or self._of(Map, Shape):
            return []
        constants = [
            {n: s.constants for n, f in r.fields.items() if isinstance(s := f.shape, Scalar)}
            for r in records
        ]
        names = [
            name
            for name, first in constants[0].items()
            if all(each.get(name) for each in constants)
            and any(each[name] != first for each in constants)
        ]
        return [(r, [r.fields[name] for name in names]) for r in records] if names else []

    def rivals(self, value: Json) -> list[Shape]:
        """The choices that are containers of this value's kind, unless its tags rule them out."""
        if type(value) is dict:
            return [*self.tagged(value)] if self._tags else self._of(Record, Map, Shape)
        return self._of(Array, Shape) if type(value) is list else []

    def arm_for(self, value: dict[str, Json]) -> Shape | None:
        """The choice that has a place for all of the object's values, if only one has."""
        given = {key for key, member in value.items() if not is_empty(member)}
        arms = [arm for arm in self.rivals(value) if type(arm) is not Record or given <= arm.keys]
        return arms[0] if len(arms) == 1 else None

    def tagged(self, value: Json) -> list[Record]:
        """The records that the tags in this object leave possible."""
        return [
            record
            for record, tags in self._tags
            if all(
                value[key] in tag.shape.constants  # type: ignore[attr-defined]
                for tag in tags
                if (key := tag.key_in(value)) in value
            )
        ]

    def narrow(self, value: Json) -> Shape | None:
        if type(value) is list:
            return self._as_array
        if type(value) is not dict:
            return self
        if self._tags:
            records = self.tagged(value)
            return records[0] if len(records) == 1 else None
        return self.as_object

    def closest(self, value: Json) -> Shape | None:
        return self.narrow(value) or (self.as_object if type(value) is dict else None)

    @cached_property
    def as_object(self) -> Shape | None:
        """What the choices that are objects have among them."""
        if self._of(Shape):
            return self._shapes.of(ANY)
        objects = self._of(Record, Map)
        if len(objects) < 2:
            return next(iter(objects), None)
        if self._of(Map):
            values = [shape.inner.get("values_schema") or ANY for shape in objects]
            return self._shapes.of({"type": "dict", "values_schema": _union(values)})
        merged = Record(self._shapes, self.core, {"fields": {}})
        for name in dict.fromkeys(name for record in objects for name in record.fields):
            same = [record.fields[name] for record in objects if name in record.fields]
            keys = tuple(dict.fromkeys(key for field in same for key in field.keys))
            nested = tuple(path for field in same for path in field.nested)
            shape = self._shapes.of(_union([field.shape.core for field in same]))
            merged.fields[name] = Field(
                name, keys, shape, all(field.required for field in same), None, nested
            )
        return merged

    @cached_property
    def _as_array(self) -> Shape | None:
        arrays = self._of(Array, Shape)
        if len(arrays) < 2:
            return next(iter(arrays), None)
        items = [item.core for shape in arrays for item in getattr(shape, "positions", [shape])]
        return self._shapes.of({"type": "list", "items_schema": _union(items)})


def _union(cores: list[Core]) -> Core:
    return cores[0] if len(cores) == 1 else {"type": "union", "choices": cores}


class Shapes:
    """The shapes within one type."""

    def __init__(self, core: Core) -> None:
        self.definitions: dict[str, Core] = {}
        self._known: dict[int, Shape] = {}  # each shape holds its core, so ids stay unique
        self.root = self.of(core)
        self.traits = Traits(core)

    def of(self, core: Core) -> Shape:
        shape = self._known.get(id(core))
        if shape is None:
            shape = self._known[id(core)] = self._build(core)
        return shape

    def with_definitions(self, core: Core) -> Core:
        """A part of the type as a schema that stands on its own."""
        if core["type"] == "definitions":
            return core
        if core.get("ref") in self.definitions:
            core = {"type": "definition-ref", "schema_ref": core["ref"]}
        return {"type": "definitions", "schema": core, "definitions": [*self.definitions.values()]}

    def _build(self, core: Core) -> Shape:
        peeled, inner = [], core
        while (deeper := self._peel(inner)) is not None:
            peeled.append(inner)
            inner = deeper
        kind, build = inner["type"], Shape
        if kind in ("model-fields", "typed-dict", "dataclass-args"):
            build = Record
        elif kind in ("union", "tagged-union"):
            build = Choice
        elif kind in ("dict", "frozendict", "ordered-dict", "counter"):
            build = Map
        elif kind in ("str", "json"):
            build = Text
        elif kind in _ARRAYS:
            build = Array
        elif kind in _SCALARS:
            build = Scalar
        return build(self, core, inner, peeled)

    def _peel(self, core: Core) -> Core | None:
        kind = core["type"]
        if kind == "definitions":
            self.definitions |= {each["ref"]: each for each in core["definitions"]}
            return core["schema"]
        if kind == "definition-ref":
            return self.definitions[core["schema_ref"]]
        if kind == "chain":
            return core["steps"][0]
        return core[_WRAPPERS[kind]] if kind in _WRAPPERS else None


ANYTHING = Shapes(ANY).root
