"""The output's columns: ours, then a row's own, then the schema's."""

from collections.abc import Collection, Container, Iterator, Mapping
from functools import cache
from typing import Any, TypeVar

from dripstone.cli.quotes import Quotes
from dripstone.errors import ConfigurationError
from dripstone.output.serialise import written_key
from dripstone.output.shapes import ANYTHING, Array, Record, Shape

Value = TypeVar("Value")


class Columns:
    """Known before any answer, so that they do not depend on what the answers hold."""

    def __init__(
        self, shape: Shape, own: Collection[str], explode: str | None, evidence: bool
    ) -> None:
        self._has_evidence = evidence
        self.own = own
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
        """One for a record; or with --explode, one for each item, and one if it has none."""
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
        """Of the object in JSON, and the start of the columns' names. None without --evidence."""
        if not self._has_evidence:
            return None
        return unused_name(
            "evidence", {n.partition(".")[0] for n in (*self.fields, *fields, *self.own)}
        )

    def with_evidence(self, record: Any, quotes: Quotes) -> Any:
        """The record as JSON has it."""
        fields = as_fields(record)
        name = self.evidence_name(fields)
        return fields | {name: quotes.as_fields(record).by_path()} if name else record

    def _with_item_columns(
        self, outer: dict[str, Value], inner: Mapping[str, Value]
    ) -> dict[str, Value]:
        """With the item's fields, as `lines.price`, in the place of its list."""
        spread: dict[str, Value] = {}
        for key, value in outer.items():
            if key == self._explode:
                spread |= {unused_name(f"{key}.{n}", self._declared): v for n, v in inner.items()}
            else:
                spread[key] = value
        return spread

    def names(self, fields: Collection[str]) -> tuple[str, dict[str, str]]:
        """What the source and each of the rows' own columns are called beside these fields."""
        taken = {*self.fields, *fields}
        names = {name: name for name in self.own}
        for name in self.own:
            if name in taken:
                names[name] = unused_name(f"input_{name}", {*taken, *names.values()})
        return unused_name("source", {*taken, *names.values()}), names


def unused_name(name: str, taken: Collection[str]) -> str:
    """Case is ignored, as it is by spreadsheets and databases."""
    folded: Container[str] = {each.casefold() for each in taken}
    while name.casefold() in folded:
        name = f"_{name}"
    return name


def as_fields(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {"value": value}


@cache
def fields_of(shape: Shape) -> dict[str, Shape]:
    """Under the keys that they are written with, which may not be those they are read from."""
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
    """None unless it may be a list."""
    return next((each.child(0) for each in shape.choices if isinstance(each, Array)), None)
