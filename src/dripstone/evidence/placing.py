"""Picks one place for each value that has several.

Models mostly list records in the text's order. So the first try is the earliest stretch after the
last record that holds all of this one's values.

If that is not tight, we search. A record's values stand together, so we take its rarest value as
the *anchor*, try each place of that, put the other values as near to it as they can be, and keep
the tightest result. In "Ann is 34. Bob is 34." that gives Bob the second 34. Where records run over
several lines, the end of the record before may be nearer than this one's own end, so a value is
also expected on the side of the anchor where it stood before.
"""

import math
import re
from bisect import bisect_left
from dataclasses import replace
from itertools import chain, islice, pairwise
from typing import NamedTuple

from dripstone.evidence.claims import Claim, Group, words_of
from dripstone.evidence.distances import LINE, Distances, form_of
from dripstone.evidence.texts import Place, overlap

_IN_A_CODE = re.compile(
    r"(?<=[0-9][/:.-])[0-9]|(?<=[A-Za-z])[0-9]+\b(?![.,][0-9])|[0-9]+[/:-][0-9]"
)
_DIGIT = re.compile(r"\d").search
_NEIGHBOURS = 3  # places of a value that are tried on each side of the anchor
_SEARCHED_IN_FULL = 3  # records, before it is known how tight one can be
_SURELY_IN_ORDER = 4  # records
_MOST_ANCHORS = 1000
_LONGEST_RECORD = 2000  # characters, for the shortcut
_MOST_LABELLED = 200
_ONE_SENTENCE = math.log1p(2 * LINE)


class _Fit(NamedTuple):
    """A way to place a record. The lower its `looseness`, the better."""

    looseness: float
    places: list[Place]
    is_clear: bool
    """Whether no value had a rival on the other side of the anchor."""


