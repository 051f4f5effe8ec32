"""Plain text, which is kept as it is written."""

import csv
from collections.abc import Iterator
from itertools import islice

from dripstone.sources.content import Page, Table
from dripstone.sources.decoding import decode
from dripstone.sources.file import File


def read(file: File) -> Iterator[Page]:
    text = decode(file.data, file.encoding, file.note).strip()
    is_table = text and file.name.lower().endswith((".csv", ".tsv"))
    yield Page(text, [Table(0, _header_end(text), len(text))] if is_table else ())


def _header_end(text: str) -> int:
    """The header is the first row that is over half full, with any title lines above it."""
    head = text[:65536]  # under the csv module's limit on a cell
    lines = [line + "\n" for line in head.split("\n")]
    reader = csv.reader(lines, delimiter=max("\t;,|", key=head.count))
    rows = [(sum(map(bool, row)), reader.line_num) for row in islice(reader, 20)]
    most = max(filled for filled, _ in rows)
    count = next((count for filled, count in rows if 2 * filled > most), 1)
    return len("".join(lines[:count])) - 1
