"""The handle on one run."""

from typing import Generic, cast

from dripstone.events import Complete, OutputEvent, Value_co
from dripstone.output.output_type import OutputType
from dripstone.results import Output_co, RunResult
from dripstone.streams.consumer import Consumer
from dripstone.streams.producer import Producer


class Stream(Consumer[OutputEvent[Value_co, Output_co]], Generic[Output_co, Value_co]):
    """The events of one run. It starts when first read, and has one reader at a time."""

    def __init__(
        self, producer: Producer, output_type: OutputType | None = None, many: bool = False
    ) -> None:
        super().__init__(producer)
        self._output_type = output_type  # of the answer, or of each item; None for text
        self._many = many

    async def collect(self) -> RunResult[Output_co]:
        """The accepted result. Events that have not been read are skipped."""
        await self._finish()
        return cast(RunResult[Output_co], self._outcome())

    def collect_sync(self) -> RunResult[Output_co]:
        self._finish_sync()
        return cast(RunResult[Output_co], self._outcome())

    def _last(self, stop: type[Exception]) -> Complete[Output_co]:
        if self._delivered and self._producer.error is None:
            raise stop
        return Complete(self._outcome())
