"""Work in a background task, with a deadline, that can be stopped from any thread."""

import asyncio
from typing import Any

from dripstone.errors import DeadlineError, RunCancelledError, Use
from dripstone.streams.channel import Channel, call_on

GRACE = 1.0  # seconds to wait for user code that resists cancellation


class Producer:
    """Runs `produce` in a task, and fills a channel with its events.

    It never refers to its `Consumer`, so that dropping the consumer can stop it.
    """

    def __init__(self, capacity: int, timeout: float | None = None) -> None:
        self.channel = Channel(capacity)
        self.timeout = timeout
        self.loop: asyncio.AbstractEventLoop | None = None
        self.result: Any = None
        self.error: BaseException | None = None
        self._task: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._consumer: asyncio.Task[Any] | None = None

    async def produce(self) -> Any:
        raise NotImplementedError

    def annotate(self, error: BaseException) -> None:
        """Add what is known to the error that ends the work."""

    @property
    def time_left(self) -> float | None:
        return self._timer.when() - self.loop.time() if self._timer and self.loop else None

    def start(self, loop: asyncio.AbstractEventLoop, consumer: asyncio.Task[Any] | None) -> None:
        self.loop, self._consumer = loop, consumer
        call_on(loop, self._begin, loop)

    def _begin(self, loop: asyncio.AbstractEventLoop) -> None:
        if self.error is not None:
            return self._end()
        self._task = loop.create_task(self._run(), name="dripstone")
        self._task.add_done_callback(self._end)
        if self._consumer:
            self._consumer.add_done_callback(self._consumer_ended)
        if self.timeout is not None:
            self._timer = loop.call_later(self.timeout, self.abort, timed_out(self.timeout))
        return None

    async def _run(self) -> None:
        try:
            self.result = await self.produce()
        except asyncio.CancelledError:
            raise
        except BaseException as error:  # even SystemExit from a tool is the consumer's to raise
            if self.error is None:
                self.error = error

    def _consumer_ended(self, consumer: asyncio.Task[Any]) -> None:
        if consumer.cancelled():
            self.cancel()

    def cancel(self) -> None:
        self.abort(RunCancelledError("The stream was cancelled. Start a new one to try again."))

    def abort(self, error: BaseException) -> None:
        """End with this error, ahead of any events that are waiting. Any thread may call it."""
        if self.error is None:
            self.error = error
        self.channel.discard()
        if self.loop is None or self.channel.closed or self.loop.is_closed():
            self._end()
        else:
            call_on(self.loop, self._interrupt, self.loop)

    def _interrupt(self, loop: asyncio.AbstractEventLoop) -> None:
        if self._task and not self._task.cancelling() and self._task.cancel():
            if self._timer:
                self._timer.cancel()
            self._timer = loop.call_later(GRACE, self._end)

    def _end(self, task: asyncio.Task[None] | None = None) -> None:
        if self._timer:
            self._timer.cancel()
        if self._consumer:
            self._consumer.remove_done_callback(self._consumer_ended)
        self._timer = self._consumer = self._task = None
        if task and task.cancelled() and self.error is None:
            self.error = RunCancelledError("The run's task was cancelled. Start a new stream.")
        if self.error is not None:
            self.annotate(self.error)
        self.channel.close()


def timed_out(seconds: float) -> DeadlineError:
    return DeadlineError(f"The run did not finish within {seconds} seconds.", Use("timeout"))
