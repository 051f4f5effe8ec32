"""The bounded queue between a run and its consumer, who may be on another thread."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any


class Channel:
    def __init__(self, capacity: int) -> None:
        self.events: deque[Any] = deque()
        self.capacity = capacity
        self.wanted = True
        """False once nobody will read events, so that none need be made."""
        self.closed = False
        self.waiter: Callable[[], object] | None = None
        """Wakes the consumer. It sets this before it looks at the queue for the last time."""
        self._room: asyncio.Future[None] | None = None

    async def put(self, event: Any) -> None:
        if self.wanted:
            self.events.append(event)
            self.notify()
            if len(self.events) >= self.capacity:
                await self.drain()

    def notify(self) -> None:
        if waiter := self.waiter:
            self.waiter = None
            waiter()

    async def drain(self) -> None:
        """Wait until the consumer has caught up."""
        self._room = room = asyncio.get_running_loop().create_future()
        self.notify()
        if self.wanted and self.events:
            await room
        self._room = None

    def make_room(self) -> None:
        if room := self._room:
            call_on(room.get_loop(), resolve, room)

    def discard(self) -> None:
        self.wanted = False
        self.events.clear()
        self.make_room()

    def close(self) -> None:
        self.closed = True
        self.notify()


def resolve(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


def call_on(loop: asyncio.AbstractEventLoop, function: Callable[..., object], *args: Any) -> None:
    """Call now if this is that loop's thread, and soon if not."""
    if asyncio._get_running_loop() is loop:
        function(*args)
    else:
        with suppress(RuntimeError):  # the loop has closed, and its work with it
            loop.call_soon_threadsafe(function, *args)
