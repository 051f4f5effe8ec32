"""The turns that a run adds to its conversation."""

from collections.abc import Sequence
from dataclasses import dataclass

from dripstone.attempts import Problem, ToolCall
from dripstone.corrections.requests import RepairRequest, whole_feedback
from dripstone.messages import Message
from dripstone.model import ModelResponse
from dripstone.run.modes import OUTPUT_TOOL, OutputStrategy, RequestForm


@dataclass(frozen=True, slots=True)
class Correction:
    """What is being asked for again. It is put into words only once the model is known."""

    problems: Sequence[Problem]
    repair: RepairRequest | None
    calls: Sequence[ToolCall]
    """The calls of the output tool that gave the rejected answer."""
    is_told: bool = False
    """Whether the conversation has it already, as it does after a round of tools."""

    def form(self, strategy: OutputStrategy) -> RequestForm:
        return strategy.repair(self.repair) if self.repair else strategy.again

    def turns(self, source: str, reminder: str) -> list[Message]:
        text = (
            self.repair.feedback(source, reminder) if self.repair else whole_feedback(self.problems)
        )
        results = [Message("tool", text, answers=call, is_error=True) for call in self.calls]
        return results or [Message("user", text)]


def assistant_turn(response: ModelResponse, text: str) -> Message:
    calls = response.tool_calls
    said = response.text if calls else response.text or text
    said = said if calls or said.strip() else "(no reply)"  # servers refuse an empty turn
    return Message("assistant", said, calls, replay=response.replay)


def as_plain_turns(messages: list[Message]) -> list[Message]:
    """For a model that has no output tool, and might refuse a history that calls one."""
    plain, rewritten = [], set()
    for message in messages:
        calls = message.tool_calls
        if calls and all(call.name == OUTPUT_TOOL for call in calls):
            rewritten |= set(calls)
            message = Message("assistant", "\n".join(call.arguments for call in calls))
        elif message.answers in rewritten:
            message = Message("user", message.text)
        plain.append(message)
    return plain
