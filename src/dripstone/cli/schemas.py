"""The type that `--schema` names."""

import importlib
import os
import re
import sys
from datetime import date, datetime
from decimal import Decimal
from functools import reduce
from typing import Any, Literal

from pydantic import ConfigDict, Field, create_model

from dripstone.errors import ConfigurationError
from dripstone.evidence.marks import Copied, Inferred

_TYPES = {"str": str, "int": int, "float": float, "decimal": Decimal, "bool": bool}
_TYPES |= {"date": date, "datetime": datetime}
_OTHER_NAMES = {"string": str, "integer": int, "number": float, "boolean": bool}
_OTHER_NAMES |= {"date-time": datetime}
_NAMES = _TYPES | _OTHER_NAMES
# These are types only before the colon. After it they may be meant as words: `room: double`.
_WORDS = {"text": str, "double": float, "real": float, "numeric": Decimal, "timestamp": datetime}
_CHOICE_OF_WORDS = re.compile(r"[\w+/-]+(?:\.\d+)?(?: ?\| ?[\w+/-]+(?:\.\d+)?)+").fullmatch
_FIELD = re.compile(r"([^\s:]+)(?:\s+([^:]*?))?\s*(?::\s*(.*))?").fullmatch
_MARKS: dict[str, Any] = {"copied": Copied, "inferred": Inferred}
# The word alone, before a type, or with the type's ending. In `copied | original` it is a choice.
_MARKED = re.compile(r"(?i)(copied|inferred)(?:\s+([^|\s].*)|([\[\]?]*))").fullmatch
_IMPORT = re.compile(r"([\w.]+|.+\.py):([A-Za-z_][\w.]*)").fullmatch


def load_schema(text: str) -> Any:
    """The type for a JSON Schema, for `module:Class`, or for shorthand such as `name, age int`."""
    text = text.strip()
    if re.fullmatch(r"\S+\.py|[\w.]+\.[A-Z][a-z]\w*", text):
        raise ConfigurationError(
            f"--schema {text} is not a module and a type.",
            "put a colon between the two, as in billing:Invoice",
        )
    if text.startswith("{") or text.lower().endswith(".json") or _is_file(text):
        from dripstone.cli.json_schema import load_json_schema  # jsonschema is slow to load

        return load_json_schema(text)
    if (named := _IMPORT(text)) and named[2] not in _NAMES:
        return _imported(*named.groups())
    return _shorthand(text)


def schema_files(text: str) -> list[str]:
    """The file that a schema was loaded from, if any."""
    text = text.strip()
    if (named := _IMPORT(text)) and (module := sys.modules.get(_module_name(named[1]))):
        return [module.__file__] if module.__file__ else []
    return [text] if _is_file(text) else []


def _is_file(text: str) -> bool:
    """A bare word is a field's name, even if a file has that name too."""
    return bool(re.search(r"[./]", text)) and os.path.isfile(text)


def _module_name(module: str) -> str:
    return os.path.basename(module)[:-3] if module.endswith(".py") else module


def _imported(module: str, name: str) -> Any:
    is_file = module.endswith(".py")
    sys.path.insert(0, os.path.dirname(os.path.abspath(module)) if is_file else os.getcwd())
    try:
        loaded = importlib.import_module(_module_name(module))
        return reduce(getattr, name.split("."), loaded)
    except Exception as error:
        raise ConfigurationError(
            f"Cannot load {module}:{name} ({type(error).__name__}: {error}).",
            "check both names",
            "put a space after the colon if you meant a field and its description",
        ) from error


def _shorthand(text: str) -> Any:
    fields: dict[str, tuple[Any, str | None]] = {}
    for entry in text.split("\n" if "\n" in text else ","):
        if not (entry := entry.strip().rstrip(",")):
            continue
        parts = _FIELD(entry)
        name = parts[1].removesuffix("?") if parts else ""
        if parts is None or not name or name in fields:
            raise ConfigurationError(
                f"In --schema, {entry!r} has no name of its own.",
                "give it one that no other field has",
            )
        written, description = parts[2] or "", parts[3]
        if marked := _MARKED(written):
            written = marked[2] or (marked[3] and f"str{marked[3]}")
        if not written and description and _is_type(description):
            written, description = description, None  # `age: int`, as Python has it
        kind = _type(written or "str", entry)
        kind = kind | None if parts[1].endswith("?") else kind
        fields[name] = _MARKS[marked[1].lower()][kind] if marked else kind, description
    if not fields:
        raise ConfigurationError("--schema is empty.", "try --schema 'name, age int'")
    # Under an alias, a field may have any name.
    aliased: dict[str, Any] = {
        f"f{at}": (kind, Field(alias=name, description=description))
        for at, (name, (kind, description)) in enumerate(fields.items())
    }
    return create_model("Record", __config__=ConfigDict(serialize_by_alias=True), **aliased)


def _is_type(description: str) -> bool:
    """Whether what follows a colon is plainly a type, or a choice of single words."""
    bare = re.sub(r"^list\[|[\[\]?]", "", description)
    return bare in _NAMES or bool(_CHOICE_OF_WORDS(bare.strip("()")))


def _type(text: str, entry: str) -> Any:
    """The type that shorthand such as `int[]?` names. `entry` is the whole field, for errors."""
    if text.endswith("?"):
        return _type(text[:-1] or "str", entry) | None
    if listed := re.fullmatch(r"(.+)\[\]|list\[(.+)\]", text):
        return list[_type(listed[1] or listed[2], entry)]  # type: ignore[misc]
    if "|" in text:
        return _choice(text[1:-1] if re.fullmatch(r"\(.*\)", text) else text, entry)
    if (kind := (_NAMES | _WORDS).get(text.lower())) is None:
        raise ConfigurationError(
            f"In --schema, {entry!r} has the unknown type {text!r}.",
            f"use one of {', '.join(_TYPES)} (with [] for a list, or ? if it may be missing)",
            "list the choices, as in good|bad",
            "put copied or inferred before the type",
            "take the spaces out of a name",
            "put each field on its own line if a description has commas",
        )
    return kind


def _choice(text: str, entry: str) -> Any:
    choices = [each.strip() for each in text.split("|")]
    others = [each for each in choices if each not in ("None", "null")]
    are_types = all(each.removesuffix("[]") in _NAMES for each in others)
    if are_types and len(others) == 1:
        return _type(others[0], entry) | None  # `int | None`, as Python has it
    if are_types or not all(choices) or re.search(r"[\[\]]", text):
        raise ConfigurationError(
            f"In --schema, {entry!r} does not have a value on each side of every |.",
            "list the values, as in good|bad, good|bad? or good|bad[]",
            "use a JSON Schema file for a field that has several types",
        )
    are_numbers = all(re.fullmatch(r"0|-?[1-9][0-9]*", each) for each in choices)
    return Literal[tuple(map(int if are_numbers else str, choices))]
