"""The handle on one run."""

import asyncio
from collections.abc import Container, Sequence
from contextlib import suppress
from typing import Generic, cast

from dripstone.events import Complete, OutputEvent, Value_co
from dripstone.output.output_type import OutputType
from dripstone.results import Output_co, RunResult
from dripstone.sources.source import Source
from dripstone.streams.consumer import Consumer
from dripstone.streams.producer import Producer


class Stream(Consumer[OutputEvent[Value_co, Output_co]], Generic[Output_co, Value_co]):
    """The events of one run. It starts when first read, and has one reader at a time."""

    def __init__(
        self,
        producer: Producer,
        output_type: OutputType | None = None,
        many: bool = False,
        sources: Sequence[Source] = (),
        tools: Container[str] = (),
    ) -> None:
        super().__init__(producer)
        self._output_type = output_type  # of the answer, or of each item; None for text
        self._many, self._sources, self._tools = many, sources, tools

    async def collect(self) -> RunResult[Output_co]:
        """The accepted result. Events that have not been read are skipped."""
        await self._finish()
        return cast(RunResult[Output_co], self._outcome())

    def collect_sync(self) -> RunResult[Output_co]:
        self._finish_sync()
        return cast(RunResult[Output_co], self._outcome())

    async def ready(self, timeout: float) -> list[OutputEvent[Value_co, Output_co]]:
        """All events that are waiting. It is empty if none came in time, and nothing is lost."""
        if not (self._events or self._channel.closed):
            timer = asyncio.get_running_loop().call_later(timeout, self._channel.notify)
            await self._wait()
            timer.cancel()
        if not (self._events or self._channel.closed):
            return []
        events = [await anext(self)]
        with suppress(IndexError):
            while True:
                events.append(self._events.popleft())
        return events

    def _last(self, stop: type[Exception]) -> Complete[Output_co]:
        if self._delivered and self._producer.error is None:
            raise stop
        return Complete(self._outcome())
