"""Some of a source's text, as a part of a prompt."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dripstone.media import Image
from dripstone.sources.source import Source
from dripstone.sources.span import Span

GAP = "\n[…]\n"


class Stretch(NamedTuple):
    """A range of a source's text. `start` and `end` are offsets in it."""

    source: Source
    start: int
    end: int

    @classmethod
    def of(cls, source: Source) -> Stretch:
        return cls(source, 0, len(source.reading.text))

    @classmethod
    def of_span(cls, span: Span) -> Stretch:
        return cls(span.source, span.start, span.end)

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def text(self) -> str:
        return self.source.reading.text[self.start : self.end]

    def holds(self, span: Span) -> bool:
        """Whether any of the span lies in this stretch."""
        return span.source is self.source and self.start < span.end and span.start < self.end

    @property
    def label(self) -> str:
        """For people: its pages, or its lines if the source has only one page."""
        reading, ends = self.source.reading, (self.start, max(self.end - 1, self.start))
        if len(reading.pages) > 1:
            unit, (first, last) = "page", map(reading.page_at, ends)
        else:
            unit, (first, last) = "line", (reading.text.count("\n", 0, at) + 1 for at in ends)
        return f"{unit} {first}" if first == last else f"{unit}s {first} to {last}"


def united(stretches: Iterable[Stretch]) -> list[Stretch]:
    """The stretches in order within each source, with those that touch or overlap joined."""
    by_source: dict[Source, list[Stretch]] = {}
    for each in sorted(stretches, key=lambda each: each[1:]):
        kept = by_source.setdefault(each.source, [])
        if kept and each.start <= kept[-1].end + 2:
            kept[-1] = kept[-1]._replace(end=max(kept[-1].end, each.end))
        else:
            kept.append(each)
    return [each for kept in by_source.values() for each in kept]


@dataclass(frozen=True)
class Excerpt:
    """What one call is shown of a long source, in the place of the whole.

    `own` is the text that the call is to read. `stretches` also has context for it, such as a
    table's header. Only scanned pages within `own` are sent as pictures.
    """

    source: Source
    stretches: Sequence[Stretch]
    own: Sequence[Stretch]

    @property
    def scans(self) -> list[int]:
        """The numbers of the scanned pages within `own`."""
        reading = self.source.reading
        return [
            number
            for number, start, end in reading.scans
            # A page with no text has no length, and belongs to the stretch in which it lies.
            if any(s.start < max(end, start + 1) and start < s.end for s in self.own)
        ]

    def parts(self, sees_images: bool) -> list[str | Image]:
        text = GAP.join(each.text.strip("\n") for each in self.stretches)
        draws = (self.source.scan_of(number) for number in self.scans) if sees_images else ()
        return [text, *draws]
