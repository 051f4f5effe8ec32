"""The verdict on a quotation."""

from collections.abc import Sequence
from dataclasses import dataclass

from dripstone.evidence.texts import Place
from dripstone.parsing.values import Json


@dataclass(frozen=True, slots=True)
class Backing:
    """The `values` that the words at `place` allow. With several, the model has to choose."""

    values: list[Json]
    place: Place
    derived: Sequence[Json] = ()
    """Those of them that the words do not spell."""
    is_certain: bool = True
    """If not, the model is to confirm even a single value."""


def derived(value: Json, place: Place) -> Backing:
    return Backing([value], place, [value])
