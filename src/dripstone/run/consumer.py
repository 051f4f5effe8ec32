"""Reads the events of some `Work`."""

import asyncio
from collections import deque
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, Generic, Self, TypeVar

from dripstone.errors import ConfigurationError
from dripstone.run.background import background_loop
from dripstone.run.channel import call_on, resolve
from dripstone.run.work import Work

Event_co = TypeVar("Event_co", covariant=True)


class Consumer(Generic[Event_co]):
    """Iteration, `with` and cancellation, each in an async and a blocking form."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self._channel = work.channel
        self._events: deque[Event_co] = work.channel.events
        self._delivered = False

    def cancel(self) -> None:
        """Stop now, from any thread. It does nothing once the end has been delivered."""
        if not self._delivered:
            self._work.cancel()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event_co:
        while True:
            closed = self._channel.closed  # read first: events may arrive just before it closes
            if self._events:
                try:
                    return self._events.popleft()
                except IndexError:  # cancelled from another thread just now
                    continue
            if closed:
                return self._last(StopAsyncIteration)
            await self._wait()

    async def ready(self, timeout: float) -> list[Event_co]:
        """All events that are waiting. It is empty if none came in time, and nothing is lost."""
        if not (self._events or self._channel.closed):
            timer = asyncio.get_running_loop().call_later(timeout, self._channel.notify)
            await self._wait()
            timer.cancel()
        if not (self._events or self._channel.closed):
            return []
        events = [await anext(self)]
        with suppress(IndexError):
            while True:
                events.append(self._events.popleft())
        return events

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event_co:
        while True:
            closed = self._channel.closed
            try:
                return self._events.popleft()
            except IndexError:
                pass
            if closed:
                return self._last(StopIteration)
            self._wait_sync()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()
        if self._work.loop is not asyncio._get_running_loop():
            self._finish_sync()

    def _last(self, stop: type[Exception]) -> Event_co:
        """What follows the queue's last event."""
        self._outcome()
        raise stop

    def __del__(self) -> None:
        work = vars(self).get("_work")  # it is missing if the arguments were refused
        if work and work.loop and not work.channel.closed and not work.loop.is_closed():
            # The collector may run this anywhere, even inside the work itself.
            work.loop.call_soon_threadsafe(work.cancel)

    def _outcome(self) -> Any:
        self._delivered = True
        if self._work.error is not None:
            raise self._work.error
        return self._work.result

    def _wakeup(self) -> Awaitable[None] | None:
        """Something to await until there is more to read; or None if there is, or it has ended."""
        work, loop = self._work, asyncio.get_running_loop()
        channel = work.channel
        if work.loop is not loop:
            self._start(loop, asyncio.current_task())
        future = loop.create_future()
        same = work.loop is loop
        channel.waiter = (
            partial(resolve, future) if same else partial(call_on, loop, resolve, future)
        )
        channel.make_room()
        return None if channel.events or channel.closed else future

    def _start(self, loop: asyncio.AbstractEventLoop, task: asyncio.Task[Any] | None) -> None:
        work = self._work
        if work.loop is None and not work.channel.closed:
            work.start(loop, task)
        elif work.loop is not None and work.loop.is_closed() and not work.channel.closed:
            work.cancel()

    async def _wait(self) -> None:
        try:
            if wakeup := self._wakeup():
                await wakeup
        except asyncio.CancelledError:
            await self._stop()
            raise

    def _wait_sync(self) -> None:
        work = self._work
        channel = work.channel
        self._start(work.loop or background_loop(), None)
        if not channel.closed and work.loop is asyncio._get_running_loop():
            self.cancel()
            raise ConfigurationError(
                "A blocking read here would stop the event loop that this stream runs on. "
                "Use `await` or `async for`."
            )
        signal: SimpleQueue[None] = SimpleQueue()
        channel.waiter = partial(signal.put, None)
        channel.make_room()
        try:
            if not (channel.events or channel.closed):
                signal.get()
        except KeyboardInterrupt:
            self.cancel()
            raise

    async def _finish(self) -> None:
        channel = self._work.channel
        channel.discard()
        while not channel.closed:
            await self._wait()
            channel.events.clear()

    def _finish_sync(self) -> None:
        channel = self._work.channel
        channel.discard()
        while not channel.closed:
            self._wait_sync()
            channel.events.clear()

    async def _stop(self) -> None:
        self.cancel()
        channel = self._work.channel
        while not channel.closed and (wakeup := self._wakeup()):
            await wakeup
