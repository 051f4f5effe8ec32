"""What one run may set apart from its agent."""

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
    pacing: Pacing = Pacing()  # noqa: RUF009 (it has no state)

    def __post_init__(self) -> None:
        for name, seconds in (("timeout", self.timeout), ("min_interval", self.min_interval)):
            if seconds is not None:
                require_positive(name, seconds)
