"""What an accepted run leaves behind."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from dripstone.attempts import Attempt, Usage
from dripstone.messages import Message

Output_co = TypeVar("Output_co", covariant=True)


@dataclass(frozen=True, slots=True)
class RunResult(Generic[Output_co]):
    """An accepted answer. Pass `history` to the next call to continue the conversation."""

    output: Output_co
    usage: Usage
    attempts: list[Attempt]
    history: list[Message]
