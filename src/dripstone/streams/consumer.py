"""Reads the events of a `Producer`."""

import asyncio
from collections import deque
from collections.abc import Awaitable
from functools import partial
from queue import SimpleQueue
from typing import Any, Generic, Self, TypeVar

from dripstone.errors import ConfigurationError
from dripstone.streams.background import background_loop
from dripstone.streams.channel import call_on, resolve
from dripstone.streams.producer import Producer

Event_co = TypeVar("Event_co", covariant=True)


class Consumer(Generic[Event_co]):
    """Iteration, `with` and cancellation, each in an async and a blocking form."""

    def __init__(self, producer: Producer) -> None:
        self._producer = producer
        self._channel = producer.channel
        self._events: deque[Event_co] = producer.channel.events
        self._delivered = False

    def cancel(self) -> None:
        """Stop now, from any thread. It does nothing once the end has been delivered."""
        if not self._delivered:
            self._producer.cancel()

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
        if self._producer.loop is not asyncio._get_running_loop():
            self._finish_sync()

    def _last(self, stop: type[Exception]) -> Event_co:
        """What follows the queue's last event."""
        self._outcome()
        raise stop

    def __del__(self) -> None:
        producer = vars(self).get("_producer")  # it is missing if the arguments were refused
        if (
            producer
            and producer.loop
            and not producer.channel.closed
            and not producer.loop.is_closed()
        ):
            # The collector may run this anywhere, even inside the producer.
            producer.loop.call_soon_threadsafe(producer.cancel)

    def _outcome(self) -> Any:
        self._delivered = True
        if self._producer.error is not None:
            raise self._producer.error
        return self._producer.result

    def _wakeup(self) -> Awaitable[None] | None:
        """Something to await until there is more to read; or None if there is, or it has ended."""
        producer, loop = self._producer, asyncio.get_running_loop()
        channel = producer.channel
        if producer.loop is not loop:
            self._start(loop, asyncio.current_task())
        future = loop.create_future()
        same = producer.loop is loop
        channel.waiter = (
            partial(resolve, future) if same else partial(call_on, loop, resolve, future)
        )
        channel.make_room()
        return None if channel.events or channel.closed else future

    def _start(self, loop: asyncio.AbstractEventLoop, task: asyncio.Task[Any] | None) -> None:
        producer = self._producer
        if producer.loop is None and not producer.channel.closed:
            producer.start(loop, task)
        elif (
            producer.loop is not None and producer.loop.is_closed() and not producer.channel.closed
        ):
            producer.cancel()

    async def _wait(self) -> None:
        try:
            if wakeup := self._wakeup():
                await wakeup
        except asyncio.CancelledError:
            await self._stop()
            raise

    def _wait_sync(self) -> None:
        producer = self._producer
        channel = producer.channel
        self._start(producer.loop or background_loop(), None)
        if not channel.closed and producer.loop is asyncio._get_running_loop():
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
        channel = self._producer.channel
        channel.discard()
        while not channel.closed:
            await self._wait()
            channel.events.clear()

    def _finish_sync(self) -> None:
        channel = self._producer.channel
        channel.discard()
        while not channel.closed:
            self._wait_sync()
            channel.events.clear()

    async def _stop(self) -> None:
        self.cancel()
        channel = self._producer.channel
        while not channel.closed and (wakeup := self._wakeup()):
            await wakeup
