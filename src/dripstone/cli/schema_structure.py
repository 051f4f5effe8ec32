"""A JSON Schema's structure as a Pydantic core schema, from which the model's schema is made.

Journals are keyed by that schema, so a change in what a file gives here orphans stored results.
"""

import json
from typing import Any

from pydantic_core import core_schema as core

from dripstone.cli.schema_merging import (
    DECLARING,
    FORMS,
    MARK,
    NAMED,
    OPEN,
    Merger,
    Node,
    combined,
    kind_of,
    required_of,
)
from dripstone.output.traits import EVIDENCE_MARK

_SCALARS: dict[str, Any] = {
    "string": core.str_schema(),
    "integer": core.int_schema(),
    "number": core.union_schema([core.int_schema(), core.float_schema()]),
    "boolean": core.bool_schema(),
    "null": core.none_schema(),
}
_STRUCTURE = {"type", "properties", "required", "items", "anyOf", "oneOf", "enum", "const"}
_STRUCTURE |= {"additionalProperties", "prefixItems", "additionalItems", "definitions"}
_OPENING = {"patternProperties", "anyOf", "oneOf", "if", OPEN}
# Merging can multiply a recursive schema without end. Past these, a value is left undescribed.
_MOST_NODES, _MOST_DEPTH = 20_000, 40


def structure_of(schema: Node) -> tuple[Any, list[Any]]:
    """The core schema, and the definitions that it refers to."""
    builder = _Builder(Merger(schema))
    return builder.node(schema), builder.definitions


class _Builder:
    """Turns schema nodes into core schemas. A `$ref` or a cycle becomes a named definition."""

    def __init__(self, merger: Merger) -> None:
        self._merger = merger
        self._names: dict[str, str] = {}
        self._begun: list[Node] = []
        self._count = 0
        self.definitions: list[Any] = []

    def node(self, node: Any) -> Any:
        self._count += 1
        if type(node) is not dict or self._count > _MOST_NODES or len(self._begun) > _MOST_DEPTH:
            return core.any_schema()
        merged = self._merger.merged(node)
        if node.keys() & (DECLARING - {"type"}) == {"$ref"}:
            target = self._merger.targets[node["$ref"]]
            return _with_rules_told(node, self._reference(node["$ref"], target))
        if node in self._begun:  # merging has led back to a node that is still being built
            return self._reference(json.dumps(node), node)
        self._begun.append(node)
        built = _with_rules_told(merged, self._structure(merged))
        self._begun.pop()
        return built

    def _reference(self, key: str, target: Any) -> Any:
        if key not in self._names:
            name = self._names[key] = f"Part{len(self._names)}"
            outer, self._begun = self._begun, []
            self.definitions.append({**self.node(target), "ref": name})
            self._begun = outer
        return core.definition_reference_schema(self._names[key])

    def _structure(self, node: Node) -> Any:
        kind = kind_of(node)
        values = [node["const"]] if "const" in node else node.get("enum")
        if values and not any(isinstance(value, dict | list) for value in values):
            return core.literal_schema(values)
        if isinstance(kind, list):
            return _union([self._structure(node | {"type": each}) for each in kind])
        if kind == "object":
            return self._object(node)
        if kind == "array":
            return self._array(node)
        if kind is None and (choices := node.get("anyOf") or node.get("oneOf")):
            union = _union([*map(self.node, choices)])
            arms = map(self._merger.merged, choices)
            kinds = [kind_of(arm) for arm in arms if not arm.keys() & {"const", "enum"}]
            if sum(str(each) not in _SCALARS for each in kinds) > 1:
                # Under a before validator, Dripstone does not hold a value to one arm's keys.
                return core.no_info_before_validator_function(lambda value: value, union)
            return union
        return _SCALARS.get(str(kind), core.any_schema())

    def _array(self, node: Node) -> Any:
        first, rest = node.get("prefixItems"), node.get("items")
        if type(rest) is list:  # a tuple, as drafts before 2020 write it
            first, rest = rest, node.get("additionalItems")
        if not first:
            return core.list_schema(self.node(rest))
        positions = [*map(self.node, first if rest is False else [*first, rest])]
        return core.tuple_schema(
            positions,
            variadic_item_index=None if rest is False else len(first),
            metadata={"pydantic_js_updates": {"minItems": 0}},
        )

    def _object(self, node: Node) -> Any:
        others = node.get("additionalProperties", node.get("unevaluatedProperties") or None)
        patterns = [*node.get("patternProperties", {}).values()]
        # Patterns are told as they are written, unless they refer to other parts of the file.
        is_told = type(others) is not dict and '"$ref"' not in json.dumps(patterns)
        options = [each for each in ([others] if is_told else [*patterns, others]) if each]
        extras = combined("anyOf", options) if options else None
        required = required_of(node)
        declared = node.get("properties", {})
        named = {name: extras for name in (*required, *node.get(NAMED, ())) if name not in declared}
        if not declared and not named:
            return core.dict_schema(core.str_schema(), self.node(extras))
        fields = {
            name: core.typed_dict_field(self.node(each), required=name in required)
            for name, each in (declared | named).items()
        }
        invites = others == {} or not declared or node.keys() & _OPENING
        is_open = options or patterns or (invites and others is not False)
        extra: Any = "allow" if is_open else "forbid" if others is False else "ignore"
        return core.typed_dict_schema(
            fields,
            extras_schema=self.node(extras) if type(extras) is dict else None,
            extra_behavior=extra,
            config={"extra_fields_behavior": extra},
        )


def _with_rules_told(node: Node, built: Any) -> Any:
    """The core schema with the node's rules, such as `minimum`, in the schema that the model sees.

    Rules that refer to other parts of the file are left out, since those parts are not sent.
    """
    told = {
        key: _unmarked(value)
        for key, value in node.items()
        if key not in _STRUCTURE and key[:1] != "$" and '"$ref"' not in json.dumps(value)
    }
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if type(told.get(flag)) is bool and told.pop(flag) and bound in told:  # draft 4's form
            told[flag] = told.pop(bound)
    notes = []
    if "patternProperties" in node and "patternProperties" not in told:
        notes.append(f"Further keys match: {' or '.join(node['patternProperties'])}")
    if all(forms := node.get(FORMS, [[]])):
        notes.append(f"Give at least one of these sets of keys: {json.dumps(forms)}")
    if notes:
        told["description"] = "\n".join([told.get("description", ""), *notes]).strip()
    own = (
        built.get("metadata", {}).get("pydantic_js_updates", {}) if built["type"] == "tuple" else {}
    )
    metadata = {"pydantic_js_updates": own | told}
    if mark := built.get("metadata", {}).get(EVIDENCE_MARK, node.get(MARK)):
        metadata[EVIDENCE_MARK] = mark
    return {**built, "metadata": metadata}


def _unmarked(value: Any) -> Any:
    """A rule without the evidence marks in any schemas that it holds, as `then` does."""
    if type(value) is dict:
        return {key: _unmarked(each) for key, each in value.items() if key != MARK}
    return [*map(_unmarked, value)] if type(value) is list else value


def _union(choices: list[Any]) -> Any:
    others = [choice for choice in choices if choice["type"] != "none"] or choices
    union = others[0] if len(others) == 1 else core.union_schema(others)
    return core.nullable_schema(union) if len(others) < len(choices) else union
