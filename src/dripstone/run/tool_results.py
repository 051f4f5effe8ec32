"""What a tool returns, as the text and media that the model is given.

The rule: a value is taken apart only through an interface that gives all of its content, down to
values that have a JSON form. `str` and `repr` of an unknown object are never used, since they
shorten or leave out what they like. A value with no such interface is an error.
"""

import dataclasses
import math
import sys
from collections.abc import (
    AsyncGenerator,
    AsyncIterator,
    Callable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
    Set,
    ValuesView,
)
from contextlib import suppress
from functools import lru_cache, partial
from types import GenericAlias
from typing import Any, get_args, get_origin

from pydantic import ConfigDict, PydanticUserError, TypeAdapter
from pydantic_core import PydanticSerializationError, to_json, to_jsonable_python

from dripstone.errors import PromptError
from dripstone.limits import Limits
from dripstone.media import Document, Image
from dripstone.messages import Part
from dripstone.output.traits import Traits
from dripstone.sources.source import Source

# The methods by which arrays and tables give their content: NumPy's, Arrow's and Polars'.
_EXPORTS = ("tolist", "to_pylist", "to_dicts", "to_list")


class ResultWriter:
    """Writes one result of one tool."""

    def __init__(self, tool: str, limits: Limits, mask: TypeAdapter[Any] | None) -> None:
        """`mask` is what `mask_of` gives for the type that the tool says it returns."""
        self._tool, self._limits, self._mask = tool, limits, mask
        self._least_size = 0  # counted on the way, since a generator may never end
        self._is_text = False
        self._attached: dict[str, Image | Document | Source] = {}

    def take(self, result: Any) -> Any:
        """As data. Call this on the tool's own thread, to which a cursor may be tied."""
        self._is_text = isinstance(result, str)
        try:
            if isinstance(result, AsyncIterator):
                return result
            return self._data(self._masked(result, self._mask))
        except RecursionError:
            raise self._refusal("a value that contains itself") from None

    async def parts(self, data: Any) -> list[Part | Source]:
        """`data` is what `take` gave."""
        if isinstance(data, AsyncIterator):
            data, self._is_text = [self.take(each) async for each in data], False
        items, attached = data if type(data) is list else [data], self._attached
        if self._is_text or (attached and all(type(each) is str for each in items)):
            return [attached.get(each) or str(each) for each in items]
        try:
            text = to_json(data, inf_nan_mode="strings").decode()
        except PydanticSerializationError as error:
            raise self._refusal(f"a value with no JSON form ({error})") from None
        return [text, *(part for pair in attached.items() for part in pair)]

    def require_within_limit(self, size: int) -> None:
        if size > self._limits.max_tool_result_bytes:
            raise self._limits.exceeded("max_tool_result_bytes", f"The result of {self._tool}")

    def _masked(self, value: Any, mask: TypeAdapter[Any] | None) -> Any:
        if mask is None:
            return value
        return _dumped(partial(mask.dump_python, (value,), warnings=False), self._data)[0]

    def _data(self, value: Any) -> Any:
        self._least_size += 1 + (len(value) // 2 if isinstance(value, str | bytes) else 0)
        self.require_within_limit(self._least_size)
        if value is None or type(value) in (str, int, float, bool):
            return value
        if isinstance(value, Image | Document | Source):
            label = f"[attachment {len(self._attached) + 1}: {value.name}]"
            self._attached[label] = value
            return label
        if (
            dataclasses.is_dataclass(value)
            and type(value) is not _Row
            and (mask := _mask_of_class(type(value)))
        ):
            return self._masked(value, mask)
        if (exported := _exported(value)) is not value:
            return self._data(exported)
        if (members := _members(value)) is not None:
            return self._object([(self._data(key), self._data(each)) for key, each in members])
        is_scalar = isinstance(value, str | bytes | bytearray)
        if isinstance(value, Sequence | Set | ValuesView | Iterator) and not is_scalar:
            return [*map(self._data, value)]

        def unknown(inner: Any) -> Any:
            if inner is value:
                raise self._refusal(f"a {type(value).__name__}")
            return self._data(inner)

        try:  # Pydantic knows dates, decimals and the like, and what a model keeps to itself
            if hasattr(type(value), "__pydantic_serializer__"):
                write = value.__pydantic_serializer__.to_python
                return _dumped(partial(write, value, by_alias=True), unknown)
            return to_jsonable_python(value, fallback=unknown)
        except UnicodeError:
            raise self._refusal("bytes that are not text") from None
        except PydanticSerializationError as error:
            raise self._refusal(f"a {type(value).__name__} with no JSON form ({error})") from None

    @staticmethod
    def _object(pairs: list[tuple[Any, Any]]) -> Any:
        """Where a name is repeated, as a join's columns can be, an object would lose a value."""
        named = {key if type(key) is str else to_json(key).decode(): each for key, each in pairs}
        return named if len(named) == len(pairs) else pairs

    def _refusal(self, what: str) -> PromptError:
        return PromptError(
            f"The result of the tool {self._tool} has {what}, which cannot be sent whole.",
            "return text, numbers, dates, lists, dicts, dataclasses or Pydantic models",
            "for a file, return an Image, a Document or a Source",
        )


def _dumped(dump: Callable[..., Any], fallback: Callable[[Any], Any]) -> Any:
    """What one of Pydantic's serialisers gives as JSON data, but with NaN and infinity kept.

    In JSON mode it writes null for those wherever the type is `Any`, and only each model's own
    config can change that. Python mode keeps them, but skips the masks that apply only to JSON.
    So the data comes from the first, and only those numbers from the second.
    """
    taken: dict[int, Any] = {}

    def take(unknown: Any) -> Any:
        taken[id(unknown)] = data = fallback(unknown)
        return data

    data = dump(mode="json", fallback=take)
    with suppress(TypeError, PydanticSerializationError):  # a set of models has no Python form
        return _with_non_finite(data, dump(fallback=lambda unknown: taken.get(id(unknown))))
    return data


def _with_non_finite(data: Any, kept: Any) -> Any:
    """`data`, with each null replaced where `kept` has NaN or infinity in the same place."""
    if data is None and isinstance(kept, float) and not math.isfinite(kept):
        return float(kept)
    if type(data) is dict and isinstance(kept, dict) and len(data) == len(kept):
        return dict(zip(data, map(_with_non_finite, data.values(), kept.values()), strict=True))
    if type(data) is list and isinstance(kept, Sequence | Set) and len(data) == len(kept):
        return [*map(_with_non_finite, data, kept)]
    return data


def mask_of(annotation: Any) -> TypeAdapter[Any] | None:
    """For a type that keeps some of its values to itself. A TypedDict's value is a plain dict,
    which knows nothing of that."""
    if get_origin(annotation) in (AsyncIterator, AsyncGenerator):
        annotation = get_args(annotation)[0]  # each item is written on its own
    with suppress(PydanticUserError, NameError):
        # In a tuple, because a dataclass or a TypedDict on its own takes no config.
        config = ConfigDict(arbitrary_types_allowed=True)
        alone: Any = GenericAlias(tuple, annotation)
        adapter: TypeAdapter[Any] = TypeAdapter(alone, config=config)
        adapter.rebuild()
        return adapter if Traits(adapter.core_schema).hides_values else None
    return None


_mask_of_class: Callable[[Any], TypeAdapter[Any] | None] = lru_cache(maxsize=256)(mask_of)


@dataclasses.dataclass
class _Row:
    members: Iterable[tuple[Any, Any]]


def _members(value: Any) -> Iterable[tuple[Any, Any]] | None:
    """The names and values of anything that has both."""
    if isinstance(value, _Row):
        return value.members
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, Sequence) and not dataclasses.is_dataclass(
        value
    ):  # a named tuple, or a database's row
        names = getattr(value, "_fields", None) or (hasattr(value, "keys") and value.keys())
        return zip(names, value, strict=True) if names else None
    is_instance = not isinstance(value, type) and not hasattr(value, "__pydantic_serializer__")
    if is_instance and dataclasses.is_dataclass(value):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    return None


