"""One model call: takes the provider's fragments, bounds them, and notices when they stop."""

import asyncio
from collections.abc import Callable
from typing import Any

from dripstone.errors import DeadlineError, Use
from dripstone.model import ModelProvider, ModelRequest, ModelResponse, ProviderContext, RunContext
from dripstone.readers.reader import ReplyReader
from dripstone.streams.countdown import Countdown

type Abort = Callable[[Exception], None]

BYTES_PER_TOKEN = 4
_YIELD_EVERY = 64  # calls of emit, in case a provider never waits for anything


class Hopeless(Exception):
    """The reply is not worth reading further."""


class ReplyReceiver(ProviderContext[Any]):
    """What a provider emits to during one request. It feeds the reader, within the limits."""

    def __init__(self, run: RunContext, reader: ReplyReader, tokens_left: int | None) -> None:
        super().__init__(run.deps, run.attempt, run.limits, run.prompt, run.sources)
        self.size = 0
        self.failure: BaseException | None = None
        """What reading raised. It is not the provider's to catch, nor to be taken for its fault."""
        self._reader = reader
        self._pieces: list[str] = []
        self._most = run.limits.max_output_bytes
        if tokens_left is not None:
            # Counts come only at the end. Few texts have twice the usual bytes to a token.
            self._most = min(self._most, tokens_left * BYTES_PER_TOKEN * 2)
        self._emits = 0
        self._may_give_up = False

    @property
    def reply(self) -> str:
        return "".join(self._pieces)

    async def make(
        self, provider: ModelProvider, request: ModelRequest, abort: Abort | None
    ) -> ModelResponse:
        """A stall calls `abort`, which ends the run. Without one, it ends only this request."""
        if abort is not None:
            return await self._receive(provider, request, lambda: abort(self._stalled()))
        try:
            async with asyncio.timeout(None) as timeout:
                return await self._receive(provider, request, lambda: timeout.reschedule(0))
        except TimeoutError:
            if not timeout.expired():
                raise
        raise self._stalled()

    async def _receive(
        self, provider: ModelProvider, request: ModelRequest, on_stall: Callable[[], None]
    ) -> ModelResponse:
        self._request = request
        self._may_give_up = not request.tools  # or a tool call might still follow
        shortest = min(self.limits.first_output_timeout, self.limits.stall_timeout)
        self._silence = Countdown(self._allowed, shortest, on_stall)
        try:
            response = await provider.complete(request, self)
            if self.failure is None:
                await self._catch_up(response)
        except Exception:
            if self.failure is None:
                raise
        finally:
            self._silence.stop()
            self._reader.pause()
        if self.failure is not None:
            raise self.failure
        return response

    async def emit(self, *fragments: str) -> None:
        if self.failure is not None:
            raise self.failure
        silence = self._silence
        silence.is_paused = True  # any wait from here on is for our own consumer
        try:
            if text := "".join(fragments):
                self.size += len(text) if text.isascii() else len(text.encode(errors="replace"))
                if self.size > self._most:
                    raise self._too_long()
                self._pieces.append(text)
                await self._reader.feed(fragments, text)
                if self._may_give_up and self._reader.hopeless:
                    raise Hopeless
                silence.left = self.limits.stall_timeout
            self._emits += 1
            if not self._emits % _YIELD_EVERY:
                await asyncio.sleep(0)
        except Exception as error:
            self.failure = error
            raise
        finally:
            silence.is_paused = False

    async def restart(self) -> None:
        self._pieces.clear()
        self._silence.is_paused = True
        self._may_give_up = len(self._request.tools) == 1
        await self._reader.restart()
        self._silence.is_paused = False
        self.progress()

    def progress(self, size: int = 0) -> None:
        self._silence.left = self._allowed
        self.size += size
        if self.size > self._most:
            self.failure = self._too_long()
            raise self.failure

    async def _catch_up(self, response: ModelResponse) -> None:
        """Read what the provider returned without emitting it."""
        answers = [
            c.arguments or "{}" for c in response.tool_calls if c.name == self._request.output_tool
        ]
        text, seen = "\n".join(answers) or response.text, self.reply
        self._may_give_up = False
        if text and not text.startswith(seen):
            await self.restart()
            self._may_give_up, seen = False, ""
        if len(text) > len(seen):
            await self.emit(text[len(seen) :])

    def _too_long(self) -> Exception:
        over_budget = self.size <= self.limits.max_output_bytes
        return self.limits.exceeded(
            "max_total_tokens" if over_budget else "max_output_bytes", "The reply"
        )

    @property
    def _silence_limit(self) -> str:
        return "stall_timeout" if self._pieces else "first_output_timeout"

    @property
    def _allowed(self) -> float:
        return float(getattr(self.limits, self._silence_limit))

    def _stalled(self) -> DeadlineError:
        return DeadlineError(
            f"The reply stalled: the model sent nothing for {self._allowed:g} seconds.",
            "try again",
            Use(f"Limits.{self._silence_limit}"),
        )


def tokens_in(request: ModelRequest) -> int:
    """An estimate, from the text of its messages."""
    return sum(len(message.text) for message in request.messages) // BYTES_PER_TOKEN + 1
