"""The parent's end of a model's process. `child` describes what the two say to each other."""

import atexit
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

PROGRAM = Path(__file__).with_name("child.py")
_POLL_SECONDS = 0.05
_LEAST_PATIENCE = 1.0  # seconds


class WorkerError(Exception):
    """mistral.rs refused or failed, in these words."""


class WorkerDied(WorkerError):
    """The process has ended."""


class Worker:
    """Starts to load a model at once. Use it from one thread, which must outlive it.

    On Linux the process is killed when the thread that started it ends.
    """

    def __init__(self, files: Mapping[str, Any], quantisation: str | None = None) -> None:
        self._started, self._owner = time.monotonic(), os.getpid()
        self._patience = _LEAST_PATIENCE
        # The path is passed on in case this program added the folder that holds mistral.rs.
        path = os.pathsep.join(filter(None, map(str, sys.path)))
        self._process = subprocess.Popen(
            [sys.executable, "-P", PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # The loader draws progress bars, and has no switch for them.
            stderr=None if "RUST_LOG" in os.environ else subprocess.DEVNULL,
            env={"RUST_LOG": "off", **os.environ, "PYTHONPATH": path},
            bufsize=0,  # a buffer has a lock, which a fork or the interpreter's exit may find held
        )
        self._orders = cast(IO[bytes], self._process.stdin)
        self._replies: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        atexit.register(self.kill)
        threading.Thread(target=self._listen, name="dripstone-local-replies", daemon=True).start()
        self._send({"files": dict(files), "quantisation": quantisation})

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def wait_until_loaded(self) -> None:
        try:
            self._outcome(*self._replies.get())
        except WorkerError:
            self.kill()
            raise
        # It is worth waiting for a reply to stop for as long as it would take to load again.
        self._patience = max(self._patience, time.monotonic() - self._started)

    def generate(
        self, options: Mapping[str, Any], deliver: Callable[[str, Any], None], stop: threading.Event
    ) -> Any:
        """Deliver a reply's pieces and return its end. Once `stop` is set, leave the CPU free."""
        self._send(options)
        deadline = None
        while deadline is None or time.monotonic() < deadline:
            if deadline is None and stop.is_set():
                self._send(None)
                deadline = time.monotonic() + self._patience
            try:
                kind, value = self._replies.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if kind not in ("text", "reasoning"):
                return self._outcome(kind, value)
            deliver(kind, value)
        self.kill()  # it is still reading the prompt, and looks up only between tokens
        return None

    def kill(self) -> None:
        if os.getpid() == self._owner:  # a forked copy of this program must leave it alone
            atexit.unregister(self.kill)
            self._process.kill()
            self._process.wait()
            self._orders.close()

    def _outcome(self, kind: str, value: Any) -> Any:
        if kind == "died":
            self.kill()
            code = self._process.returncode
            how = f"signal {-code}" if code < 0 else f"exit code {code}"
            raise WorkerDied(f"its process ended with {how}.")
        if kind == "error":
            raise WorkerError(value)
        return value

    def _send(self, order: object) -> None:
        rest = memoryview(pickle.dumps(order))
        with suppress(OSError):  # the process has died, which `_listen` reports
            while rest:
                rest = rest[self._orders.write(rest) :]

    def _listen(self) -> None:
        pipe = cast(IO[bytes], self._process.stdout)
        with pipe, open(pipe.fileno(), "rb", closefd=False) as replies, suppress(Exception):
            while True:
                self._replies.put(pickle.load(replies))
        self._replies.put(("died", None))
