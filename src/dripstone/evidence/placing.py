"""Picks one place for each value that has several.

A record's values stand together. So we take its rarest value as the *anchor*, try each place of
that, put the other values as near to it as they can be, and keep the tightest result.

Nearness counts the breaks between two places, and not the characters: a comma is little, a line's
or sentence's end is more, and a blank line is much. In "Ann is 34. Bob is 34." that gives Bob the
second 34. Where records run over several lines, the end of the record before may be nearer than
this one's own end, so a value is also expected on the side of the anchor where it stood before.
"""

import math
import re
from bisect import bisect_left
from functools import cached_property
from itertools import accumulate, chain, islice, pairwise
from typing import NamedTuple

from dripstone.evidence.claims import Claim, Group, words_of
from dripstone.evidence.texts import Place, overlap

_LINE = 100
_WEIGHTS = {1: 200 * _LINE, 2: 1.5 * _LINE, 3: _LINE, 4: _LINE, 5: _LINE / 2, 6: 1}
_BREAK = re.compile(
    r"""(?=[\n.!?;,|\t\u3002\u3001])(?:
        ([.!?]?\n\s*\n) | ([.!?]\n) | (\n)
      | ( (?<!\b[A-Z]) (?<!\b[A-Z][a-z]) [.!?]\ +(?![a-z])  # but not after J. or Dr.
          (?! (?<=\b\d\.\ ) \w+\.?\ \d | (?<=\ \d\d\.\ ) \w+\.?\ \d{4} | (?<=[A-Z]\w\w\.\ ) \d )
        | \u3002 )  # nor within 5. März 2024 or Jan. 5
      | (;\s) | ((?<!\d),|,(?!\d)|[;|\t\u3001]) )""",
    re.VERBOSE,
)
_IN_A_CODE = re.compile(
    r"(?<=[0-9][/:.-])[0-9]|(?<=[A-Za-z])[0-9]+\b(?![.,][0-9])|[0-9]+[/:-][0-9]"
)
_NEIGHBOURS = 3  # places of a value that are tried on each side of the anchor
_SEARCHED_IN_FULL = 3  # records, before it is known how tight one can be
_MOST_ANCHORS = 1000
_MOST_LABELLED = 200
_LONGEST_ROW = 500


class _Fit(NamedTuple):
    """A way to place a record. The lower its `looseness`, the better."""

    looseness: float
    places: list[Place]
    is_clear: bool
    """Whether no value had a rival on the other side of the anchor."""


