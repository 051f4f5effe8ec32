"""What one run may set apart from its agent."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dripstone.errors import ConfigurationError, Use
from dripstone.limits import require_positive
from dripstone.run.retries import Pacing


class Gate(asyncio.Semaphore):
    """The cap on runs at a time, which a batch's prompts and their parts share."""

    def __init__(self, width: int, is_doomed: Callable[[], object]) -> None:
        """`is_doomed` says whether no further request can be made, whatever it asks."""
        super().__init__(width)
        self.width, self.is_doomed = width, is_doomed


@dataclass(frozen=True, slots=True, kw_only=True)
class RunOptions:
    """The keywords of one call to an agent."""

    many: bool = False
    deps: Any = None
    timeout: float | None = None
    validation_context: Any = None
    min_interval: float | None = None
    pacings: Sequence[Pacing] = ()
    """In a batch: the pace of the agent's model, and then of each of its fallbacks."""
    gate: Gate | None = None
    merge_on: tuple[str, ...] = ()
    """The JSON keys of the fields that make two items one."""
    is_draft: bool = False
    """Whether this is for a part of a long source, whose answer is not yet validated."""
    on_progress: Callable[[float, int], object] | None = None
    """Told how many pages of a split source are done, and how many there are."""

    def __post_init__(self) -> None:
        if self.merge_on and not self.many:
            raise ConfigurationError("merge_on is for a list.", Use("many=True", "pass {}"))
        for name, seconds in (("timeout", self.timeout), ("min_interval", self.min_interval)):
            if seconds is not None:
                require_positive(name, seconds)
