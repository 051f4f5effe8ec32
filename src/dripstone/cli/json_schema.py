"""A JSON Schema as a type.

Its structure becomes a Pydantic core schema, so that previews and repairs work as for any type.
Its rules stay with `jsonschema`, which checks the whole answer against the file as written.
"""

import json
from pathlib import Path
from typing import Any

import jsonschema
import referencing
from pydantic_core import InitErrorDetails, PydanticCustomError, ValidationError
from pydantic_core import core_schema as core

from dripstone.attempts import clip
from dripstone.cli.exits import FileError
from dripstone.errors import ConfigurationError, PromptError
from dripstone.sources.decoding import decode

_SCALARS: dict[str, Any] = {
    "string": core.str_schema(),
    "integer": core.int_schema(),
    "number": core.union_schema([core.int_schema(), core.float_schema()]),
    "boolean": core.bool_schema(),
    "null": core.none_schema(),
}
_STRUCTURE = {"type", "properties", "required", "items", "anyOf", "oneOf", "enum", "const"}
_STRUCTURE |= {"additionalProperties", "prefixItems", "definitions"}


def load_json_schema(source: str) -> Any:
    try:
        schema = json.loads(source if source.startswith("{") else decode(Path(source).read_bytes()))
        if not isinstance(schema, dict) or not schema.keys() & {*_STRUCTURE, "$ref", "allOf"}:
            raise ValueError('it has no "type" or "properties"')
        checker = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        checker.check_schema(schema)
        built = _Builder(schema).build()
    except (OSError, ValueError, PromptError, jsonschema.SchemaError) as error:
        reason = error.cause if isinstance(error, FileError) else getattr(error, "message", error)
        raise ConfigurationError(
            f"{clip(source, 80)} is not a usable JSON Schema: {reason}",
            *getattr(error, "_remedies", ()),
        ) from None
    # With an empty registry, no reference is ever fetched.
    rules = checker(schema, format_checker=checker.FORMAT_CHECKER, registry=referencing.Registry())

    def check(value: Any) -> Any:
        if errors := [*map(_detail, rules.iter_errors(value))]:
            raise ValidationError.from_exception_data("answer", errors)
        return value

    checked = core.definitions_schema(
        core.no_info_after_validator_function(check, built[0]), built[1]
    )
    return type("Record", (), {"__get_pydantic_core_schema__": lambda *_: checked})


def _detail(error: jsonschema.ValidationError) -> InitErrorDetails:
    kind = PydanticCustomError("schema", "{reason}", {"reason": error.message})
    return {"type": kind, "loc": tuple(error.absolute_path), "input": error.instance}


class _Builder:
    def __init__(self, root: dict[str, Any]) -> None:
        self._root = root
        self._names: dict[str, str] = {}
        self._definitions: list[Any] = []

    def build(self) -> tuple[Any, list[Any]]:
        return self._node(self._root), self._definitions

    def _node(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return core.any_schema()
        if "allOf" in node:
            node = self._merged(node)
        # The model is told the rules too, but for those that refer to other parts of the file.
        told = {
            key: value
            for key, value in node.items()
            if key not in _STRUCTURE and key[0] != "$" and '"$ref"' not in json.dumps(value)
        }
        return {**self._structure(node), "metadata": {"pydantic_js_updates": told}}

    def _structure(self, node: dict[str, Any]) -> Any:
        kind = node.get("type") or ("object" if "properties" in node else None)
        values = [node["const"]] if "const" in node else node.get("enum")
        if "$ref" in node:
            return self._reference(node["$ref"])
        if values and not any(isinstance(value, dict | list) for value in values):
            return core.literal_schema(values)
        if isinstance(kind, list):
            return _union([self._structure(node | {"type": each}) for each in kind])
        if kind == "object":
            return self._object(node)
        if kind == "array":
            return core.list_schema(
                self._node(None if "prefixItems" in node else node.get("items"))
            )
        if kind is None and (choices := node.get("anyOf") or node.get("oneOf")):
            return _union([*map(self._node, choices)])
        return _SCALARS.get(str(kind), core.any_schema())

    def _object(self, node: dict[str, Any]) -> Any:
        others = node.get("additionalProperties")
        if not node.get("properties"):
            return core.dict_schema(core.str_schema(), self._node(others))
        fields = {
            name: core.typed_dict_field(self._node(each), required=name in node.get("required", ()))
            for name, each in node["properties"].items()
        }
        is_open = others or node.keys() & {"patternProperties", "anyOf", "oneOf", "if"}
        extra: Any = "allow" if is_open else "forbid" if others is False else "ignore"
        return core.typed_dict_schema(
            fields, extra_behavior=extra, config={"extra_fields_behavior": extra}
        )

    def _merged(self, node: dict[str, Any]) -> dict[str, Any]:
        merged = {key: value for key, value in node.items() if key != "allOf"}
        for part in (each for each in node["allOf"] if isinstance(each, dict)):
            part = self._target(part["$ref"]) if "$ref" in part else part
            part = self._merged(part) if "allOf" in part else part
            properties = part.get("properties", {}) | merged.get("properties", {})
            required = [*part.get("required", ()), *merged.get("required", ())]
            merged = (
                part
                | merged
                | ({"properties": properties, "required": required} if properties else {})
            )
        return merged

    def _reference(self, pointer: str) -> Any:
        if pointer not in self._names:
            name = self._names[pointer] = f"Part{len(self._names)}"
            self._definitions.append({**self._node(self._target(pointer)), "ref": name})
        return core.definition_reference_schema(self._names[pointer])

    def _target(self, pointer: str) -> Any:
        resource = referencing.Resource.opaque(self._root)
        try:
            return referencing.Registry().resolver_with_root(resource).lookup(pointer).contents
        except referencing.exceptions.Unresolvable:
            raise FileError(f"{pointer} is not in this file.", "copy it into $defs") from None


def _union(choices: list[Any]) -> Any:
    others = [choice for choice in choices if choice["type"] != "none"] or choices
    union = others[0] if len(others) == 1 else core.union_schema(others)
    return core.nullable_schema(union) if len(others) < len(choices) else union
