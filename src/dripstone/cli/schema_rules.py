"""Checks an answer against a JSON Schema as written, and says at which value each error is."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any
from urllib.parse import quote

import jsonschema
import referencing
from pydantic_core import InitErrorDetails, PydanticCustomError

from dripstone.attempts import Path, Problem
from dripstone.parsing.values import Json

# Every format is checked under every draft: whoever writes `uuid` in a draft 7 file means it.
_FORMATS = jsonschema.FormatChecker(())
_FORMATS.checkers = {**jsonschema.Draft202012Validator.FORMAT_CHECKER.checkers}
_LABEL = r"(?!-)(?:[^\W_]|-){1,63}(?<!-)"
_HOST = rf"(?=.{{1,253}}\Z){_LABEL}(?:\.{_LABEL})*"
_ATOM = r"[\w!#$%&'*+/=?^`{|}~-]+"
_EMAIL = rf'(?:{_ATOM}(?:\.{_ATOM})*|"(?:[^"\\]|\\.)*")@(?:{_HOST}|\[[\w:.]+\])'
_COUNT = r"[0-9]+(?:[.,][0-9]+)?"
# `jsonschema` takes anything with an @ for an email. For the others it needs a library that is
# large or not permissively licensed.
_PATTERNS = {
    "email": rf"(?a){_EMAIL}",
    "idn-email": _EMAIL,
    "hostname": rf"(?a){_HOST}\.?",
    "duration": rf"P(?!\Z)({_COUNT}Y)?({_COUNT}M)?({_COUNT}W)?({_COUNT}D)?"
    rf"(T(?!\Z)({_COUNT}H)?({_COUNT}M)?({_COUNT}S)?)?",
}


def _add_format(name: str, test: Any) -> None:
    _FORMATS.checks(name)(lambda value: not isinstance(value, str) or bool(test(value)))


def _escaped(iri: str) -> str:
    """The URI for an IRI, which differs from one only in allowing more than ASCII."""
    return re.sub(r"[^\x00-\x7f]+", lambda found: quote(found[0]), iri)


for _name, _pattern in _PATTERNS.items():
    _add_format(_name, re.compile(_pattern).fullmatch)
_add_format("iri", lambda text: _FORMATS.conforms(_escaped(text), "uri"))
_add_format("iri-reference", lambda text: _FORMATS.conforms(_escaped(text), "uri-reference"))


class _Exact(Decimal):
    """A number with all its digits, which error messages show as JSON would."""

    def __repr__(self) -> str:
        return str(self)


class Rules:
    """The file's own validator, made to compare numbers as exact decimals and not as floats."""

    def __init__(self, text: str) -> None:
        """Raises `jsonschema.SchemaError`."""
        plain, schema = json.loads(text), json.loads(text, parse_float=_Exact)
        draft: Any = jsonschema.validators.validator_for(plain, jsonschema.Draft202012Validator)
        draft.check_schema(plain, format_checker=jsonschema.FormatChecker(["regex"]))
        schema.pop("$schema", None)  # or a reference to the root would undo the changes below

        def is_integer(_: Any, value: Any) -> bool:
            is_whole = isinstance(value, _Exact) and value == value.to_integral_value()
            return is_whole or type(value) is int

        extend: Any = jsonschema.validators.extend
        types = draft.TYPE_CHECKER.redefine("integer", is_integer)
        exact = extend(draft, {"multipleOf": _multiple_of}, type_checker=types)
        # With an empty registry, no reference is ever fetched.
        self._validator = exact(schema, format_checker=_FORMATS, registry=referencing.Registry())

    def errors(self, value: Json) -> list[InitErrorDetails]:
        return [
            {
                "type": PydanticCustomError("schema", "{reason}", {"reason": problem.message}),
                "loc": problem.path,
                "input": None,
            }
            for error in self._validator.iter_errors(_exact(value))
            for problem in _problems(error)
        ]


def _exact(value: Json) -> Any:
    if type(value) is dict:
        return {key: _exact(each) for key, each in value.items()}
    if type(value) is list:
        return [*map(_exact, value)]
    return _Exact(repr(value)) if isinstance(value, float) else value


def _multiple_of(validator: Any, step: Any, value: Any, _: Any) -> Iterator[Exception]:
    """The `multipleOf` rule, worked in integers, since a Decimal's `%` gives up past 28 digits."""
    if not validator.is_type(value, "number"):
        return
    (digits, power), (divisor, step_power) = _digits_and_power(value), _digits_and_power(step)
    if power >= step_power:
        remainder = digits * pow(10, power - step_power, divisor) % divisor
    else:  # the cap spares making a huge number for 1e-99999999, and changes no verdict
        remainder = digits % (divisor * 10 ** min(step_power - power, digits.bit_length()))
    if remainder:
        yield jsonschema.ValidationError(f"{value} is not a multiple of {step}")


def _digits_and_power(number: Any) -> tuple[int, int]:
    _, digits, power = Decimal(number).as_tuple()
    return int(Decimal((0, digits, 0))), int(power)


def _problems(error: Any) -> list[Problem]:
    """A `jsonschema` error as problems at the values to correct.

    A missing key is reported at that key. A failed union is reported by what its likely arms all
    object to, or else as a choice between their errors.
    """
    path: Path = tuple(error.absolute_path)
    rule, value = error.validator_value, error.instance
    if error.validator in ("required", "dependentRequired", "dependencies") and rule is not True:
        lists = [rule] if type(rule) is list else [rule[key] for key in rule if key in value]
        names = [name for each in lists if type(each) is list for name in each if name not in value]
        if names:
            return [Problem((*path, name), "Field required") for name in names]
    if not error.context:
        return [Problem(path, error.message)]
    arms = [[*map(_problems, arm)] for arm in _likely_arms(error)]
    found = [[problem for each in arm for problem in each] for arm in arms]
    if common := [each for each in found[0] if all(each in arm for arm in found)]:
        return common
    options = (
        " and ".join(str(Problem(each.path[len(path) :], each.message)) for each in arm)
        for arm in found
    )
    return [Problem(path, f"It fits none of its forms. Fix one of: {'; or '.join(options)}")]


def _likely_arms(error: Any) -> list[list[Any]]:
    """The errors under each arm of a failed `anyOf` or `oneOf` that the value may be meant for."""
    by_arm: dict[Any, list[Any]] = {}
    for each in error.context:
        by_arm.setdefault(each.relative_schema_path[0] if each.schema_path else None, []).append(
            each
        )
    arms = [*by_arm.values()]
    # In turn, rule out arms of another type, with another tag, and with keys that were not given.
    for keywords, depth in ((("type", None), 0), (("const", "enum"), 1), (("required",), 0)):
        arms = [
            arm
            for arm in arms
            if not any(each.validator in keywords and len(each.path) == depth for each in arm)
        ] or arms
    return arms
