"""One loaded model for the whole program, and the queue of calls that wait for it.

Calls run one at a time. On a CPU one call already uses every core, and each further call in
progress would need memory of its own.
"""

import os
import queue
import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from dripstone.errors import DripstoneError, PromptTooLongError, ProviderError, Use
from dripstone.providers.local.loading import load
from dripstone.providers.local.worker import Worker, WorkerDied


@dataclass(frozen=True)
class Call:
    options: Mapping[str, Any]
    """The arguments of mistral.rs's `ChatCompletionRequest`."""
    deliver: Callable[[str, Any], None]
    """Given each "text" and "reasoning", and then "done" or "error". It must not block or raise."""
    started: threading.Event = field(default_factory=threading.Event)
    """Set when the model is loaded and this call's turn has come."""
    abandoned: threading.Event = field(default_factory=threading.Event)


class Engine:
    """Serves calls in the order of their arrival, on a thread that belongs to no event loop."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._calls: queue.SimpleQueue[Call] = queue.SimpleQueue()
        self._worker: Worker | None = None
        self._starting = threading.Lock()
        self._thread = threading.Thread(target=self._serve, name="dripstone-local", daemon=True)

    def submit(self, call: Call) -> None:
        with self._starting:
            if self._thread.ident is None:
                self._thread.start()
        self._calls.put(call)

    def _serve(self) -> None:
        while True:
            self._answer(self._calls.get())

    def _answer(self, call: Call) -> None:
        if call.abandoned.is_set():
            return
        try:
            # A load is never abandoned, or calls with a short timeout would never see it finish.
            if self._worker is None or not self._worker.is_alive:
                if self._worker:
                    self._worker.kill()  # to close its pipes
                self._worker = load(self._model)
            if not call.abandoned.is_set():
                call.started.set()
                end = self._worker.generate(call.options, call.deliver, call.abandoned)
                call.deliver("done", end)
        except Exception as error:
            call.deliver("error", _explained(error))


_engines: dict[str, Engine] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_engines.clear)  # their threads do not survive a fork


def engine_for(model: str) -> Engine:
    # Of two threads that race here, `setdefault` gives both the same engine.
    return _engines.get(model) or _engines.setdefault(model, Engine(model))


def _explained(error: Exception) -> DripstoneError:
    if isinstance(error, DripstoneError):
        return error
    said = str(error)
    if limit := re.search(r"Prompt sequence length is greater than (\d+)", said):
        return PromptTooLongError(
            f"The prompt is longer than the {int(limit[1]):,} tokens that the model can read."
        )
    remedies: list[str | Use] = ["shorten the prompt", "simplify the schema"]
    if isinstance(error, WorkerDied):  # most often the system killed it for want of memory
        remedies = ["free some memory", "shorten the prompt", "use a smaller model"]
    elif said.startswith("Invalid grammar"):
        remedies = ["simplify the schema", Use('output_mode="prompt"', "pass {}")]
    elif "argument" in said:
        remedies = [Use("model_params", "correct {}")]
    explained = ProviderError(f"The embedded model failed: {said}", *remedies)
    explained.__cause__ = error
    return explained
