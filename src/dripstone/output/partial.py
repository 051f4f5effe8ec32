"""The typed view of a preview. Each part is converted when it is read, by no code of the user's."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dripstone.output.shapes import Array, Choice, Map, Record, Scalar, Shape, Text
from dripstone.parsing.parser import ParserContext
from dripstone.parsing.values import Json

type OpenPath = list[str | int] | None
"""The way from a value to the innermost one that is open. None if the value has closed."""


def view(value: Json, shape: Shape | None, open_path: OpenPath, parsing: ParserContext) -> Any:
    if value is None or shape is None:
        return None
    if type(value) is dict:
        shape = shape.narrow(_without_open_text(value, open_path))
        if type(shape) is Record:
            return Partial(value, shape, open_path, parsing)
        return PartialDict(value, shape, open_path, parsing) if _is(shape, Map) else None
    if type(value) is list:
        shape = shape.narrow(value)
        return PartialList(value, shape, open_path, parsing) if _is(shape, Array) else None
    for choice in shape.choices:
        if type(choice) is Shape or (type(choice) is Text and type(value) is str):
            return value
    return None if open_path is not None else _scalar(value, shape, parsing)


def _is(shape: Shape | None, kind: type[Shape]) -> bool:
    return type(shape) in (kind, Shape)


def _without_open_text(value: dict[str, Json], open_path: OpenPath) -> dict[str, Json]:
    """Half a tag must not choose a shape: "search" may become "search_news"."""
    if open_path is None or len(open_path) != 1:
        return value
    rest = value.copy()
    del rest[str(open_path[0])]
    return rest


def _scalar(value: Json, shape: Shape, parsing: ParserContext) -> Any:
    scalars = [choice for choice in shape.choices if type(choice) is Scalar]
    if type(shape) is Choice:
        scalars.sort(key=lambda scalar: scalar.kind != type(value).__name__)
    for scalar in scalars:
        exact = type(value) is float and scalar.kind in ("decimal", "int")
        try:
            return scalar.convert(parsing.digits.text(value) if exact else value)
        except ValueError:
            continue
    return None


class _View:
    __slots__ = ("_open", "_parsing", "_shape", "_value")

    def __init__(
        self, value: Json, shape: Any, open_path: OpenPath, parsing: ParserContext
    ) -> None:
        self._value, self._shape, self._open, self._parsing = value, shape, open_path, parsing

    def _child(self, step: str | int) -> Any:
        inside = self._open[1:] if self._open and self._open[0] == step else None
        return view(self._value[step], self._shape.child(step), inside, self._parsing)


class Partial(_View):
    """An object so far. Like a model, it iterates as pairs of name and value."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in _View.__slots__:
            raise AttributeError(name)
        field = self._shape.fields.get(name)
        if field is None and not self._shape.keeps_extras:
            raise AttributeError(f"The output type has no field {name!r}.")
        key = field.key_in(self._value) if field else name
        return self._child(key) if key in self._value else None

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return ((name, self.__getattr__(name)) for name in self._shape.fields)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Partial) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"Partial({', '.join(f'{name}={value!r}' for name, value in self)})"


class PartialList(_View, Sequence[Any]):
    __slots__ = ()

    def __len__(self) -> int:
        count = len(self._value)
        # An open item that cannot be shown yet has not arrived.
        return count - 1 if self._open and self._child(count - 1) is None else count

    def __getitem__(self, index: Any) -> Any:
        at = range(len(self))[index]
        return self._child(at) if isinstance(at, int) else [self._child(each) for each in at]

    def __iter__(self) -> Iterator[Any]:
        return map(self._child, range(len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple | PartialList) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


class PartialDict(_View, Mapping[str, Any]):
    __slots__ = ()

    def __getitem__(self, key: str) -> Any:
        return self._child(key)

    def __iter__(self) -> Iterator[str]:
        yield from self._value

    def __len__(self) -> int:
        return len(self._value)

    def __repr__(self) -> str:
        return repr(dict(self))


def json_path(value: Json, shape: Shape | None, path: Sequence[str | int]) -> OpenPath:
    """The keys and indexes that a path names, or None if that value has not arrived."""
    steps: list[str | int] = []
    for step in path:
        shape = shape.narrow(value) if shape else None
        if type(value) is list and isinstance(step, int) and -len(value) <= step < len(value):
            step %= len(value)
        elif type(value) is not dict:
            return None
        elif step not in value:
            field = shape.fields.get(str(step)) if type(shape) is Record else None
            if field is None or (step := field.key_in(value)) not in value:
                return None
        steps.append(step)
        value, shape = value[step], shape.child(step) if shape else None
    return steps
