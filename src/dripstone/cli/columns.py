"""The names and order of the output's columns.

First comes `source`, then the columns of the input row if the documents are a table's rows, and
then the schema's fields. A field always keeps its name, and any other column gives way to it.
"""

from collections.abc import Collection, Iterator, Mapping
from functools import cache
from typing import Any

from dripstone.cli.quotes import Quotes
from dripstone.errors import ConfigurationError
from dripstone.output.serialise import written_key
from dripstone.output.shapes import ANYTHING, Array, Record, Shape


class Columns:
    """Made from the schema before any call, so that every run of it has the same columns."""

    def __init__(
        self, shape: Shape, own: Collection[str], explode: str | None, evidence: bool
    ) -> None:
        self._has_evidence = evidence
        self.own = own
        """The columns of the input tables, which are copied into the output."""
        self.fields = self._declared = fields_of(shape)
        self._explode = explode
        if explode is None:
            return
        if (item := item_of(self.fields.get(explode, ANYTHING))) is None:
            lists = ", ".join(name for name, each in self.fields.items() if item_of(each))
            raise ConfigurationError(
                f"--explode {explode} is not a list in the schema.",
                f"name one of its lists: {lists}" if lists else "leave it out",
            )
        self._item_fields = fields_of(item)
        if self._item_fields:
            self.fields = self._with_item_columns(self.fields, self._item_fields)
        else:
            self.fields = self.fields | {explode: item}

    def rows(self, record: Any, quotes: Quotes) -> Iterator[tuple[dict[str, Any], Quotes]]:
        """The output rows of a record. There is one, or with --explode one for each item of that
        list. An empty list still gives one row, so that the record is not lost."""
        fields, quotes = as_fields(record), quotes.as_fields(record)
        if (name := self._explode) is None:
            yield fields, quotes
            return
        fields = fields | {name: (items := fields.get(name))}
        for at, item in enumerate((items or [None]) if isinstance(items, list) else [items]):
            own = quotes.at(name, at) if isinstance(items, list) else quotes.at(name)
            quoted = quotes.inner | {name: own}
            if self._item_fields and (item is None or isinstance(item, dict)):
                row = self._with_item_columns(
                    fields, dict.fromkeys(self._item_fields) | (item or {})
                )
                yield row, Quotes(inner=self._with_item_columns(quoted, own.inner))
            else:
                yield fields | {name: item}, Quotes(inner=quoted)

    def evidence_name(self, fields: Collection[str]) -> str | None:
        """The key that holds the evidence in JSON, which is also the prefix of its columns in a
        table. None without --evidence."""
        if not self._has_evidence:
            return None
        return unused_name(
            "evidence", {n.partition(".")[0] for n in (*self.fields, *fields, *self.own)}
        )

    def with_evidence(self, record: Any, quotes: Quotes) -> Any:
        """The record for JSON output, with its quotations under one more key if they are wanted."""
        fields = as_fields(record)
        name = self.evidence_name(fields)
        return fields | {name: quotes.as_fields(record).by_path()} if name else record

    def _with_item_columns[Value](
        self, outer: dict[str, Value], inner: Mapping[str, Value]
    ) -> dict[str, Value]:
        """`outer` with the exploded list replaced by one item's fields, named as `lines.price`."""
        spread: dict[str, Value] = {}
        for key, value in outer.items():
            if key == self._explode:
                spread |= {unused_name(f"{key}.{n}", self._declared): v for n, v in inner.items()}
            else:
                spread[key] = value
        return spread

    def names(self, fields: Collection[str]) -> tuple[str, dict[str, str]]:
        """The name of the source column, and of each input column, so that none clashes with a
        field."""
        taken = {*self.fields, *fields}
        names = {name: name for name in self.own}
        for name in self.own:
            if name in taken:
                names[name] = unused_name(f"input_{name}", {*taken, *names.values()})
        return unused_name("source", {*taken, *names.values()}), names


def unused_name(name: str, taken: Collection[str]) -> str:
    """The name, with underscores before it until it is not taken. Case is ignored, as it is by
    spreadsheets and databases."""
    folded = {each.casefold() for each in taken}
    while name.casefold() in folded:
        name = f"_{name}"
    return name


def as_fields(value: Any) -> dict[str, Any]:
    """A record as columns. One that is not an object has the single column `value`."""
    return value if isinstance(value, dict) else {"value": value}


@cache
def fields_of(shape: Shape) -> dict[str, Shape]:
    """The fields that a type writes, by their keys in the output. An alias may make those differ
    from the keys that the model wrote."""
    fields: dict[str, Shape] = {}
    for record in shape.choices:
        if isinstance(record, Record):
            by_alias = record._config.get("serialize_by_alias")
            for field in record.fields.values():
                if not field.core.get("serialization_exclude"):
                    fields.setdefault(written_key(record, field, None), field.shape)
            for computed in record.inner.get("computed_fields") or ():
                fields[(by_alias and computed.get("alias")) or computed["property_name"]] = ANYTHING
    return fields


def item_of(shape: Shape) -> Shape | None:
    """The shape of a list's items, or None if this cannot be a list."""
    return next((each.child(0) for each in shape.choices if isinstance(each, Array)), None)
