"""Asks again for only the values that failed, and merges the reply into the first answer."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import core_schema, to_json

from dripstone.attempts import Path, Problem, Repair, clip, dotted
from dripstone.corrections.passages import Passages
from dripstone.output.conform import Conformer
from dripstone.output.losses import leaves_out
from dripstone.output.output_type import Invalid, OutputType, json_schema_of
from dripstone.output.shapes import Array, Record, Shape
from dripstone.parsing.values import Json

MAX_SITES = 64  # past this the request is no longer small, and the fault is systematic
MAX_LISTED = 20
WITHDRAW = {"withdraw": True}

_WITHDRAW_SCHEMA = {
    "type": "object",
    "properties": {"withdraw": {"type": "boolean", "const": True}},
    "required": ["withdraw"],
}
_MISSING: Any = object()


@dataclass
class Site:
    """A value to ask for again."""

    path: Path
    shape: Shape
    metadata: Any
    before: Json
    parent: Json
    item: Path | None
    """The innermost list item that holds it, which may be withdrawn instead."""
    messages: list[str] = field(default_factory=list)


def plan_repair(output: OutputType, data: Json, problems: Sequence[Problem]) -> "RepairPlan | None":
    """None if the problems cannot be placed, or the whole answer would be no longer."""
    sites: dict[Path, Site] = {}
    for problem in sorted(problems, key=lambda problem: len(problem.path)):
        path = problem.path
        outer = (sites[path[:n]] for n in range(len(path) + 1) if path[:n] in sites)
        site = next(outer, None) or _site(output.shape, data, path)
        if site is None or len(sites) + (site.path not in sites) > MAX_SITES:
            return None
        sites.setdefault(site.path, site).messages.append(
            str(Problem(path[len(site.path) :], problem.message))
        )
    order = {problem.path: at for at, problem in enumerate(problems)}
    plan = RepairPlan(output, data, sorted(sites.values(), key=lambda site: order[site.path]))
    asked = {key: None if s.before is _MISSING else s.before for key, s in plan.sites.items()}
    return plan if len(to_json(asked)) < len(to_json(data)) + plan.allowance else None


def _site(root: Shape, data: Json, path: Path) -> Site | None:
    shape: Shape | None = root
    parent, item, metadata = None, None, None
    for depth, step in enumerate(path, 1):
        parent, container = data, shape.narrow(data) if shape else None
        if type(data) is dict and type(step) is str:
            data = data.get(step, _MISSING)
        elif type(data) is list and type(step) is int and 0 <= step < len(data):
            data = data[step]
        else:
            return None
        if type(container) is Array and not container.fixed:
            item = path[:depth]
        known = container.by_key.get(str(step)) if type(container) is Record else None
        shape = container.child(step) if container else None
        metadata = known.core.get("metadata") if known and known.core else None
    return Site(path, shape, metadata, data, parent, item) if path and shape else None


class RepairPlan:
    def __init__(self, output: OutputType, data: Json, sites: list[Site]) -> None:
        self._output = output
        self.data = data
        self.allowance = len('{"items":}') if type(data) is list else 0
        self.sites: dict[str, Site] = {}
        for site in sites:
            # Anthropic allows no other characters, and no more of them, in a property's name.
            key = re.sub(r"[^A-Za-z0-9_.-]", "_", self._label(site.path))[-60:]
            self.sites[f"{key}-{len(self.sites)}" if key in self.sites else key] = site

    def _label(self, path: Path) -> str:
        return dotted(("items", *path) if type(self.data) is list else path)

    def json_schema(self) -> dict[str, Any]:
        fields = {
            key: core_schema.typed_dict_field(_required(site.shape.core), metadata=site.metadata)
            for key, site in self.sites.items()
        }
        definitions = list(self._output.shapes.definitions.values())
        schema = json_schema_of(
            core_schema.definitions_schema(core_schema.typed_dict_schema(fields), definitions)
        )
        for key, site in self.sites.items():
            if site.item is not None:
                schema["properties"][key] = {"anyOf": [schema["properties"][key], _WITHDRAW_SCHEMA]}
        return schema

    def feedback(self, source: str, schema: str) -> str:
        """What to tell the model. `source` is the prompt's text, which is quoted where it helps.

        The questions come last. After the schema, a small model is too ready to withdraw.
        """
        lead = "Some values in your answer are wrong."
        if any(site.item is not None for site in self.sites.values()):
            lead += ' Only if the source has no valid value for one, give {"withdraw": true}.'
        lines = [f"The next reply has its own schema: {schema}\n", lead] if schema else [lead]
        passages = Passages(source)
        for at, (key, site) in enumerate(self.sites.items()):
            lines.append(f"\n{key}: {clip('; '.join(site.messages), 600)}")
            if at < MAX_LISTED and (passage := self._passage(site, passages)):
                lines.append(f"The source says: {json.dumps(passage, ensure_ascii=False)}")
            lines.append(_question(site))
        form = ", ".join(f'"{key}": <{_name(site)}>' for key, site in self.sites.items())
        return "\n".join([*lines, f"\nReply as {{{form}}}"])

    def _passage(self, site: Site, passages: Passages) -> str | None:
        if site.item is None:
            return None
        items, index = _at(self.data, site.item[:-1]), int(site.item[-1])
        in_member = len(site.path) == len(site.item) + 1 and type(site.parent) is dict
        item = _siblings(site) if in_member else items[index]
        before, after = (
            items[at] if 0 <= at < len(items) else None for at in (index - 1, index + 1)
        )
        return passages.about(item, before, after)

    def is_answered_by(self, reply: Json) -> bool:
        """Whether a reply is the repair, and not the whole answer again."""
        if type(reply) is not dict or reply.keys().isdisjoint(self.sites):
            return False
        record = self._output.shape.narrow(self.data)
        if reply.keys() <= self.sites.keys() or type(self.data) is not dict:
            return True
        # With fields left out, it would pass as a whole answer by losing them to their defaults.
        given = self.data.keys() & record.keys if type(record) is Record else self.data.keys()
        return not given <= reply.keys()

    def merge(self, reply: dict[str, Json]) -> tuple[Json, tuple[Repair, ...]]:
        """The first answer with the changes. Values that passed are the very same objects."""
        if missing := [key for key in self.sites if key not in reply]:
            raise Invalid(Problem((), f"The correction lacks {', '.join(missing)}."))
        withdrawn = {
            site.item
            for key, site in self.sites.items()
            if site.item is not None and reply[key] == WITHDRAW
        }
        repairs = [
            Repair("added", site.path, None, reply[key])
            if site.before is _MISSING
            else Repair("replaced", site.path, site.before, reply[key])
            for key, site in self.sites.items()
            if not any(site.path[: len(item)] == item for item in withdrawn)
        ]
        data = self.data
        for repair in repairs:
            data = _with(data, repair.path, repair.after)
        # From the end, so that the indexes of the others still hold.
        for item in sorted(withdrawn, reverse=True):
            data = _with(data, item, _MISSING)
        repairs += [
            Repair("withdrawn", item, _at(self.data, item), None) for item in sorted(withdrawn)
        ]
        return data, tuple(repairs)

    def require_nothing_lost(self, whole: Json, conformer: Conformer) -> None:
        """Refuse a reply that is only the corrections, though it has a whole answer's form."""
        shape, failed = self._output.shape, [site.path for site in self.sites.values()]
        if leaves_out(self.data, conformer.conform(whole, shape), shape, failed):
            raise Invalid(Problem((), "The answer leaves out values that were right."))

    def has_failed(self, problems: Iterable[Problem]) -> bool:
        """Whether a value that was asked for again is still wrong."""
        return any(
            problem.path[: len(site.path)] == site.path
            for problem in problems
            for site in self.sites.values()
        )


