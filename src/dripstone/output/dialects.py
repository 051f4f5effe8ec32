"""Rewrites a JSON Schema into what a provider accepts.

A rewrite may allow more than the type does, never less: what it takes out goes into the
description, and validation enforces it. A schema that strict mode cannot hold is marked loose.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dripstone.model import Capabilities, Schema
from dripstone.output.references import Node, resolved, target_name

_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
_COUNTS = {"minItems", "maxItems"}
_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
_STRUCTURE = {"type", "properties", "required", "additionalProperties", "items", "anyOf", "$ref"}
_NOISE = {"title", "discriminator", "deprecated", "readOnly", "writeOnly", "$schema", "$id"}
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


@dataclass(frozen=True)
class Dialect:
    """The part of JSON Schema that one provider accepts."""

    keywords: set[str]
    formats: set[str]
    bad_pattern: str = r"\(\?"
    """Matches the regular expressions that it cannot compile."""
    bad_literal: str = r"(?!)"
    """Matches the strings that strict mode refuses as an enum's value or a property's name."""
    closed: bool = True
    """Whether its strict mode needs every key and type declared, and so has no dicts or `Any`."""
    all_required: bool = False
    """Whether strict mode needs every property required. An optional one is then made nullable."""
    recursion: bool = True
    most: tuple[tuple[str, int], ...] = ()
    """Strict mode's limits, by the names under which `_Rewrite.used` counts."""


_OPENAI_LIMITS = (("properties", 5000), ("depth", 10), ("enum", 1000), ("characters", 120_000))
DIALECTS = {
    "openai": Dialect(
        {"enum", "const", "pattern", "format", "minLength", "maxLength", *_BOUNDS, *_COUNTS},
        _FORMATS,
        r"\(\?(?!:)",
        bad_literal=r'["\x00-\x1f]',
        all_required=True,
        most=(*_OPENAI_LIMITS, ("long enum", 0)),
    ),
    # llama.cpp drops the whole schema, with no error, over a class such as \d or a loose end.
    "compatible": Dialect(
        {"enum", "const", "pattern", "format", *_BOUNDS, *_COUNTS},
        _FORMATS,
        r"\(\?|\\[A-Za-z0-9]|\A[^^]|[^$]\Z|[*+?}]\?|.\^(?<!\[\^)|\$.",
        all_required=True,
        most=_OPENAI_LIMITS,
    ),
    "anthropic": Dialect(
        {"enum", "const", "pattern", "format", "default"},
        _FORMATS | {"uri"},
        r"\(\?(?!:)|\\[1-9bB]|\{\d*,?\d{3,}",
        recursion=False,
        most=(("optional", 24), ("unions", 16), ("schemas", 20)),
    ),
    # Gemini documents `minItems` and `maxItems`, but they draw on a budget that it does not state,
    # and a request that overdraws it gets a 400 with no reason.
    "gemini": Dialect(
        {"enum", "format", "minimum", "maximum", "prefixItems"},
        {"date-time", "date", "time"},
        closed=False,
    ),
}


class Translator:
    """Translates the schemas of one request together, as Anthropic's limits are on their sum."""

    def __init__(self, capabilities: Capabilities) -> None:
        self._dialect = DIALECTS.get(capabilities.dialect)
        self._inline = not capabilities.schema_refs
        self._used: Counter[str] = Counter()

    def translate(
        self, name: str, schema: Node, description: str = "", strict: bool = True
    ) -> Schema:
        schema = resolved(schema, schema.get("$defs", {}))
        if self._inline:
            schema = _inline_all(schema)
        dialect = self._dialect
        if dialect is None:
            return Schema(name, schema, False, description)
        if strict and dialect.closed:
            rewrite = _Rewrite(dialect, schema, strict=True)
            used = rewrite.used if dialect.all_required else rewrite.used + self._used
            if rewrite.fits and all(used[what] <= most for what, most in dialect.most):
                self._used = used
                return Schema(name, rewrite.result, True, description)
        return Schema(name, _Rewrite(dialect, schema, strict=False).result, False, description)


