"""A JSON Schema as a type.

The file's own validator decides what is accepted (`schema_rules`). Its structure also becomes a
Pydantic core schema (`schema_structure`), which tells the model what to write, and lets previews
and repairs work as for any type.
"""

import json
import re
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

import jsonschema
from pydantic_core import ValidationError
from pydantic_core import core_schema as core

from dripstone.attempts import clip
from dripstone.cli.exits import FileError
from dripstone.cli.schema_merging import DECLARING
from dripstone.cli.schema_rules import Rules
from dripstone.cli.schema_structure import structure_of
from dripstone.errors import ConfigurationError, PromptError
from dripstone.output.shapes import Record, Shape, Shapes
from dripstone.output.traits import PLAIN_DATA
from dripstone.parsing.values import Json, WrittenFloat
from dripstone.sources.decoding import decode

_FRACTION = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+|(\.[0-9]+)?[eE][+-]?[0-9]{1,8})").fullmatch


def load_json_schema(source: str) -> Any:
    """A type for `output_model`, from a file's path or from the JSON itself."""
    try:
        text = source if source.startswith("{") else decode(Path(source).read_bytes())
        schema = json.loads(text)
        if not isinstance(schema, dict) or not schema.keys() & {*DECLARING, "definitions"}:
            raise ValueError('it has no "type" or "properties"')
        rules = Rules(text)
        structure, definitions = structure_of(schema)
    except (OSError, ValueError, FileError, PromptError, jsonschema.SchemaError) as error:
        reason = error.cause if isinstance(error, FileError) else getattr(error, "message", error)
        raise ConfigurationError(
            f"{clip(source, 80)} is not a usable JSON Schema: {reason}",
            *getattr(error, "remedies", ()),
        ) from None
    shape = Shapes(core.definitions_schema(structure, definitions)).root

    def check(value: Json) -> Json:
        is_valid = not rules.errors(value)
        tidied = _tidied(value, shape, read_text=not is_valid)
        errors = [] if is_valid and tidied == value else rules.errors(tidied)
        if errors and not is_valid:
            raise ValidationError.from_exception_data("answer", errors)
        return value if errors else tidied

    # Answers are validated in Python mode, so the structure only describes, and rejects nothing.
    either = core.json_or_python_schema(
        core.no_info_after_validator_function(check, structure),
        core.no_info_plain_validator_function(check),
        metadata={PLAIN_DATA: True},
    )
    checked = core.definitions_schema(either, definitions)
    return type("Record", (), {"__get_pydantic_core_schema__": lambda *_: checked})


def _tidied(value: Json, shape: Shape | None, read_text: bool) -> Json:
    """The value with the leniency that Pydantic gives to any other type.

    A key that nothing declares is dropped, and 7.0 becomes 7 where an integer is wanted. With
    `read_text`, so does "7".
    """
    if shape is None:
        return value
    if type(value) is list:
        array = shape.narrow(value)
        return [
            _tidied(each, array and array.child(at), read_text) for at, each in enumerate(value)
        ]
    if type(value) is dict:
        known = shape.closest(value)
        drops = type(known) is Record and known.inner.get("extra_behavior") == "ignore"
        drops &= not shape.rewritten  # in a union of objects, another arm may declare the key
        return {
            key: _tidied(each, child, read_text)
            for key, each in value.items()
            if (child := known and known.child(key)) or not drops
        }
    kinds = shape.scalar_kinds
    if type(value) is str and read_text and not shape.takes_text:
        if "float" in kinds and _FRACTION(value.strip()):
            return WrittenFloat(value.strip())
        with suppress(ValidationError):
            read = shape.validator.validate_python(value)
            return value if type(read) is float else read  # such as "NaN", which JSON lacks
    if isinstance(value, float) and kinds == {"int"}:
        exact = Decimal(repr(value))
        if exact.adjusted() < 1000 and exact == exact.to_integral_value():
            return int(exact)
    return value
