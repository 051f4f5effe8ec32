"""Gathers into one node all that a JSON Schema declares about one value.

A value's properties may be spread over `$ref`, `allOf`, the arms of a union and conditions. The
merged node is what the model is told. It may allow more than the file does, since the file's own
validator has the last word.
"""

from typing import Any

import referencing
from referencing.jsonschema import DRAFT202012, specification_with

from dripstone.cli.exits import FileError

type Node = dict[str, Any]

_OF_OBJECTS = {"properties", "required", "additionalProperties", "patternProperties"}
_CONDITIONS = {"if", "then", "else", "dependentSchemas", "dependentRequired", "dependencies"}
DECLARING = {"type", "items", "prefixItems", "enum", "const", "$ref", "allOf", "anyOf", "oneOf"}
DECLARING |= _OF_OBJECTS | _CONDITIONS
"""The keywords that say what kind of value it is, or what it holds."""

# What merging notes on a node. The model is not sent keys that begin with $.
OPEN = "$open"  # it takes keys beyond its properties
NAMED = "$named"  # the keys that a branch requires
FORMS = "$forms"  # the required keys of each arm that was merged into it
MARK = "$mark"  # its `x-evidence`
BRANCHES = "$branches"  # what its parent's branches say about it


def kind_of(node: Node) -> Any:
    """Its `type`, or the one that its keywords imply."""
    if "type" in node:
        return node["type"]
    if node.keys() & _OF_OBJECTS:
        return "object"
    return "array" if node.keys() & {"items", "prefixItems"} else None


def combined(keyword: str, nodes: list[Any]) -> Any:
    """The nodes under `allOf` or `anyOf`, without the repeats that recursion would pile up."""
    parts: list[Any] = []
    for node in nodes:
        for part in node[keyword] if type(node) is dict and [*node] == [keyword] else [node]:
            if part not in parts:
                parts.append(part)
    if keyword == "allOf":
        parts = [part for part in parts if part not in ({}, True)] or [{}]
    return parts[0] if len(parts) == 1 else {keyword: parts}


class Merger:
    """Merges the nodes of one schema file, following its references."""

    def __init__(self, root: Node) -> None:
        """Each `$ref` in `root` is changed into a key of `targets`, and `x-evidence` into MARK."""
        self.targets: dict[str, Any] = {}
        self._linked: set[int] = set()
        self._draft = specification_with(root.get("$schema", ""), default=DRAFT202012)
        resource = self._draft.create_resource(root)
        self._link(root, referencing.Registry().resolver_with_root(resource))

    def _link(self, node: Any, resolver: Any) -> None:
        if type(node) is not dict or id(node) in self._linked:
            return
        self._linked.add(id(node))
        if "x-evidence" in node:
            node[MARK] = node.pop("x-evidence")
            if node[MARK] not in ("copied", "inferred"):
                raise FileError(f"x-evidence is {node[MARK]!r}.", 'make it "copied" or "inferred"')
        for keyword in ("$ref", "$dynamicRef", "$recursiveRef"):
            if pointer := node.get(keyword):
                try:
                    found = resolver.lookup(pointer)
                except referencing.exceptions.Unresolvable:
                    raise FileError(
                        f"{pointer} is not in this file.", "copy it into $defs"
                    ) from None
                node["$ref"] = str(id(found.contents))
                self.targets[node["$ref"]] = found.contents
                self._link(found.contents, found.resolver)
        used = {key: node[key] for key in node if key not in ("$defs", "definitions")}
        for each in (*self._draft.subresources_of(used), *_branches(node)):
            if type(each) is dict:
                self._link(each, resolver.in_subresource(self._draft.create_resource(each)))

    def merged(self, node: Any, within: tuple[str, ...] = ()) -> Node:
        """The node without `$ref` or `allOf`, and with every property that any branch declares."""
        if type(node) is not dict:
            return {}
        merged = {key: node[key] for key in node if key not in ("$ref", "allOf")}
        merged = self._with_branches(merged, within) if len(merged) == len(node) else merged
        parts = [self.merged(each, within) for each in node.get("allOf", ())]
        if node.get("$ref") in within:
            raise FileError("a $ref leads back to itself.", "put it under a property or in items")
        if "$ref" in node:
            parts.insert(0, self.merged(self.targets[node["$ref"]], (*within, node["$ref"])))
        if not parts:
            return merged
        for part in parts:
            merged = _both(part, merged)
        return self._with_branches(merged, within)

    def _with_branches(self, node: Node, within: tuple[str, ...]) -> Node:
        """The node with what its `anyOf`, `oneOf` and conditions declare about its members."""
        arms = [
            self.merged(each, within) for key in ("anyOf", "oneOf") for each in node.get(key, ())
        ]
        kind = kind_of(node)
        if kind is None and arms:
            return self._union(node, arms)
        branches = [*arms, *(self.merged(each, within) for each in _branches(node))]
        items = [each["items"] for each in branches if type(each.get("items")) is dict]
        if items and type(own := node.get("items", {})) is dict:
            node = node | {"items": combined("allOf", [own, {BRANCHES: items}])}
        for branch in branches[:]:  # an arm may be a union itself
            for each in (*branch.get("anyOf", ()), *branch.get("oneOf", ())):
                branches.append(self.merged(each, within))
        return _with_properties_of(branches, node)

    def _union(self, node: Node, arms: list[Node]) -> Node:
        """Merge the object arms of an `anyOf` into one object, if a value may match several at
        once.

        Held to a single arm, the model could not write the keys of two.
        """
        objects = [arm for arm in arms if kind_of(arm) == "object" and "properties" in arm]
        is_closed = all(arm.get("additionalProperties") is False for arm in objects)
        if "oneOf" in node or len(objects) < 2 or is_closed or _are_tagged(objects):
            return node
        required = [
            name for name in required_of(objects[0]) if all(name in required_of(a) for a in objects)
        ]
        one = _with_properties_of(
            objects, {"type": "object", "properties": {}, "required": required}
        )
        one[FORMS] = [*map(required_of, objects)]
        others = [each for each, arm in zip(node["anyOf"], arms, strict=True) if arm not in objects]
        rest = {key: node[key] for key in node if key != "anyOf"}
        return rest | ({"anyOf": [one, *others]} if others else one)


