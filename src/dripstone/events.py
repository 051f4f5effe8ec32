"""What a stream yields."""

from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from dripstone.attempts import Problem, ToolCall
from dripstone.messages import Message
from dripstone.results import Evidence, Output_co, RunResult

Value_co = TypeVar("Value_co", covariant=True)


@dataclass(frozen=True, slots=True)
class Started:
    """A model call begins. `attempt` counts calls from 1."""

    attempt: int
    results: tuple[Message, ...] = ()
    """After a round of tools: what each of the `Reset`'s calls returned, in their order."""


@dataclass(frozen=True, slots=True, init=False)
class Delta(Generic[Value_co]):
    """A `Preview` of the answer, or an `Item` of a list. It is not accepted yet."""

    attempt: int
    value: Value_co

    def __init__(self, attempt: int, value: Value_co) -> None:
        # One is made for every token, and this is twice as fast as the generated method.
        _set_attempt(self, attempt)
        _set_value(self, value)


_set_attempt = vars(Delta)["attempt"].__set__
_set_value = vars(Delta)["value"].__set__


@dataclass(frozen=True, slots=True)
class Item(Generic[Value_co]):
    """A list item that has passed validation and checks."""

    index: int
    value: Value_co
    evidence: Evidence = field(default_factory=Evidence, compare=False)
    """By paths within the item."""


@dataclass(frozen=True, slots=True)
class ResetReason:
    kind: Literal["validation", "tool", "connection", "abandoned"]
    errors: tuple[Problem, ...] = ()
    """What was wrong, when `kind` is "validation"."""
    calls: tuple[ToolCall, ...] = ()
    """The calls that are about to run, when `kind` is "tool"."""


@dataclass(frozen=True, slots=True)
class Reset:
    """Everything shown so far is void. `attempt` is the call that showed it."""

    attempt: int
    reason: ResetReason


@dataclass(frozen=True, slots=True)
class Complete(Generic[Output_co]):
    """The last event, and the only one that holds an accepted value."""

    result: RunResult[Output_co]


OutputEvent = Started | Delta[Value_co] | Reset | Complete[Output_co]
