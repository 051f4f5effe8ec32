"""Plain values that Pydantic accepts, but as something that the model did not mean."""

import re
from typing import Any

from pydantic_core import to_json

from dripstone.output.shapes import Scalar, Shape
from dripstone.parsing.values import Json

_NUMBER = re.compile(r"\s*[+-]?[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]+)?\.?\s*").fullmatch
# Seconds or milliseconds from 2001 to 2033. No year or compact date looks like them.
_UNIX_TIME = re.compile(r"1[0-9]{9}(?:[0-9]{3}|\.[0-9]+)?").fullmatch
_NOT_FINITE = {"nan", "inf", "infinity"}


def is_bare_number(value: Json) -> bool:
    return type(value) in (int, float, str) and bool(_NUMBER(str(value)))


def misreading(value: Json, shape: Shape, context: Any) -> str | None:
    """What to tell the model, if this value would be misread."""
    scalars = [each for each in shape.choices if isinstance(each, Scalar)]
    if any(value in each.constants for each in scalars):
        return None
    if shape.is_moment and is_bare_number(value) and not _UNIX_TIME(str(value)):
        # Pydantic counts any number in seconds, so that the year 2024 is a moment in 1970.
        if not shape.intercepted or _left_as_seconds(value, shape, scalars, context):
            return "Write it out in ISO 8601 form, not as a bare number"
    elif type(value) is str and value.strip().lstrip("+-").lower() in _NOT_FINITE:
        finite = (each.kind == "float" and not each.inner.get("allow_inf_nan") for each in scalars)
        if not shape.takes_text and any(finite):
            return "Input should be a finite number"
    return None


def _left_as_seconds(value: Json, shape: Shape, scalars: list[Scalar], context: Any) -> bool:
    """Whether the user's validator, which might have read the number, passes it on unread."""
    try:
        read = shape.validator.validate_json(to_json(value), context=context)
        return any(read == each.convert(value) for each in scalars if not each.constants)
    except Exception:  # validation of the whole answer reports it, if it is real
        return False