class Placer:
    """Places the records of one answer in turn, and remembers which places they have taken."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.start_over()

    def start_over(self) -> None:
        self._owners: dict[int, Group] = {}  # by the start of a place
        self._layout: dict[tuple[str, ...], int] = {}  # where fields were in the last clear record
        # For each kind of record, the looseness of those for which every place was tried.
        self._searched: dict[tuple[tuple[str, ...], int], list[float]] = {}

    def place(self, group: Group, after: int, is_item: bool) -> int:
        """Prefers the first good place from the offset `after`. Returns where the record is."""
        claims = [claim for claim in group.claims if claim.places]
        if is_item and claims:
            after = self._place_record(group, claims, after)
            if not claims[0].is_recalled:
                self._note_figures_of_like_lines(claims)
        for items in group.lists:
            at = after
            for item in items:
                at = self.place(item, at, is_item=True)
        if claims and not is_item:  # last, so that a total is not put on a line of the same amount
            self._place_record(group, claims, after)
            for claim in claims:
                self._prefer_labelled(claim, claims)
        return after

    def _place_record(self, group: Group, claims: list[Claim], after: int) -> int:
        owners = self._owners
        if all(len(claim.places) == 1 for claim in claims):
            fit = _Fit(0, [claim.places[0] for claim in claims], True)
        else:
            fit = self._best_fit(claims, after)
        for claim, place in zip(claims, fit.places, strict=True):
            claim.place = place
        if fit.is_clear:
            self._layout |= {c.rule.field: at[0] for c, at in zip(claims, fit.places, strict=True)}
        own = [start for start, _ in fit.places if start not in owners]
        if len(own) < len(claims) and not claims[0].is_recalled:
            self._note_what_is_anothers(group, claims, own)
        owners |= dict.fromkeys(own, group)
        return min(own, default=after)

    def _best_fit(self, claims: list[Claim], after: int) -> _Fit:
        def rarity(claim: Claim) -> tuple[bool, int, int]:
            (start, end), count = claim.places[0], len(claim.places)
            return count == 1 and start in self._owners, count, start - end

        searched = self._searched.setdefault((claims[0].rule.field, len(claims)), [])
        best = None
        # A record as tight as any before it cannot be bettered, so answers in order are quick.
        good_enough = 0.01 + (searched[0] if len(searched) == _SEARCHED_IN_FULL else 0)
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
        return best

    def _fit(self, claims: list[Claim], anchor: Claim, at: Place) -> _Fit:
        layout, chosen, is_clear = self._layout, [at], True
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
            cost, gap, place, has_rival = self._nearest(claim, at, follows, chosen, len(claims))
            looseness += math.log1p(cost) - math.log1p(gap)
            is_clear &= not has_rival
            chosen.append(place)
            places.append(place)
        # By logarithms, so that one far value does not outweigh the others.
        looseness += sum(math.log1p(self._gap(*pair)) for pair in pairwise(sorted(places)))
        return _Fit(looseness, places, is_clear)

    def _nearest(
        self, claim: Claim, anchor: Place, follows: bool, chosen: list[Place], size: int
    ) -> tuple[float, float, Place, bool]:
        """Of the value's best occurrence: its cost, its gap, its place, and if it has a rival."""
        middle, size = bisect_left(claim.places, anchor), min(size, 12)
        options, gaps = [], [math.inf, math.inf]
        for place in claim.places[max(middle - _NEIGHBOURS, 0) : middle + _NEIGHBOURS]:
            is_after = place[0] > anchor[0]
            cost = gap = self._gap(place, anchor)
            gaps[is_after] = min(gaps[is_after], gap)
            if is_after != follows:
                cost = cost * size + 0.5 if cost >= _LINE / 2 else cost + 0.5
            cost += self._surcharge(claim, place, cost, size)
            if any(overlap(place, other) for other in chosen):
                cost += 3 * _LINE * size
            options.append((cost, abs(place[0] - anchor[0]), gap, place))
        cost, _, gap, place = min(options)
        return cost, gap, place, min(gaps) >= _LINE and max(gaps) <= _LINE * size

    def _surcharge(self, claim: Claim, place: Place, cost: float, size: int) -> float:
        """For a place that another record has, or that is a piece of a date or a code."""
        extra = 20 if claim.kind == "number" and _IN_A_CODE.match(self._text, place[0]) else 0
        if place[0] in self._owners:
            return extra + (cost * size if cost >= _LINE else 40)
        return extra

    def _gap(self, one: Place, other: Place) -> float:
        offsets, depths = self._breaks
        first, second = (one, other) if one < other else (other, one)
        between = depths[bisect_left(offsets, second[0])] - depths[bisect_left(offsets, first[1])]
        return max(between, 0)

    @cached_property
    def _breaks(self) -> tuple[list[int], list[float]]:
        """Their offsets, and the weight of all those before each."""
        breaks = [*_BREAK.finditer(self._text)]
        weights = (_WEIGHTS[found.lastindex or 0] for found in breaks)
        return [found.start() for found in breaks], [0, *accumulate(weights)]

    def _note_what_is_anothers(self, group: Group, claims: list[Claim], own: list[int]) -> None:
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
        if text.find("\n", min(starts), max(starts)) < 0:
            return
        lines = [
            (claim, _line_at(text, start)) for claim, start in zip(claims, starts, strict=True)
        ]
        named = {line for claim, line in lines if claim.kind == "text"}
        forms = {form_of(text[slice(*line)]) for line in named}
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
        return any(self._gap(place, other) < _LINE for other in others)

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


def _line_at(text: str, offset: int) -> Place:
    first, last = max(offset - _LONGEST_ROW, 0), min(offset + _LONGEST_ROW, len(text))
    end = text.find("\n", offset, last)
    return max(text.rfind("\n", first, offset) + 1, first), last if end < 0 else end


def form_of(line: str) -> str:
    """With "a" for each run of words, and 9 for each number."""
    return re.sub(r"[^\W\d](?:[^\W\d]| (?=[^\W\d]))*", "a", re.sub(r"\d(?:[.,]?\d)*", "9", line))
