"""The outline of an answer. Shown only a schema, a small model tends to repeat the schema."""

import json
from typing import Any

from dripstone.output.references import resolved

MAX_DEPTH = 3
MAX_KEYS = 12
_FORMATS = {
    "date": "date as YYYY-MM-DD",
    "date-time": "date and time as YYYY-MM-DDThh:mm:ss",
    "time": "time as hh:mm:ss",
    "duration": "duration as in P1DT2H30M",
}


def sketch(schema: dict[str, Any]) -> str:
    definitions = schema.get("$defs", {})

    def outline(node: Any, depth: int) -> str:
        if not isinstance(node, dict) or depth > MAX_DEPTH:
            return "<value>"
        node = resolved(node, definitions)
        if node.get("type") == "array":
            return f"[{outline(node.get('items'), depth + 1)}, <all the others>]"
        if properties := list(node.get("properties", {}).items()):
            members = [
                f"{json.dumps(key, ensure_ascii=False)}: {outline(each, depth + 1)}"
                for key, each in properties[:MAX_KEYS]
            ]
            return "{" + ", ".join(members + ["<the rest>"] * (len(properties) > MAX_KEYS)) + "}"
        arms = [resolved(arm, definitions) for arm in node.get("anyOf", ()) if type(arm) is dict]
        others = [arm for arm in arms if arm.get("type") != "null"]
        or_null = " or null" * (len(others) < len(arms))
        if others and others[0].get("type") in ("object", "array") and len(others) == 1:
            return outline(others[0], depth) + or_null
        kinds = dict.fromkeys(map(_kind_of, others or [node]))
        # A Decimal may be written as a number or as a string.
        return f"<{'number' if [*kinds] == ['number', 'string'] else ' or '.join(kinds)}{or_null}>"

    return outline(schema, 0)


def _kind_of(node: dict[str, Any]) -> str:
    return _FORMATS.get(node.get("format", "")) or str(node.get("type", "value"))


def conventions(*schemas: dict[str, Any]) -> str:
    """What a grammar enforces, but a model does not foresee. Unwarned, it starts to copy
    19-03-2018, is held to the ISO form, and ends with 1903-03-18."""
    text = json.dumps(schemas)
    rules = [f"Write a {how}." for name, how in _FORMATS.items() if f'"format": "{name}"' in text]
    if '"type": "null"' in text:
        rules.append("Use null for what the source does not give.")
    return " ".join(rules)
