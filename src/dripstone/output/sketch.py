"""The outline of an answer. Shown only a schema, a small model tends to repeat the schema."""

import json
from typing import Any

from dripstone.output.references import Node, resolved

MAX_DEPTH = 3
MAX_KEYS = 12
NULLS = "Use null for what the source does not give. Do not guess, and do not write 0 for it."
# Unwarned, a model starts to copy 19-03-2018, is held to the ISO form, and ends with 1903-03-18.
_FORMATS = {
    "date": "date as YYYY-MM-DD",
    "date-time": "date and time as YYYY-MM-DDThh:mm:ss",
    "time": "time as hh:mm:ss",
    "duration": "duration as in P1DT2H30M",
}
_STRUCTURE = {"type", "properties", "required", "items", "anyOf", "title", "$defs"}


class Sketch:
    """An outline such as `{"name": <string>, "age": <integer or null>}`, in `text`."""

    def __init__(self, schema: Node) -> None:
        self._definitions = schema.get("$defs", {})
        self.is_whole = True
        """Whether the outline says all that the schema does, with nothing cut or left out."""
        self.text = self._outline(schema, 0)

    def _outline(self, node: Any, depth: int) -> str:
        if not isinstance(node, dict) or depth > MAX_DEPTH:
            self.is_whole = False
            return "<value>"
        node = resolved(node, self._definitions)
        arms = [resolved(a, self._definitions) for a in node.get("anyOf", ()) if type(a) is dict]
        others = [arm for arm in arms if arm.get("type") != "null"] or [node]
        or_null = " or null" * (len(others) < len(arms))
        notes = {key: value for each in (node, *others) for key, value in _notes(each).items()}
        kinds = [*dict.fromkeys(map(_kind_of, others))]
        if kinds == ["number", "string"]:  # a Decimal, which may be written either way
            kinds = ["number"]
        if not {"object", "array", "value"}.intersection(kinds):
            told = (v if k == "description" else f"{k} {_json(v)}" for k, v in notes.items())
            return f"<{'; '.join([' or '.join(kinds) + or_null, *told])}>"
        self.is_whole &= len(others) == 1 and not notes
        if kinds == ["array"]:
            return (
                f"[{self._outline(others[0].get('items'), depth + 1)}, <all the others>]{or_null}"
            )
        properties = [*others[0].get("properties", {}).items()] if len(others) == 1 else []
        self.is_whole &= 0 < len(properties) <= MAX_KEYS
        members = [f"{_json(k)}: {self._outline(v, depth + 1)}" for k, v in properties[:MAX_KEYS]]
        members += ["<the rest>"] * (len(properties) > MAX_KEYS)
        return f"{{{', '.join(members)}}}{or_null}" if members else f"<{' or '.join(kinds)}>"


def _kind_of(node: Node) -> str:
    if values := [node["const"]] if "const" in node else node.get("enum"):
        return " or ".join(map(_json, values))
    return _FORMATS.get(node.get("format", "")) or str(node.get("type", "value"))


def _notes(node: Node) -> Node:
    """What a node says besides its structure and its kind."""
    told = {*_STRUCTURE, "enum", "const", *(["format"] if node.get("format") in _FORMATS else ())}
    says_nothing = (("default", None), ("additionalProperties", False))
    return {k: v for k, v in node.items() if k not in told and (k, v) not in says_nothing}


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def conventions(*schemas: Node, with_formats: bool) -> str:
    """Advice for the prompt on dates and nulls, if these schemas have them.

    A grammar enforces the schema, but a model that does not expect that writes a wrong value.
    """
    text = json.dumps(schemas)
    formats = (how for name, how in _FORMATS.items() if f'"format": "{name}"' in text)
    rules = [f"Write a {how}." for how in formats if with_formats]
    return " ".join(rules + [NULLS] * ('"type": "null"' in text))
