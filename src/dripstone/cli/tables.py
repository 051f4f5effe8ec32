"""The rows of a CSV, Excel, JSON Lines or JSON file, each as a document."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import filterfalse
from typing import Any

from dripstone.attempts import clip
from dripstone.cli.delimited import Splitter
from dripstone.cli.documents import Document
from dripstone.cli.exits import FileError
from dripstone.cli.header import (
    HEADER_WITHIN,
    Header,
    NoSuchColumn,
    find_header,
    first_row,
    is_blank,
    place_of,
)
from dripstone.sources.decoding import decode
from dripstone.sources.file import File
from dripstone.sources.formats import format_of

_REMARK = re.compile(r"\s*(?:#|//|```|$)").match  # in JSON Lines: a comment, a fence or a gap


class EmptyTable(FileError):
    """The file has no rows, and no header either."""


@dataclass(frozen=True)
class TableReader:
    """Makes a document of each row, whose text is that of the cells under `columns`."""

    columns: Sequence[str]
    header_row: int | None
    trust_quotes: bool
    likely_columns: Sequence[str] = ()
    """With no `columns`, the header is the row that names one of these, or else the first row."""

    def documents(self, file: File) -> Iterator[Document]:
        """Raises if the file cannot be read. A bad row or sheet is given as a document with an
        error."""
        if (sheets := sheets_of(file)) is not None:
            return self._workbook(file.name, sheets)
        text = decode(file.data, file.encoding, file.note)
        if not self.columns and re.match(r"\s*(\{\s*\n|\[\s*\]\s*$)", text):
            # What `extract` prints for one document: an object over several lines, or no records.
            return self._json_array(file.name, f"[{text}]" if "{" in text else text)
        if re.match(r"\s*\[\s*\{", text):
            return self._json_array(file.name, text)
        if not text.strip():
            raise EmptyTable("It is empty.")
        lines = text.split("\n", HEADER_WITHIN)
        if text.lstrip()[0] == "{" or re.match(r'\s*\{\s*"', next(filterfalse(_REMARK, lines), "")):
            return self._json_lines(file.name, text)
        return self._delimited(file, text)

    def _workbook(self, name: str, sheets: dict[str, list[list[str]]]) -> Iterator[Document]:
        sheets = {title: rows for title, rows in sheets.items() if not all(map(is_blank, rows))}
        lacking: dict[str, NoSuchColumn] = {}
        for title, rows in sheets.items():
            table = f"{name}:{title}" if len(sheets) > 1 else name
            try:
                header = self._header({", ": rows[: self._top]})
                yield from self._rows(table, header, rows[header.row :], is_delimited=False)
            except NoSuchColumn as error:
                lacking[table] = error
            except FileError as error:
                yield Document(table, error=error)
        for table, why in lacking.items():
            if len(lacking) == len(sheets):
                yield Document(table, error=why)
            else:
                yield Document(table, passed_over=why.cause)

    def _delimited(self, file: File, text: str) -> Iterator[Document]:
        csv.field_size_limit(max(len(text), csv.field_size_limit()))
        lines = text.split("\n")
        delimiters = "\t,;|" if file.name.lower().endswith((".tsv", ".tab")) else ",;\t|"
        readings = {each: [*Splitter(lines, each).top(self._top)] for each in delimiters}
        header = self._header(readings)
        splitter = Splitter(lines, header.delimiter)
        width = len([*splitter.top(header.row)][-1])
        rows: list[list[str]] = []
        try:
            rows.extend(splitter.body(width, self.trust_quotes, file.note))
        finally:  # the rows above a broken quote are good
            yield from self._rows(file.name, header, rows, is_delimited=True)

    def _header(self, readings: dict[str, list[list[str]]]) -> Header:
        if self.columns:
            return find_header(readings, self.columns, self.header_row)
        for column in self.likely_columns:
            with suppress(NoSuchColumn):
                return find_header(readings, [column], self.header_row)
        return first_row(readings)

    @property
    def _top(self) -> int:
        return self.header_row or HEADER_WITHIN

    def _rows(
        self, table: str, header: Header, rows: list[list[str]], is_delimited: bool
    ) -> Iterator[Document]:
        filled = {number: row for number, row in enumerate(rows, 1) if not is_blank(row)}
        if not filled:
            yield Document(table, passed_over="It has no rows below its header.")
            return
        places = [place_of(column, header.cells) for column in self.columns]
        width = len(header.cells)
        # Some programs end every row with a delimiter. In one row alone, it shows a shifted cell.
        lengths = Counter([width, *map(len, filled.values())])
        longest = max(width, min(lengths, key=lambda length: (-lengths[length], length)))
        if not is_delimited:  # a sheet's cells cannot shift, so those past the header are kept
            width = longest = max(lengths)
        names = _names(header.cells + [""] * (width - len(header.cells)), filled.values())
        heading = [cell.strip() for cell in header.cells]
        for number, row in filled.items():
            source = f"{table}:{number}"
            if len(row) > longest or not is_blank(row[width:]):
                error = FileError(
                    f"It has {len(row)} cells, and the header has {width}.",
                    f"put quotes around text that holds {header.delimiter!r}",
                )
                yield Document(source, error=error)
            elif [cell.strip() for cell in row] == heading:
                yield Document(source, passed_over="It repeats the header.")
            else:
                cells = {name: row[at] if at < len(row) else "" for at, name in names.items()}
                yield _row(source, cells, [names[at] for at in places], is_delimited)

    def _json_array(self, name: str, text: str) -> Iterator[Document]:
        try:
            rows = json.loads(text, parse_float=_number)
        except (ValueError, RecursionError) as error:
            raise FileError(f"It is not JSON ({error}).", "mend it there") from None
        return (self._object(f"{name}:{number}", row) for number, row in enumerate(rows, 1))

    def _json_lines(self, name: str, text: str) -> Iterator[Document]:
        for number, line in enumerate(text.split("\n"), 1):
            # Files that were joined end to end may each have begun with a byte order mark.
            line = line.removeprefix("\ufeff").strip().removesuffix(",")
            if not _REMARK(line):
                try:
                    yield self._object(f"{name}:{number}", json.loads(line, parse_float=_number))
                except (ValueError, RecursionError) as error:
                    why = FileError(f"It is not JSON ({error}).", "put one object on each line")
                    yield Document(f"{name}:{number}", error=why)

    def _object(self, source: str, row: object) -> Document:
        cells = row if isinstance(row, dict) else {}
        for column in self.columns:
            if column not in cells:
                keys = clip(", ".join(cells), 200) or "none"
                why = FileError(f"It has no key {column!r}. Its keys: {keys}.")
                return Document(source, error=why)
        return _row(source, cells, self.columns, is_delimited=False)


def sheets_of(file: File) -> dict[str, list[list[str]]] | None:
    """A workbook's rows by the names of their sheets, or None if the file is text."""
    with file.reporting_damage():
        kind = format_of(file.data, file.name)
    if kind in ("text", "html", "mail"):  # a table's first cell may resemble markup
        return None
    if kind != "excel":
        raise FileError("It is not CSV, Excel or JSON.", "leave out --column")
    from dripstone.sources.excel import sheets

    return dict(sheets(file))


