"""One column of a CSV, JSON Lines or JSON file, row by row. A bad row is an error of its own."""

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from dripstone.attempts import clip
from dripstone.cli.exits import FileError

HEADER_WITHIN = 50  # lines


def read_column(text: str, column: str) -> Iterator[str | FileError]:
    if re.match(r"\s*\[\s*\{", text):
        return _json_array(text, column)
    if text.lstrip().startswith("{"):
        return _json_lines(text, column)
    return _csv(text, column)


def _json_array(text: str, column: str) -> Iterator[str | FileError]:
    try:
        rows = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FileError(f"It is not JSON ({error}).", "mend it there") from None
    return (_member(row, column, f"Item {number}") for number, row in enumerate(rows, 1))


def _json_lines(text: str, column: str) -> Iterator[str | FileError]:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError) as error:
            yield FileError(f"Line {number} is not JSON ({error}).", "put one object on each line")
        else:
            yield _member(row, column, f"Line {number}")


def _member(row: object, column: str, where: str) -> str | FileError:
    if not isinstance(row, dict) or column not in row:
        keys = clip(", ".join(row), 200) if isinstance(row, dict) else "none"
        return FileError(f"{where} has no key {column!r}. Its keys: {keys}.")
    if (value := row[column]) is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def _csv(text: str, column: str) -> Iterator[str | FileError]:
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    skipped, delimiter, header, *_ = _header(text, column)
    places = [at for at, name in enumerate(header) if _same(name, column)]
    places = [at for at in places if header[at].strip() == column] or places
    if len(places) > 1:
        raise FileError(f"It has {len(places)} columns named {column!r}.", "rename all but one")
    lines = io.StringIO(text.split("\n", skipped)[-1] if text.count("\n") >= skipped else "")
    rows = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    line = skipped + 1
    try:
        for row in rows:
            if any(cell.strip() for cell in row[len(header) :]):
                yield FileError(
                    f"Line {line} has {len(row)} cells, and the header has {len(header)}.",
                    f"put quotes around text that holds {delimiter!r}",
                )
            elif any(cell.strip() for cell in row) and row != header:
                yield row[places[0]] if places[0] < len(row) else ""
            line = skipped + 1 + rows.line_num
    except csv.Error as error:
        raise FileError(
            f"The row at line {line} has broken quotes ({error}).", "mend them"
        ) from None


class _Header(NamedTuple):
    last_line: int
    delimiter: str
    cells: list[str]
    cells_below: int
    after_gap: bool
    place: int

    @property
    def width(self) -> int:
        return max(at for at, cell in enumerate(self.cells, 1) if cell.strip())


def _header(text: str, column: str) -> _Header:
    """The header is the row that names the column, which also gives away the delimiter."""
    lines = [f"{line}\n" for line in text.split("\n", HEADER_WITHIN)[:HEADER_WITHIN]]
    found = []
    for delimiter in ",;\t|":
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, row if "".join(row).strip() else []) for row in reader]
        for at, (line, row) in enumerate(rows):
            if places := [n for n, cell in enumerate(row) if cell.strip() and _same(cell, column)]:
                below = next((len(cells) for _, cells in rows[at + 1 :] if cells), 0)
                after_gap = at > 0 and not rows[at - 1][1]
                found.append(_Header(line, delimiter, row, below, after_gap, places[0]))
    if not found:
        start = next((line for line in lines if line.strip()), "").rstrip()
        raise FileError(f"It has no column {column!r}. It begins: {clip(start, 200)}")
    # A title, or a note such as `Date,2025-01-31`, may name the column above a wider table.
    first, *later = sorted(found, key=lambda each: each.last_line)
    header = next((e for e in later if min(e.width, e.cells_below) > first.width), first)
    for other in later:
        if other.last_line > header.last_line and other.after_gap and other.place != header.place:
            raise FileError(
                f"Lines {header.last_line} and {other.last_line} could each be the header, as both "
                f"name {column!r}.",
                "remove what stands above the table",
                "give each table a file",
            )
    return header


def _same(cell: str, column: str) -> bool:
    return cell.casefold().split() == column.casefold().split()