def nulls_omit(schema: Schema, capabilities: Capabilities) -> bool:
    """Whether this schema has null stand for a field that is left out."""
    return schema.strict and DIALECTS[capabilities.dialect].all_required


def in_envelope(schema: Node, key: str) -> Node:
    """The schema of an object that holds this value under `key`."""
    inner = {name: value for name, value in schema.items() if name != "$defs"}
    envelope = {"type": "object", "properties": {key: inner}, "required": [key]}
    return envelope | ({"$defs": schema["$defs"]} if "$defs" in schema else {})


class _Rewrite:
    """One schema in a dialect.

    `result` is the new schema, `fits` says whether strict mode can express it, and `used` counts
    what it takes of the dialect's limits.
    """

    def __init__(self, dialect: Dialect, schema: Node, strict: bool) -> None:
        self._dialect, self._strict = dialect, strict
        self._definitions: dict[str, Node] = schema.get("$defs", {})
        self._recursive = _recursive(self._definitions)
        self._depths: dict[str, int] = {}
        self.fits = dialect.recursion or not self._recursive
        self.used = Counter(schemas=1, depth=self._depth(schema))
        self.result = self._node({key: value for key, value in schema.items() if key != "$defs"})
        if self._definitions:
            self.result["$defs"] = {
                name: self._node(node, name) for name, node in self._definitions.items()
            }

    def _node(self, source: Node | bool, within: str = "") -> Node:
        rest = dict(source) if isinstance(source, dict) else {}
        notes = [rest.pop("description")] if rest.get("description") else []
        self._generalise(rest, notes)
        node = {key: rest.pop(key) for key in list(rest) if key in _STRUCTURE}
        for key, value in rest.items():
            if self._keeps(key, value):
                node[key] = value
            elif key not in _NOISE and (key, value) != ("default", None):
                notes.append(f"{key}: {json.dumps(value, ensure_ascii=False)}")
        for key in node.keys() & {"anyOf", "prefixItems"}:
            node[key] = [self._node(choice, within) for choice in node[key]]
        if node.get("type") == "array" and "prefixItems" not in node:
            node["items"] = self._node(node.get("items", True), within)
        if node.get("type") == "object":
            self._object(node, within)
        self.fits &= bool(node.keys() & {"type", "anyOf", "$ref"})
        self._count(node)
        if notes:
            node["description"] = "\n".join(notes)
        if "$ref" in node and len(node) > 1:
            node["anyOf"] = [{"$ref": node.pop("$ref")}]
        return node

    def _generalise(self, node: Node, notes: list[str]) -> None:
        """Restate keywords that the dialect lacks, such as `oneOf`, in looser ones that it has."""
        if "oneOf" in node:
            node["anyOf"] = node.pop("oneOf")
        if "const" in node and "const" not in self._dialect.keywords:
            node["enum"] = [node.pop("const")]
        if "type" not in node and (values := node.get("enum")) and self._keeps("enum", values):
            kinds = dict.fromkeys(map(type, node.pop("enum")))
            node["anyOf"] = [
                {"type": _JSON_TYPES[kind], "enum": [v for v in values if type(v) is kind]}
                for kind in kinds
            ]
        if "prefixItems" in node and "prefixItems" not in self._dialect.keywords:
            positions = node.pop("prefixItems")
            notes.append(f"items in this order: {json.dumps(positions, ensure_ascii=False)}")
            positions = [*positions, node["items"]] if node.get("items") else positions
            distinct = [each for at, each in enumerate(positions) if each not in positions[:at]]
            node["items"] = distinct[0] if len(distinct) == 1 else {"anyOf": distinct}
        if patterns := node.pop("patternProperties", None):
            notes.append(f"keys match: {' or '.join(patterns)}")
            node["additionalProperties"] = {"anyOf": list(patterns.values())}
        if "$ref" in node.get("propertyNames", ()):
            node["propertyNames"] = resolved(node["propertyNames"], self._definitions)

    def _keeps(self, key: str, value: Any) -> bool:
        """Whether the dialect accepts this keyword with this value."""
        dialect = self._dialect
        if key == "minItems" and value <= 1:
            return True
        if key not in dialect.keywords:
            return False
        if key in ("enum", "const"):
            scalars = _JSON_TYPES if dialect.closed else (str, int, float)
            values = value if key == "enum" else [value]
            return all(type(each) in scalars and self._can_spell(each) for each in values)
        if key == "pattern":
            return not re.search(dialect.bad_pattern, value)
        return key != "format" or value in dialect.formats

    def _can_spell(self, value: Any) -> bool:
        is_checked = self._strict and type(value) is str
        return not (is_checked and re.search(self._dialect.bad_literal, value))

    def _object(self, node: Node, within: str) -> None:
        originals: dict[str, Node] = node.get("properties", {})
        required = list(node.get("required", ()))
        others = node.get("additionalProperties", "properties" not in node)
        properties = {name: self._node(each, within) for name, each in originals.items()}
        if "properties" in node:
            node["properties"] = properties
        self.fits &= all(map(self._can_spell, properties))
        if others is not False:
            self.fits = False
            node["additionalProperties"] = others is True or self._node(others, within)
        elif self._strict:
            node["additionalProperties"] = False
        optional = [name for name in properties if name not in required]
        self.used.update(properties=len(properties), optional=len(optional))
        self.used["characters"] += sum(map(len, properties))
        if self._strict and self._dialect.all_required:
            node["required"] = list(properties)
            for name in optional:
                properties[name] = _or_null(properties[name])
        elif not self._dialect.closed and within in self._recursive:
            # Gemini follows a cycle only through a property that is not required.
            node["required"] = [n for n in required if not self._recursive & _refs(originals[n])]

    def _count(self, node: Node) -> None:
        values = node.get("enum", ())
        characters = sum(len(str(value)) for value in values)
        self.used.update(unions=int("anyOf" in node), enum=len(values), characters=characters)
        self.used["long enum"] += len(values) > 250 and characters > 15_000

    def _depth(self, node: Node) -> int:
        if "$ref" in node:
            name = target_name(node)
            if name not in self._depths:
                self._depths[name] = 0  # a cycle counts once
                self._depths[name] = self._depth(self._definitions[name])
            return self._depths[name]
        return (node.get("type") == "object") + max(map(self._depth, _children(node)), default=0)


