"""The schema for one part of a long source, which may hold any of an object's values, or none."""

from dripstone.output.references import Node, resolved

_OF_THE_WHOLE = ("minItems", "minProperties")


def relaxed(schema: Node, into_items: bool) -> Node:
    """Each value outside a list may be null. With `into_items`, so may those of the items."""
    definitions = schema.get("$defs", {})

    def loosen(node: Node, within: tuple[str, ...], is_root: bool = False) -> Node:
        if (name := node.get("$ref", "")) and name in within:
            return node
        within = (*within, name)
        node = {k: v for k, v in resolved(node, definitions).items() if k not in _OF_THE_WHOLE}
        for key in node.keys() & {"anyOf", "oneOf"}:
            node[key] = [loosen(arm, within) for arm in node[key]]
            node.pop("discriminator", None)
        if is_root and into_items and type(node.get("items")) is dict:
            node["items"] = loosen(node["items"], within)
        if "properties" in node:
            members = node["properties"].items()
            node["properties"] = {key: _or_null(loosen(each, within)) for key, each in members}
        return node

    return loosen(schema, (), is_root=True)


def _or_null(node: Node) -> Node:
    arms = node.get("anyOf", [node])
    if node.get("type") in ("array", "object") or any(a.get("type") == "null" for a in arms):
        return node
    told: Node = {key: node.pop(key) for key in ("description", "default") if key in node}
    return {"anyOf": [*(arms if node.keys() == {"anyOf"} else [node]), {"type": "null"}], **told}
