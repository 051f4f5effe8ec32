"""The forms that a value may take, for deciding what a preview may show (see `visibility`).

A type has one form, or a union one for each arm. A form is `hidden` if the finished output might
not show the value as the model wrote it. That depends on validators and serialisers, which `shapes`
leaves out, so this reads Pydantic's core schema directly. A kind of schema that is not listed here
is taken to be hidden.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from dripstone.output.shapes import ANY, Core
from dripstone.output.user_code import may_replace_input, may_replace_value
from dripstone.parsing.values import Json

type Kind = Literal["any", "text", "scalar", "array", "object"]

HIDDEN: Core = {"type": "hidden"}
"""Stands for the schema of a value that is excluded, or that the type would drop."""

_RECORDS = ("model-fields", "typed-dict", "dataclass-args")
_SCHEMA_TYPES: dict[Kind, tuple[str, ...]] = {
    "any": ("any",),
    "text": ("str",),
    "scalar": (
        *("none", "bool", "int", "float", "decimal", "fraction", "complex", "bytes", "literal"),
        *("enum", "date", "time", "datetime", "timedelta", "uuid", "url", "multi-host-url"),
        "function-plain",  # one of Pydantic's own, as for an IP address
    ),
    "array": (
        *("list", "set", "frozenset", "deque", "generator"),
        *("tuple", "named-tuple", "arguments"),
    ),
    "object": ("dict", "frozendict", "ordered-dict", "counter", *_RECORDS),
}
_KINDS = {name: kind for kind, names in _SCHEMA_TYPES.items() for name in names}
_WRAPPERS = {
    *("custom-error", "dataclass", "default", "definitions", "model", "nullable"),
    *("function-after", "function-before", "function-wrap"),
}


@dataclass(frozen=True, eq=False)
class Form:
    kind: Kind
    core: Core
    hidden: bool
    """Whether the type may serialise something other than what was written."""
    config: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def positions(self) -> list[Core]:
        """The schema of each item of an array. The last is for all further items."""
        core = self.core
        if self.kind == "any":
            return [ANY]
        if (named := core.get("fields", core.get("arguments_schema"))) is not None:
            return [*(each["schema"] for each in named), HIDDEN]
        items = core.get("items_schema", ANY)
        if core["type"] != "tuple":
            return [items]
        return items if core.get("variadic_item_index") == len(items) - 1 else [*items, HIDDEN]

    def schemas_at(self, key: str | None) -> list[Core]:
        """The schemas that read this key of an object. None stands for a key of no field."""
        core = self.core
        if self.hidden:
            return [HIDDEN]
        if core["type"] not in _RECORDS:
            return [core.get("values_schema", ANY)]
        if key is not None and key in self.fields_by_key:
            return self.fields_by_key[key]
        extra = core.get("extra_behavior") or self.config.get("extra_fields_behavior")
        serialises_extras = extra == "allow" and core["type"] != "dataclass-args"
        return [core.get("extras_schema", ANY) if serialises_extras else HIDDEN]

    @cached_property
    def fields_by_key(self) -> dict[str, list[Core]]:
        """Through aliases, one key may feed several fields."""
        schemas: dict[str, list[Core]] = {}
        for name, spec in self._fields:
            for key, *deeper in self._paths(name, spec):
                # Under an AliasPath, the key also holds whatever the field does not pick out.
                hidden = deeper or _is_excluded(spec)
                schemas.setdefault(key, []).append(HIDDEN if hidden else spec["schema"])
        for name, _ in self._fields:
            schemas.setdefault(name, [HIDDEN])  # a name in place of its alias is no harmless extra
        return schemas

    @cached_property
    def tags(self) -> dict[str, list[Json]]:
        """The keys of the Literal fields, each with the values that it allows."""
        tags = {}
        for name, spec in self._fields:
            schema, (key, *deeper) = spec["schema"], self._paths(name, spec)[0]
            if schema["type"] == "default" and not may_replace_value(schema):
                schema = schema["schema"]
            if schema["type"] == "literal" and not deeper:
                tags[key] = [getattr(each, "value", each) for each in schema["expected"]]
        return tags

    @property
    def _fields(self) -> list[tuple[str, Core]]:
        fields = self.core["fields"] if self.core["type"] in _RECORDS else {}
        return [*fields.items()] if type(fields) is dict else [(f["name"], f) for f in fields]

    def _paths(self, name: str, spec: Core) -> list[list[Any]]:
        """Where a field is read from, in the order that Pydantic tries."""
        alias = spec.get("validation_alias")
        if not alias or self.config.get("validate_by_alias") is False:
            return [[name]]
        paths = [[alias]] if type(alias) is str else alias if type(alias[0]) is list else [alias]
        return [*paths, [name]] if self.config.get("validate_by_name") else paths


_OPAQUE = Form("any", ANY, hidden=True)


def forms_of(
    core: Core,
    definitions: dict[str, Core],
    hidden: bool = False,
    config: dict[str, Any] | None = None,
) -> list[Form]:
    """The forms of a core schema. Definitions that it meets are added to `definitions`.

    `hidden` and `config` are passed down from the schemas that wrap this one.
    """
    if may_replace_input(core):
        return [_OPAQUE]
    definitions |= {each["ref"]: each for each in core.get("definitions", ())}
    layers, also_applied = _inside(core, definitions)
    if keys := core.get("keys_schema") or core.get("extras_keys_schema"):
        also_applied = [*also_applied, keys]
    hidden = (
        hidden
        or may_replace_value(core)
        or any(form.hidden for each in also_applied for form in forms_of(each, definitions))
    )
    config = core.get("config", config)
    if layers:
        return [form for layer in layers for form in forms_of(layer, definitions, hidden, config)]
    kind = _KINDS.get(core["type"])
    form = Form(kind, core, hidden, config or {}) if kind else _OPAQUE
    if core["type"] in ("named-tuple", "arguments"):  # a NamedTuple is also read from an object
        return [form, Form("object", HIDDEN, hidden=True)]
    return [form]


def _inside(core: Core, definitions: dict[str, Core]) -> tuple[list[Core], list[Core]]:
    """The schemas that this one hands its value to; and others that also run, and may mask it."""
    match core["type"]:
        case "definition-ref":
            return [definitions[core["schema_ref"]]], []
        case "union":
            return [each[0] if type(each) is tuple else each for each in core["choices"]], []
        case "tagged-union":
            return [*core["choices"].values()], []
        case "json-or-python":
            return [core["json_schema"]], []
        case "lax-or-strict":
            return [core["lax_schema"]], [core["strict_schema"]]
        case "chain":
            return core["steps"][:1], core["steps"][1:]
        case "call" if isinstance(core["function"], type):  # a NamedTuple in Pydantic 2.12
            return [core["arguments_schema"]], []
    return [core["schema"]] if core["type"] in _WRAPPERS else [], []


def _is_excluded(spec: Core) -> bool:
    """An InitVar is read but not kept, and a field with init=False is kept but not read."""
    options = ("serialization_exclude", "serialization_exclude_if", "init_only")
    return any(spec.get(option) for option in options) or spec.get("init") is False