def _siblings(site: Site) -> dict[str, Json]:
    return {key: value for key, value in site.parent.items() if key != site.path[-1]}


def _name(site: Site) -> str:
    return clip(step, 60) if isinstance(step := site.path[-1], str) else "item"


def _question(site: Site) -> str:
    if type(site.parent) is dict and type(site.before) not in (dict, list):
        return f"What is the {_name(site)} of {_brief(_siblings(site), 400)}?"
    return f"What should it be, in place of {_brief(site.before, 400)}?"


def whole_feedback(problems: Sequence[Problem]) -> str:
    return f"Your answer was not accepted:\n{listed(problems)}\nGive the whole answer again."


def listed(problems: Sequence[Problem]) -> str:
    lines = [f"- {clip(str(problem), 600)}" for problem in problems[:MAX_LISTED]]
    if len(problems) > MAX_LISTED:
        lines.append(f"- and {len(problems) - MAX_LISTED} more")
    return "\n".join(lines)


def _required(core: Any) -> Any:
    return core["schema"] if core["type"] == "default" else core


def _at(data: Json, path: Path) -> Json:
    for step in path:
        data = data[step]
    return data


def _with(data: Json, path: Path, value: Json) -> Json:
    step, copy = path[0], data.copy()
    if len(path) > 1:
        copy[step] = _with(data[step], path[1:], value)
    elif value is _MISSING:
        del copy[step]
    else:
        copy[step] = value
    return copy


def _brief(value: Json, length: int) -> str:
    """JSON in which no one member crowds out the others."""
    text = json.dumps(value, ensure_ascii=False)
    if len(text) > length and type(value) is dict:
        members = (f"{_brief(key, 40)}: {_brief(each, 80)}" for key, each in value.items())
        text = "{" + ", ".join(members) + "}"
    return clip(text, length)
