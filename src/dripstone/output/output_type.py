"""A type that the model is asked for: its schema, and validation that says where it failed."""

import re
from functools import cached_property, lru_cache
from typing import Any

from pydantic import PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticSerializationError, to_json

from dripstone.attempts import Problem, clip, dotted
from dripstone.errors import ConfigurationError
from dripstone.output.dialects import has_optional_record
from dripstone.output.losses import foreign_objects
from dripstone.output.references import resolved
from dripstone.output.shapes import Array, Choice, Core, Map, Record, Shape, Shapes
from dripstone.parsing.expected import Expected
from dripstone.parsing.values import Json


class Invalid(Exception):
    def __init__(self, *problems: Problem) -> None:
        self.problems = problems


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # they repeat the field's name, and cost tokens


def json_schema_of(core: Core) -> dict[str, Any]:
    return _WithoutFieldTitles().generate(core)


class OutputType:
    def __init__(self, annotation: Any) -> None:
        try:
            adapter: TypeAdapter[Any] = TypeAdapter(annotation)
            adapter.rebuild()
            self.json_schema = json_schema_of(adapter.core_schema)
        except (PydanticUserError, PydanticUndefinedAnnotation) as error:
            raise ConfigurationError(
                f"{annotation!r} cannot be read from JSON. Use a type that Pydantic can validate "
                f"and describe in a schema. {error.message}"
            ) from error
        self.annotation = annotation
        self.adapter = adapter
        self.shapes = Shapes(adapter.core_schema)
        self.shape = self.shapes.root
        name = getattr(annotation, "__name__", "answer")
        self.name = re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_")[:64] or "answer"

    def expected(self, needs_object: bool) -> Expected:
        """What the reply looks like. An answer that is not an object comes in an envelope."""
        choices = self.shape.choices
        keys = _keys(choices)
        any_object = any(
            type(each) in (Shape, Map) or (type(each) is Record and each.takes_any_keys)
            for each in choices
        )
        envelope = None
        if type(self.shape) is Array and not self.shape.fixed:
            envelope = "items"
        elif not self._is_object and (needs_object or not any_object):
            # With any key possible, a bare answer could be taken for an envelope.
            envelope = "value"
            while envelope in keys:
                envelope += "_"
        item = self.shape.child(0) if envelope == "items" else None
        return Expected(
            keys=keys,
            any_object=any_object,
            array=any(type(each) in (Shape, Array) for each in choices),
            text=any(each.takes_text and type(each) is not Record for each in choices),
            envelope=envelope,
            item_keys=_keys(item.choices) if item else frozenset(),
        )

    @property
    def _is_object(self) -> bool:
        schema = resolved(self.json_schema, self.json_schema.get("$defs", {}))
        return schema.get("type") == "object"

    @cached_property
    def as_list(self) -> "OutputType":
        return OutputType(list[self.annotation])  # type: ignore[name-defined]

    def validate(self, data: Json, context: Any) -> Any:
        """Validate conformed data in JSON mode, where strict types take dates and tuples."""
        if foreign := foreign_objects(data, self.shape, deep=self._has_optional_records):
            raise Invalid(*foreign)
        try:
            text = to_json(data)
        except PydanticSerializationError as error:
            raise Invalid(Problem((), f"The text is not valid Unicode: {error}")) from None
        try:
            return self.adapter.validate_json(text, context=context)
        except ValidationError as error:
            details = error.errors(include_url=False, include_context=False, include_input=False)
        problems = (self._problem(data, each["loc"], each["msg"]) for each in details)
        raise Invalid(*dict.fromkeys(problems))

    @cached_property
    def _has_optional_records(self) -> bool:
        """Without one, Pydantic misses a required key, and the data need not be walked."""
        return has_optional_record([self.json_schema, *self.json_schema.get("$defs", {}).values()])

    def _problem(self, data: Json, location: tuple[str | int, ...], message: str) -> Problem:
        """Follow Pydantic's location through the data, as far as it names one value for certain."""
        path: list[str | int] = []
        shape: Shape | None = self.shape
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


def _keys(shapes: list[Shape]) -> frozenset[str]:
    return frozenset(key for shape in shapes if type(shape) is Record for key in shape.keys)


_of_class = lru_cache(maxsize=256)(OutputType)


def output_type(annotation: Any) -> OutputType:
    """Classes are remembered, for programs that make an agent for each request."""
    return _of_class(annotation) if isinstance(annotation, type) else OutputType(annotation)
