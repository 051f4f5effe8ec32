"""What one run may set apart from its agent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dripstone.limits import require_positive
from dripstone.run.retries import Pacing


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

    def __post_init__(self) -> None:
        for name, seconds in (("timeout", self.timeout), ("min_interval", self.min_interval)):
            if seconds is not None:
                require_positive(name, seconds)
