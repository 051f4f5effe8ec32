"""The step between parsing and validation, for what only the type can decide.

A string that holds JSON is decoded where no string is allowed. A number goes to a `Decimal` as
the digits written, since Pydantic would pass it through a float. Data is never changed in place.
"""

from decimal import Decimal

from dripstone.output.shapes import Array, Choice, Map, Record, Scalar, Shape
from dripstone.parsing.parser import ParserContext
from dripstone.parsing.values import Json

_NOT_FINITE = {"nan", "inf", "infinity"}


class Conformer:
    def __init__(self, parsing: ParserContext, nulls_omit: bool = False) -> None:
        self._parsing = parsing
        self._nulls_omit = nulls_omit  # the schema offered null in place of leaving a field out
        self.reshaped = False
        """Whether a string became a container, so that previews of it were not the answer."""

    def conform(self, value: Json, shape: Shape | None) -> Json:
        kind = type(value)
        if shape is None:
            return value
        if kind is dict:
            return self._object(value, shape)
        if kind is list:
            shape = shape.narrow(value)
            if type(shape) is not Array:
                return value
            if len(shape.positions) == 1:
                each = shape.positions[0]
                return [self.conform(item, each) for item in value]
            return [self.conform(item, shape.child(at)) for at, item in enumerate(value)]
        if kind is float:
            return self._number(value, shape)
        return self._text(value, shape) if kind is str and not shape.takes_text else value

    def _object(self, value: dict[str, Json], shape: Shape) -> Json:
        known = shape.closest(value)
        if type(known) is Map:
            return {key: self.conform(item, known.child(key)) for key, item in value.items()}
        if type(known) is not Record:
            return value
        fields, result = known.by_key, value.copy()
        for key, item in value.items():
            field = fields.get(key)
            if field is None:
                result[key] = self.conform(item, known.child(key))
            elif item is None:
                if self._nulls_omit and not field.required and not _takes_null(field.shape):
                    del result[key]
            elif type(item) is not str or not field.shape.takes_text:
                result[key] = self.conform(item, field.shape)
        return result

    def _text(self, value: str, shape: Shape) -> Json:
        if type(shape) is not Scalar:
            decoded = self._parsing.unquote(value)
            if decoded is not value and shape.narrow(decoded) is not None:
                self.reshaped = True
                return self.conform(decoded, shape)
        # Pydantic reads "NaN" as a float. An object in its place fails as "not a number".
        if len(value) < 20 and value.strip().lstrip("+-").lower() in _NOT_FINITE:
            scalars = [each for each in shape.choices if isinstance(each, Scalar)]
            if not any(value in each.constants for each in scalars) and any(
                each.kind == "float" and not each.inner.get("allow_inf_nan") for each in scalars
            ):
                return {"not a finite number": value}
        return value

    def _number(self, value: float, shape: Shape) -> Json:
        if type(shape) is Scalar and shape.kind == "float":
            return value
        kinds = {each.kind for each in shape.choices if isinstance(each, Scalar)}
        if "float" in kinds or not kinds & {"decimal", "int"}:
            return value
        text = self._parsing.digits.text(value)
        if "decimal" in kinds and not (type(shape) is Choice and shape.takes_text):
            return text
        written = Decimal(text)
        if written == Decimal(repr(value)) and abs(value) < 2**53:
            return value
        return int(written) if written == written.to_integral_value() else text


def _takes_null(shape: Shape) -> bool:
    return shape.nullable or any(
        each.nullable
        or type(each) is Shape
        or each.inner["type"] == "none"
        or (isinstance(each, Scalar) and None in each.constants)
        for each in shape.choices
    )
