"""Few-shot examples: checked when the agent is made, and sent as earlier turns."""

from collections.abc import Sequence
from dataclasses import dataclass, is_dataclass
from typing import Any

from pydantic import BaseModel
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

    def shown_as(kind: OutputType) -> str:
        data = Conformer(parsing).conform(parsing.parse(text), kind.shape)
        read = kind.validate(data, settings.output_model_context, audit=True)
        if _has_objects(value) and _values_of(read) != _values_of(value):
            raise PromptError(
                "Its output does not read back from JSON as the same value.",
                "give it as a dict, as the model should write it",
            )
        return value if isinstance(value, str) and not isinstance(data, str) else text

    try:
        return Example(prompt, shown_as(output))
    except Invalid:
        if not isinstance(value, list | tuple):
            raise
        return Example(prompt, shown_as(output.as_list), is_list=True)


def _has_objects(value: Any) -> bool:
    """A serialiser, an excluded field or a subclass can make an object's JSON differ from it."""
    return all(isinstance(each, BaseModel) or is_dataclass(each) for each in _items_of(value))


def _values_of(value: Any) -> list[Any]:
    return [dict(each) if isinstance(each, BaseModel) else each for each in _items_of(value)]


def _items_of(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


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
