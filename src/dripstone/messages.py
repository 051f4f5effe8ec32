"""The turns of a conversation, in a form that every protocol can be given."""

import os
from dataclasses import dataclass, field
from typing import Any, Literal

from dripstone.attempts import Replay, ToolCall
from dripstone.media import Document, Image

Part = str | Image | Document


class _Serializer:
    """Made when it is first asked for, since that loads Pydantic."""

    def __get__(self, instance: object, owner: type) -> Any:
        from dripstone.history import message_serializer

        return message_serializer(owner)


@dataclass(frozen=True, slots=True)
class Message:
    """One turn. It is also the output of an agent that has no `output_model`."""

    role: Literal["user", "assistant", "tool"]
    content: str | tuple[Part, ...]
    tool_calls: tuple[ToolCall, ...] = ()
    answers: ToolCall | None = None
    """In a tool message, the call whose result this is."""
    is_error: bool = False
    replay: Replay | None = field(default=None, repr=False, compare=False)

    # With `serialize_as_any`, or in an `Any` field, Pydantic ignores the schema and asks the value.
    __pydantic_serializer__ = _Serializer()

    @property
    def parts(self) -> tuple[Part, ...]:
        return (self.content,) if isinstance(self.content, str) else self.content

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "\n\n".join(part for part in self.content if isinstance(part, str))

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        from dripstone.history import message_schema  # it loads Pydantic

        return message_schema(cls, handler)


def new_call_id() -> str:
    return os.urandom(5).hex()[:9]  # Mistral takes no other length
