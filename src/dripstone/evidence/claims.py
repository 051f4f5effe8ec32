"""The values of an answer that need evidence, grouped by the record that they belong to."""

import re
from bisect import bisect_left
from collections.abc import Container
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct, field

from dripstone.attempts import Path
from dripstone.evidence.dates import Order, stated_order
from dripstone.evidence.texts import Place
from dripstone.output.shapes import Array, Choice, Field, Map, Record, Scalar, Shape
from dripstone.parsing.values import Json, spelling

type Kind = Literal["text", "number", "date", "time"]
"""A date may have a time with it."""

_CHOICES = frozenset({"literal", "enum", "bool", "none"})
_NUMBERS = frozenset({"int", "float", "decimal"})
_NUMBER = re.compile(r"\s*[+-]?[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]{1,9})?\s*").fullmatch
ISO_TIME = re.compile(r"([0-9]{2}):([0-9]{2})(?::([0-9]{2})(?:\.[0-9]+)?)?(Z|[+-][0-9:]+)?")
ISO_DATE = re.compile(rf"([0-9]{{4}})-([0-9]{{2}})-([0-9]{{2}})(?:[T ]({ISO_TIME.pattern}))?")


class Rule(NamedTuple):
    """What holds for all the values of a field."""

    field: tuple[str, ...] = ()
    """Its JSON keys, without the indexes between them."""
    mark: str | None = None
    order: Order | None = None
    default: str | None = None
    """Its `spelling`."""
    takes_null: bool = False
    words: str = ""
    """Of its name and its description, in lower case."""


class Claim(Struct):
    """One value as the model wrote it, and what is known so far of its place."""

    value: Json
    kind: Kind
    rule: Rule
    path: Path
    names: Path
    """The path in Python names."""
    places: list[Place] = field(default_factory=list)
    """All that spell it, in order."""
    place: Place | None = None
    passages: Container[Place] = ()
    """Those of its places from which it is only derived."""
    is_recalled: bool = False
    """Whether its place was found before, in one part of a long source."""
    is_anothers: bool = False
    """Whether it is in the source, but only as part of another item."""
    own_cell: str = ""
    """If that is a row of a table: what this record's row has in the same column."""

    def next_place(self, offset: float) -> Place | None:
        """The first that starts here or later."""
        at = bisect_left(self.places, (offset, 0))
        return self.places[at] if at < len(self.places) else None

    @property
    def may_mean_nothing(self) -> bool:
        """Models write 0 where they should write null, and most documents have a 0 somewhere."""
        return self.rule.takes_null and self.kind == "number" and spelling(self.value) == "0"


class Group(Struct):
    """The answer or a list item, with the values of the objects that are nested in it."""

    path: Path
    data: Json
    siblings: object = None
    """A token that is the same for all the items of one list."""
    claims: list[Claim] = field(default_factory=list)
    lists: list[list[Group]] = field(default_factory=list)

    def all_claims(self) -> list[Claim]:
        inner = (claim for items in self.lists for item in items for claim in item.all_claims())
        return [*self.claims, *inner] if self.lists else self.claims


def claims_in(data: Json, shape: Shape, order: Order | None) -> Group:
    """`order` is that of dates, for the fields that state none."""
    group = Group((), data)
    _collect(data, shape, Rule(order=order), (), (), group)
    return group


def _collect(data: Json, shape: Shape, rule: Rule, path: Path, names: Path, group: Group) -> None:
    if type(data) is not dict and type(data) is not list:
        if mark := shape.mark or (type(shape) is Choice and _mark_of_arm(data, shape)):
            rule = rule._replace(mark=mark)
        if rule.mark != "inferred" and (kind := kind_of(data, shape)):
            group.claims.append(Claim(data, kind, rule, path, names))
        return
    if not (container := shape.closest(data)):
        return
    if mark := container.mark or shape.mark:
        rule = rule._replace(mark=mark)
    if isinstance(data, list):
        items, siblings = list[Group](), object()
        group.lists.append(items)
        for at, item in enumerate(data):
            if child := container.child(at):
                items.append(Group((*path, at), item, siblings))
                _collect(item, child, rule, (*path, at), (*names, at), items[-1])
        return
    fields = _rules_of(container, rule) if type(container) is Record else {}
    for key, member in data.items():
        if member is None:
            continue
        if key in fields:
            known, inner = fields[key]
            _collect(member, known.shape, inner, (*path, key), (*names, known.name), group)
        elif child := container.child(key):
            inner = Rule((*rule.field, key), rule.mark, rule.order)
            _collect(member, child, inner, (*path, key), (*names, key), group)


