"""Writes accepted records as JSON, JSON Lines, CSV or TSV."""

import csv
import json
import re
import tempfile
from collections.abc import Iterator
from typing import IO, Any

from dripstone.cli.columns import Columns
from dripstone.cli.documents import Document
from dripstone.cli.quotes import Quotes, with_quote_columns
from dripstone.output.serialise import as_json_text
from dripstone.parsing.values import WrittenFloat

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]").match  # noqa: RUF001
_SYMBOL = r"[%$¢-¥\u20a0-\u20bf]"
# A negative number as people write it, or the dash for none. It can hold no operator or call.
_NUMBER = re.compile(
    rf"-({_SYMBOL}? ?[0-9.][0-9.,' \xa0\u202f]*([eE][+-]?[0-9]+|{_SYMBOL}|(?<= )[A-Za-z]{{1,3}})?)?"
).fullmatch


class Writer:
    """Writes JSON Lines as the records come, and is the base of the other formats."""

    def __init__(self, file: IO[str], columns: Columns) -> None:
        self.file, self.columns = file, columns
        self.count = 0

    def write(self, document: Document, record: Any, quotes: Quotes) -> None:
        for row in self.columns.rows(record, quotes):
            self._add(document, *row)
            self.count += 1

    def _add(self, document: Document, fields: dict[str, Any], quotes: Quotes) -> None:
        source, names = self.columns.names(fields)
        own = {
            names[name]: cell
            for name, cell in document.cells.items()
            # A field that has both the name and the whole text of the document stands for it.
            if not cell == document.text == fields.get(name)
        }
        record = self.columns.with_evidence(fields, quotes)
        self._write(as_json_text({source: document.source, **own, **record}))

    def _write(self, text: str) -> None:
        self.file.write(f"{text}\n")

    def close(self) -> None:
        pass


class JsonWriter(Writer):
    def _write(self, text: str) -> None:
        self.file.write(f"{',' if self.count else '['}\n  {text}")

    def close(self) -> None:
        self.file.write("\n]\n" if self.count else "[]\n")


class TableWriter(Writer):
    """Holds records on disk until `close`, since a late one may add a column to the header."""

    def __init__(self, file: IO[str], columns: Columns) -> None:
        super().__init__(file, columns)
        self._fields: dict[str, Any] = dict.fromkeys(columns.fields)
        self._documents: list[Document] = []
        self._quotes: list[Quotes] = []
        self._spool = tempfile.TemporaryFile(  # noqa: SIM115
            "w+", encoding="utf-8", errors="surrogatepass"
        )

    def _add(self, document: Document, fields: dict[str, Any], quotes: Quotes) -> None:
        self._fields |= dict.fromkeys(fields)
        self._spool.write(f"{as_json_text(fields)}\n")
        self._documents.append(document)
        self._quotes.append(quotes)

    def _waiting(self) -> Iterator[tuple[Document, dict[str, Any], Quotes]]:
        with self._spool:
            self._spool.seek(0)
            for document, quotes, line in zip(
                self._documents, self._quotes, self._spool, strict=False
            ):
                yield document, json.loads(line, parse_float=WrittenFloat), quotes


class CsvWriter(TableWriter):
    delimiter = ","

    def close(self) -> None:
        source, names = self.columns.names(self._fields)
        writer = csv.writer(self.file, delimiter=self.delimiter)
        evidence = self.columns.evidence_name(self._fields)
        header = [source, *names.values(), *with_quote_columns(self._fields, evidence)]
        writer.writerow(map(csv_cell, header))
        for document, fields, quotes in self._waiting():
            cells = []
            for name in self._fields:
                cells += [fields.get(name), *(quotes.at(name).cells() if evidence else ())]
            # A cell from a CSV file is no more of a formula here than it was there.
            own = (document.cells.get(name) for name in names)
            writer.writerow(
                [
                    csv_cell(document.source),
                    *(own if document.is_delimited else map(csv_cell, own)),
                    *map(csv_cell, cells),
                ]
            )


class TsvWriter(CsvWriter):
    delimiter = "\t"


def csv_cell(value: Any) -> str:
    """A value as a cell's text. An apostrophe keeps a spreadsheet from running it as a formula."""
    if not isinstance(value, str):
        return "" if value is None else as_json_text(value)
    return f"'{value}" if _FORMULA(value) and not _NUMBER(value) else value
