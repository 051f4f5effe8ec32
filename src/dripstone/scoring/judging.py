"""Gives a verdict on each value and each item, and counts them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from dripstone.attempts import Path, dotted
from dripstone.errors import ConfigurationError
from dripstone.scoring.documents import by_document
from dripstone.scoring.meanings import meaning
from dripstone.scoring.pairing import paired
from dripstone.scoring.records import Layout, Record, Row, flattened
from dripstone.scoring.scores import FieldScore, Kind, ListScore, Score, Verdict


def score(
    output: Iterable[Any] | BaseModel, truth: Iterable[Any] | BaseModel, *, key: str | None = None
) -> Score:
    """Each side is a record or several: dicts, Pydantic models or dataclasses.

    `key` is the field that names a record's document: by default `source`, or else `id`.
    """
    if not (true_rows := _rows(truth)):
        raise ConfigurationError("The truth has no records.")
    given, true = by_document(_rows(output), true_rows, key)
    layout = Layout(row for rows in true.values() for row in rows)
    if not layout.fields and not layout.lists:
        raise ConfigurationError(
            "The truth has no fields to score.", "put the true values beside the key"
        )
    documents = {
        name: (layout.records(rows), layout.records(given.get(name, [])))
        for name, rows in true.items()
    }
    has_many = any(len(records) > 1 for both in documents.values() for records in both)
    judge, without_output = _Judge(), []
    for judge.document, (wanted, found) in documents.items():
        if has_many:  # a record with nothing but its key says that the document has none
            wanted = [record for record in wanted if record.facts]
            judge.items(layout, wanted, found, "[]", ())
        else:
            judge.record(layout, wanted[0], found[0] if found else None, "", ())
        if wanted and not found:
            without_output.append(judge.document)
    return Score(
        documents=[*true],
        without_output=without_output,
        without_truth=[name for name in given if name not in true],
        fields={name: FieldScore(**counts) for name, counts in judge.fields.items()},
        lists={name: ListScore(**counts) for name, counts in judge.lists.items()},
        verdicts=judge.verdicts,
    )


def _rows(records: Any) -> list[Row]:
    is_one = isinstance(records, Mapping | BaseModel) or not isinstance(records, Iterable)
    listed = [records] if is_one else [*records]
    return [*map(flattened, to_jsonable_python(listed, by_alias=False, inf_nan_mode="null"))]


class _Judge:
    """Walks the truth beside the output, and collects verdicts and counts."""

    def __init__(self) -> None:
        self.document = ""
        self.verdicts: list[Verdict] = []
        self.fields: dict[str, Counter[str]] = defaultdict(Counter)
        self.lists: dict[str, Counter[str]] = defaultdict(Counter)

    def record(
        self, layout: Layout, true: Record | None, given: Record | None, name: str, path: Path
    ) -> None:
        """Judge each field. `name` is the record's place in the totals, as `lines[]`.

        A record that was not given misses every field, even one that is truly absent.
        """
        wanted, found = true or Record(), given or Record()
        for field in layout.fields:
            truth, output = wanted.values.get(field), found.values.get(field)
            kind = _kind(truth, output) if given else "missed"
            if true or kind != "right":  # an extra item earns nothing for what it leaves out
                self.fields[_within(name, field)][kind] += 1
                place = _within(dotted(path), field)
                self.verdicts.append(Verdict(self.document, place, kind, truth, output))
        for field, inner in layout.lists.items():
            both = wanted.lists.get(field, []), found.lists.get(field, [])
            self.items(inner, *both, f"{_within(name, field)}[]", (*path, field) if field else path)

    def items(
        self, layout: Layout, truth: list[Record], output: list[Record], name: str, path: Path
    ) -> None:
        pairs, counts = paired(truth, output), self.lists[name]
        for at, true in enumerate(truth):
            given = output[pairs[at]] if at in pairs else None
            counts[
                "missed" if not given else "right" if given.facts == true.facts else "wrong"
            ] += 1
            self.record(layout, true, given, name, (*path, at))
        for at in sorted({*range(len(output))} - {*pairs.values()}):
            counts["extra"] += 1
            self.record(layout, None, output[at], name, (*path, "+"))


def _kind(truth: Any, output: Any) -> Kind:
    if meaning(truth) == meaning(output):
        return "right"
    return "missed" if output is None else "filled" if truth is None else "wrong"


def _within(outer: str, name: str) -> str:
    return ".".join(filter(None, (outer, name)))