def _mark_of_arm(value: Json, shape: Shape) -> str | None:
    """As in `Inferred[str] | int`."""
    arms = (arm for arm in shape.choices if arm.takes_text == (type(value) is str))
    return next(filter(None, (arm.mark for arm in arms if arm.takes_kind_of(value))), None)


@lru_cache(maxsize=1024)
def _rules_of(record: Record, outer: Rule) -> dict[str, tuple[Field, Rule]]:
    """By the JSON keys of its fields."""
    return {key: (known, _rule_of(known, key, outer)) for key, known in record.by_key.items()}


def _rule_of(known: Field, key: str, outer: Rule) -> Rule:
    shape = known.shape
    # The first is from a Pydantic field, and the second from a JSON Schema file.
    declared, told = (
        core.get("metadata", {}).get("pydantic_js_updates", {})
        for core in (known.core or {}, shape.core)
    )
    description = f"{declared.get('description', '')} {told.get('description', '')}"
    order, words = stated_order(description) or outer.order, words_of(f"{key} {description}")
    default = shape.core.get("default", told.get("default"))
    spelt = None if default is None else spelling(default)
    return Rule((*outer.field, key), outer.mark, order, spelt, shape.takes_null, " ".join(words))


def words_of(name: str) -> list[str]:
    """In lower case. Both due_date and dueDate are two words."""
    return [*map(str.lower, re.findall(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])", name))]


def kind_of(value: Json, shape: Shape) -> Kind | None:
    """None for what needs no evidence: a choice, a boolean, or a value that says nothing."""
    if value is None or type(value) is bool:
        return None
    if shape.scalar_kinds:
        is_only_choices, constants, takes_numbers = _scalars_of(shape)
        if is_only_choices or value in constants:
            return None
        if takes_numbers and type(value) is str and _NUMBER(value):
            return "number"
    if type(value) is not str:
        return "number"
    if value[:1].isdecimal():
        if ISO_DATE.fullmatch(value):
            return "date"
        if ISO_TIME.fullmatch(value):
            return "time"
    return "text" if value.strip() else None


@lru_cache(maxsize=1024)
def _scalars_of(shape: Shape) -> tuple[bool, list[Json], bool]:
    """Whether it takes only choices; the choices that it takes; and whether it takes numbers."""
    takes_numbers = bool(shape.scalar_kinds & _NUMBERS)
    if shape.mark == "copied":
        return False, [], takes_numbers
    scalars = [each for each in shape.choices if isinstance(each, Scalar)]
    is_only_choices = shape.scalar_kinds <= _CHOICES and len(scalars) == len(shape.choices)
    return is_only_choices, [value for each in scalars for value in each.constants], takes_numbers


def may_have_places(
    shape: Shape | None, in_list: bool, seen: frozenset[Shape] = frozenset()
) -> bool:
    """Whether any value inside a list of this type would need evidence."""
    if shape is None or shape in seen or shape.mark == "inferred":
        return False
    seen |= {shape}
    for arm in shape.choices:
        if type(arm) is Record:
            inner = [(each.shape, in_list) for each in arm.fields.values()]
        elif type(arm) is Array:
            inner = [(each, True) for each in arm.positions]
        elif type(arm) is Map:
            inner = [(arm.child(""), in_list)]
        elif type(arm) is Shape or (in_list and arm.inner["type"] not in _CHOICES):
            return True
        else:
            continue
        if any(may_have_places(each, is_inside, seen) for each, is_inside in inner):
            return True
    return False
