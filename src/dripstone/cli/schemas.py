"""The type that `--schema` names."""

import importlib
import os
import re
import sys
from datetime import date, datetime
from decimal import Decimal
from functools import reduce
from typing import Any

from pydantic import ConfigDict, Field, create_model

from dripstone.errors import ConfigurationError

_TYPES = {"str": str, "int": int, "float": float, "decimal": Decimal, "bool": bool}
_TYPES |= {"date": date, "datetime": datetime}
_FIELD = re.compile(r"([^\s:]+)(?:\s+([^:]*?))?\s*(?::\s*(.*))?").fullmatch
_IMPORT = re.compile(r"([\w.]+|.+\.py):([A-Za-z_][\w.]*)").fullmatch


def load_schema(text: str) -> Any:
    text = text.strip()
    if re.fullmatch(r"\S+\.py|[\w.]+\.[A-Z][a-z]\w*", text):
        raise ConfigurationError(
            f"--schema {text} is not a module and a type.",
            "put a colon between the two, as in billing:Invoice",
        )
    if (
        text.startswith("{")
        or text.lower().endswith(".json")
        or (re.search(r"[./]", text) and os.path.isfile(text))
    ):
        from dripstone.cli.json_schema import load_json_schema  # jsonschema is slow to load

        return load_json_schema(text)
    if (named := _IMPORT(text)) and named[2] not in _TYPES:
        return _imported(*named.groups())
    return _shorthand(text)


def schema_files(text: str) -> list[str]:
    """The file that a schema was loaded from, if any."""
    text = text.strip()
    if (named := _IMPORT(text)) and (module := sys.modules.get(_module_name(named[1]))):
        return [module.__file__] if module.__file__ else []
    return [text] if os.path.isfile(text) and re.search(r"[./]", text) else []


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
        written, description = parts[2], parts[3]
        if not written and re.sub(r"^list\[|[\[\]?]", "", description or "") in _TYPES:
            written, description = description, None  # `age: int`, as Python has it
        kind = _type(written or "str", entry)
        fields[name] = kind | None if parts[1].endswith("?") else kind, description
    if not fields:
        raise ConfigurationError("--schema is empty.", "try --schema 'name, age int'")
    # Under an alias, a field may have any name.
    aliased: dict[str, Any] = {
        f"f{at}": (kind, Field(alias=name, description=description))
        for at, (name, (kind, description)) in enumerate(fields.items())
    }
    return create_model("Record", __config__=ConfigDict(serialize_by_alias=True), **aliased)


def _type(text: str, entry: str) -> Any:
    if text.endswith("?"):
        return _type(text[:-1] or "str", entry) | None
    if listed := re.fullmatch(r"(.+)\[\]|list\[(.+)\]", text):
        return list[_type(listed[1] or listed[2], entry)]  # type: ignore[misc]
    if text not in _TYPES:
        raise ConfigurationError(
            f"In --schema, {entry!r} has the unknown type {text!r}.",
            f"use one of {', '.join(_TYPES)} (with [] for a list, or ? if it may be missing)",
            "take the spaces out of a name",
            "put each field on its own line if a description has commas",
        )
    return _TYPES[text]
