"""The handle on a batch.

Prompts are drawn here, on the reader's own thread, and only a window ahead of what has been
read. That bounds memory, and lets the iterable be one that is tied to a thread, like a cursor.
"""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sized
from typing import TYPE_CHECKING, Any, Generic, TypeAlias

from dripstone.batch.options import MapOptions, with_defaults
from dripstone.batch.outcomes import Outcome, Progress
from dripstone.batch.pool import Pool
from dripstone.errors import ConfigurationError
from dripstone.messages import Prompt
from dripstone.results import Output_co
from dripstone.run.options import RunOptions
from dripstone.run.prepared import PreparedAgent
from dripstone.streams.background import background_loop
from dripstone.streams.channel import call_on
from dripstone.streams.consumer import Consumer

if TYPE_CHECKING:
    from dripstone.batch.bar import Bar

Prompts: TypeAlias = "Iterable[Prompt | Exception] | AsyncIterable[Prompt | Exception]"
"""An exception in a prompt's place, say for an unreadable file, becomes that outcome's error."""

_END: Any = object()


class Batch(Consumer[Outcome[Output_co]], Generic[Output_co]):
    """Outcomes, for `for` or `async for`. It raises only for a fault that dooms every prompt."""

    _bar: "Bar | None" = None

    def __init__(
        self,
        prepared: PreparedAgent,
        prompts: Prompts,
        run_options: RunOptions,
        options: MapOptions,
    ) -> None:
        if isinstance(prompts, str | bytes):
            raise ConfigurationError("map takes many prompts. For one, use agent(prompt).")
        options = with_defaults(options)
        _ = prepared.many if run_options.many else None  # so that a mistake shows now
        self._pool = Pool(prepared, run_options, options)
        super().__init__(self._pool)
        self.progress = Progress()
        self._source: Any = aiter(prompts) if isinstance(prompts, AsyncIterable) else iter(prompts)
        self._source_error: Exception | None = None
        self._drawn = 0
        # In order, the others must be able to go on for a while behind one slow prompt.
        self._window = options["concurrency"] * (8 if options["ordered"] else 2)
        self._total = len(prompts) if isinstance(prompts, Sized) else None
        self._report: Any = options["progress"]

    async def __anext__(self) -> Outcome[Output_co]:
        self._begin(asyncio.get_running_loop(), asyncio.current_task())
        is_async = isinstance(self._source, AsyncIterator)
        while self._has_room():
            try:
                self._submit(
                    await anext(self._source, _END) if is_async else next(self._source, _END)
                )
            except Exception as error:
                self._source_failed(error)
            if self._events:
                break
            if not self._drawn % 8:
                await asyncio.sleep(0)
        return self._counted(await super().__anext__())

    def __next__(self) -> Outcome[Output_co]:
        if isinstance(self._source, AsyncIterator):
            raise ConfigurationError("These prompts are an async iterable. Use `async for`.")
        self._begin(self._producer.loop or background_loop(), None)
        while self._has_room():
            try:
                self._submit(next(self._source, _END))
            except Exception as error:
                self._source_failed(error)
            if self._events:
                break
        return self._counted(super().__next__())

    def cancel(self) -> None:
        super().cancel()
        self._close_bar()

    def __del__(self) -> None:
        super().__del__()
        self._close_bar()

    def _begin(self, loop: asyncio.AbstractEventLoop, task: asyncio.Task[Any] | None) -> None:
        self._start(loop, task)
        if self._report is True:
            from dripstone.batch.bar import Bar  # Rich is slow to load

            self._report = self._bar = Bar(self._total)

    def _close_bar(self) -> None:
        if self._bar:
            self._bar.close()

    def _has_room(self) -> bool:
        ahead = self._drawn - self.progress.done
        return self._source is not None and ahead < self._window and not self._channel.closed

    def _submit(self, prompt: Any) -> None:
        assert self._producer.loop is not None
        entry = None if prompt is _END else (self._drawn, prompt)
        call_on(self._producer.loop, self._pool.inbox.put_nowait, entry)
        self._drawn += 1
        if entry is None:
            self._source = None

    def _source_failed(self, error: Exception) -> None:
        """The prompts that it did give are finished first."""
        self._source_error = error
        self._submit(_END)

    def _counted(self, outcome: Outcome[Output_co]) -> Outcome[Output_co]:
        self.progress = self.progress.after(outcome)
        if self._report:
            self._report(self.progress)
        return outcome

    def _last(self, stop: type[Exception]) -> Outcome[Output_co]:
        self._close_bar()
        self._outcome()
        raise self._source_error or stop