def _or_null(node: Node) -> Node:
    outer = {"description": node.pop("description")} if "description" in node else {}
    choices = node["anyOf"] if node.keys() == {"anyOf"} else [node]
    if not any(choice.get("type") == "null" for choice in choices):
        choices = [*choices, {"type": "null"}]
    return {"anyOf": choices, **outer}


def _children(node: Node) -> Iterator[Node]:
    single = (node.get(key) for key in ("items", "additionalProperties", "propertyNames"))
    yield from (child for child in single if isinstance(child, dict))
    for key in ("properties", "patternProperties", "anyOf", "oneOf", "allOf", "prefixItems"):
        children = node.get(key, ())
        listed = children.values() if isinstance(children, dict) else children
        yield from (child for child in listed if isinstance(child, dict))


def _refs(node: Node) -> set[str]:
    own = {target_name(node)} if "$ref" in node else set()
    return own.union(*map(_refs, _children(node)))


def _reachable(node: Node, definitions: dict[str, Node]) -> set[str]:
    seen: set[str] = set()
    pending = _refs(node)
    while pending:
        seen |= pending
        pending = set().union(*(_refs(definitions[name]) for name in pending)) - seen
    return seen


def _recursive(definitions: dict[str, Node]) -> set[str]:
    return {name for name, node in definitions.items() if name in _reachable(node, definitions)}


def _inline_all(schema: Node) -> Node:
    """The schema with each `$ref` replaced by its target, except where that would never end."""
    root = json.loads(json.dumps(schema))
    definitions = root.pop("$defs", {})
    recursive = _recursive(definitions)

    def inline(node: Node) -> None:
        while "$ref" in node and (name := target_name(node)) not in recursive:
            del node["$ref"]
            node.update(definitions[name] | node)
        for child in _children(node):
            inline(child)

    kept = {name: definitions[name] for name in sorted(recursive)}
    for node in (root, *kept.values()):
        inline(node)
    return dict(root, **({"$defs": kept} if kept else {}))
