"""The program of the model's process. It is run by its path, to start without importing Dripstone.

It reads pickles from stdin: first what to load, then requests, each of which may be followed by
None, meaning "stop". It writes pickled pairs to stdout:

    ("text", str), ("reasoning", str)   a piece of the reply
    ("done", value)                     the load or the request is over
    ("error", str)                      the load or the request failed
"""

import ctypes
import os
import pickle
import queue
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_PR_SET_PDEATHSIG = 1


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # what Ctrl-C means is for the parent to say
    if sys.platform == "linux":
        # `_listen` notices the parent's death too, but it cannot run while a model loads.
        with suppress(OSError, AttributeError):
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing that mistral.rs prints is taken for a reply

    def send(kind: str, value: Any) -> None:
        replies.write(pickle.dumps((kind, value)))
        replies.flush()

    inbox: queue.SimpleQueue[tuple[Any, threading.Event]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(inbox,), daemon=True).start()
    runner = None
    while True:
        order, stop = inbox.get()
        try:
            if runner is None:
                runner = _load(**order)
                send("done", None)
            else:
                send("done", _generate(runner, order, stop, send))
        except BaseException as error:  # a panic in Rust is not an Exception
            send("error", str(error))


def _listen(inbox: queue.SimpleQueue[tuple[Any, threading.Event]]) -> None:
    stop = threading.Event()
    try:
        while True:
            if (order := pickle.load(sys.stdin.buffer)) is None:
                stop.set()
            else:
                stop = threading.Event()
                inbox.put((order, stop))
    finally:
        os._exit(0)  # the parent has gone


def _load(files: dict[str, Any], quantisation: str | None) -> Any:
    import mistralrs

    if "dtype" in files:
        files["dtype"] = getattr(mistralrs.ModelDType, files["dtype"])
    which: Any = mistralrs.Which.Plain(**files)
    # mistral.rs evicts only those cached prompts that are on a GPU. On a CPU, any limit but 0
    # keeps every prompt for ever, at some 150 MB each for a 1.7B model.
    return mistralrs.Runner(which, in_situ_quant=quantisation, prefix_cache_n=0)


def _generate(
    runner: Any, options: dict[str, Any], stop: threading.Event, send: Callable[[str, Any], None]
) -> tuple[str, tuple[int, int] | None] | None:
    """Why the reply ended and its counts of tokens, or None if it did not reach its end."""
    import mistralrs

    # Leaving this loop drops the iterator, which is what stops mistral.rs.
    for chunk in runner.send_chat_completion_request(mistralrs.ChatCompletionRequest(**options)):
        if stop.is_set():
            break
        choice, usage = chunk.choices[0], chunk.usage
        if choice.delta.reasoning_content:
            send("reasoning", choice.delta.reasoning_content)
        if choice.delta.content:
            send("text", choice.delta.content)
        if choice.finish_reason:
            return choice.finish_reason, usage and (usage.prompt_tokens, usage.completion_tokens)
    return None


if __name__ == "__main__":
    main()
