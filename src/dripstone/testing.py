"""An offline provider for tests. Its replies go through the real parser, validation and loop."""

import asyncio
import json
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from pydantic_core import to_json

from dripstone.attempts import ToolCall, Usage
from dripstone.errors import ConfigurationError
from dripstone.model import Capabilities, Finish, ModelRequest, ModelResponse, ProviderContext
from dripstone.protocols.failures import connection_lost

__all__ = ["Cut", "Reply", "Script", "ScriptedProvider", "Stall", "Step", "call", "fragments"]


@dataclass(frozen=True)
class Stall:
    """A pause between fragments. By default it never ends."""

    seconds: float = float("inf")


@dataclass(frozen=True)
class Cut:
    """The connection is lost here."""


Step = str | Stall | Cut | ToolCall | Exception


@dataclass(frozen=True)
class Reply:
    """One model call. `finish="length"` is a reply that reached the token limit."""

    steps: Step | Sequence[Step] = ()
    _: KW_ONLY
    finish: Finish = "stop"
    refusal: str = ""
    usage: Usage | None = Usage(5, 10)  # noqa: RUF009 (it is frozen)


type Script = Reply | Step | Sequence[Step] | dict[str, Any] | Callable[[ModelRequest], Script]


def call(name: str, /, **arguments: Any) -> ToolCall:
    return ToolCall(name, to_json(arguments).decode())


def fragments(value: Any, size: int = 4) -> list[str]:
    """A text, or any other value as JSON, in pieces of about a token."""
    text = (
        value
        if isinstance(value, str)
        else json.dumps(json.loads(to_json(value)), ensure_ascii=False)
    )
    return [text[at : at + size] for at in range(0, len(text), size)]


class ScriptedProvider:
    """Gives one reply to each model call, in order, and keeps the calls in `requests`.

    A reply is a `Reply`, its steps, a dict of data, or a function from the request to one. With
    `repeat`, the script starts again at its end, and only the latest requests are kept.
    """

    def __init__(
        self,
        *replies: Script,
        repeat: bool = False,
        delay: float = 0,
        capabilities: Capabilities | None = None,
    ) -> None:
        self.capabilities = capabilities or Capabilities()
        self.requests: list[ModelRequest] = []
        self._replies = replies
        self._repeat = repeat
        self._delay = delay
        self._count = 0

    @property
    def journal_key(self) -> str:
        """A journal knows a script by its replies, and a function among them by its name."""
        return repr([getattr(reply, "__qualname__", reply) for reply in self._replies])

    async def complete(self, request: ModelRequest, context: ProviderContext) -> ModelResponse:
        reply = self._next(request)
        calls = []
        for step in [reply.steps] if isinstance(reply.steps, Step) else reply.steps:
            match step:
                case str():
                    await context.emit(step)
                    if self._delay:
                        await asyncio.sleep(self._delay)
                case ToolCall():
                    calls.append(step)
                case Stall(seconds):
                    await asyncio.sleep(min(seconds, 1e9))
                case Cut():
                    raise connection_lost("the script cut it", retry_after=0)
                case Exception():
                    raise step
                case _:
                    raise ConfigurationError(f"{step!r} is not a step. For data, use fragments().")
        finish = "refusal" if reply.refusal else reply.finish
        return ModelResponse("", reply.usage, tuple(calls), finish, reply.refusal)

    def _next(self, request: ModelRequest) -> Reply:
        self.requests.append(request)
        self._count += 1
        if self._repeat:
            del self.requests[:-1000]
        if self._count > len(self._replies) and not (self._repeat and self._replies):
            raise ConfigurationError(
                f"The script has {len(self._replies)} replies, and this is call {self._count}. "
                f"Add a reply. The model was last told: {request.messages[-1].text[:500]}"
            )
        reply = self._replies[(self._count - 1) % len(self._replies)]
        while callable(reply):
            reply = reply(request)
        if isinstance(reply, dict):
            return Reply(fragments(reply))
        return reply if isinstance(reply, Reply) else Reply(reply)
