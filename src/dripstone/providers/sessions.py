"""One pool of connections for each event loop, which nobody has to close.

A session is held open by an async generator. `asyncio.run` closes a loop's generators before
the loop, and so closes the session. Loops that end in other ways are swept up later.
"""

import asyncio
import atexit
import os
from collections.abc import AsyncGenerator
from contextlib import suppress

import aiohttp

_Keeper = AsyncGenerator[None]
_sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, _Keeper]] = {}


async def session() -> aiohttp.ClientSession:
    loop = asyncio.get_running_loop()
    if loop not in _sessions:
        _sweep(at_exit=False)
        opened = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),  # agents with different keys share the session
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=30),
        )
        _sessions[loop] = opened, _keep(loop, opened)
        await anext(_sessions[loop][1])
    return _sessions[loop][0]


async def _keep(loop: asyncio.AbstractEventLoop, opened: aiohttp.ClientSession) -> _Keeper:
    try:
        yield
    finally:
        _sessions.pop(loop, None)
        await opened.close()


def _sweep(at_exit: bool) -> None:
    for loop, (_, keeper) in _sessions.copy().items():
        with suppress(StopIteration, RuntimeError):
            if loop.is_closed():
                keeper.aclose().send(None)  # with no loop there is nothing to wait for
            elif at_exit and loop.is_running():
                asyncio.run_coroutine_threadsafe(_close(keeper), loop).result(2)
            elif at_exit:
                loop.run_until_complete(keeper.aclose())


async def _close(keeper: _Keeper) -> None:
    await keeper.aclose()


def _disown() -> None:
    """After a fork the sockets are the parent's. Even a finaliser must not touch them."""
    if _sessions:
        import ctypes

        ctypes.pythonapi.Py_IncRef(ctypes.py_object(_sessions.copy()))
        _sessions.clear()


atexit.register(_sweep, at_exit=True)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)
