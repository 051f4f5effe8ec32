"""The Starlette response. It watches for a disconnect even while it has nothing to send."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from dripstone.streams.stream import Stream
from dripstone.web.events import HEADERS


class EventResponse(StreamingResponse):
    def __init__(self, stream: Stream[Any, Any], body: AsyncGenerator[bytes]) -> None:
        super().__init__(body, headers=HEADERS)
        self._stream, self._body = stream, body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        watcher = asyncio.create_task(self.listen_for_disconnect(receive))
        watcher.add_done_callback(lambda _: self._stream.cancel())
        try:
            async with aclosing(self._body):
                with suppress(OSError):  # how some servers say that the client has gone
                    await self.stream_response(send)
        finally:
            watcher.cancel()
        if self.background is not None:
            await self.background()
