"""Gives each value of an answer one of its places, record by record."""

import math
from bisect import bisect_left
from itertools import chain, pairwise

from dripstone.evidence.claims import Claim, Group
from dripstone.evidence.distances import Distances, form_of
from dripstone.evidence.fitting import Fit, Fitter
from dripstone.evidence.labels import in_its_column, prefer_labelled
from dripstone.evidence.rows import cells_of
from dripstone.evidence.sharing import (
    note_values_of_other_lines,
    note_what_is_anothers,
    stands_with,
)
from dripstone.evidence.texts import Place
from dripstone.evidence.wide_rows import WideRows
from dripstone.parsing.values import Json

_LONGEST_GAP = 5000  # characters between a record's first line and its last
_NEAR = 500  # characters


class Placer:
    """Places the records of one answer in turn, and remembers which places they have taken."""

    def __init__(self, distances: Distances, first: int) -> None:
        self._distances, self._first = distances, first
        self._owners: dict[int, Group] = {}  # by the start of a place
        self._fitter = Fitter(distances, self._owners, first)
        self._wide_rows = WideRows(distances, self._owners)
        # The fields whose value stands above many records, each with the last record's value.
        self._headings: dict[tuple[str, ...], Json] = {}
        self._columns: dict[tuple[str, Place, int], list[Place]] = {}

    def place(self, group: Group, after: int, is_item: bool, is_nested: bool = False) -> int:
        """Prefers the first good place from the offset `after`. Returns where the record ends."""
        # A nested item goes with its record, even if that is in the context before `first`.
        before = start = after if is_nested else max(after, self._first)
        claims = [claim for claim in group.claims if claim.places]
        if is_item and claims:
            start, after = self._place_record(group, claims, start)
            note_values_of_other_lines(self._distances, claims)
        for items in group.lists:
            at = before if before < start and _come_first(items, before, start) else start
            for item in items:
                at = self.place(item, at, is_item=True, is_nested=is_item)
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
        headings = [c for c in claims if c.rule.field in self._headings and core is not claims]
        start = self._section_start(headings, after) if headings and is_item else after
        along = self._wide_rows.places_for(core, group.data, start) if is_item else None
        fit = Fit(0, along, False) if along else self._fitter.fit_for(core, start, is_item)
        if is_item and len(core) > 2 and (heading := self._heading_among(core, fit.places)):
            self._headings[heading.rule.field] = None
            return self._place_record(group, claims, after)
        self._fitter.learn(core, fit, after)
        for claim, place in zip(core, fit.places, strict=True):
            claim.place = place
        for claim in headings:
            claim.place = self._heading_of(claim, max(fit.places))
            self._headings[claim.rule.field] = claim.value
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
                    each.rule == claim.rule for each in theirs if each.place == claim.place
                )
                if is_same_field and not stands_with(
                    self._distances, claim.place, [*theirs, *claims]
                ):
                    self._headings[claim.rule.field] = claim.value

    def _heading_among(self, claims: list[Claim], places: list[Place]) -> Claim | None:
        """The one value that is not in the line of all the others, if it stands above them."""
        first, *between, last = sorted(places)
        text = self._distances.text
        if self._distances.is_running_text(first[0], last[0]):
            return None
        for odd, row in ((first, [*between, last]), (last, [first, *between])):
            claim = claims[places.index(odd)]
            start, end = self._distances.line_at(row[0][0])
            at = bisect_left(claim.places, (start, 0))
            is_in_row = at < len(claim.places) and claim.places[at][0] < end
            if not at or is_in_row or row[-1][1] > end or claim.kind == "number":
                continue
            above = self._distances.line_at(claim.places[at - 1][0])
            if form_of(text[slice(*above)]) == form_of(text[start:end]):
                return None
            return None if self._may_end_its_record(claim, (start, end)) else claim
        return None

    def _may_end_its_record(self, claim: Claim, row: Place) -> bool:
        """Whether the value comes again before the next such row, and such rows never adjoin."""
        text, below = self._distances.text, claim.next_place(row[1])
        if not below or below[0] - row[1] > _LONGEST_GAP:
            return False
        if len(cells_of(text[slice(*row)])) > 1 and text.count("\n", row[1], below[0]) > 1:
            return False  # a table's row goes on only in the line under it
        form = form_of(text[slice(*row)])
        before, between, after = (
            [form_of(line) == form for line in text[start:end].split("\n")]
            for start, end in pairwise((max(row[0] - _NEAR, 0), row[1], below[0], below[0] + _NEAR))
        )
        return not (any(between) or any(map(all, chain(pairwise(before), pairwise(after)))))

    def _section_start(self, headings: list[Claim], after: int) -> int:
        """A record whose heading is not that of the one before lies below its own."""
        start = after
        for claim in headings:
            is_new = self._headings[claim.rule.field] not in (None, claim.value)
            if is_new and (place := claim.next_place(after)):
                line = self._distances.line_at(place[0])[0]
                # In wrapped prose, the record may have begun on an earlier line.
                if not self._distances.is_running_text(max(line - 1, 0), line + 1):
                    start = max(start, line)
        return start

    def _heading_of(self, claim: Claim, last: Place) -> Place:
        """The last before the record's end, since a heading is about what follows it."""
        end = self._distances.end_of_sentence(last[1])
        return claim.places[max(bisect_left(claim.places, (end, 0)) - 1, 0)]


def _come_first(items: list[Group], before: int, start: int) -> bool:
    """Whether nested items stand before their record's own values, as lines do before a total.

    They do if they all fit between the record `before` and this one's `start`, and more tightly
    than they would after it.
    """

    def end_from(offset: float) -> float:
        for item in items:
            nexts = [claim.next_place(offset) for claim in item.claims if claim.places]
            offset = max((place[1] if place else math.inf for place in nexts), default=offset)
        return offset

    return before < end_from(before) <= start and start - before < end_from(start) - start
