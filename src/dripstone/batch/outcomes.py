"""What a batch yields and reports."""

from dataclasses import dataclass, field
from typing import Any, Generic

from dripstone.attempts import Usage
from dripstone.errors import DripstoneError
from dripstone.results import Output_co, RunResult
from dripstone.sources.source import Prompt


@dataclass(frozen=True, slots=True)
class Outcome(Generic[Output_co]):
    """What became of the prompt at `index`: a result, or else an error."""

    index: int
    result: RunResult[Output_co] | None = None
    error: Exception | None = None
    from_journal: bool = False
    prompt: Prompt | Exception | None = field(default=None, repr=False, compare=False)

    @property
    def usage(self) -> Usage:
        """What it cost when it was run."""
        if self.result:
            return self.result.usage
        return self.error.usage if isinstance(self.error, DripstoneError) else Usage()


@dataclass(frozen=True, slots=True)
class Progress:
    done: int = 0
    """Outcomes delivered, of which `failed` and `from_journal` are parts."""
    failed: int = 0
    from_journal: int = 0
    usage: Usage = Usage()  # noqa: RUF009 (it is frozen)
    """What was paid for this time."""
    paused: str | None = None
    """While the batch waits for its provider to come back, the fault that it is waiting out."""
    pages: tuple[float, int] = (0, 0)
    """Of the long sources that are being read in parts: the pages done, and how many there are."""

    def after(self, outcome: Outcome[Any]) -> Progress:
        return Progress(
            self.done + 1,
            self.failed + (outcome.error is not None),
            self.from_journal + outcome.from_journal,
            self.usage if outcome.from_journal else self.usage + outcome.usage,
            self.paused,
            self.pages,
        )
