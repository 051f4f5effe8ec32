"""Events as the browser gets them: nothing of the prompt, the provider, or what was rejected."""

import inspect
import traceback
from collections.abc import AsyncGenerator, Callable, Collection
from functools import partial
from typing import Any

from dripstone import errors
from dripstone.events import Complete
from dripstone.functions import in_thread
from dripstone.limits import require_positive
from dripstone.results import RunResult
from dripstone.run.traces import log
from dripstone.streams.stream import Stream
from dripstone.web.frames import Framer, Revealed, frame

type OnError = Callable[[Exception], object]
type OnComplete = Callable[[RunResult[Any]], object]

HEADERS = {
    "Content-Type": "text/event-stream; charset=utf-8",
    "Cache-Control": "no-store, no-transform",
    "X-Accel-Buffering": "no",  # or nginx holds events back
}
_SAFE_ERRORS: dict[type[Exception], tuple[str, str]] = {
    errors.InvalidOutputError: ("invalid", "The model did not give a valid answer."),
    errors.TruncatedError: ("truncated", "The answer was cut off. Try a shorter input."),
    errors.RefusalError: ("refusal", "The model declined to answer. Try another input."),
    errors.LimitError: ("limit", "The answer was too large. Try a shorter input."),
    errors.DeadlineError: ("deadline", "The model took too long."),
    errors.PromptTooLongError: ("provider", "The input is too long. Try a shorter one."),
    errors.ProviderError: ("provider", "The model's service failed."),
    errors.RunCancelledError: ("cancelled", "The request was cancelled."),
    Exception: ("internal", "Something went wrong on the server."),
}


async def sse_events(
    stream: Stream[Any, Any],
    *,
    keep_alive: float = 15,
    on_error: OnError | None = None,
    on_complete: OnComplete | None = None,
    reveal: Collection[Revealed] = (),
) -> AsyncGenerator[bytes]:
    """The body of a response, for any framework. Closing it cancels the model call.

    `on_error` is given the real error, of which the browser learns only the kind.
    `on_complete` is given the result, and has finished before the browser is told of it.
    `reveal` adds what may give the prompt away: quotations, and the arguments or results of tools.
    """
    require_positive("keep_alive", keep_alive)
    frame_event = Framer(stream, reveal).frame_event
    async with stream:
        while True:
            try:
                events = await stream.ready(keep_alive)
                chunk = b"".join(map(frame_event, events)) if events else b": keep-alive\n\n"
                if on_complete and events and type(last := events[-1]) is Complete:
                    # A plain function may block. An async one only returns its coroutine there.
                    returned = await in_thread(partial(on_complete, last.result))
                    if inspect.isawaitable(returned):
                        await returned
            except StopAsyncIteration:
                return
            except Exception as error:
                (on_error or _log)(error)
                yield frame(_safe_error(error))
                return
            if chunk:
                yield chunk


def _safe_error(error: Exception) -> dict[str, object]:
    """The error event for the browser, with a fixed message that gives nothing away."""
    kind, message = next(v for k, v in _SAFE_ERRORS.items() if isinstance(error, k))
    is_passing_fault = isinstance(error, errors.ProviderError) and error.retryable
    retryable = is_passing_fault or kind in ("invalid", "deadline", "cancelled")
    message += " Try again." * retryable
    return {"type": "error", "kind": kind, "message": message, "retryable": retryable}


def _log(error: Exception) -> None:
    if not isinstance(error, errors.RunCancelledError):
        # The message may quote the prompt or the output; where it was raised does not.
        where = "".join(traceback.format_tb(error.__traceback__, -3))
        log.error(
            "A stream ended with %s; on_error= gets the rest.\n%s", type(error).__name__, where
        )