def _exported(value: Any) -> Any:
    """An array or a table in Python's own types, with its labels. Any other value as it is."""
    if pandas := sys.modules.get("pandas"):
        if isinstance(value, pandas.DataFrame):
            is_labelled = any(value.index.names) or not value.index.equals(
                pandas.RangeIndex(len(value))
            )
            table = value.reset_index(allow_duplicates=True) if is_labelled else value
            rows = (
                table.astype(object).where(table.notna(), None).itertuples(index=False, name=None)
            )
            return (_Row(zip(table.columns, row, strict=True)) for row in rows)
        if isinstance(value, pandas.Series):
            return value.to_frame() if value.index.nlevels > 1 else _Row(value.items())
        if value is pandas.NA or value is pandas.NaT:
            return None
        if isinstance(value, pandas.Timestamp | pandas.Timedelta | pandas.Period | pandas.Interval):
            return str(value)
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.ndarray | numpy.generic):
        # `tolist` drops the names of a record's fields, and can turn a time into a bare count.
        if names := value.dtype.names:
            return _Row((name, value[name]) for name in names)
        if value.dtype.kind in "mM":
            return value.astype(str).tolist()
    if hasattr(value, "column_names") and hasattr(value, "to_pylist"):  # Arrow's names may repeat
        rows = zip(*(column.to_pylist() for column in value.columns), strict=True)
        return (_Row(zip(value.column_names, row, strict=True)) for row in rows)
    is_array = hasattr(type(value), "__array__")
    export = is_array and next((name for name in _EXPORTS if hasattr(value, name)), None)
    return getattr(value, export)() if export else value
