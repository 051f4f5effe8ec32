"""Reads records back from a file that `extract` wrote, or that a user keeps the truth in."""

import re
from collections.abc import Sequence
from typing import Any

from dripstone.cli.documents import Document
from dripstone.cli.exits import FileError, say, without_name
from dripstone.cli.inputs import Loader
from dripstone.cli.outputs import csv_cell
from dripstone.cli.tables import EmptyTable, TableReader

type Rows = list[dict[str, Any]]


def read_records(path: str, loader: Loader, keys: Sequence[str]) -> Rows:
    """A file's records. A bad row raises, since a score without it would mislead.

    `keys` are columns that may name a document, and help to find the header.
    """
    sheets: dict[str, Rows] = {}
    for row in loader.rows(Document(path, path), TableReader((), None, False, keys)):
        if isinstance(row.error, EmptyTable):
            continue
        if row.error:
            cause = without_name(path, row.error.cause)
            raise FileError(f"{row.source}: {cause}", *row.error.remedies)
        if not row.passed_over:
            title = row.source.removeprefix(path).rpartition(":")[0].removeprefix(":")
            cells = {n: _unguarded(c) if row.is_delimited else c for n, c in row.cells.items()}
            sheets.setdefault(title, []).append(cells)
    if "records" in sheets and re.fullmatch("_*record", _column(sheets["records"], 1)):
        return _nested(sheets, "records")
    first, *others = sheets or [""]
    for title in others:
        say(f"{path}: Only the sheet {first} is read, and not {title}.")
    return sheets.get(first, [])


def _unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a cell from being taken for a formula."""
    return cell[1:] if csv_cell(cell[1:]) == cell else cell


def _nested(sheets: dict[str, Rows], title: str) -> Rows:
    """A sheet's rows, with the lists that `workbook` moved to other sheets put back in."""
    rows, is_first = sheets[title], title == "records"
    number = _column(rows, 1 if is_first else 2)
    if not re.fullmatch("_*record", number):
        return rows
    by_number = {row.pop(number): row for row in rows}
    for child in sheets:
        parents = [each for each in sheets if child.startswith(f"{each}.")]
        parent = _column(sheets[child], 1)
        if max(parents, key=len, default="records") == title and parent.endswith("parent_record"):
            name, source = child.removeprefix(f"{title}."), _column(sheets[child], 0)
            for item in _nested(sheets, child):
                del item[source]
                if (holder := by_number.get(item.pop(parent))) is None:
                    raise FileError(f"A row of the sheet {child} has no record in {title}.")
                is_plain = [n for n in item if not re.match(r"_*evidence\.", n)] == ["value"]
                holder.setdefault(name, []).append(item["value"] if is_plain else item)
    return rows


def _column(rows: Rows, at: int) -> str:
    """The name of the column at this index, or "" if there is none."""
    return "".join([*rows[0]][at : at + 1])
