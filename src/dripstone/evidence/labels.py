"""Where a value has no record around it, the name of its field says which place is meant."""

import math
import re

from dripstone.evidence.claims import Claim, words_of
from dripstone.evidence.distances import Distances
from dripstone.evidence.sharing import stands_with
from dripstone.evidence.texts import Place

_MOST_LABELLED = 200  # places of one value that are looked at


def prefer_labelled(distances: Distances, claim: Claim, claims: list[Claim]) -> None:
    """A document's own fields lie far apart, so its total is the one that is called so."""
    assert claim.place is not None
    if not claim.rule.field or len(claim.places) == 1:
        return
    candidates = [claim.place, *claim.places[:_MOST_LABELLED]]
    best = max(candidates, key=lambda place: _labelling(distances, claim, place))
    is_exact = _labelling(distances, claim, best)[1] == 0
    if is_exact or not stands_with(distances, claim.place, claims):
        claim.place = best


def _labelling(distances: Distances, claim: Claim, place: Place) -> tuple[int, float]:
    """How many words of the field's name stand just before this place, and how few others."""
    line = distances.text[max(place[0] - 60, 0) : place[0]].rstrip(" \n|").rpartition("\n")[2]
    label = {*words_of(line.rpartition("|")[2])}
    named = len(label.intersection(words_of(claim.rule.field[-1])))
    return named, named - len(label) if named else -math.inf


def is_named(distances: Distances, claim: Claim, place: Place) -> bool:
    after = distances.text[place[1] : place[1] + 20].partition("\n")[0]
    is_named_after = {*words_of(after)[:1]} & {*words_of(claim.rule.field[-1])}
    return bool(is_named_after or _labelling(distances, claim, place)[0])


def in_its_column(distances: Distances, claim: Claim) -> list[Place]:
    """Those of its places that are under a header of its name, so that a sender is not put among
    the receivers. All of them if there is no such header, or none is under it."""
    text, name = distances.text, r"\W*".join(words_of(claim.rule.field[-1]))
    if "|" not in text or not (header := re.search(rf"(?im)(?:^|\| ){name}(?= \||$)", text)):
        return claim.places

    def column_at(offset: int) -> int:
        return text.count("|", distances.line_at(offset)[0], offset)

    column = column_at(header.end())
    return [place for place in claim.places if column_at(place[0]) == column] or claim.places
