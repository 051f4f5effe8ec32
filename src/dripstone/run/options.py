"""What one run may set apart from its agent."""

from dataclasses import dataclass
from typing import Any

from dripstone.run.retries import Pacing


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    many: bool = False
    deps: Any = None
    timeout: float | None = None
    validation_context: Any = None
    min_interval: float | None = None
    pacing: Pacing = Pacing()  # noqa: RUF009 (it has no state)
