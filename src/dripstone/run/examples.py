"""Few-shot examples: checked when the agent is made, and sent as earlier turns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import PydanticSerializationError, to_json

from dripstone.attempts import ToolCall
from dripstone.corrections.requests import listed
from dripstone.errors import ConfigurationError, PromptError
from dripstone.messages import Message
from dripstone.model import Capabilities
from dripstone.output.conform import Conformer
from dripstone.output.output_type import OutputType
from dripstone.output.validation import Invalid
from dripstone.parsing.parser import Malformed, ParserContext
from dripstone.prompts import Conversation
from dripstone.settings import AgentSettings


@dataclass(frozen=True)
class Example:
    prompt: Message
    answer: str
    """JSON, or plain text for an agent with no type."""
    is_list: bool = False
    """Whether the answer is a list of the type, which only a list stream can use."""


def checked_examples(
    settings: AgentSettings[Any], output: OutputType | None, can: Capabilities
) -> list[Example]:
    examples = []
    for number, pair in enumerate(settings.examples, 1):
        try:
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise PromptError("It must be a pair of a prompt and its output.")
            (prompt,) = Conversation((), pair[0]).messages(can)
            examples.append(_example(prompt, pair[1], output, settings))
        except (PromptError, Malformed, PydanticSerializationError) as error:
            raise ConfigurationError(f"Example {number} cannot be used. {error}") from None
        except Invalid as invalid:
            raise ConfigurationError(
                f"The output of example {number} is not valid:\n{listed(invalid.problems)}",
                "give it as the model should write it, as a dict if the type changes its values",
            ) from None
    return examples


def _example(
    prompt: Message, value: Any, output: OutputType | None, settings: AgentSettings[Any]
) -> Example:
    if output is None:
        if not isinstance(value, str | Message):
            raise PromptError("With no output_model, its output must be a string.")
        return Example(prompt, value if isinstance(value, str) else value.text)
    text = to_json(value, by_alias=True, round_trip=True).decode()
    parsing = ParserContext(settings.limits)

    def validate(kind: OutputType) -> None:
        data = Conformer(parsing).conform(parsing.parse(text), kind.shape)
        kind.validate(data, settings.output_model_context, audit=True)

    try:
        validate(output)
    except Invalid:
        if not isinstance(value, list | tuple):
            raise
        validate(output.as_list)
        return Example(prompt, text, is_list=True)
    return Example(prompt, text)


def example_turns(
    examples: Sequence[Example], envelope: str | None, output_tool: str | None
) -> tuple[Message, ...]:
    """Each answer has the very form that the model is asked for."""
    turns = []
    for number, example in enumerate(examples):
        answer = f'{{"{envelope}":{example.answer}}}' if envelope else example.answer
        if output_tool is None:
            turns += [example.prompt, Message("assistant", answer)]
        else:
            call = ToolCall(output_tool, answer, f"ex{number:07}")
            accepted = Message("tool", "Accepted.", answers=call)
            turns += [example.prompt, Message("assistant", "", (call,)), accepted]
    return tuple(turns)
