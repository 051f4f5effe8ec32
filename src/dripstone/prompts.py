"""Checks a caller's prompt and history, and makes the messages that a run starts from."""

from collections.abc import Sequence

from dripstone.errors import PromptError
from dripstone.media import Document, Image
from dripstone.messages import Message, Prompt


def conversation(history: Sequence[Message], prompt: Prompt) -> list[Message]:
    messages = list(history)
    for message in messages:
        if not isinstance(message, Message) or not (
            message.role in ("user", "assistant") or (message.role == "tool" and message.answers)
        ):
            raise PromptError(
                'history takes result.history, or messages such as Message("user", "Hello") and '
                'Message("assistant", "Hi"). Instructions go in system_prompt.'
            )
    parts = tuple(prompt) if isinstance(prompt, list | tuple) else (prompt,)
    for part in parts:
        if not isinstance(part, str | Image | Document):
            raise PromptError(
                "A prompt is a string, or a list of strings, Images and Documents, "
                f"not {type(part).__name__}."
            )
    if not any(parts):
        raise PromptError("The prompt is empty. Give the model something to work on.")
    return [*messages, Message("user", prompt if isinstance(prompt, str) else parts)]
