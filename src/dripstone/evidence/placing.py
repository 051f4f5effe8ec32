"""Gives each value of an answer one of its places, record by record."""

from bisect import bisect_left

from dripstone.evidence.claims import Claim, Group
from dripstone.evidence.distances import Distances
from dripstone.evidence.fitting import Fitter
from dripstone.evidence.labels import in_its_column, prefer_labelled
from dripstone.evidence.sharing import (
    note_figures_of_like_lines,
    note_what_is_anothers,
    stands_with,
)
from dripstone.evidence.texts import Place


class Placer:
    """Places the records of one answer in turn, and remembers which places they have taken."""

    def __init__(self, distances: Distances) -> None:
        self._distances = distances
        self._owners: dict[int, Group] = {}  # by the start of a place
        self._fitter = Fitter(distances, self._owners)
        self._headings: set[tuple[str, ...]] = set()  # fields whose value stands above many records
        self._columns: dict[tuple[str, Place, int], list[Place]] = {}

    def place(self, group: Group, after: int, is_item: bool) -> int:
        """Prefers the first good place from the offset `after`. Returns where the record ends."""
        claims, start = [claim for claim in group.claims if claim.places], after
        if is_item and claims:
            start, after = self._place_record(group, claims, after)
            if not claims[0].is_recalled:
                note_figures_of_like_lines(self._distances, claims)
        for items in group.lists:
            at = start
            for item in items:
                at = self.place(item, at, is_item=True)
            after = max(after, at)
        if claims and not is_item:  # last, so that a total is not put on a line of the same amount
            self._place_record(group, claims, start, is_item=False)
            for claim in claims:
                prefer_labelled(self._distances, claim, claims)
        return after

    def _place_record(
        self, group: Group, claims: list[Claim], after: int, is_item: bool = True
    ) -> Place:
        """Returns the stretch of those of its values that no other record has."""
        owners = self._owners
        core = [claim for claim in claims if claim.rule.field not in self._headings] or claims
        if is_item and len(core) == 1 and len(core[0].places) > 1 and core[0].rule.field:
            core[0].places = self._in_its_column(core[0])
        places = self._fitter.places_for(core, after, is_item)
        for claim, place in zip(core, places, strict=True):
            claim.place = place
        if is_item and len(core) > 2:
            self._move_heading_above(core, places)
        for claim in claims if len(core) < len(claims) else ():
            claim.place = claim.place or self._heading_of(claim, max(places))
        own = [claim.place for claim in claims if claim.place and claim.place[0] not in owners]
        if len(own) < len(claims) and not claims[0].is_recalled:
            note_what_is_anothers(self._distances, owners, group, claims, own)
            self._note_headings(claims, own)
        owners |= dict.fromkeys((start for start, _ in own), group)
        return (min(own)[0], max(own)[1]) if own else (after, after)

    def _in_its_column(self, claim: Claim) -> list[Place]:
        key = claim.rule.field[-1], claim.places[0], len(claim.places)
        if key not in self._columns:
            self._columns[key] = in_its_column(self._distances, claim)
        return self._columns[key]

    def _note_headings(self, claims: list[Claim], own: list[Place]) -> None:
        for claim in claims:
            if claim.place and own and claim.place < min(own) and claim.kind != "number":
                theirs = self._owners[claim.place[0]].claims
                is_same_field = any(
                    each.rule is claim.rule for each in theirs if each.place == claim.place
                )
                if is_same_field and not stands_with(
                    self._distances, claim.place, [*theirs, *claims]
                ):
                    self._headings.add(claim.rule.field)

    def _move_heading_above(self, claims: list[Claim], places: list[Place]) -> None:
        """A row's value that is not in the row cannot lie beyond the rows that follow it."""
        *row, last = sorted(places)
        text, claim = self._distances.text, claims[places.index(last)]
        row_end = text.find("\n", row[0][0], last[0])
        if claim.places[0] < row[0] and row_end >= row[-1][1]:
            lines_between = text[row_end : min(last[0], row_end + 500)].rpartition("\n")[0]
            if sum(map(lines_between.count, "|\t,")) >= len(row) - 1:
                claim.place = self._heading_of(claim, row[-1])

    def _heading_of(self, claim: Claim, last: Place) -> Place:
        """The last before the record's end, since a heading is about what follows it."""
        end = self._distances.end_of_sentence(last[1])
        return claim.places[max(bisect_left(claim.places, (end, 0)) - 1, 0)]
