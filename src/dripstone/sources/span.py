"""The place of a value in its source."""

from dataclasses import dataclass

from dripstone.sources.content import Box
from dripstone.sources.source import Source


@dataclass(frozen=True, slots=True, repr=False)
class Span:
    """`start` and `end` are offsets in `source.text`."""

    source: Source
    start: int
    end: int
    derived: bool = False
    """Whether the model worked the value out from these words, which do not spell it."""

    @property
    def text(self) -> str:
        return self.source.reading.text[self.start : self.end]

    @property
    def page(self) -> int:
        """The page, slide or sheet on which it starts, counting from 1."""
        return self.source.reading.page_at(self.start)

    @property
    def boxes(self) -> list[Box]:
        """On a PDF or a scan, one for each line that it touches. They are found when asked for."""
        return self.source.reading.boxes(self.start, self.end)

    def __repr__(self) -> str:
        place = f"{self.source.name!r}, page {self.page}, {self.start}:{self.end}"
        return f"<Span {self.text!r} in {place}{', derived' * self.derived}>"
