"""An output as a flat list of values, each with its place and what a correction did to it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from operator import or_
from types import GenericAlias
from typing import Any

from dripstone.attempts import Attempt, Path, Repair, clip
from dripstone.corrections.edits import ABSENT, value_in
from dripstone.messages import Message
from dripstone.output.output_type import OutputType
from dripstone.output.redact import Redactor
from dripstone.output.serialise import as_json_data, as_json_text
from dripstone.parsing.values import Json, members
from dripstone.results import RunResult
from dripstone.sources.span import Span

type Data = tuple[Json, Mapping[Path, Span]]

_MASK = "**********"  # how Pydantic writes a secret
_output_type = lru_cache(maxsize=32)(OutputType)


@dataclass(frozen=True, slots=True)
class Value:
    path: Path
    text: str | None
    """None if it is null, or is no longer in the output."""
    span: Span | None = None
    change: str = ""


def values_of(result: RunResult[Any], annotation: Any, data: Data | None) -> list[Value]:
    """The values that corrections withdrew, and then each plain value of the output."""
    output = result.output
    if isinstance(output, Message):
        return [Value((), output.text)]
    if annotation is None and (declared := getattr(result.evidence, "_declared", None)):
        output_type = declared.whole()
    else:
        output_type = _output_type(annotation or _type_of(output))
    shown, spans = data or (as_json_data(output, output_type, by_alias=False), result.evidence)
    changes: dict[Path, str] = {}
    withdrawn = []
    for repair in _repairs(result.attempts):
        path = _renamed(repair.path, output, by_alias=data is not None)
        change = repair.kind.capitalize()
        if (before := _visible_before(repair, output_type)) not in (None, ABSENT):
            change += f"; was {clip(as_json_text(before), 500)}"
        if repair.kind == "withdrawn":
            withdrawn.append(Value(path, None, change=change))
        else:
            changes.setdefault(path, change)
    values = []
    for path, leaf in _leaves(shown, ()):
        outer = (changes[path[:n]] for n in range(len(path), -1, -1) if path[:n] in changes)
        text = leaf if leaf is None or isinstance(leaf, str) else as_json_text(leaf)
        values.append(
            Value(path, text, None if leaf == _MASK else spans.get(path), next(outer, ""))
        )
    return withdrawn + values


def _type_of(output: Any) -> Any:
    """The type of an output for which none was stated.

    For a list or a dict it names the members' classes, since those say which fields are hidden.
    """
    if type(output) not in (list, dict):
        return type(output)
    held = output.values() if type(output) is dict else output
    union = reduce(or_, {type(member) for member in held} or {type(None)})
    return GenericAlias(type(output), (Any, union) if type(output) is dict else union)


def _leaves(data: Json, path: Path) -> Iterator[tuple[Path, Json]]:
    if data and type(data) in (dict, list):
        for step, member in members(data):
            yield from _leaves(member, (*path, step))
    else:
        yield path, data


def _repairs(attempts: list[Attempt]) -> list[Repair]:
    """The repairs that led to the accepted answer, with indexes adjusted for withdrawn items."""
    repairs: list[Repair] = []
    for attempt in (each for each in attempts if each.model == attempts[-1].model):
        repairs += attempt.repairs
        items = [r.path for r in attempt.repairs if r.kind == "withdrawn" and r.path]
        # From the end, so that the other indexes hold.
        for *parent, index in sorted((p for p in items if type(p[-1]) is int), key=_last_first):
            repairs = [moved for r in repairs for moved in _after_withdrawal(r, (*parent,), index)]
    return repairs


def _last_first(path: Path) -> tuple[int, int]:
    return -len(path), -int(path[-1])


def _after_withdrawal(repair: Repair, parent: Path, index: Any) -> list[Repair]:
    """The repair as it stands once an item has left the list at `parent`. Empty if it was in it."""
    outer, inner = repair.path[: len(parent)], repair.path[len(parent) :]
    if repair.kind == "withdrawn" or outer != parent or not inner or type(inner[0]) is not int:
        return [repair]
    path = (*outer, inner[0] - (inner[0] > index), *inner[1:])
    return [] if inner[0] == index else [replace(repair, path=path)]


def _visible_before(repair: Repair, output_type: OutputType) -> Json:
    """What a repair replaced, without any fields that the type hides.

    The redactor works on whole answers, so the value is wrapped in one that has only its path.
    """
    answer, path = repair.before, repair.path
    for step in reversed(path):
        answer = [None] * step + [answer] if isinstance(step, int) else {step: answer}
    return value_in(Redactor(output_type).value(answer), path)


def _renamed(path: Path, output: Any, by_alias: bool) -> Path:
    """From the keys that the model wrote to Python's names, or to those of the output's JSON."""
    steps = []
    for step in path:
        for name, field in getattr(type(output), "__pydantic_fields__", {}).items():
            aliases = getattr(field.validation_alias, "choices", [field.validation_alias or name])
            if step in aliases:
                step = (by_alias and field.serialization_alias) or name
                output = getattr(output, name, None)
                break
        else:
            output = value_in([*output] if type(output) is tuple else output, (step,))
        steps.append(step)
    return tuple(steps)
