"""How a stand-in reads the generated documents. It knows their wording, and none of their values.

A reader takes a text, and yields for each record that it sees the words of each field.
"""

import csv
import re
from contextlib import suppress
from datetime import datetime

from tests.long.documents import BLOCK, BRANCHES, DATE_FORMS, FAMILIES, LABELS, SENTENCES, TRADES

GAP = "[…]"

_NAME = f"(?:{'|'.join(FAMILIES)}) (?:{'|'.join(TRADES)})"
_PATTERNS = {
    "payer": _NAME,
    "payee": _NAME,
    "paid_on": r"\d\d [A-Z][a-z]+ \d{4}|[A-Z][a-z]+ \d\d, \d{4}|\d\d\.\d\d\.\d{4}|\d{4}-\d\d-\d\d",
    "amount": r"(?:\$|USD )?\d[\d,]*\.\d\d",
}
_FIELD_OF_LABEL = {label: name for name, label in LABELS.items()}
_HEADING = re.compile(f"({'|'.join(BRANCHES)}) branch")


def is_whole(record):
    return record.keys() >= LABELS.keys()


def value_of(name, words):
    words = " ".join(words.split())
    if name == "amount":
        return float(re.sub(r"[^\d.]", "", words))
    if name == "paid_on":
        for form in DATE_FORMS:
            with suppress(ValueError):
                return datetime.strptime(words, form).date().isoformat()
    return words


def title_in(text):
    return found[0] if (found := re.search(r"Ledger L-\d{4}", text)) else None


def _clause_reader(wordings):
    clauses, patterns = [], []
    for wording in wordings:
        for position, clause in enumerate(wording):
            before, name, after = re.split("[{}]", clause)
            clauses.append((wording, position, name))
            pattern = f"{before}({_PATTERNS[name]}){after.replace('.', '[.]')}"
            patterns.append(pattern.replace(" ", r"\s+"))
    any_clause = re.compile(rf"(?<!\w)(?:{'|'.join(patterns)})")

    def read(text):
        record, expected, end = {}, None, 0
        for found in any_clause.finditer(text):
            wording, position, name = clauses[found.lastindex - 1]
            if record and ((wording, position) != expected or text[end : found.start()].strip()):
                yield record
                record = {}
            record[name] = found[found.lastindex]
            expected, end = (wording, position + 1), found.end()
        if record:
            yield record

    return read


def _read_table(text):
    """A row means nothing without a header above it. A header or a heading holds across a gap."""
    columns, group = [], {}
    for line in text.splitlines():
        cells = line.split("|") if "|" in line else next(csv.reader([line]))
        cells = [cell.strip() for cell in cells]
        if sorted(cells) == sorted(_FIELD_OF_LABEL):
            columns = [_FIELD_OF_LABEL[cell] for cell in cells]
        elif heading := _HEADING.fullmatch(line.strip()):
            group = {"branch": heading[1]}
        elif columns and cells:
            for visible in columns[: len(cells)], columns[-len(cells) :]:
                record = dict(zip(visible, cells, strict=False))
                if all(re.fullmatch(_PATTERNS[name], words) for name, words in record.items()):
                    yield record | group
                    break


READERS = {
    "prose": _clause_reader(SENTENCES),
    "blocks": _clause_reader([BLOCK]),
    "table": _read_table,
}