def required_of(node: Node) -> list[str]:
    required = node.get("required")
    return required if type(required) is list else []  # in draft 3 it is a flag


def _both(part: Node, own: Node) -> Node:
    """One node for a value that must match both of these, as under `allOf`."""
    both = part | own
    theirs, ours = part.get("properties", {}), own.get("properties", {})
    if theirs or ours:
        both["properties"] = theirs | ours
        for name in theirs.keys() & ours.keys():
            both["properties"][name] = combined("allOf", [ours[name], theirs[name]])
    if required := [*required_of(part), *required_of(own)]:
        both["required"] = required
    for key in part.keys() & own.keys():
        if key in ("items", "additionalProperties") and type(part[key]) is type(own[key]) is dict:
            both[key] = combined("allOf", [own[key], part[key]])
        elif key == "patternProperties":
            both[key] = part[key] | own[key]
        elif key in ("anyOf", "oneOf", NAMED, BRANCHES) and part[key] != own[key]:
            both[key] = [*own[key], *part[key]]
    return both


def _branches(node: Node) -> list[Any]:
    """The schemas that apply to the same value, but only on some condition."""
    branches = [node[key] for key in ("if", "then", "else") if key in node]
    branches += node.get(BRANCHES, ())
    for key in ("dependentSchemas", "dependentRequired", "dependencies"):
        for name, each in node.get(key, {}).items():
            branches += [{"required": [name]}, {"required": each} if type(each) is list else each]
    return branches


def _with_properties_of(branches: list[Node], node: Node) -> Node:
    """The node with what its branches declare as further properties."""
    own = node.get("properties", {})
    offered: dict[str, list[Any]] = {}
    for branch in branches:
        for name, each in branch.get("properties", {}).items():
            if each is not False:
                if MARK in branch and type(each) is dict:  # the branch itself is merged away
                    each = {MARK: branch[MARK]} | each
                offered.setdefault(name, []).append(each)
    properties = dict(own)
    for name, options in offered.items():
        either = combined("anyOf", options)
        if name not in own:
            properties[name] = either
        elif type(own[name]) is dict and own[name].get("type") in (None, "object", "array"):
            # A branch may add to what an object or a list holds.
            holders = [each for each in options if type(each) is dict and _adds_members(each)]
            if holders and not own[name].keys() & {"enum", "const"}:
                properties[name] = combined("allOf", [own[name], {BRANCHES: holders}])
    if named := [name for each in branches for name in (*required_of(each), *each.get(NAMED, ()))]:
        node = node | {NAMED: [*node.get(NAMED, ()), *named]}
    if any(map(_takes_other_keys, branches)) or (offered and "properties" not in node):
        node = node | {OPEN: True}
    return node | {"properties": properties} if properties else node


def _adds_members(node: Node) -> bool:
    return bool(node.keys() & (DECLARING - {"type", "enum", "const"}))


def _takes_other_keys(node: Node) -> bool:
    return any(map(node.get, (OPEN, "additionalProperties", "patternProperties")))


def _are_tagged(objects: list[Node]) -> bool:
    """Whether some property has different constants in each, so that no value matches two."""

    def constants(node: Any) -> list[Any]:
        if type(node) is not dict:
            return []
        return [node["const"]] if "const" in node else [*node.get("enum", ())]

    for name in objects[0]["properties"]:
        tags = [constants(each["properties"].get(name)) for each in objects]
        spelt = [repr(tag) for each in tags for tag in each]
        if all(tags) and len(spelt) == len(set(spelt)):
            return True
    return False
