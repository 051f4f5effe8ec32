"""The finished calls of a document that is not finished. They are removed once it is."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from dripstone.attempts import Attempt, Path
from dripstone.evidence.examiner import Quotation
from dripstone.journal.records import Record, evidence_of, read_record, write_record
from dripstone.journal.store import Store
from dripstone.parsing.values import Json
from dripstone.sources.source import Source
from dripstone.sources.span import Span

type Price = Callable[[list[Attempt]], list[Attempt]]


def parts_key(key: bytes, occurrence: int) -> bytes:
    """The key of a document's calls, from the place that its result will have."""
    return hashlib.sha256(b"parts %b %d" % (key, occurrence)).digest()


class PartJournal:
    def __init__(self, store: Store, key: bytes, sources: Sequence[Source], price: Price) -> None:
        self._store, self._key, self._sources, self._price = store, key, sources, price
        self._records: dict[str, Record] = {}
        self._count = 0

    async def open(self) -> None:
        for occurrence, text in await self._store.find_all(self._key):
            self._count = max(self._count, occurrence + 1)
            if record := read_record(text):
                self._records[record.label] = replace(record, attempts=self._price(record.attempts))

    def find(self, label: str) -> Record | None:
        return self._records.pop(label, None)

    def parts(self, source: int) -> list[tuple[int, int]]:
        """The offsets of that source's parts which have a draft here."""
        parts = (record.part for record in self._records.values() if record.part)
        return sorted((start, end) for at, start, end in parts if at == source)

    async def save(
        self,
        label: str,
        data: Json,
        attempts: Sequence[Attempt],
        spans: Mapping[Path, Span] | None = None,
        quotations: Sequence[Quotation] = (),
        part: tuple[int, int, int] | None = None,
    ) -> None:
        self._count += 1
        extras = {"label": label, "part": part} | evidence_of(spans, quotations, self._sources)
        await self._store.save(self._key, self._count - 1, write_record(data, attempts, (), extras))

    async def clear(self) -> None:
        if self._count:
            await self._store.remove(self._key)
