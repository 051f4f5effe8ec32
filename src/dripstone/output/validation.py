"""Runs Pydantic on conformed data, and places each error on a value of that data."""

import copy
from collections.abc import Sequence
from typing import Any

from pydantic_core import PydanticSerializationError, SchemaValidator, ValidationError, to_json

from dripstone.attempts import Problem, clip, dotted
from dripstone.output.shapes import Array, Choice, Map, Record, Shape
from dripstone.output.strays import Stray
from dripstone.parsing.values import Json, WrittenFloat, leaves


class Invalid(Exception):
    def __init__(self, *problems: Problem, strays: Sequence[Stray] = ()) -> None:
        self.problems = problems
        self.strays = strays
        """The values under unknown keys that some of the problems are about."""


def validate_part(
    shape: Shape, data: Json, context: Any, validator: SchemaValidator | None = None
) -> Any:
    """Validate in JSON mode, where strict types take dates and tuples. Raises `Invalid`."""
    validator, traits = validator or shape.validator, shape.traits
    by_name = traits.has_alias_paths or None  # conforming has moved those values to their names
    try:
        if traits.is_plain_data:
            _text_of(data)  # Python mode would let broken Unicode through
            return validator.validate_python(data, context=context)
        if traits.digits_need_python and WrittenFloat in map(type, leaves(data)):
            # A copy, since validators may change what they are given.
            return validator.validate_python(copy.deepcopy(data), context=context, by_name=by_name)
        return validator.validate_json(_text_of(data), context=context, by_name=by_name)
    except ValidationError as error:
        details = error.errors(include_url=False, include_context=False, include_input=False)
    problems = (_problem(shape, data, each["loc"], each["msg"]) for each in details)
    raise Invalid(*dict.fromkeys(problems))


def _text_of(data: Json) -> bytes:
    try:
        return to_json(data)
    except PydanticSerializationError as error:
        raise Invalid(Problem((), f"The text is not valid Unicode: {error}")) from None


def _problem(root: Shape, data: Json, location: tuple[str | int, ...], message: str) -> Problem:
    """Follow Pydantic's location through the data, as far as it names one value for certain."""
    path: list[str | int] = []
    shape: Shape | None = root
    steps = list(location)
    while steps and shape is not None:
        if type(shape) is Choice:
            # A location under a union starts with the name of a choice, which is not a key.
            tagged = shape.inner["type"] == "tagged-union" and type(data) is dict
            records = shape.tagged(data) if tagged else []
            if len(records) != 1:
                break
            shape, steps = records[0], steps[1:]
            continue
        for field, nested in shape.alias_paths if type(shape) is Record else ():
            if tuple(steps[: len(nested)]) == nested:
                steps[: len(nested)] = [field.name]
        step = _step_in(data, shape, steps)
        if step is None:
            break
        path.append(step)
        shape, steps = shape.child(step), steps[1:]
        data = data.get(step) if type(data) is dict else data[step]
    detail = f"{clip(dotted(tuple(steps)), 200)}: " if steps else ""
    return Problem(tuple(path), detail + clip(message.removeprefix("Value error, "), 500))


def _step_in(data: Json, shape: Shape, steps: list[str | int]) -> str | int | None:
    step = steps[0]
    if type(shape) is Array and type(data) is list:
        # A validator that runs first may have dropped or reordered items.
        return step if type(step) is int and step < len(data) and not shape.rewritten else None
    if type(data) is not dict or type(step) is not str:
        return None
    if type(shape) is Record:
        field = shape.by_key.get(step) or shape.fields.get(step)
        if field is None or (shape.rewritten and field.key_in(data) not in data):
            return None
        return field.key_in(data)
    return step if type(shape) is Map and step in data and steps[1:2] != ["[key]"] else None
