"""One model call: takes the provider's fragments, bounds them, and notices when they stop."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from dripstone.errors import DeadlineError
from dripstone.limits import Limits
from dripstone.model import ModelProvider, ModelRequest, ModelResponse, RunContext
from dripstone.readers.reader import ReplyReader

BYTES_PER_TOKEN = 4
_YIELD_EVERY = 64  # calls of emit, in case a provider never waits for anything


class Hopeless(Exception):
    """The reply is not worth reading further."""


class ReplyReceiver(RunContext[Any]):
    """What a provider emits to during one request. It feeds the reader, within the limits."""

    def __init__(
        self, deps: Any, attempt: int, limits: Limits, reader: ReplyReader, tokens_left: int | None
    ) -> None:
        super().__init__(deps, attempt, limits)
        self.size = 0
        self.failure: BaseException | None = None
        """What reading raised. It is not the provider's to catch, nor to be taken for its fault."""
        self._reader = reader
        self._pieces: list[str] = []
        self._most = limits.max_output_bytes
        if tokens_left is not None:
            # Counts come only at the end. Few texts have twice the usual bytes to a token.
            self._most = min(self._most, tokens_left * BYTES_PER_TOKEN * 2)
        self._emits = 0
        self._heard: float | None = time.monotonic()  # None while the wait is on our side
        self._may_give_up = False

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    async def make(
        self, provider: ModelProvider, request: ModelRequest, abort: Callable[[Exception], None]
    ) -> ModelResponse:
        self._request = request
        self._may_give_up = not request.tools  # or a tool call might still follow
        self._watch(abort)
        try:
            response = await provider.complete(request, self)
            if self.failure is None:
                await self._catch_up(response)
        except Exception:
            if self.failure is None:
                raise
        finally:
            self._timer.cancel()
            self._reader.pause()
        if self.failure is not None:
            raise self.failure
        return response

    async def emit(self, *fragments: str) -> None:
        if self.failure is not None:
            raise self.failure
        heard, self._heard = self._heard, None
        try:
            if text := "".join(fragments):
                self.size += len(text) if text.isascii() else len(text.encode(errors="replace"))
                if self.size > self._most:
                    raise self._too_long()
                self._pieces.append(text)
                await self._reader.feed(fragments, text)
                if self._may_give_up and self._reader.hopeless:
                    raise Hopeless
                heard = time.monotonic()
            self._emits += 1
            if not self._emits % _YIELD_EVERY:
                await asyncio.sleep(0)
        except Exception as error:
            self.failure = error
            raise
        finally:
            self._heard = heard

    async def restart(self) -> None:
        self._pieces.clear()
        self._heard = None
        self._may_give_up = len(self._request.tools) == 1
        await self._reader.restart()
        self._heard = time.monotonic()

    def progress(self, size: int = 0) -> None:
        self._heard = time.monotonic()
        self.size += size
        if self.size > self._most:
            self.failure = self._too_long()
            raise self.failure

    async def _catch_up(self, response: ModelResponse) -> None:
        """Read what the provider returned without emitting it."""
        answers = [
            c.arguments or "{}" for c in response.tool_calls if c.name == self._request.output_tool
        ]
        text, seen = "\n".join(answers) or response.text, self.text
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

    def _watch(self, abort: Callable[[Exception], None]) -> None:
        """One timer that looks at the clock, which is cheaper than a timer for each fragment."""
        name = "stall_timeout" if self._pieces else "first_output_timeout"
        allowed = getattr(self.limits, name)
        left = allowed - (0 if self._heard is None else time.monotonic() - self._heard)
        if left > 0:
            wait = min(left, self.limits.stall_timeout)
            self._timer = asyncio.get_running_loop().call_later(wait, self._watch, abort)
        else:
            abort(
                DeadlineError(
                    f"The reply stalled: the model sent nothing for {allowed} seconds. "
                    f"Try again, or raise Limits.{name}."
                )
            )