class Placer:
    """Places the records of one answer in turn, and remembers which places they have taken."""

    def __init__(self, text: str) -> None:
        self._text, self._distances = text, Distances(text)
        self._columns: dict[tuple[str, Place, int], list[Place]] = {}
        self.start_over()

    def start_over(self) -> None:
        self._owners: dict[int, Group] = {}  # by the start of a place
        # For each list, where the fields were in its last clear record.
        self._layouts: dict[tuple[str, ...], dict[tuple[str, ...], int]] = {}
        self._headings: set[tuple[str, ...]] = set()  # fields whose value stands above many records
        self._in_order = 0  # it rises with each record that follows the last, and falls otherwise
        self._last_length = self._last_lines = 0  # of the last record
        # For each kind of record, the looseness of those for which every place was tried.
        self._searched: dict[tuple[tuple[str, ...], int], list[float]] = {}

    def place(self, group: Group, after: int, is_item: bool) -> int:
        """Prefers the first good place from the offset `after`. Returns where the record ends."""
        claims, start = [claim for claim in group.claims if claim.places], after
        if is_item and claims:
            start, after = self._place_record(group, claims, after)
            if not claims[0].is_recalled:
                self._note_figures_of_like_lines(claims)
        for items in group.lists:
            at = start
            for item in items:
                at = self.place(item, at, is_item=True)
            after = max(after, at)
        if claims and not is_item:  # last, so that a total is not put on a line of the same amount
            self._place_record(group, claims, start, is_item=False)
            for claim in claims:
                self._prefer_labelled(claim, claims)
        return after

    def _place_record(
        self, group: Group, claims: list[Claim], after: int, is_item: bool = True
    ) -> Place:
        owners = self._owners
        core = [claim for claim in claims if claim.rule.field not in self._headings] or claims
        if is_item and len(core) == 1 and len(core[0].places) > 1 and core[0].rule.field:
            core[0].places = self._in_its_column(core[0])
        if all(len(claim.places) == 1 for claim in core):
            fit = _Fit(0, [claim.places[0] for claim in core], True)
        elif is_item and (plain := self._plainly_next(core, after)):
            fit = plain
        else:
            fit = self._best_fit(core, after, self._next_in_order(core, after) if is_item else None)
        for claim, place in zip(core, fit.places, strict=True):
            claim.place = place
        if fit.is_clear and len(core) >= len(
            self._layouts.get(kind := core[0].rule.field[:-1], ())
        ):
            self._layouts[kind] = {
                c.rule.field: at[0] for c, at in zip(core, fit.places, strict=True)
            }
        if is_item and len(core) > 2:
            self._move_heading_above(core)
        for claim in claims if len(core) < len(claims) else ():
            claim.place = claim.place or self._heading_of(claim, max(fit.places))
        own = [claim.place for claim in claims if claim.place and claim.place[0] not in owners]
        if len(own) < len(claims) and not claims[0].is_recalled:
            self._note_what_is_anothers(group, claims, own)
            self._note_headings(claims, own)
        owners |= dict.fromkeys((start for start, _ in own), group)
        start, end = (min(own)[0], max(own)[1]) if own else (after, after)
        self._in_order = min(
            max(self._in_order + (1 if end >= after else -2), -_SURELY_IN_ORDER), _SURELY_IN_ORDER
        )
        first, last = min(fit.places)[0], max(fit.places)[1]
        self._last_length = min(last - first, _LONGEST_RECORD)
        self._last_lines = self._text.count("\n", first, first + self._last_length)
        return start, end

    def _in_its_column(self, claim: Claim) -> list[Place]:
        """With no other value to go by, a sender is not put among the receivers."""
        key = claim.rule.field[-1], claim.places[0], len(claim.places)
        if key not in self._columns:
            name, text = "\\W*".join(words_of(claim.rule.field[-1])), self._text
            header = re.search(rf"(?im)(?:^|\| ){name}(?= \||$)", text) if "|" in text else None
            column = header and self._column_at(header.end())
            places = (
                [at for at in claim.places if self._column_at(at[0]) == column] if header else []
            )
            self._columns[key] = places or claim.places
        return self._columns[key]

    def _column_at(self, offset: int) -> int:
        return self._text.count("|", self._distances.line_at(offset)[0], offset)

    def _note_headings(self, claims: list[Claim], own: list[Place]) -> None:
        for claim in claims:
            if claim.place and own and claim.place < min(own) and claim.kind != "number":
                theirs = self._owners[claim.place[0]].claims
                is_same_field = any(
                    each.rule is claim.rule for each in theirs if each.place == claim.place
                )
                if is_same_field and not self._stands_with(claim.place, [*theirs, *claims]):
                    self._headings.add(claim.rule.field)

    def _move_heading_above(self, claims: list[Claim]) -> None:
        """A row's value that is not in the row cannot lie beyond the rows that follow it."""
        *row, last = sorted((claim.place, at) for at, claim in enumerate(claims) if claim.place)
        text, claim, end = self._text, claims[last[1]], row[-1][0][1]
        if (
            claim.places[0] < row[0][0]
            and (row_end := text.find("\n", row[0][0][0], last[0][0])) >= end
        ):
            between = text[row_end : min(last[0][0], row_end + 500)].rpartition("\n")[0]
            if sum(map(between.count, "|\t,")) >= len(row) - 1:
                claim.place = self._heading_of(claim, row[-1][0])

    def _heading_of(self, claim: Claim, last: Place) -> Place:
        """The last before the record's end, since a heading is about what follows it."""
        end = self._distances.end_of_sentence(last[1])
        return claim.places[max(bisect_left(claim.places, (end, 0)) - 1, 0)]

    def _plainly_next(self, claims: list[Claim], after: int) -> _Fit | None:
        """A shortcut for the usual case: the records so far are in order, and the next places of
        the values make one on as many lines as the last, with no value in it twice."""
        if self._in_order < _SURELY_IN_ORDER:
            return None
        nexts = [c.places[(at := bisect_left(c.places, (after, 0))) : at + 2] for c in claims]
        if not all(nexts):
            return None
        text, places = self._text, [each[0] for each in nexts]
        start, end = min(places)[0], max(places)[1]
        if text.count("\n", start, end) != self._last_lines or end - start > 2 * self._last_length:
            return None
        line_end = self._distances.line_at(end)[1]
        is_plain = all(len(each) == 1 or each[1][0] > line_end for each in nexts)
        is_apart = all(
            a[1] <= b[0] and a[0] not in self._owners for a, b in pairwise(sorted(places))
        )
        return _Fit(0, places, False) if is_plain and is_apart else None

    def _next_in_order(self, claims: list[Claim], after: int) -> _Fit | None:
        """The values as they are in the earliest stretch from `after` that has them all."""
        firsts = [bisect_left(claim.places, (after, 0)) for claim in claims]
        if any(at == len(claim.places) for claim, at in zip(claims, firsts, strict=True)):
            return None
        last = max(claim.places[at] for claim, at in zip(claims, firsts, strict=True))
        end = self._distances.end_of_sentence(last[1])
        within = [
            replace(claim, places=claim.places[at : bisect_left(claim.places, (end, 0))])
            for claim, at in zip(claims, firsts, strict=True)
        ]
        anchor = next(claim for claim in within if claim.places[0] == last)
        is_prose = self._distances.is_running_text(min(c.places[0][0] for c in within), last[1])
        return self._fit(within, anchor, last, has_sides=not is_prose)._replace(is_clear=False)

    def _best_fit(self, claims: list[Claim], after: int, in_order: _Fit | None) -> _Fit:
        def rarity(claim: Claim) -> tuple[bool, int, int]:
            (start, end), count = claim.places[0], len(claim.places)
            return count == 1 and start in self._owners, count, start - end

        searched = self._searched.setdefault((claims[0].rule.field, len(claims)), [])
        best = None
        # A record as tight as any before it cannot be bettered, so answers in order are quick.
        good_enough = 0.01 + (searched[0] if len(searched) == _SEARCHED_IN_FULL else 0)
        # In prose, one record takes a sentence and the next takes two.
        slack = 0.01
        if in_order and self._in_order >= 0:
            start, end = min(in_order.places)[0], max(in_order.places)[1]
            slack += _ONE_SENTENCE * self._distances.is_running_text(start, end)
        if in_order and in_order.looseness <= good_enough + slack:
            return in_order
        # The rarest value may be a heading that many records share, so the next is tried too.
        for anchor in sorted(claims, key=rarity)[:2]:
            places = anchor.places
            first = bisect_left(places, (after, 0))
            turns = map(places.__getitem__, chain(range(first, len(places)), range(first)))
            free = (place for place in turns if place[0] not in self._owners)
            shared = places[first - 1]
            for place in islice(chain(free, [shared]), _MOST_ANCHORS):
                fit = self._fit(claims, anchor, place)
                if fit.looseness <= good_enough:
                    return fit
                if best is None or fit.looseness < best.looseness:
                    best = fit
        assert best is not None
        searched[:] = sorted([*searched, best.looseness])[:_SEARCHED_IN_FULL]
        return in_order if in_order and in_order.looseness <= best.looseness + slack else best

    def _fit(self, claims: list[Claim], anchor: Claim, at: Place, has_sides: bool = True) -> _Fit:
        layout, chosen, is_clear = self._layouts.get(claims[0].rule.field[:-1], {}), [at], True
        looseness = math.log1p(self._surcharge(anchor, at, 0, 1))
        places, is_past_anchor = [], False
        for claim in claims:
            if claim is anchor:
                is_past_anchor = True
                places.append(at)
                continue
            follows, own, anchors = is_past_anchor, claim.rule.field, anchor.rule.field
            if own in layout and anchors in layout:
                follows = layout[own] > layout[anchors]
            side = follows if has_sides or len(claim.places) > 1 else None
            cost, gap, place, has_rival = self._nearest(claim, at, side, chosen, len(claims))
            looseness += math.log1p(cost) - math.log1p(gap)
            is_clear &= not has_rival
            chosen.append(place)
            places.append(place)
        # By logarithms, so that one far value does not outweigh the others.
        looseness += sum(
            math.log1p(self._distances.between(*pair)) for pair in pairwise(sorted(places))
        )
        return _Fit(looseness, places, is_clear)

    def _nearest(
        self, claim: Claim, anchor: Place, follows: bool | None, chosen: list[Place], size: int
    ) -> tuple[float, float, Place, bool]:
        """Of the value's best occurrence: its cost, its gap, its place, and if it has a rival."""
        middle, size = bisect_left(claim.places, anchor), min(size, 12)
        options, gaps = [], [math.inf, math.inf]
        for place in claim.places[max(middle - _NEIGHBOURS, 0) : middle + _NEIGHBOURS]:
            is_after = place[0] > anchor[0]
            cost = gap = self._distances.between(place, anchor)
            gaps[is_after] = min(gaps[is_after], gap)
            if follows is not None and is_after != follows:
                cost = cost * size + 0.5 if cost >= LINE / 2 else cost + 0.5
            cost += self._surcharge(claim, place, cost, size)
            if any(overlap(place, other) for other in chosen):
                cost += 3 * LINE * size
            options.append((cost, abs(place[0] - anchor[0]), gap, place))
        cost, _, gap, place = min(options)
        return cost, gap, place, min(gaps) >= LINE and max(gaps) <= LINE * size

    def _surcharge(self, claim: Claim, place: Place, cost: float, size: int) -> float:
        """For a place that another record has, or that is a piece of a date or a code."""
        extra = 20 if claim.kind == "number" and _IN_A_CODE.match(self._text, place[0]) else 0
        if place[0] in self._owners:
            return extra + (cost * size if cost >= LINE else 40)
        return extra

    def _note_what_is_anothers(self, group: Group, claims: list[Claim], own: list[Place]) -> None:
        """Records may share a heading, a name or a date. They do not share a figure that stands
        in the line of just one of them, and no record is only another over again."""
        for claim in claims:
            assert claim.place is not None
            owner = self._owners.get(claim.place[0])
            theirs = {each.rule.field: each for each in owner.claims} if owner else {}
            if claim.rule.field not in theirs or theirs[claim.rule.field].place != claim.place:
                continue
            if owner and not own:
                claim.is_anothers = owner.siblings is group.siblings and owner.data == group.data
            elif claim.kind == "number":
                is_theirs = self._stands_with(claim.place, [*theirs.values()])
                claim.is_anothers = is_theirs and not self._stands_with(claim.place, claims)

    def _note_figures_of_like_lines(self, claims: list[Claim]) -> None:
        """In "Tea 2.50", "Cake 4.00", tea is not 4.00, whether or not cake is in the answer."""
        text, starts = self._text, [claim.place[0] for claim in claims if claim.place]
        if self._distances.is_running_text(min(starts), max(starts)):
            return
        lines = [
            (claim, self._distances.line_at(start))
            for claim, start in zip(claims, starts, strict=True)
        ]
        named = {line for claim, line in lines if claim.kind == "text"}
        if not (forms := {form_of(text[slice(*at)]) for at in named if _DIGIT(text, *at)}):
            return
        figured = {line for claim, line in lines if claim.kind != "text"}
        for claim, line in lines:
            if claim.kind == "number" and line not in named:
                form = form_of(text[slice(*line)])
                is_row = form.count("9") > 1 or not named & figured
                has_digits = any(c.kind == "text" and "9" in form_of(c.value) for c in claims)
                claim.is_anothers |= form in forms and is_row and not has_digits

    def _stands_with(self, place: Place, claims: list[Claim]) -> bool:
        """Whether another of these values is in the same line and sentence."""
        others = (each.place for each in claims if each.place and each.place != place)
        return any(self._distances.between(place, other) < LINE for other in others)

    def _prefer_labelled(self, claim: Claim, claims: list[Claim]) -> None:
        """A document's own fields lie far apart, so its total is the one that is called so."""
        assert claim.place is not None
        if not claim.rule.field or len(claim.places) == 1:
            return
        candidates = [claim.place, *claim.places[:_MOST_LABELLED]]
        best = max(candidates, key=lambda place: self._labelling(claim, place))
        is_exact = self._labelling(claim, best)[1] == 0
        if is_exact or not self._stands_with(claim.place, claims):
            claim.place = best

    def _labelling(self, claim: Claim, place: Place) -> tuple[int, float]:
        """How many words of the field's name stand just before this place, and how few others."""
        line = self._text[max(place[0] - 60, 0) : place[0]].rstrip(" \n|").rpartition("\n")[2]
        label = {*words_of(line.rpartition("|")[2])}
        named = len(label.intersection(words_of(claim.rule.field[-1])))
        return named, named - len(label) if named else -math.inf

    def is_named(self, claim: Claim, place: Place) -> bool:
        after = self._text[place[1] : place[1] + 20].partition("\n")[0]
        is_named_after = {*words_of(after)[:1]} & {*words_of(claim.rule.field[-1])}
        return bool(is_named_after or self._labelling(claim, place)[0])
