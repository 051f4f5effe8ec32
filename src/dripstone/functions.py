"""Calls the user's tools and checks, plain or async, without blocking the event loop."""

import asyncio
import contextvars
import functools
import inspect
import threading
import typing
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from dripstone.errors import ConfigurationError
from dripstone.model import RunContext


class Function:
    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise ConfigurationError(f"Tools and checks are functions, and {function!r} is not.")
        self._function = function
        inner: Any = function
        while isinstance(inner, functools.partial):
            inner = inner.func
        self.name: str = getattr(inner, "__name__", type(inner).__name__)
        self.doc = inspect.getdoc(inner) or ""
        self.inner = inspect.unwrap(inner if hasattr(inner, "__name__") else inner.__call__)
        self._is_async = inspect.iscoroutinefunction(self.inner)
        bound = function.keywords if isinstance(function, functools.partial) else {}
        parameters = [
            p for p in inspect.signature(function).parameters.values() if p.name not in bound
        ]
        self._takes_context = bool(parameters) and _is_context(parameters[0].annotation)
        self.parameters = parameters[self._takes_context :]

    async def __call__(self, context: RunContext, /, *args: Any, **kwargs: Any) -> Any:
        args = (context, *args) if self._takes_context else args
        call = functools.partial(self._function, *args, **kwargs)
        result = call() if self._is_async else await in_thread(call)
        return await result if inspect.isawaitable(result) else result


def _is_context(annotation: Any) -> bool:
    if isinstance(annotation, str):
        return annotation.strip("'\"").partition("[")[0].rpartition(".")[2] == "RunContext"
    return (typing.get_origin(annotation) or annotation) is RunContext


def in_thread(call: Callable[[], Any]) -> asyncio.Future[Any]:
    """Unlike a pool's, this thread cannot keep others waiting, nor a hung call block exit."""
    outcome: Future[Any] = Future()

    def work() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(call())
            except StopIteration as error:  # asyncio cannot carry it
                outcome.set_exception(RuntimeError(f"The function raised {error!r}."))
            except BaseException as error:
                outcome.set_exception(error)

    run = contextvars.copy_context().run
    threading.Thread(target=run, args=(work,), name="dripstone-call", daemon=True).start()
    return asyncio.wrap_future(outcome)
