"""What an arbitrary object is, for telling whether two batches were given the same one.

The object is taken apart as pickle would, but nothing is stored or ever put together again. What
pickle cannot take apart, such as a connection, cannot be compared.
"""

import copyreg
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType, MappingProxyType, ModuleType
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
    if isinstance(value, type):
        return value.__qualname__
    if type(value) in (dict, MappingProxyType):  # as with ==, their order does not count
        return sorted((identity_of(each, within) for each in value.items()), key=repr)
    if isinstance(value, set | frozenset):
        return sorted((identity_of(each, within) for each in value), key=repr)
    return [identity_of(each, within) for each in _parts(value)]


def _parts(value: Any) -> list[Any]:
    if type(value) in (list, tuple):
        return [*value]
    if stated := stated_key_of(value):
        return [type(value), stated]
    if isinstance(value, FunctionType):
        return [value.__qualname__, value.__defaults__, value.__kwdefaults__, *bound_values(value)]
    reduce = copyreg.dispatch_table.get(type(value))
    try:
        parts = reduce(value) if reduce else value.__reduce_ex__(4)
    except Exception as error:
        raise Incomparable(value) from error
    if isinstance(parts, str):  # a name, which is all that a cached function gives, for one
        return [parts, getattr(value, "__wrapped__", None)]
    return [[*each] if isinstance(each, Iterator) else each for each in parts]


def stated_key_of(value: Any) -> Any:
    """What an object says that it is to be known by, in place of its state."""
    return getattr(value, "journal_key", None)


def bound_values(function: Any) -> list[Any]:
    """What a callable carries besides its code: a closure, a partial's arguments, or `self`."""
    if not isinstance(function, FunctionType):
        return [function]
    values = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that is assigned only later
            values.append(cell.cell_contents)
    return values
