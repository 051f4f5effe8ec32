"""A loopback HTTP server that sends exactly the bytes it is told to, on a thread of its own."""

import asyncio
import json
import socket
import struct
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from dripstone import Agent
from tests import wires
from tests.support import Person

KEY = "sk-test-5ecret-key"
CLOSE, RESET, HANG = "close", "reset", "hang"


@dataclass
class Raw:
    """A reply of chunks: bytes to send, seconds to wait, or CLOSE, RESET or HANG."""

    steps: object = ()
    status: int | None = 200  # None sends no head, and the bytes as they are
    headers: dict = field(default_factory=lambda: {"content-type": "text/event-stream"})


def error(status, body=None, **headers):
    body = json.dumps(body or {"error": {"message": f"status {status}"}}).encode()
    return Raw([body], status, {name.replace("_", "-"): value for name, value in headers.items()})


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    time: float

    @property
    def protocol(self):
        return wires.protocol_of(self.path)

    @property
    def streamed(self):
        return bool(self.body.get("stream")) or "streamGenerateContent" in self.path


class Server:
    """Gives its replies in order, and the last one from then on."""

    def __init__(self, ssl=None):
        self.replies, self.requests = [], []
        self.connections = self.busy = self.sent = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        opening = asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=ssl, backlog=2048)
        self._server = asyncio.run_coroutine_threadsafe(opening, self._loop).result()
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"{'https' if ssl else 'http'}://127.0.0.1:{self.port}/v1"

    def play(self, *replies):
        self.replies, self.requests = list(replies), []

    def agent(self, protocol, *replies, output_model=Person, **options):
        self.play(*replies)
        options = {"base_url": self.url, "api_key": KEY} | options
        return Agent(wires.MODELS.get(protocol, protocol), output_model=output_model, **options)

    async def idle(self):
        """Wait until no reply is being sent: the client has hung up on any that never end."""
        async with asyncio.timeout(5):
            while self.busy:  # noqa: ASYNC110 (it is set on another thread)
                await asyncio.sleep(0.002)

    def close(self):
        asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _shut_down(self):
        self._server.close()
        await asyncio.sleep(0)
        tasks = [task for task in asyncio.all_tasks() - {asyncio.current_task()} if task.cancel()]
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _serve(self, reader, writer):
        self.connections += 1
        with suppress(asyncio.IncompleteReadError, OSError, asyncio.CancelledError):
            while await self._answer(await self._read(reader), reader, writer):
                pass
        writer.transport.abort()

    async def _read(self, reader):
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
        body = json.loads(await reader.readexactly(int(headers["content-length"])))
        return Request(first.split()[1], headers, body, time.monotonic())

    def _reply_to(self, request):
        reply = self.replies[min(len(self.requests), len(self.replies) - 1)]
        self.requests.append(request)
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, str | dict):
            text = reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)
            reply = wires.Turn([text[at : at + 6] for at in range(0, len(text), 6)])
        if isinstance(reply, Raw):
            return reply
        if request.streamed:
            return Raw([b"".join(wires.events(request.protocol, reply))])
        return Raw(
            [wires.whole(request.protocol, reply)], 200, {"content-type": "application/json"}
        )

    async def _answer(self, request, reader, writer):
        reply = self._reply_to(request)
        self.busy += 1
        try:
            if reply.status:
                headers = "".join(f"{name}: {value}\r\n" for name, value in reply.headers.items())
                head = f"HTTP/1.1 {reply.status} X\r\n{headers}transfer-encoding: chunked\r\n\r\n"
                writer.write(head.encode())
            for step in reply.steps:
                if isinstance(step, str):
                    return await self._end(step, reader, writer)
                if not isinstance(step, bytes):
                    await asyncio.sleep(step)
                elif step:
                    writer.write(b"%x\r\n%s\r\n" % (len(step), step) if reply.status else step)
                    self.sent += len(step)
                    await writer.drain()
                    await asyncio.sleep(0)
                if reader.at_eof():
                    return False
            writer.write(b"0\r\n\r\n" if reply.status else b"")
            return True
        finally:
            self.busy -= 1

    async def _end(self, how, reader, writer):
        if how == HANG:
            await reader.read()
        elif how == RESET:
            linger = struct.pack("ii", 1, 0)
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        return False
