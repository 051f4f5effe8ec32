"""A type that the model is asked for: its schema, and validation that says where it failed."""

import copy
import re
from collections.abc import Generator, Iterable
from functools import cached_property, lru_cache
from types import GenericAlias
from typing import Annotated, Any, get_args, get_origin

from pydantic import PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import DecimalSchema

from dripstone.errors import ConfigurationError
from dripstone.output.audit import Audit
from dripstone.output.references import resolved
from dripstone.output.relaxed import relaxed
from dripstone.output.shapes import Array, Core, Map, Record, Shape, Shapes
from dripstone.output.validation import Invalid, validate_part
from dripstone.parsing.expected import Expected
from dripstone.parsing.values import Json


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # they repeat the field's name, and cost tokens


class _ForARepair(_WithoutFieldTitles):
    def decimal_schema(self, schema: DecimalSchema) -> JsonSchemaValue:
        """Only a number. Allowed a string, a small model gives "£3,259.00" again and again."""
        number: JsonSchemaValue = super().decimal_schema(schema)["anyOf"][0]
        return number


def json_schema_of(core: Core, is_for_a_repair: bool = False) -> dict[str, Any]:
    return (_ForARepair if is_for_a_repair else _WithoutFieldTitles)().generate(core)


class OutputType:
    def __init__(self, annotation: Any) -> None:
        if get_origin(annotation) in (Iterable, Generator) and get_args(annotation):
            # Pydantic would give an iterator that can be read only once.
            annotation = GenericAlias(list, get_args(annotation)[:1])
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
        self._validator: Any = adapter.validator
        self.shapes = Shapes(adapter.core_schema)
        self.shape = self.shapes.root
        marked = get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation
        name = getattr(marked, "__name__", "answer")
        self.name = re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_")[:64] or "answer"

    def expected(self, needs_object: bool) -> Expected:
        """What the parser should look for in a reply.

        A list comes in the envelope `{"items": ...}`, and another answer that is no object may come
        in `{"value": ...}`. `needs_object` says that the provider allows only an object at the top.
        """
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
    def as_list(self) -> OutputType:
        return OutputType(list[self.annotation])  # type: ignore[name-defined]

    @cached_property
    def for_a_part(self) -> OutputType:
        """This type with a schema for one part of a long source, where any value may be null."""
        return self._relaxed(into_items=False)

    @cached_property
    def for_mentions(self) -> OutputType:
        """Like `for_a_part`, for a list that is merged by key: an item's values may be null too."""
        return self._relaxed(into_items=True)

    def _relaxed(self, into_items: bool) -> OutputType:
        other = copy.copy(self)
        other.json_schema = relaxed(self.json_schema, into_items)
        return other

    def validate(self, data: Json, context: Any, audit: bool = False) -> Any:
        """Validate conformed data and return the output, or raise `Invalid`.

        The audit is a second walk, so it runs only after a failure or if `audit` is set, which
        callers take from `Conformer.needs_audit`.
        """
        output, failures = None, []
        try:
            output = validate_part(self.shape, data, context, self._validator)
        except Invalid as invalid:
            failures = [*invalid.problems]
        if audit or failures:
            found = Audit(data, self.shape, context, failures)
            if found.problems:
                raise Invalid(*found.problems, strays=found.strays)
        return output


def _keys(shapes: list[Shape]) -> frozenset[str]:
    return frozenset(key for shape in shapes if type(shape) is Record for key in shape.keys)


_of_class = lru_cache(maxsize=256)(OutputType)


def output_type(annotation: Any) -> OutputType:
    """Classes are remembered, for programs that make an agent for each request."""
    return _of_class(annotation) if isinstance(annotation, type) else OutputType(annotation)