def _row(
    source: str, cells: dict[str, Any], columns: Sequence[str], is_delimited: bool
) -> Document:
    texts = {column: _text(cells[column]) for column in columns}
    if columns and not any(texts.values()):
        return Document(source, passed_over=f"It has no text under {' or '.join(texts)}.")
    labelled = (f"{column}: {text}" for column, text in texts.items())
    text = "\n\n".join(labelled if len(texts) > 1 else texts.values())
    return Document(source, text=text, cells=cells, is_delimited=is_delimited)


def _text(value: object) -> str:
    if value is None or isinstance(value, str):
        return (value or "").strip()
    return json.dumps(value, ensure_ascii=False)


def _names(header: list[str], rows: Iterable[list[str]]) -> dict[int, str]:
    """A unique name for each column, by its index. One with neither name nor data is left out."""
    names: dict[str, int] = {}
    given = [cell.strip() for cell in header]
    for at, name in enumerate(given):
        if not name and all(is_blank(row[at : at + 1]) for row in rows):
            continue
        while not name or name in names or (name != given[at] and name in given):
            name = f"{name or 'column'}_{at + 1}"
        names[name] = at
    return {at: name for name, at in names.items()}


def _number(digits: str) -> float | str:
    """A number with more digits than a float holds is kept as text, so that none is lost."""
    return float(digits) if Decimal(repr(float(digits))) == Decimal(digits) else digits
