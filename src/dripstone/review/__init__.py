"""A static page on which a person checks a run's values against their documents."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dripstone.batch.outcomes import Outcome
from dripstone.results import RunResult
from dripstone.review.documents import describe, sources_of
from dripstone.review.folder import Folder
from dripstone.review.values import Data, values_of

__all__ = ["Review", "write_review"]


class Review:
    """Writes each document as it is added, and keeps nothing of it."""

    def __init__(self, folder: str | os.PathLike[str], *, output_type: Any = None) -> None:
        """`output_type` is the type of each `result.output`, which says what fields to leave out.

        A run's own result knows its type. One that was made by hand may not.
        """
        self._folder = Folder(Path(folder))
        self._output_type = output_type
        self._count = 0

    def add(
        self,
        outcome: Outcome[Any] | RunResult[Any],
        /,
        *,
        name: str | None = None,
        data: Data | None = None,
    ) -> None:
        """`data` is shown instead of the output: JSON data, and the spans by their paths in it."""
        if isinstance(outcome, RunResult):
            outcome = Outcome(self._count, outcome)
        self._count += 1
        values = values_of(outcome.result, self._output_type, data) if outcome.result else []
        spans = [value.span for value in values if value.span]
        sources = sources_of(outcome.prompt, spans)
        names = ", ".join(source.name for source in sources if source.name != "the source")
        name = name or names or f"Document {outcome.index + 1}"
        error = None if outcome.error is None else str(outcome.error) or repr(outcome.error)
        document = describe(sources, values, self._folder.add_picture)
        self._folder.add_document(self._count, document | {"error": error})
        counts = {
            "failed": int(error is not None),
            "derived": sum(span.derived for span in spans),
            "corrected": sum(bool(value.change) for value in values),
        }
        self._folder.call("listed", {"id": self._count, "name": name, **counts})

    def close(self) -> Path:
        """Marks the review as whole, and returns the path of its `index.html`."""
        self._folder.call("finished")
        return self._folder.index


def write_review(
    folder: str | os.PathLike[str],
    outcomes: Iterable[Outcome[Any] | RunResult[Any]],
    *,
    output_type: Any = None,
) -> Path:
    """Returns the path of the page. It replaces an earlier review in the same folder."""
    review = Review(folder, output_type=output_type)
    for outcome in outcomes:
        review.add(outcome)
    return review.close()
