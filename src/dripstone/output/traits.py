"""Facts about a whole type that decide how it is handed to Pydantic."""

from collections.abc import Iterator
from typing import Any

_NOT_SCHEMAS = ("default", "metadata", "serialization")
PLAIN_DATA = "dripstone_plain_data"
"""The key in a `json-or-python` schema's metadata that sets `Traits.is_plain_data`."""
EVIDENCE_MARK = "dripstone_evidence"
"""The key in any schema's metadata that holds "copied" or "inferred"."""


class Traits:
    def __init__(self, core: Any) -> None:
        nodes = [*_nodes(core)]
        kinds = {node["type"] for node in nodes if type(node.get("type")) is str}
        self.has_alias_paths = any(_has_path(node.get("validation_alias")) for node in nodes)
        self.hides_values = any(
            node.get("serialization_exclude")
            or node.get("serialization_exclude_if")
            or str(node.get("serialization", {}).get("type")).startswith("function-")
            for node in nodes
            if type(node.get("type")) is str
        )
        """Whether a field is excluded, or has a serialiser that may mask it."""
        self.has_aliases = any(node.get("validation_alias") for node in nodes)
        self.has_lists = not kinds.isdisjoint({"list", "set", "frozenset", "tuple", "dict", "any"})
        self.generates_defaults = any(
            node.get("post_init") or node.get("default_factory") not in (None, list, dict, set)
            for node in nodes
        )
        """Whether validating the same answer twice may give another id or time."""
        self.has_code = self.generates_defaults or any(k.startswith("function-") for k in kinds)
        """Whether the output may differ from the JSON, say in the order of a list."""
        runs_first = bool(kinds & {"function-before", "function-wrap"})
        self.intercepts_decimals = runs_first and "decimal" in kinds
        is_strict = any(node.get("strict") is True for node in nodes)
        self.digits_need_python = self.intercepts_decimals and not is_strict
        """In JSON mode, a validator that runs before a `Decimal` is given a plain float, and the
        other digits are gone. Python mode can keep them, but a strict type needs JSON mode."""
        self.is_plain_data = any(
            node.get("type") == "json-or-python" and PLAIN_DATA in node.get("metadata", ())
            for node in nodes
        )
        """The output is the JSON itself, checked in Python mode, with each number as written."""


def _has_path(alias: Any) -> bool:
    if type(alias) is not list:
        return False
    return any(len(path) > 1 for path in (alias if type(alias[0]) is list else [alias]))


def _nodes(core: Any) -> Iterator[dict[str, Any]]:
    if type(core) is dict:
        yield core
        is_schema = type(core.get("type")) is str  # and not a table of fields, by any names
        for key, value in core.items():
            if not (is_schema and key in _NOT_SCHEMAS):
                yield from _nodes(value)
    elif type(core) in (list, tuple):
        for each in core:
            yield from _nodes(each)
