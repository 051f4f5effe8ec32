"""The provider for `local/`: passes a request to the engine, and its reply to the run."""

import asyncio
from dataclasses import replace
from typing import Any

from dripstone.attempts import Usage
from dripstone.errors import ProviderError
from dripstone.model import Capabilities, Finish, ModelRequest, ModelResponse, ProviderContext
from dripstone.providers.local.chat import Reply, for_the_answer, options_for, repeats_a_call
from dripstone.providers.local.engine import Call, engine_for

CAPABILITIES = Capabilities(
    dialect="compatible",
    shows_schema=False,
    tools=False,  # they work if switched on, but small models choose badly when to call one
    streams_tools=False,
    images=False,
    documents=False,
)
_HEARTBEAT_SECONDS = 0.05


class LocalProvider:
    max_concurrency = 1
    """Further calls wait for their turn, so a batch gains nothing by starting them."""

    def __init__(self, capabilities: Capabilities) -> None:
        self.capabilities = capabilities

    async def complete(self, request: ModelRequest, context: ProviderContext) -> ModelResponse:
        response = await self._generate(request, context)
        if not repeats_a_call(request, response.tool_calls):
            return response
        # A small model that is still offered a tool makes the same call for ever.
        answer = await self._generate(for_the_answer(request), context)
        return replace(
            answer, usage=response.usage and answer.usage and response.usage + answer.usage
        )

    async def _generate(self, request: ModelRequest, context: ProviderContext) -> ModelResponse:
        loop = asyncio.get_running_loop()
        # Only `max_tokens` bounds this queue, so that a slow reader never holds up other calls.
        pieces: asyncio.Queue[tuple[str, Any]] = asyncio.Queue()

        def deliver(kind: str, value: Any) -> None:
            try:
                loop.call_soon_threadsafe(pieces.put_nowait, (kind, value))
            except RuntimeError:  # the loop was closed with this call still on it
                call.abandoned.set()

        call, reply = Call(options_for(request), deliver), Reply(request)
        engine_for(request.model).submit(call)
        try:
            while not call.started.is_set() and pieces.empty():
                context.progress()  # a download, a load or a wait in the queue is not a stall
                await asyncio.sleep(_HEARTBEAT_SECONDS)
            while True:
                kind, value = await pieces.get()
                if kind == "error":
                    raise value
                if kind == "done":
                    return await _response(value, reply, context)
                if kind == "text" and (text := reply.feed(value)):
                    await context.emit(text)
                else:
                    context.progress(len(value))
        finally:
            call.abandoned.set()


async def _response(
    end: tuple[Finish, tuple[int, int] | None] | None, reply: Reply, context: ProviderContext
) -> ModelResponse:
    if end is None:
        raise ProviderError("The embedded model stopped without a reason.", "try again")
    finish, counts = end
    if finish not in ("stop", "length"):
        raise ProviderError(f"The embedded model ended with {finish!r}.", "simplify the schema")
    text, calls = reply.close()
    await context.emit(text)
    if calls and finish == "stop":
        finish = "tool_calls"
    return ModelResponse(usage=Usage(*counts) if counts else None, tool_calls=calls, finish=finish)
