"""Send a stream to a browser as Server-Sent Events."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dripstone.errors import ConfigurationError
from dripstone.streams.stream import Stream
from dripstone.web.events import HEADERS, OnComplete, OnError, sse_events
from dripstone.web.frames import Revealed

if TYPE_CHECKING:
    from starlette.responses import Response

__all__ = ["HEADERS", "STATIC", "OnComplete", "OnError", "Revealed", "sse_events", "sse_response"]

STATIC = Path(__file__).with_name("static")
"""The folder with the browser module, `dripstone.js`, and its types."""


def sse_response(
    stream: Stream[Any, Any],
    *,
    keep_alive: float = 15,
    on_error: OnError | None = None,
    on_complete: OnComplete | None = None,
    reveal: Collection[Revealed] = (),
) -> Response:
    """A response for FastAPI or Starlette. A client that disconnects cancels the model call."""
    try:
        from dripstone.web.response import EventResponse
    except ImportError as error:
        raise ConfigurationError(
            "sse_response needs Starlette. Install it, or use sse_events with your own framework."
        ) from error
    body = sse_events(
        stream, keep_alive=keep_alive, on_error=on_error, on_complete=on_complete, reveal=reveal
    )
    return EventResponse(stream, body)
