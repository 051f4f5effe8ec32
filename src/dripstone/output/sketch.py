"""The outline of an answer. Shown only a schema, a small model tends to repeat the schema."""

import json
from typing import Any

from dripstone.output.references import resolved

MAX_DEPTH = 3
MAX_KEYS = 12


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
        return f"<{node.get('type', 'value')}>"

    return outline(schema, 0)
