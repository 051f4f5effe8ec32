"""The handle on a batch.

Prompts are drawn here, on the reader's own thread, and only as they are needed. That bounds
memory, and lets the iterable be one that is tied to a thread, like a cursor. Outcomes that finish
ahead of their turn also wait here, so that one slow prompt does not leave the workers idle.
"""

import asyncio
from collections.abc import AsyncIterable, Iterable, Mapping, Sized
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic

from dripstone.attempts import Usage
from dripstone.batch.options import MapOptions, with_defaults
from dripstone.batch.outcomes import Outcome, Progress
from dripstone.batch.pool import Pages, Paused, Pool
from dripstone.errors import ConfigurationError, DripstoneError
from dripstone.limits import MIB
from dripstone.media import Media
from dripstone.results import Output_co, RunResult
from dripstone.run.options import RunOptions
from dripstone.run.prepared import PreparedAgent
from dripstone.sources.source import Prompt, Source
from dripstone.streams.background import background_loop
from dripstone.streams.channel import call_on
from dripstone.streams.consumer import Consumer

if TYPE_CHECKING:
    from dripstone.batch.bar import Bar

Prompts = Iterable[Prompt | Exception] | AsyncIterable[Prompt | Exception]
"""An exception in a prompt's place, say for an unreadable file, becomes that outcome's error."""

# How much may finish behind one slow prompt before the others have to wait for it.
MOST_EARLY_PER_WORKER = 128
MOST_EARLY_BYTES = 64 * MIB


class Batch(Consumer[Outcome[Output_co]], Generic[Output_co]):
    """Outcomes, for `for` or `async for`. It raises only for a fault that dooms every prompt."""

    _bar: Bar | None = None

    def __init__(
        self,
        prepared: PreparedAgent,
        prompts: Prompts,
        run_options: RunOptions,
        options: MapOptions,
    ) -> None:
        _require_many_prompts(prompts)
        options = with_defaults(options)
        prepared.strategy(run_options)  # so that a mistake shows now
        self._pool = Pool(prepared, run_options, options)
        super().__init__(self._pool)
        self.progress = Progress()
        self._is_async = isinstance(prompts, AsyncIterable)
        self._source: Any = prompts
        if isinstance(prompts, AsyncIterable):
            self._pool.draw_from(aiter(prompts))
        else:
            self._source = iter(prompts)
        self._ordered = options["ordered"]
        self._drawn = self._finished = self._early_bytes = 0
        self._early: dict[int, Outcome[Output_co]] = {}
        self._total = len(prompts) if isinstance(prompts, Sized) else None
        self._report: Any = options["progress"]

    async def __anext__(self) -> Outcome[Output_co]:
        self._begin(asyncio.get_running_loop(), asyncio.current_task())
        while (outcome := self._step()) is None:
            if self._has_room():
                await asyncio.sleep(0)
            elif self._has_ended():
                return self._last(StopAsyncIteration)
            else:
                await self._wait()
        return outcome

    def __next__(self) -> Outcome[Output_co]:
        if self._is_async:
            raise ConfigurationError("These prompts are an async iterable. Use `async for`.")
        self._begin(self._producer.loop or background_loop(), None)
        while (outcome := self._step()) is None:
            if self._has_ended():
                return self._last(StopIteration)
            if not self._has_room():
                self._wait_sync()
        return outcome

    def cancel(self) -> None:
        super().cancel()
        self._early.clear()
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

    def _step(self) -> Outcome[Output_co] | None:
        """Draw a prompt or two if there is room, and give the outcome whose turn it is, if any."""
        for _ in range(2):  # one for the outcome that leaves, and one to fill up
            if self._has_room():
                self._draw()
        while not (self._ordered and self.progress.done in self._early):
            try:
                event: Outcome[Output_co] | Paused | Pages | Usage = self._events.popleft()
            except IndexError:
                return None
            if isinstance(event, Paused):
                self._reported(replace(self.progress, paused=event.cause))
                continue
            if isinstance(event, Pages):
                self._reported(replace(self.progress, pages=event))
                continue
            if isinstance(event, Usage):
                self._reported(replace(self.progress, usage=self.progress.usage + event))
                continue
            self._finished += 1
            if not self._ordered or event.index == self.progress.done:
                return self._counted(event)
            self._early[event.index] = event
            self._early_bytes += _size_of(event)
        outcome = self._early.pop(self.progress.done)
        self._early_bytes -= _size_of(outcome)
        return self._counted(outcome)

    def _has_ended(self) -> bool:
        return self._channel.closed and not self._events  # in this order: events come before that

    def _has_room(self) -> bool:
        workers = self._pool.concurrency
        return (
            self._source is not None
            and self._drawn - self._finished < 2 * workers
            and len(self._early) < MOST_EARLY_PER_WORKER * workers
            and (self._early_bytes < MOST_EARLY_BYTES or len(self._early) < workers)
            and not self._channel.closed
        )

    def _draw(self) -> None:
        loop, entry = self._producer.loop, None
        assert loop is not None
        self._drawn += 1
        if self._is_async:
            return call_on(loop, self._pool.wanted.release)
        try:
            entry = self._drawn - 1, next(self._source)
        except StopIteration:
            self._source = None
        except Exception as error:  # the prompts that it did give are finished first
            self._source, self._pool.source_error = None, error
        return call_on(loop, self._pool.inbox.put_nowait, entry)

    def _counted(self, outcome: Outcome[Output_co]) -> Outcome[Output_co]:
        self._reported(self.progress.after(outcome))
        return outcome

    def _reported(self, progress: Progress) -> None:
        self.progress = progress
        if self._report:
            self._report(progress)

    def _last(self, stop: type[Exception]) -> Outcome[Output_co]:
        if self._early:  # the batch ended early, but these are paid for
            self._ordered = False
            return self._counted(self._early.pop(min(self._early)))
        self._close_bar()
        self._outcome()
        raise stop


def _require_many_prompts(prompts: object) -> None:
    """Some things can be iterated, but what that gives is not the prompts that they hold."""
    if isinstance(prompts, str | bytes | Media):
        raise ConfigurationError("map takes many prompts.", "for one, use agent(prompt)")
    if isinstance(prompts, Mapping):
        raise ConfigurationError(
            "map was given a dict, and would run on its keys.", "pass its .values()"
        )
    if hasattr(type(prompts), "columns"):
        raise ConfigurationError(
            f"map was given a {type(prompts).__name__}, and would run on its columns.",
            'pass one column, as in table["text"]',
        )


def _size_of(outcome: Outcome[Any]) -> int:
    """Roughly, by the texts and media that it keeps alive."""
    prompt = outcome.prompt
    parts = [*prompt] if isinstance(prompt, list | tuple) else [prompt]
    if isinstance(ending := outcome.result or outcome.error, RunResult | DripstoneError):
        parts += [attempt.text for attempt in ending.attempts]
    turns = outcome.result.history if outcome.result else ()
    parts += [part for turn in turns if turn.answers for part in turn.parts]
    parts += [part.reading.text for part in parts if isinstance(part, Source) and outcome.result]
    return sum(
        len(p.data if isinstance(p, Media) else p) for p in parts if isinstance(p, str | Media)
    )
