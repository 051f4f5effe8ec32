"""What an accepted run leaves behind."""

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from dripstone.attempts import Attempt, Path, Usage
from dripstone.messages import Message
from dripstone.sources.span import Span

# With `class RunResult[Output]`, type checkers would make it invariant, because of `__replace__`.
Output_co = TypeVar("Output_co", covariant=True)


class Evidence(dict[Path, Span]):
    """The place of each value, by its path of Python names and indexes.

    A path of one step need not be a tuple: `evidence["total"]`.
    """

    _declared: Any = None
    """The `DeclaredType` that the paths belong to. As a field of `RunResult`, it would be seen by
    whatever serialises one."""

    def __missing__(self, step: Any) -> Span:
        if type(step) is tuple or (step,) not in self:
            raise KeyError(step)
        return self[step,]

    def __contains__(self, path: object) -> bool:
        return super().__contains__(path if type(path) is tuple else (path,))

    def get(self, path: Any, default: Any = None) -> Any:
        return super().get(path if type(path) is tuple else (path,), default)


@dataclass(frozen=True, slots=True)
class RunResult(Generic[Output_co]):
    """An accepted answer. Pass `history` to the next call to continue the conversation."""

    output: Output_co
    usage: Usage
    attempts: list[Attempt]
    history: list[Message]
    evidence: Evidence = field(default_factory=Evidence)
    """Empty unless the prompt has a `Source`."""
