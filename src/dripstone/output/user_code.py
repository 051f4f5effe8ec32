"""Tells the functions in a core schema that may mask a value from those that are known not to."""

from functools import partial
from typing import Any

from dripstone.output.shapes import Core

# Pydantic builds ordinary types and some constraints from functions, as a user would. They are
# listed by the start of their full names. Not all of Pydantic belongs here: `pydantic.types` also
# has the secrets, and other modules wrap a user's validator in a function of their own.
_HARMLESS = (
    "pydantic._internal._generate_schema.",
    "pydantic._internal._known_annotated_metadata.",
    "pydantic._internal._model_construction.init_private_attributes",
    "pydantic._internal._serializers.",
    "pydantic._internal._validators.",
    "pydantic.networks.",
    "pydantic.types.PathType.",
    "collections.Counter",
    "collections.OrderedDict",
    "ipaddress.",
    "dripstone.",  # the check of a JSON Schema file, which returns what it is given
)


def may_replace_value(core: Core) -> bool:
    """Whether this layer of a schema runs code that may put out something other than its input."""
    return _validator_may_replace(core) or _serialiser_may_replace(core)


def may_replace_input(core: Core) -> bool:
    """Whether that code runs before the layers inside, and so may take input of any form."""
    runs_first = core["type"] in ("function-before", "function-wrap", "function-plain")
    return bool(core.get("custom_init")) or (runs_first and _validator_may_replace(core))


def _validator_may_replace(core: Core) -> bool:
    if core["type"].startswith("function-"):
        function = core["function"]["function"]
        is_enum = core.get("schema", {}).get("type") == "enum"
        if is_enum and repr(function) == "operator.attrgetter('value')":  # use_enum_values=True
            return False
        return not _is_harmless(function)
    if core["type"] == "model" and core.get("post_init"):
        return not _is_harmless(core["cls"].model_post_init)
    # With `on_error`, an invalid value is dropped or replaced, and the answer is still accepted.
    return bool(core.get("post_init")) or core.get("on_error", "raise") != "raise"


def _serialiser_may_replace(core: Core) -> bool:
    serialiser = core.get("serialization")
    if serialiser is None or serialiser["type"] == "any":  # SerializeAsAny hides nothing more
        return False
    if serialiser["type"] == "to-string":  # how Pydantic 2.12 writes a Fraction
        return "cls" in core
    return not _is_harmless(serialiser.get("function"))


def _is_harmless(function: Any) -> bool:
    while isinstance(function, partial):
        function = function.func
    name = f"{getattr(function, '__module__', '')}.{getattr(function, '__qualname__', '')}"
    return name.startswith(_HARMLESS)
