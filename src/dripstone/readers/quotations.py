"""A result's evidence under the keys of its JSON, which need not be the type's Python names.

A quotation must not give away what the JSON hides. So it is kept only if its value is in the JSON
just as Pydantic would write it with no serialiser of the user's, and is not a secret.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic import RootModel, Secret, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from dripstone.attempts import Path, dotted
from dripstone.output.output_type import OutputType
from dripstone.output.serialise import as_json_data, written_key
from dripstone.output.shapes import ANYTHING, Record, Shape
from dripstone.parsing.values import Json
from dripstone.results import RunResult
from dripstone.sources.span import Span

type Spans = dict[Path, Span]


def with_spans(
    result: RunResult[Any], output_type: OutputType, *, by_alias: bool | None = True
) -> tuple[Json, Spans]:
    """The output as JSON data, and the spans by their paths in that."""
    data = as_json_data(result.output, output_type, by_alias=by_alias)
    shown: Spans = {}
    hidden: list[Span] = []
    for path, span in result.evidence.items():
        keys = _keys(path, result.output, data, [output_type.shape], by_alias)
        if keys is None:
            hidden.append(span)
        else:
            shown[keys] = span
    # A value that is found is quoted alone. The passage behind a derived one may hold others.
    if hidden and any(span.derived for span in shown.values()):
        shown = _without_passages_of(hidden, shown)
    return data, shown


def _without_passages_of(hidden: list[Span], shown: Spans) -> Spans:
    """A passage may take in some of a hidden value's place, or hold that value once more."""
    from dripstone.evidence.texts import skeleton  # only a run with a source loads the package

    offsets = {at for span in hidden for at in range(span.start, span.end)}
    values = {skeleton(span.text) or span.text for span in hidden}

    def gives_away(span: Span) -> bool:
        holds_one = any(map(f"{skeleton(span.text)} {span.text}".__contains__, values))
        return holds_one or not offsets.isdisjoint(range(span.start, span.end))

    return {keys: span for keys, span in shown.items() if not (span.derived and gives_away(span))}


def quotation(span: Span) -> dict[str, Json]:
    return {name: getattr(span, name) for name in ("text", "page", "start", "end", "derived")}


def quotations(spans: Spans) -> dict[str, Json]:
    return {dotted(path): quotation(span) for path, span in spans.items()}


def _keys(
    path: Path, value: Any, data: Json, shapes: list[Shape], by_alias: bool | None
) -> Path | None:
    """None if the JSON does not show the value. Below a union, `shapes` has one from each arm."""
    while isinstance(value, RootModel):
        value = value.root
    if isinstance(value, Secret | SecretStr | SecretBytes):
        return None
    if not path:
        with suppress(ValueError):  # only the user's serialiser can write it
            return () if data == value or data == to_jsonable_python(value) else None
        return None
    step, arms = path[0], [arm for shape in shapes for arm in shape.choices]
    inner: dict[str | int, list[Shape]] = {}
    for arm in arms:
        if isinstance(arm, Record) and (field := arm.fields.get(str(step))):
            inner.setdefault(written_key(arm, field, by_alias), []).append(field.shape)
        else:
            inner.setdefault(step, []).append(arm.child(step) or ANYTHING)
    for key, children in inner.items():
        with suppress(
            LookupError, AttributeError, TypeError
        ):  # it is excluded, or written otherwise
            rest = _keys(path[1:], _member(value, step), data[key], children, by_alias)
            if rest is not None:
                return (key, *rest)
    return None


def _member(value: Any, step: Any) -> Any:
    if isinstance(value, Mapping):
        if step in value:
            return value[step]
        return dict(zip(to_jsonable_python(dict.fromkeys(value)), value.values(), strict=True))[
            step
        ]
    return (
        value[step] if isinstance(value, Sequence) and type(step) is int else getattr(value, step)
    )
