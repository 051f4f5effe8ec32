"""What an arbitrary object is, for telling whether two batches were given the same one.

The object is taken apart as pickle would, but nothing is stored or ever put together again. What
pickle cannot take apart, such as a connection, cannot be compared.
"""

import copyreg
from collections.abc import Iterator
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any


class Incomparable(Exception):
    """Its argument is the object whose state cannot be read."""


def identity_of(value: Any, within: tuple[int, ...] = ()) -> Any:
    """JSON data that is the same in any process. Code is known by its name."""
    if type(value) in (str, int, float, bool, type(None)):
        return value
    if id(value) in within:
        return within.index(id(value))
    within = (*within, id(value))
    if type(value) in (bytes, bytearray):
        return value.hex()
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, type | BuiltinFunctionType):
        return value.__qualname__
    if isinstance(value, set | frozenset):
        return sorted((identity_of(each, within) for each in value), key=repr)
    return [identity_of(each, within) for each in _parts(value)]


def _parts(value: Any) -> list[Any]:
    if type(value) in (list, tuple):
        return [*value]
    if type(value) is dict:
        return [*value.items()]
    if stated := getattr(value, "journal_key", None):
        return [type(value), stated]
    if isinstance(value, FunctionType):
        return [value.__qualname__, *bound_values(value)]
    reduce = copyreg.dispatch_table.get(type(value))
    try:
        parts = reduce(value) if reduce else value.__reduce_ex__(4)
    except Exception as error:
        raise Incomparable(value) from error
    if isinstance(parts, str):
        return [parts]
    return [[*each] if isinstance(each, Iterator) else each for each in parts]


def bound_values(function: Any) -> list[Any]:
    """What a callable carries besides its code: a closure, a partial's arguments, or `self`."""
    if isinstance(function, FunctionType):
        return [cell.cell_contents for cell in function.__closure__ or ()]
    return [] if isinstance(function, BuiltinFunctionType) else [function]
