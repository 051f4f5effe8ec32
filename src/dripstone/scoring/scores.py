"""What `score` finds."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from dripstone.scoring.meanings import meaning

type Kind = Literal["right", "wrong", "missed", "filled"]


class Verdict(NamedTuple):
    """How one value compares with the truth.

    `path` has the truth's indexes, and `+` for an item that the truth lacks.
    """

    document: str
    path: str
    kind: Kind
    truth: Any
    output: Any


class Change(NamedTuple):
    """A value that differs between two runs."""

    document: str
    path: str
    kind: Literal["fixed", "broken", "changed"]
    truth: Any
    before: Any
    after: Any


@dataclass
class FieldScore:
    right: int = 0
    """Equal to the truth, or absent from both."""
    wrong: int = 0
    missed: int = 0
    filled: int = 0
    """Given, although it is truly absent."""

    @property
    def accuracy(self) -> float | None:
        return _share(self.right, self.wrong + self.missed + self.filled)


@dataclass
class ListScore:
    right: int = 0
    """Items with every value right."""
    wrong: int = 0
    """Items that have some of a true item's values."""
    missed: int = 0
    extra: int = 0

    @property
    def precision(self) -> float | None:
        return _share(self.right, self.wrong + self.extra)

    @property
    def recall(self) -> float | None:
        return _share(self.right, self.wrong + self.missed)


@dataclass
class Score:
    documents: list[str]
    """The names of the documents in the truth."""
    without_output: list[str]
    """Documents of the truth that the output lacks. They miss every field."""
    without_truth: list[str]
    """Documents of the output that the truth lacks. They are not scored."""
    fields: dict[str, FieldScore]
    """The counts for each field, under names such as `lines[].price`."""
    lists: dict[str, ListScore]
    """The counts for each list. If documents have several records, those are the list `[]`."""
    verdicts: list[Verdict]

    @property
    def total(self) -> FieldScore:
        return FieldScore(**Counter[str](each.kind for each in self.verdicts))

    @property
    def mistakes(self) -> list[Verdict]:
        return [each for each in self.verdicts if each.kind != "right"]

    def changes_since(self, earlier: Score) -> list[Change]:
        """`earlier` is the score of another run against the same truth."""
        old, new = earlier._by_place(), self._by_place()
        changes = []
        for place, verdict in (old | new).items():
            # A run is right not to have an extra item that only the other run has.
            absent = verdict._replace(kind="right", output=None)
            before, after = old.get(place, absent), new.get(place, absent)
            if (before.kind, meaning(before.output)) != (after.kind, meaning(after.output)):
                is_fixed, is_broken = after.kind == "right", before.kind == "right"
                kind: Any = "fixed" if is_fixed else "broken" if is_broken else "changed"
                changes.append(Change(*place[:2], kind, verdict.truth, before.output, after.output))
        return changes

    def _by_place(self) -> dict[tuple[str, str, object, int], Verdict]:
        """The verdicts under keys that match between runs.

        An extra item has no index in the truth, so its values are keyed by their meaning.
        """
        seen: Counter[object] = Counter()
        places = {}
        for each in self.verdicts:
            is_extra = "+" in each.path.split(".")
            place = each.document, each.path, meaning(each.output) if is_extra else None
            seen[place] += 1
            places[*place, seen[place]] = each
        return places


def _share(right: int, others: int) -> float | None:
    return right / (right + others) if right + others else None
