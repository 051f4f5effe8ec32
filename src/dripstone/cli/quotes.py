"""What `--evidence` adds to a record: an object in JSON, and columns in a table."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from dripstone.attempts import Path, dotted
from dripstone.readers.quotations import Spans, quotation

PARTS = ("text", "page", "derived")
"""The keys of a quotation that get a column in a table."""


@dataclass
class Quotes:
    """A record's quotations, in a tree of the same form as the record.

    A plain value has its quotation in `own`, and a container has its members' in `inner`. Unlike a
    `Span`, this does not keep the document in memory while records wait to be written.
    """

    own: dict[str, Any] | None = None
    inner: dict[Any, Quotes] = field(default_factory=dict)

    @classmethod
    def of(cls, spans: Spans) -> Quotes:
        root = cls()
        for path, span in spans.items():
            node = root
            for step in path:
                node = node.inner.get(step) or node.inner.setdefault(step, cls())
            node.own = quotation(span)
        return root

    def at(self, *path: str | int) -> Quotes:
        return self.inner.get(path[0], Quotes()).at(*path[1:]) if path else self

    def as_fields(self, record: Any) -> Quotes:
        """Goes with `columns.as_fields`, which gives a name to a record that is no object."""
        return self if isinstance(record, dict) else Quotes(inner={"value": self})

    def by_path(self) -> dict[str, Any]:
        return {dotted(path): each for path, each in self._all(())}

    def _all(self, path: Path) -> Iterator[tuple[Path, Any]]:
        if self.own:
            yield path, self.own
        for step, each in self.inner.items():
            yield from each._all((*path, step))

    def cells(self) -> list[Any]:
        """A cell for each of `PARTS`. For a nested value, each is an object keyed by path."""
        if self.own:
            return [self.own[part] for part in PARTS]
        nested = self.by_path()
        return [{path: each[part] for path, each in nested.items()} or None for part in PARTS]


def with_quote_columns(names: Iterable[str], prefix: str | None) -> list[str]:
    """The names, each followed by its quotation's columns, as `evidence.total.page`.

    With no `prefix`, none is added.
    """
    parts = PARTS if prefix else ()
    return [each for n in names for each in (n, *(f"{prefix}.{n}.{part}" for part in parts))]
