"""An accepted output as JSON.

It goes through the adapter of the output's type, because the value alone does not say how it is to
be written: a TypedDict is a plain dict by then, and knows nothing of its excluded fields.
"""

from typing import Any

from pydantic_core import to_json

from dripstone.output.output_type import OutputType
from dripstone.parsing.values import Json


def as_json_data(value: Any, output_type: OutputType, *, by_alias: bool | None = True) -> Json:
    """Dicts, lists and scalars. With `by_alias=None`, the type's own config names the keys."""
    return output_type.adapter.dump_python(value, mode="json", by_alias=by_alias)


def as_json_bytes(value: Any, output_type: OutputType | None, *, many: bool = False) -> bytes:
    """JSON with aliases for keys. With `many`, the value is a list of `output_type`.

    Where there is no type, the value is the model's `Message`, and its text is what is written.
    """
    if output_type is None:
        return to_json(value.text)
    if many:
        return b"[%b]" % b",".join(as_json_bytes(item, output_type) for item in value)
    return output_type.adapter.dump_json(value, by_alias=True)
