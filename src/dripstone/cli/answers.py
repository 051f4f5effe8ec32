"""What becomes of each document's outcome: its records, notes on stderr, and its review."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dripstone.attempts import clip, dotted
from dripstone.batch.outcomes import Outcome
from dripstone.cli.exits import FileError, say
from dripstone.cli.job import Job
from dripstone.cli.quotes import Quotes
from dripstone.errors import ConfigurationError
from dripstone.output.serialise import as_json_data, as_json_text
from dripstone.parsing.values import Json
from dripstone.readers.quotations import Spans, with_spans
from dripstone.results import RunResult


class Answers:
    """Takes each document's outcome as it comes. Closing it finishes the review and sums up."""

    def __init__(self, job: Job) -> None:
        self._job, self._derived = job, 0
        self._type = job.output.as_list if job.arguments.many else job.output
        self._review = None
        if folder := job.arguments.review:
            from dripstone.review import Review  # only a run with --review loads it

            with _writing_review():
                self._review = Review(folder, output_type=self._type.annotation)

    def add(self, name: str, outcome: Outcome[Any]) -> list[tuple[Any, Quotes]]:
        """Returns the document's records, each with the quotations that `--evidence` shows."""
        job, result = self._job, outcome.result
        placed = self._with_spans(result) if result else None
        if self._review:
            with _writing_review():
                self._review.add(outcome, name=name, data=placed)
        if result is None or placed is None:
            return []
        self._derived += sum(span.derived for span in result.evidence.values())
        for repair in (each for attempt in result.attempts for each in attempt.repairs):
            if repair.kind == "withdrawn":
                item = clip(as_json_text(repair.before), 200)
                say(f"{name}: left out {dotted(repair.path)}: {item}")
        data, spans = placed
        quotes = Quotes.of(spans if job.arguments.evidence else {})
        if not job.arguments.many:
            return [(data, quotes)]
        if not data:
            job.missing.add(name, "no records")
        return [(record, quotes.at(index)) for index, record in enumerate(data)]

    def _with_spans(self, result: RunResult[Any]) -> tuple[Json, Spans]:
        if self._review or self._job.arguments.evidence:
            return with_spans(result, self._type, by_alias=None)
        return as_json_data(result.output, self._type, by_alias=None), {}

    def close(self) -> None:
        if count := self._derived:
            values = "1 value was" if count == 1 else f"{count:,} values were"
            is_shown = self._review or self._job.arguments.evidence
            hint = "" if is_shown else " --evidence and --review show which."
            say(f"{values} derived from other words, and not found as written.{hint}")
        if self._review:
            with _writing_review():
                say(f"The review is at {self._review.close()}")


@contextmanager
def _writing_review() -> Iterator[None]:
    """Give a review that cannot be written the same exit code as any other such output."""
    try:
        yield
    except ConfigurationError as error:
        raise FileError(error.cause, *error.remedies) from error
