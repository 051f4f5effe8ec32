"""Writes accepted records as an Excel workbook.

A nested object becomes columns, such as `address.city`. A nested list becomes a sheet, whose
`parent_record` is the `record` of the row that the list belongs to.
"""

import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import cache
from typing import Any

import xlsxwriter

from dripstone.cli.columns import as_fields, fields_of, item_of, unused_name
from dripstone.cli.exits import FileError
from dripstone.cli.outputs import TableWriter
from dripstone.cli.quotes import Quotes, with_quote_columns
from dripstone.output.serialise import as_json_text
from dripstone.output.shapes import ANYTHING, Shape
from dripstone.sources.grid import MAX_COLUMNS, MAX_ROWS

# Excel's own limits.
MAX_CELL_LENGTH, MAX_TITLE_LENGTH, MAX_DIGITS = 32_767, 31, 15
_FIRST_DAY = "1900-03-01"  # Excel counts the days before this one wrongly, or not at all
_ANOTHER_FORMAT = "write .csv or .jsonl"

type Keys = tuple[str, ...]


@dataclass
class Sheet:
    """The rows of one sheet, and a further sheet for each list that they hold."""

    columns: dict[Keys, None] = field(default_factory=dict)
    rows: list[tuple[str, int, dict[Keys, Any], Quotes]] = field(default_factory=list)
    """The source, the parent's number, the cells and their quotations."""
    lists: dict[Keys, Sheet] = field(default_factory=dict)

    def add(
        self,
        source: str,
        parent: int,
        values: Mapping[str, Any],
        shapes: Mapping[str, Shape],
        quotes: Quotes,
    ) -> None:
        cells: dict[Keys, Any] = {}
        self.rows.append((source, parent, cells, quotes))
        for keys, value, shape in _flattened(values, shapes):
            item = item_of(shape)
            if not isinstance(value, list) and not (value is None and item):
                cells[keys], self.columns[keys] = _typed(value, shape), None
                continue
            inner = _columns_of(item or ANYTHING)
            if keys not in self.lists:
                self.lists[keys] = Sheet.of(inner)
            for at, each in enumerate(value or ()):
                quoted = quotes.at(*keys, at).as_fields(each)
                self.lists[keys].add(source, len(self.rows), as_fields(each), inner, quoted)

    @classmethod
    def of(cls, shapes: Mapping[str, Shape]) -> Sheet:
        return cls({keys: None for keys, _, shape in _flattened({}, shapes) if not item_of(shape)})

    def with_descendants(self, keys: Keys = ()) -> Iterator[tuple[Keys, Sheet]]:
        """This sheet and all those under it, each with the keys that lead to its list."""
        yield keys, self
        for further, sheet in self.lists.items():
            yield from sheet.with_descendants(keys + further)


