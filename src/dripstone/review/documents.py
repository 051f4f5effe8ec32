"""A document's text, pictures and places, in the form that the page's scripts read."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from dripstone.attempts import dotted
from dripstone.errors import PromptError
from dripstone.media import Image, Media
from dripstone.review.values import Value
from dripstone.sources.source import Source
from dripstone.sources.span import Span

_PAGES_WITHOUT_EVIDENCE = 3  # are drawn for a source in which no value has a place


def sources_of(prompt: Any, spans: list[Span]) -> list[Source]:
    """The sources to show for a prompt. If it has none, its texts and media stand in for them."""
    parts = prompt if isinstance(prompt, list | tuple) else [prompt]
    sources = [*dict.fromkeys(span.source for span in spans)]
    names = {source.name for source in sources}  # a span may hold a copy of the prompt's source
    sources += [part for part in parts if isinstance(part, Source) and part.name not in names]
    return sources or [
        Source(text=part) if isinstance(part, str) else Source(part.data, name=part.name)
        for part in parts
        if isinstance(part, str) or (isinstance(part, Media) and part.data)
    ]


def describe(
    sources: list[Source], values: list[Value], save: Callable[[Image], str]
) -> dict[str, Any]:
    """The pages and values of one document, as JSON data.

    Only pages that hold evidence are drawn. `save` stores a picture, and returns its address.
    """
    pages: list[dict[str, Any]] = []
    places: dict[Span, dict[str, Any]] = {}
    for at, source in enumerate(sources):
        try:
            reading = source.reading
        except PromptError:  # the document's own error says why
            continue
        spans = {value.span for value in values if value.span and value.span.source is source}
        # In the text's order, each page is laid out only once to find its boxes.
        boxes = {span: span.boxes for span in sorted(spans, key=lambda span: span.start)}
        for span, found in boxes.items():
            places[span] = {
                "source": at,
                "start": reading.utf16_offset(span.start),
                "end": reading.utf16_offset(span.end),
                "derived": span.derived,
                "quote": span.text,
                "boxes": [[round(number, 4) for number in box] for box in found],
            }
        drawable = [number for number, page in reading.pages.items() if page.draw or page.scan]
        wanted = {box.page for found in boxes.values() for box in found}
        wanted = wanted or set(drawable[:_PAGES_WITHOUT_EVIDENCE])
        starts = dict(zip(reading.numbers, reading.starts, strict=False))
        for number, page in reading.pages.items():
            picture = None
            if number in wanted and (draw := page.draw or page.scan):
                with suppress(PromptError):  # its text is shown instead
                    picture = save(draw())
            label = ", ".join(filter(None, [source.name * (len(sources) > 1), page.label]))
            shown = {"label": label, "text": page.text, "picture": picture}
            start = reading.utf16_offset(starts.get(number, 0))
            pages.append({"source": at, "number": number, "start": start, **shown})
    rows = [
        {"path": dotted(value.path), "text": value.text, "change": value.change}
        | (places.get(value.span, {}) if value.span else {})
        for value in values
    ]
    return {"pages": pages, "values": rows}
