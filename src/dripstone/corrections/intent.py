"""Tests that tell what a model meant by a later reply, where its values alone would not say.

In each, `old` is a value of the draft, `new` is the reply's at the same place, and `wrong` has the
paths that errors named.
"""

from collections.abc import Container

from dripstone.attempts import Path
from dripstone.corrections.pairing import fingerprint
from dripstone.output.shapes import Array, Choice, Map, Record, Scalar, Shape
from dripstone.parsing.expected import is_not_data
from dripstone.parsing.values import Json, is_empty, leaves, members, spelling

WITHDRAW = {"withdraw": True}
"""What the model writes in the place of a value to remove it, or to say that there is none."""


def has_members(old: Json, shape: Shape) -> bool:
    """Whether this is a filled container of the kind that the type wants.

    If so, some of its members may be right, so it is merged member by member and not replaced.
    """
    if type(old) not in (dict, list) or not old or not shape.takes_kind_of(old):
        return False
    container = shape.closest(old)
    if type(old) is list:
        return type(container) in (Array, Shape)
    if type(container) is Record:
        return not is_not_data(old, container.keys)
    return type(container) in (Map, Shape)


def may_be_another(old: dict[str, Json], new: dict[str, Json]) -> bool:
    """Whether so much differs that this may be another object, and not the same one mended."""
    plain = (key for key in old.keys() & new.keys() if type(new[key]) not in (dict, list))
    same = [new[key] == old[key] for key in plain if not is_empty(new[key])]
    return same.count(False) > max(same.count(True), 1)


def is_withdrawal(value: Json, shape: Shape | None) -> bool:
    """Whether the value is `WITHDRAW`, and not data of a type that has a field of that name."""
    if type(value) is not dict or value != WITHDRAW:
        return False
    return not (shape and any(type(s) is Record and "withdraw" in s.keys for s in shape.choices))


def without_withdrawals(value: Json, shape: Shape | None) -> Json:
    """A new value with null for each `WITHDRAW` inside it, since the marker is never data."""
    if is_withdrawal(value, shape):
        return None
    container = shape and shape.closest(value)
    cleaned = {
        step: without_withdrawals(member, container and container.child(step))
        for step, member in members(value)
    }
    return cleaned if type(value) is dict else [*cleaned.values()] if type(value) is list else value


def moved_keys(old: Json, new: Json, shape: Shape, path: Path, wrong: Container[Path]) -> list[str]:
    """The keys of an object whose wrong values the reply has put under other keys."""
    moved, container = [], shape.closest(old)
    for key, value in old.items():
        if (*path, key) not in wrong or type(value) not in (str, dict) or new.get(key) == value:
            continue
        if (child := container and container.child(key)) and not has_members(value, child):
            elsewhere = {k: v for k, v in new.items() if k != key and old.get(k) != v}
            there = {*map(spelling, [*elsewhere, *leaves(elsewhere)])}
            if (content := {*map(spelling, leaves(value))}) and content <= there:
                moved.append(key)
    return moved


def changes_arm(old: Json, new: Json, shape: Shape, path: Path, wrong: Container[Path]) -> bool:
    """Whether the reply makes this object another arm of its union, and keeps its good values."""
    if type(shape) is not Choice or (arm := shape.arm_for(new)) in (None, shape.arm_for(old)):
        return False
    fields = arm.by_key.items() if type(arm) is Record else ()
    tags = {key for key, each in fields if type(each.shape) is Scalar and each.shape.constants}
    passed = fingerprint({key: old[key] for key in old.keys() - tags}, path, wrong)
    return passed.loose <= fingerprint(new).loose


def are_pieces_of(wrong: Json, items: list[Json]) -> bool:
    """Whether these items are one text, such as "red, green", split up."""
    pieces = [spelling(leaf) for leaf in leaves(items)]
    is_split = type(wrong) is str and len(set(pieces)) == len(pieces) >= len(items) > 1
    return is_split and all(piece in spelling(wrong) for piece in pieces)
