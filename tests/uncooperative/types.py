"""Random types, each with a way to draw a true value as JSON, and paths into such values."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, make_dataclass, replace
from datetime import date
from decimal import Decimal
from itertools import count
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import AfterValidator, Field, create_model, model_validator
from pydantic.alias_generators import to_camel


@dataclass
class Kind:
    form: str
    hint: Any
    draw: Callable
    members: dict = field(default_factory=dict)  # by key or index; under None, all of them
    wrong: tuple = ()  # values that a leaf rejects
    optional: bool = False  # it has a default, or may be null


def leaf(form, hint, values, *wrong):
    return Kind(form, hint, lambda rng: rng.choice(values), wrong=wrong)


NAMES = ["Ada Byron", "Grace", "Linus", "Mira Okonde", "Zoë", 'Bo "B" Li', "Edsger", "Noor"]
TEXT = leaf("text", Annotated[str, Field(max_length=20)], NAMES, 7, "far too long " * 2)
NUMBER = leaf("leaf", Annotated[int, Field(ge=1)], range(1, 30), -4, "many")
COLOUR = leaf("leaf", Literal["red", "green", "blue"], ["red", "green", "blue"], "mauve")
DATE = leaf("leaf", date, [f"2024-03-{day}" for day in range(10, 30)], "soon", "2024-13-45")
PRICE = leaf("leaf", Decimal, ["0.10", "19.99", "1234.50", "90071992547409931.10"], "lots")
LEAVES = [TEXT, TEXT, NUMBER, COLOUR, DATE, PRICE, leaf("leaf", bool, [True, False], "perhaps")]
SPAN = {"low": leaf("leaf", int, range(1, 9), "few"), "high": leaf("leaf", int, range(9, 30), "?")}


def ordered(record):
    values = record if isinstance(record, dict) else vars(record)
    if values["low"] > values["high"]:
        raise ValueError("low is above high")
    return record


def distinct(items):
    if any(item in items[:at] for at, item in enumerate(items)):
        raise ValueError("an item is repeated")
    return items


def nullable(kind):
    def draw(rng):
        return kind.draw(rng) if rng.random() < 0.75 else None

    return replace(kind, hint=kind.hint | None, draw=draw, optional=True)


class Types:
    """Makes the types of one trial. No two of its records share a key by chance."""

    def __init__(self, rng):
        self.rng, self.numbers = rng, count()

    def any(self, depth):
        if depth <= 0 or self.rng.random() < 0.4:
            return self.rng.choice(LEAVES)
        makers = [self.record, self.list, self.dict, self.tuple, self.tagged, self.untagged]
        return self.rng.choices(makers, [4, 4, 1, 1, 1, 1])[0](depth - 1)

    def item(self, depth):
        return self.rng.choices([self.record, self.tagged, self.untagged], [4, 1, 1])[0](depth)

    def key(self):
        return f"{self.rng.choice(['due_at', 'po_ref', 'sold_to'])}{next(self.numbers)}"

    def record(self, depth, **given):
        fields, defaults = {**given, self.key(): TEXT}, {}
        for _ in range(self.rng.randint(1, 3)):
            name, kind, roll = self.key(), self.any(depth), self.rng.random()
            if roll < 0.25 and kind in (TEXT, NUMBER, COLOUR):
                kind, defaults[name] = replace(kind, optional=True), kind.draw(self.rng)
            elif roll < 0.45:
                kind, defaults[name] = nullable(kind), None
            fields[name] = kind
        return self.build(fields | (SPAN if self.rng.random() < 0.2 else {}), defaults, given)

    def build(self, fields, defaults, unaliased):
        name, style = f"Record{next(self.numbers)}", self.rng.random()
        spell = self.rng.choice([str, str, str, to_camel])
        keys = {n: n if n in unaliased else spell(n) for n in fields}
        hints = {
            n: kind.hint if keys[n] == n else Annotated[kind.hint, Field(alias=keys[n])]
            for n, kind in fields.items()
        }
        if style < 0.6 or "kind" in fields:
            rules = {"ordered": model_validator(mode="after")(ordered)} if "low" in fields else {}
            specs = {n: (hints[n], defaults.get(n, ...)) for n in fields}
            hint = create_model(name, __validators__=rules, **specs)
        else:
            if style < 0.8:
                lax = {n: NotRequired[Annotated[hints[n], Field(d)]] for n, d in defaults.items()}
                hint = TypedDict(name, hints | lax)
            else:
                specs = [(n, hints[n], defaults[n]) for n in defaults]
                specs += [(n, hints[n]) for n in fields if n not in defaults]
                hint = make_dataclass(name, specs, kw_only=True)
            hint = Annotated[hint, AfterValidator(ordered)] if "low" in fields else hint
        unsaid = [(n, default) for n, default in defaults.items() if self.rng.random() < 0.5]

        def draw(rng):
            values = [(n, kind.draw(rng)) for n, kind in fields.items()]
            return {keys[n]: value for n, value in values if (n, value) not in unsaid}

        return Kind("record", hint, draw, {keys[n]: kind for n, kind in fields.items()})

    def tagged(self, depth):
        a, b = (self.record(depth, kind=leaf("tag", Literal[tag], [tag], "c")) for tag in "ab")
        hint = Annotated[a.hint | b.hint, Field(discriminator="kind")]
        return Kind("record", hint, lambda r: r.choice([a, b]).draw(r), a.members | b.members)

    def untagged(self, depth):
        """A record, or a fallback that takes any object, since all its fields are optional."""
        title, note = self.key(), self.key()
        a = self.record(depth, **{title: TEXT, self.key(): PRICE})
        lax = dict.fromkeys([title, note], nullable(TEXT))
        b = self.build(lax, dict.fromkeys(lax), lax)
        members = a.members | b.members
        return Kind("union", a.hint | b.hint, lambda r: r.choice([a, a, b]).draw(r), members)

    def list(self, depth, item=None):
        form = "list" if item else self.rng.choice(["list", "list", "capped", "distinct"])
        cell, cap = self.rng.choice(LEAVES), self.rng.randint(2, 4)
        item = item or self.rng.choice([cell, nullable(cell), self.item(depth), self.item(depth)])
        rule = {"capped": Field(max_length=cap), "distinct": AfterValidator(distinct)}.get(form)

        def draw(rng):
            items = [item.draw(rng)]
            for _ in range(cap - 1 if form == "capped" else rng.randint(0, 4)):
                new, old, roll = item.draw(rng), deepcopy(rng.choice(items)), rng.random()
                if roll < 0.12:
                    new = old
                elif roll < 0.3 and type(new) is type(old) is dict and new.keys() == old.keys():
                    new = old | dict(rng.sample([*new.items()], min(1, len(new))))
                if form != "distinct" or new not in items:
                    items.append(new)
            return items

        hint = Annotated[list[item.hint], rule] if rule else list[item.hint]
        return Kind(form, hint, draw, {None: item})

    def dict(self, depth):
        value, keys = self.any(depth), ["Rome", "São Paulo", "r/d", "v1.2"]

        def draw(rng):
            return {key: value.draw(rng) for key in rng.sample(keys, rng.randint(1, 3))}

        return Kind("dict", dict[str, value.hint], draw, {None: value})

    def tuple(self, depth):
        a, b = self.any(0), self.any(depth)
        return Kind("tuple", tuple[a.hint, b.hint], lambda r: [a.draw(r), b.draw(r)], {0: a, 1: b})


def walk(value, path=()):
    """Every path in some JSON with its value, in the order of writing."""
    yield path, value
    if type(value) in (dict, list):
        for step, member in value.items() if type(value) is dict else enumerate(value):
            yield from walk(member, (*path, step))


def kinds_in(kind, value):
    kinds = {(): kind}
    for path, _ in [*walk(value)][1:]:
        members = kinds[path[:-1]].members
        kinds[path] = members.get(path[-1]) or members[None]
    return kinds


def at(value, path):
    return at(value[path[0]], path[1:]) if path else value


def within(path, *outers):
    return any(path[: len(outer)] == outer for outer in outers)
