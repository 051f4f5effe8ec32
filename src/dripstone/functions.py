"""Calls the user's tools and checks, plain or async, without blocking the event loop."""

import asyncio
import contextvars
import functools
import inspect
import re
import threading
import types
import typing
from annotationlib import Format
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from dripstone.errors import ConfigurationError
from dripstone.model import RunContext


class Function:
    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise ConfigurationError(f"Tools and checks are functions, and {function!r} is not.")
        self._function = function
        bare = _as_one_partial(function)
        target, own = bare.func, vars(function) if isinstance(function, functools.partial) else {}
        self.name: str = own.get("__name__") or getattr(target, "__name__", type(target).__name__)
        inner = inspect.unwrap(target)
        is_object = not (inspect.isroutine(inner) or inspect.isclass(inner))
        self._inner = inspect.unwrap(inner.__call__) if is_object else inner
        doc = own.get("__doc__") or (is_object and self._inner.__doc__)
        self.doc = inspect.cleandoc(doc) if doc else inspect.getdoc(target) or ""
        self._is_async = any(map(inspect.iscoroutinefunction, (target, type(target).__call__)))
        try:
            self._signature = inspect.signature(bare, annotation_format=Format.FORWARDREF)
        except ValueError as error:
            raise ConfigurationError(
                f"The parameters of {self.name} cannot be read: {error}.", "wrap it in a function"
            ) from None
        free = [p for p in self._signature.parameters.values() if p.name not in bare.keywords]
        self._contexts = {at: p for at, p in enumerate(free) if self._is_context(p.annotation)}
        self.parameters = [p for at, p in enumerate(free) if at not in self._contexts]

    @property
    def return_type(self) -> Any:
        """`Any` if it is not annotated, or only for a type checker."""
        written = self._signature.return_annotation
        with suppress(NameError, AttributeError, TypeError, SyntaxError):
            return Any if written is self._signature.empty else self.resolved(written)
        return Any

    def resolved(self, annotation: Any) -> Any:
        """The type that an annotation names. Raises `NameError` if its module has no such name."""
        module = getattr(inspect.getmodule(self._inner), "__dict__", {})
        scope = getattr(self._inner, "__globals__", module)
        holder = types.SimpleNamespace(__annotations__={"it": annotation})
        return typing.get_type_hints(holder, scope, include_extras=True)["it"]

    def _is_context(self, annotation: Any) -> bool:
        if isinstance(annotation, typing.ForwardRef):
            annotation = annotation.__forward_arg__
        if isinstance(annotation, str):
            name = annotation.strip("'\"").partition("[")[0]
            # Its name is enough, since it or its deps may be imported only for a type checker.
            if re.fullmatch(r"(\w+\.)*RunContext( \| None)?", name):
                return True
            for written in (annotation, name):
                with suppress(NameError, AttributeError, TypeError, SyntaxError):
                    return self._is_context(self.resolved(written))
            return False
        origin = typing.get_origin(annotation) or annotation
        if origin in (typing.Annotated, typing.Union):
            return any(map(self._is_context, getattr(annotation, "__args__", ())))
        if type(origin).__name__ == "TypeAliasType":  # from a `type` statement, or its backport
            return (typing.get_origin(origin.__value__) or origin.__value__) is RunContext
        return origin is RunContext

    async def call(
        self,
        context: RunContext,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        then: Callable[[Any], Any] = lambda result: result,
    ) -> Any:
        """`then` is applied to the result, on the thread that made it."""
        positional, named = self._with_context(context, args, kwargs)

        def work() -> Any:
            result = self._function(*positional, **named)
            return result if inspect.isawaitable(result) else then(result)

        result = work() if self._is_async else await in_thread(work)
        return then(await result) if inspect.isawaitable(result) else result

    def _with_context(
        self, context: object, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        positional, named = [*args], {**kwargs}
        for at, parameter in self._contexts.items():
            if parameter.kind is parameter.KEYWORD_ONLY or at > len(positional):
                named[parameter.name] = context
            else:
                positional.insert(at, context)
        return positional, named


class Check(Function):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        if inspect.isgeneratorfunction(self._inner) or inspect.isasyncgenfunction(self._inner):
            raise ConfigurationError(
                f"The check {self.name} is a generator, so its code would never run.",
                "raise ModelRetry in place of yielding",
            )
        positional, named = self._with_context("the context", ["the value"], {})
        try:
            self._signature.bind(*positional, **named)
        except TypeError as error:
            raise ConfigurationError(
                f"The check {self.name} cannot be called with one value: {error}.",
                "give it one parameter for the value, and annotate any other as a RunContext",
            ) from None

    async def __call__(self, context: RunContext, value: Any) -> Any:
        return await self.call(context, [value], {})


def _as_one_partial(function: Callable[..., Any]) -> functools.partial[Any]:
    """Without a partial's own attributes: `update_wrapper` hides from `inspect` what it binds."""
    if not isinstance(function, functools.partial):
        return functools.partial(function)
    return functools.partial(_as_one_partial(function.func), *function.args, **function.keywords)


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
