"""Evidence as the browser gets it: by the JSON's keys, and with offsets that JavaScript can use."""

from collections.abc import Sequence

from dripstone.attempts import Usage, dotted
from dripstone.events import Item
from dripstone.output.output_type import OutputType
from dripstone.parsing.values import Json
from dripstone.readers.quotations import quotation, with_spans
from dripstone.results import RunResult
from dripstone.sources.source import Source
from dripstone.sources.span import Span


class Places:
    """Turns the spans of one stream into JSON. Their text is included only with `quotes`."""

    def __init__(self, sources: Sequence[Source], quotes: bool) -> None:
        self._sources, self._quotes = sources, quotes

    def of_result(self, result: RunResult[Json], output_type: OutputType) -> dict[str, Json]:
        spans = with_spans(result, output_type)[1]
        return {dotted(path): self._place(span) for path, span in spans.items()}

    def of_item(self, item: Item[Json], output_type: OutputType) -> dict[str, Json]:
        places = self.of_result(RunResult(item.value, Usage(), [], [], item.evidence), output_type)
        for place in places.values():
            if place["derived"]:  # its passage may hold what another item hides
                place.pop("text", None)
        return places

    def _place(self, span: Span) -> dict[str, Json]:
        place = quotation(span)
        for edge in ("start", "end"):
            place[edge] = span.source.reading.utf16_offset(place[edge])
        if not self._quotes:
            del place["text"]
        # By its number, since its name may be a path on the server.
        return place | {"source": self._sources.index(span.source)}
