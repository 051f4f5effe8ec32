"""One input of a run: a file, or a row of a table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dripstone.errors import DripstoneError


@dataclass(frozen=True, slots=True)
class Document:
    """Exactly one of `path`, `text`, `error` and `passed_over` says what to do with it.

    A file has a `path` and a row has a `text`. An input that could not be read has an `error`, and
    one that is skipped has the reason in `passed_over`.
    """

    source: str
    """Its name in the output and in messages."""
    path: str | None = None
    text: str | None = None
    error: DripstoneError | None = None
    passed_over: str | None = None
    cells: Mapping[str, Any] = field(default_factory=dict)
    """For a row of a table, all its cells by their columns' names."""
    is_delimited: bool = False
    """Whether the cells come from CSV or the like."""
