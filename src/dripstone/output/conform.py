"""The step between parsing and validation, for what only the type can decide.

A string that holds JSON is decoded where no string is allowed. A number goes to a `Decimal` with
the digits written, where Pydantic would pass it through a float. Data is never changed in place.
"""

from decimal import Decimal

from dripstone.output.misreadings import is_bare_number
from dripstone.output.shapes import Array, Choice, Map, Record, Scalar, Shape
from dripstone.parsing.parser import ParserContext
from dripstone.parsing.values import Json, WrittenFloat

_WHOLE = (int, bool)  # these need nothing done, and passing over them saves a call for each


class Conformer:
    """Makes data ready for validation, and notes on the way what it met."""

    def __init__(
        self, parsing: ParserContext, nulls_omit: bool = False, intercepted: bool = False
    ) -> None:
        self._parsing = parsing
        self._nulls_omit = nulls_omit  # the schema offered null in place of leaving a field out
        self._intercepted = intercepted  # a validator of the user's will see the value first
        self.reshaped = False
        """Whether a value moved or became a container, so that its previews were not the answer."""
        self.needs_audit = False
        """Whether there is anything that Pydantic might accept wrongly. Most answers have none."""

    def conform(self, value: Json, shape: Shape | None) -> Json:
        kind = type(value)
        if shape is None:
            return value
        if shape.intercepted and not self._intercepted:
            self._intercepted = True
            value = self.conform(value, shape)
            self._intercepted = False
            return value
        if kind is dict:
            return self._object(value, shape)
        if kind is list:
            return self._array(value, shape)
        if shape.is_moment and is_bare_number(value):
            self.needs_audit = True
        if kind is float:
            return self._number(value, shape)
        return self._text(value, shape) if kind is str and not shape.takes_text else value

    def _array(self, value: list[Json], shape: Shape) -> Json:
        array = shape.narrow(value)
        if type(array) is not Array:
            return value
        self.needs_audit |= array is not shape or array.inner["type"] == "generator"
        if len(array.positions) == 1:
            each = array.positions[0]
            return [self.conform(item, each) for item in value]
        return [self.conform(item, array.child(at)) for at, item in enumerate(value)]

    def _object(self, value: dict[str, Json], shape: Shape) -> Json:
        known = shape.closest(value)
        if known is not shape and known not in shape.choices:
            self.needs_audit = True  # several choices of a union could take it
        if type(known) is Map:
            return {key: self.conform(item, known.child(key)) for key, item in value.items()}
        if type(known) is not Record:
            return value
        if known.alias_paths:
            value = self._flattened(value, known)
        fields, result = known.by_key, value.copy()
        for key, item in value.items():
            field = fields.get(key)
            if field is None:
                self.needs_audit = True
                result[key] = self.conform(item, known.child(key))
            elif item is None:
                if self._nulls_omit and not field.required and not field.shape.takes_null:
                    del result[key]
            elif field.shape.is_moment or not (
                type(item) in _WHOLE or (type(item) is str and field.shape.takes_text)
            ):
                result[key] = self.conform(item, field.shape)
        return result

    def _flattened(self, value: dict[str, Json], record: Record) -> dict[str, Json]:
        """With each value that is at an `AliasPath` moved to the key that the schema shows."""
        flat = value.copy()
        for field, path in record.alias_paths:
            inner: Json = value
            try:
                for step in path:
                    inner = inner[step] if type(inner) in (dict, list) else {}[step]
            except LookupError, TypeError:
                continue
            if record.by_key.get(path[0], field) is field:
                flat.pop(path[0], None)
                flat[field.keys[0]], self.reshaped = inner, True
        return flat

    def _text(self, value: str, shape: Shape) -> Json:
        if type(shape) is not Scalar:
            decoded = self._parsing.unquote(value)
            if decoded is not value and shape.narrow(decoded) is not None:
                self.reshaped = True
                return self.conform(decoded, shape)
        self.needs_audit |= "float" in shape.scalar_kinds  # it may spell NaN
        return value

    def _number(self, value: float, shape: Shape) -> Json:
        kinds = shape.scalar_kinds
        if "float" in kinds or not kinds & {"decimal", "int"}:
            return value
        text = self._parsing.digits.text(value)
        if "decimal" in kinds and self._intercepted:
            # A validator must be given a number: it may read a string as "1.234,50".
            return value if text == repr(value) else WrittenFloat(text)
        if "decimal" in kinds and not (type(shape) is Choice and shape.takes_text):
            return text
        written = Decimal(text)
        if written == Decimal(repr(value)) and abs(value) < 2**53:
            return value
        return int(written) if written == written.to_integral_value() else text
