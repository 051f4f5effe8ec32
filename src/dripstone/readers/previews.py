"""What the readers that show one growing answer have in common."""

import asyncio
import time
from typing import Any

from dripstone.events import Delta
from dripstone.model import RunContext
from dripstone.output.preview import Preview, PreviewBase
from dripstone.output.shapes import Shape
from dripstone.parsing.expected import Expected
from dripstone.parsing.marks import (
    SLOT,
    Mark,
    closed_mark,
)
from dripstone.parsing.values import Json
from dripstone.readers.reader import ReaderSetup, ReplyReader


class PreviewingReader(ReplyReader):
    """Turns marks of the answer into previews, at most one for each `min_interval`."""

    def __init__(self, setup: ReaderSetup, shape: Shape) -> None:
        super().__init__(setup)
        self._shape = shape
        self._interval = setup.min_interval
        self._timer: asyncio.TimerHandle | None = None
        self._due = 0.0

    async def begin(self, context: RunContext, expected: Expected, kept: Json) -> None:
        await super().begin(context, expected, kept)
        self._attempt = context.attempt
        self._clear()

    def _clear(self) -> None:
        self._source: Any = None
        self._latest: Mark | None = None
        self._sent: Mark | None = None

    async def _withdraw(self) -> None:
        sent = self._sent
        self._clear()
        if sent is not None:
            await self._abandon()

    def _show(self, mark: Mark) -> None:
        self._latest = mark
        if self._interval is None:
            self._channel.events.append(
                Delta(self._attempt, Preview(self._source, mark, self._sent))
            )
            self._sent = mark
        elif self._timer is None:
            wait = self._due - time.monotonic()
            if wait > 0:
                self._timer = asyncio.get_running_loop().call_later(wait, self.pause)
            else:
                self.pause()

    def pause(self) -> None:
        """Send what `min_interval` was holding back."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
        latest = self._latest
        if latest is not self._sent and latest is not None and self._channel.wanted:
            self._channel.events.append(
                Delta(self._attempt, Preview(self._source, latest, self._sent))
            )
            self._channel.notify()
            self._sent, self._due = latest, time.monotonic() + (self._interval or 0)

    async def show(self, value: Json) -> None:
        """A whole answer, in place of all that was shown."""
        await self._withdraw()
        mark = closed_mark(value)
        self._source = PreviewBase([mark[SLOT]], mark[SLOT], self._shape, self._parsing)
        self._latest = mark
        self.pause()
