"""An accepted output as JSON.

It goes through the adapter of the output's type, because the value alone does not say how it is to
be written: a TypedDict is a plain dict by then, and knows nothing of its excluded fields.
"""

import json
from typing import Any

from pydantic_core import to_json

from dripstone.output.output_type import OutputType
from dripstone.output.shapes import Field, Record
from dripstone.parsing.values import Json, WrittenFloat

_encode = json.JSONEncoder(ensure_ascii=False).encode


def as_json_data(value: Any, output_type: OutputType, *, by_alias: bool | None = True) -> Json:
    """Dicts, lists and scalars. With `by_alias=None`, the type's own config names the keys."""
    if output_type.shape.traits.is_plain_data:
        return value  # Pydantic would round its numbers to floats
    return output_type.adapter.dump_python(value, mode="json", by_alias=by_alias)


def written_key(record: Record, field: Field, by_alias: bool | None) -> str:
    """The key that `as_json_data` gives a field, which may not be the one it is read from."""
    if by_alias is None:
        by_alias = record._config.get("serialize_by_alias")
    return (by_alias and field.core.get("serialization_alias")) or field.name


def as_json_text(data: Json, indent: int | None = None) -> str:
    """As `json.dumps` would write it, but a `WrittenFloat` keeps its digits."""
    if type(data) is WrittenFloat:
        return repr(data)
    if indent is None and not _has_written_float(data):
        return _encode(data)
    if type(data) is dict and data:
        parts = [f"{as_json_text(key)}: {as_json_text(each, indent)}" for key, each in data.items()]
    elif type(data) is list and data:
        parts = [as_json_text(each, indent) for each in data]
    else:
        return _encode(data)
    inside = ", ".join(parts)
    if indent is not None:
        inside = ("\n" + ",\n".join(parts)).replace("\n", "\n" + " " * indent) + "\n"
    return f"{{{inside}}}" if type(data) is dict else f"[{inside}]"


def _has_written_float(data: Json) -> bool:
    pending = [data]
    for value in pending:  # which grows meanwhile
        if type(value) is dict:
            pending += value.values()
        elif type(value) is list:
            pending += value
    return WrittenFloat in map(type, pending)


def as_json_bytes(value: Any, output_type: OutputType | None, *, many: bool = False) -> bytes:
    """JSON with aliases for keys. With `many`, the value is a list of `output_type`.

    Where there is no type, the value is the model's `Message`, and its text is what is written.
    """
    if output_type is None:
        return to_json(value.text)
    if many:
        return b"[%b]" % b",".join(as_json_bytes(item, output_type) for item in value)
    return output_type.adapter.dump_json(value, by_alias=True)