class WorkbookWriter(TableWriter):
    def close(self) -> None:
        first, documents = Sheet.of(self.columns.fields), self._documents
        for document, fields, quotes in self._waiting():
            first.add(document.source, 0, fields, self.columns.fields, quotes)
        data = io.BytesIO()
        with xlsxwriter.Workbook(data, {"in_memory": True, "use_zip64": True}) as book:
            self._format = cache(lambda pattern: book.add_format({"num_format": pattern}))
            for keys, sheet in first.with_descendants():
                titles = [each.name for each in book.worksheets()]
                page = book.add_worksheet(_title(".".join(keys) or "records", titles))
                fields = dict.fromkeys(map(".".join, sheet.columns))
                own = {} if keys else self.columns.names(fields)[1]
                ours = ["parent_record"] * bool(keys) + ["record"] * bool(sheet.lists)
                names = [*own.values()]
                for column in sheet.columns:
                    name = ".".join(column)
                    names.append(unused_name(name, names) if name in names else name)
                evidence = self.columns.evidence_name(fields)
                names[len(own) :] = with_quote_columns(names[len(own) :], evidence)
                header = [unused_name(name, names) for name in ("source", *ours)] + names
                if len(sheet.rows) >= MAX_ROWS or len(header) > MAX_COLUMNS:
                    raise FileError(
                        f"The sheet {page.name} needs {len(sheet.rows) + 1:,} rows and "
                        f"{len(header):,} columns. Excel holds {MAX_ROWS:,} and {MAX_COLUMNS:,}.",
                        _ANOTHER_FORMAT,
                    )
                for at, name in enumerate(header):
                    self._cell(page, 0, at, name, "The header")
                    page.set_column(at, at, min(max(len(name) + 2, 14), 40))
                page.freeze_panes(1, 0)
                for number, (source, parent, cells, quotes) in enumerate(sheet.rows, 1):
                    row = [source, *[parent] * bool(keys), *[number] * bool(sheet.lists)]
                    row += [documents[number - 1].cells.get(name) for name in own]
                    for column in sheet.columns:
                        row += [
                            cells.get(column),
                            *(quotes.at(*column).cells() if evidence else ()),
                        ]
                    for at, value in enumerate(row):
                        self._cell(page, number, at, value, f"{source}: Its {header[at]}")
        self.file.buffer.write(data.getvalue())  # type: ignore[attr-defined]

    def _cell(self, page: Any, row: int, column: int, value: Any, what: str) -> None:
        if value is None or value == "":
            return
        if isinstance(value, bool):
            page.write_boolean(row, column, value)
        elif isinstance(value, date):
            page.write_datetime(row, column, value, self._format("yyyy-mm-dd"))
        elif isinstance(value, int | float | Decimal) and (pattern := _number_format(value)):
            page.write_number(row, column, float(value), self._format(pattern))
        else:
            is_text = isinstance(value, str | Decimal)
            text = str(value) if is_text else as_json_text(value)
            text = text.encode(errors="backslashreplace").decode()
            if (length := len(text.encode("utf-16-le")) // 2) > MAX_CELL_LENGTH:
                raise FileError(
                    f"{what} has {length:,} characters. A cell of Excel holds {MAX_CELL_LENGTH:,}.",
                    _ANOTHER_FORMAT,
                )
            if text.startswith("<r>") and text.endswith("</r>"):
                # XlsxWriter would take this for its own markup, unless it is given in pieces.
                page.write_rich_string(row, column, text[0], text[1], text[2:])
            else:  # the format keeps it text even after someone edits the cell
                page.write_string(row, column, text, self._format("@" if length < 256 else 0))


def _flattened(
    values: Mapping[str, Any], shapes: Mapping[str, Shape], above: tuple[Shape, ...] = ()
) -> Iterator[tuple[Keys, Any, Shape]]:
    """The values of nested objects, each with its keys and its shape. Lists are left whole.

    A null object gives its fields as nulls, unless its type is recursive and so is already `above`.
    """
    for key in {**shapes, **values}:
        value, shape = values.get(key), shapes.get(key, ANYTHING)
        inner = fields_of(shape)
        if inner and (isinstance(value, dict) or (value is None and shape not in above)):
            for keys, *rest in _flattened(value or {}, inner, (*above, shape)):
                yield (key, *keys), rest[0], rest[1]
        elif value is not None or not inner:
            yield (key,), value, shape


def _columns_of(item: Shape) -> Mapping[str, Shape]:
    return fields_of(item) or ({} if item is ANYTHING else {"value": item})


def _typed(value: Any, shape: Shape) -> Any:
    """The value as a decimal or a date if the schema says that it is one. JSON has both as text."""
    if isinstance(value, str) and not any(
        each.takes_text and not each.rewritten for each in shape.choices
    ):
        if "decimal" in shape.scalar_kinds and re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", value):
            return Decimal(value)
        if "date" in shape.scalar_kinds and re.fullmatch(r"\d{4}-\d\d-\d\d", value):
            return date.fromisoformat(value) if value >= _FIRST_DAY else value
    return value


def _number_format(number: float | Decimal) -> str | None:
    """An Excel format that shows every digit, or None if Excel would round the number."""
    _, digits, exponent = Decimal(str(number)).as_tuple()
    if not isinstance(exponent, int) or len(digits) + max(exponent, 0) > MAX_DIGITS:
        return None
    if -exponent > 30:  # no format shows more places
        return None
    return "0." + "0" * -exponent if exponent < 0 else "0"


def _title(name: str, taken: list[str]) -> str:
    """A name that Excel allows for a sheet, and that is not taken."""
    name = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", "_", name)
    title, number = name[-MAX_TITLE_LENGTH:], 1
    while title != unused_name(title, [*taken, "History"]):  # Excel keeps that name for itself
        number += 1
        title = f"{name} {number}"[-MAX_TITLE_LENGTH:]
    return title
