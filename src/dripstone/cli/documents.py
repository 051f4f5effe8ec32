"""One input of a run: a file, or a row of a table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dripstone.errors import DripstoneError


@dataclass(frozen=True, slots=True)
class Document:
    """It has a `path`, a `text`, an `error` or a reason to be `passed_over`."""

    source: str
    """Its name in the output and in messages."""
    path: str | None = None
    text: str | None = None
    error: DripstoneError | None = None
    passed_over: str | None = None
    cells: Mapping[str, Any] = field(default_factory=dict)
    """A row's own columns."""
    is_delimited: bool = False
    """Whether the cells come from CSV or the like."""
