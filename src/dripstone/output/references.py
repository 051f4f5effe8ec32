"""Follows the `$ref`s of a JSON Schema that Pydantic made, which all point into `$defs`."""

from typing import Any

type Node = dict[str, Any]


def target_name(node: Node) -> str:
    return str(node["$ref"].rpartition("/")[2])


def resolved(node: Node, definitions: dict[str, Node]) -> Node:
    """The node with its reference replaced by what that points to. Keys beside it win."""
    if "$ref" not in node:
        return node
    return definitions[target_name(node)] | {key: node[key] for key in node if key != "$ref"}
