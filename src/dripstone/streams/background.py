"""The event loop that runs streams for blocking callers."""

import asyncio
import atexit
import os
import threading
from contextlib import suppress

_lock = threading.Lock()
_loop: asyncio.AbstractEventLoop | None = None


def background_loop() -> asyncio.AbstractEventLoop:
    global _loop
    with _lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            stop = _loop.create_future()
            thread = threading.Thread(
                target=_serve, args=(_loop, stop), name="dripstone", daemon=True
            )
            thread.start()
            atexit.register(_shut_down, os.getpid(), thread, stop)
        return _loop


def _serve(loop: asyncio.AbstractEventLoop, stop: asyncio.Future[None]) -> None:
    while not stop.done():
        # These two stop a loop as well as their task, whose caller would then wait for ever.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_until_complete(stop)
    if tasks := [task for task in asyncio.all_tasks(loop) if task.cancel()]:
        loop.run_until_complete(asyncio.wait(tasks, timeout=1))
    loop.run_until_complete(loop.shutdown_asyncgens())  # which closes the connections
    loop.close()


def _shut_down(pid: int, thread: threading.Thread, stop: asyncio.Future[None]) -> None:
    if pid == os.getpid():
        stop.get_loop().call_soon_threadsafe(stop.set_result, None)
        thread.join(2)


def _forget() -> None:
    """The loop's thread does not survive a fork."""
    global _lock, _loop
    _lock, _loop = threading.Lock(), None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)
