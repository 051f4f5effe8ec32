"""Finds the places that make the tightest record, where its values each have several.

Models mostly list records in the text's order. So the first try is the earliest stretch after the
last record that holds all of this one's values.

If that is not tight, we search. We take the record's rarest value as the *anchor*, try each place
of that, put the other values as near to it as they can be, and keep the tightest result. In "Ann is
34. Bob is 34." that gives Bob the second 34. Where records run over several lines, the end of the
record before may be nearer than this one's own end, so a value is also expected on the side of the
anchor where it stood before.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Container
from itertools import chain, islice, pairwise

from msgspec import Struct
from msgspec.structs import replace

from dripstone.evidence.claims import Claim
from dripstone.evidence.distances import BLANK_LINE, LINE, Distances
from dripstone.evidence.texts import Place, overlap

_IN_A_CODE = re.compile(
    r"(?<=[0-9][/:.-])[0-9]|(?<=[A-Za-z])[0-9]+\b(?![.,][0-9])|[0-9]+[/:-][0-9]"
)
_NEIGHBOURS = 3  # places of a value that are tried on each side of the anchor
_SEARCHED_IN_FULL = 3  # records, before it is known how tight one can be
_SURELY_IN_ORDER = 4  # records
_MOST_ANCHORS = 1000
_LONGEST_RECORD = 2000  # characters, for the shortcut
_ONE_SENTENCE = math.log1p(2 * LINE)


class Fit(Struct, frozen=True):
    """A way to place a record. The lower its `looseness`, the better."""

    looseness: float
    places: list[Place]
    is_clear: bool
    """Whether no value had a rival on the other side of the anchor."""

    @property
    def extent(self) -> Place:
        return min(self.places)[0], max(self.places)[1]


class Fitter:
    """For the records of one answer, in turn. It learns from each what the next may look like."""

    def __init__(self, distances: Distances, taken: Container[int], first: int) -> None:
        """`taken` has the starts of the places that other records have. The text before the offset
        `first` is only context, such as a title that is shown with each part of a long source."""
        self._text, self._distances, self._taken = distances.text, distances, taken
        self._first = first
        # For each list, where the fields were in its last clear record.
        self._layouts: dict[tuple[str, ...], dict[tuple[str, ...], int]] = {}
        # For each kind of record, the looseness of those for which every place was tried.
        self._searched: dict[tuple[tuple[str, ...], int], list[float]] = {}
        self._in_order = 0  # it rises with each record that follows the last, and falls otherwise
        self._last_length = self._last_lines = 0  # of the last record

    def fit_for(self, claims: list[Claim], after: int, is_item: bool) -> Fit:
        """A place for each claim. The first good ones from the offset `after` are preferred."""
        if all(len(claim.places) == 1 for claim in claims):
            return Fit(0, [claim.places[0] for claim in claims], True)
        if not is_item:
            return self._best_fit(claims, after, None)
        fit = self._plainly_next(claims, after)
        fit = fit or self._best_fit(claims, after, self._next_in_order(claims, after))
        # An opening may only mention the values. So a record that fits in one sentence stays there.
        opening = self._in_the_opening(claims) if fit.looseness >= _ONE_SENTENCE else None
        return opening if opening and opening.looseness <= fit.looseness + 0.01 else fit

    def learn(self, claims: list[Claim], fit: Fit, after: int) -> None:
        """From the fit that the record has been given."""
        kind, (start, end) = claims[0].rule.field[:-1], fit.extent
        if end <= self._first:
            return
        if fit.is_clear and len(claims) >= len(self._layouts.get(kind, ())):
            fields = (claim.rule.field for claim in claims)
            self._layouts[kind] = dict(zip(fields, (at for at, _ in fit.places), strict=True))
        streak = self._in_order + (1 if end >= after else -2)
        self._in_order = max(-_SURELY_IN_ORDER, min(streak, _SURELY_IN_ORDER))
        self._last_length = min(end - start, _LONGEST_RECORD)
        self._last_lines = self._text.count("\n", start, start + self._last_length)

    def _in_the_opening(self, claims: list[Claim]) -> Fit | None:
        """The first paragraph is shown with every part. A model gives any record in it first."""
        if not self._first or self._last_length or len(claims) < 3:
            return None
        end = min(self._text.find("\n\n"), self._first)
        if any(c.places[0][1] > end for c in claims) or not self._distances.is_running_text(0, end):
            return None
        within = [replace(c, places=[at for at in c.places if at[1] <= end]) for c in claims]
        anchor = min(within, key=lambda claim: len(claim.places))
        fit = self._fit(within, anchor, anchor.places[0], has_sides=False)
        return replace(fit, is_clear=False)

    def _plainly_next(self, claims: list[Claim], after: int) -> Fit | None:
        """A shortcut for the usual case: the records so far are in order, and the next places of
        the values make one of about the last one's size, with no value in it twice."""
        if self._in_order < _SURELY_IN_ORDER:
            return None
        places, first_repeat, cursor = [], len(self._text), (after, 0)
        for claim in claims:
            at, its = bisect_left(claim.places, cursor), claim.places
            if at == len(its):
                return None
            places.append(its[at])
            if at + 1 < len(its) and its[at + 1][0] < first_repeat:
                first_repeat = its[at + 1][0]
        reach = after
        for start, end in (ordered := sorted(places)):
            if start < reach or start in self._taken:
                return None
            reach = end
        start, distances = ordered[0][0], self._distances
        lines = self._text.count("\n", start, reach)
        is_like_last = reach - start <= 2 * self._last_length and (
            lines == self._last_lines or distances.is_running_text(start, reach)
        )
        is_plain = is_like_last and first_repeat > distances.end_of_sentence(reach)
        return Fit(0, places, False) if is_plain else None

    def _next_in_order(self, claims: list[Claim], after: int) -> Fit | None:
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
        return replace(self._fit(within, anchor, last, has_sides=not is_prose), is_clear=False)

    def _best_fit(self, claims: list[Claim], after: int, in_order: Fit | None) -> Fit:
        def rarity(claim: Claim) -> tuple[bool, int, int]:
            (start, end), count = claim.places[0], len(claim.places)
            return count == 1 and start in self._taken, count, start - end

        searched = self._searched.setdefault((claims[0].rule.field, len(claims)), [])
        best = None
        # A record as tight as any before it cannot be bettered, so answers in order are quick.
        good_enough = 0.01 + (searched[0] if len(searched) == _SEARCHED_IN_FULL else 0)
        # In prose, one record takes a sentence and the next takes two.
        slack = 0.01
        if in_order and self._in_order >= 0:
            slack += _ONE_SENTENCE * self._distances.is_running_text(*in_order.extent)
        if in_order and in_order.looseness <= good_enough + slack:
            return in_order
        # The rarest value may be a heading that many records share, so the next is tried too.
        for anchor in sorted(claims, key=rarity)[:2]:
            places = anchor.places
            first = bisect_left(places, (after, 0))
            turns = map(places.__getitem__, chain(range(first, len(places)), range(first)))
            free = (place for place in turns if place[0] not in self._taken)
            shared = places[first - 1]
            for place in islice(chain(free, [shared]), _MOST_ANCHORS):
                fit = self._fit(claims, anchor, place)
                if fit.looseness <= good_enough:
                    return fit
                if best is None or fit.looseness < best.looseness:
                    best = fit
        assert best is not None
        searched[:] = sorted([*searched, best.looseness])[:_SEARCHED_IN_FULL]
        if (
            best.extent[1] <= self._first
        ):  # a model reads the context first, so that is in order too
            slack = 0.01
        return in_order if in_order and in_order.looseness <= best.looseness + slack else best

    def _fit(self, claims: list[Claim], anchor: Claim, at: Place, has_sides: bool = True) -> Fit:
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
            side = follows if has_sides else None
            cost, gap, place, has_rival = self._nearest(claim, at, side, chosen, len(claims))
            looseness += math.log1p(cost) - math.log1p(gap)
            is_clear &= not has_rival
            chosen.append(place)
            places.append(place)
        # By logarithms, so that one far value does not outweigh the others.
        looseness += sum(
            math.log1p(self._distances.between(*pair)) for pair in pairwise(sorted(places))
        )
        return Fit(looseness, places, is_clear)

    def _nearest(
        self, claim: Claim, anchor: Place, follows: bool | None, chosen: list[Place], size: int
    ) -> tuple[float, float, Place, bool]:
        """Of the value's best occurrence: its cost, its gap, its place, and if it has a rival."""
        middle, size = bisect_left(claim.places, anchor), min(size, 12)
        options, gaps = [], [math.inf, math.inf]
        reach = _NEIGHBOURS + sum(claim.next_place(place[0]) == place for place in chosen)
        for place in claim.places[max(middle - reach, 0) : middle + reach]:
            is_after = place[0] > anchor[0]
            cost = gap = self._distances.between(place, anchor)
            gaps[is_after] = min(gaps[is_after], gap)
            if follows is not None and is_after != follows:
                cost = cost * max(size, 3) + 0.5 if cost >= LINE / 2 else cost + 0.5
            cost += self._surcharge(claim, place, cost, size)
            if other := next((other for other in chosen if overlap(place, other)), None):
                # A letter's signature is no nearer to its text than the sender's line is.
                is_long = "\n\n" in self._text[min(place[0], other[0]) : max(place[1], other[1])]
                cost += size * (BLANK_LINE if is_long else 3 * LINE)
                gap *= not is_long  # so that all of the cost counts against the fit
            options.append((cost, abs(place[0] - anchor[0]), gap, place))
        cost, _, gap, place = min(options)
        return cost, gap, place, min(gaps) >= LINE and max(gaps) <= LINE * size

    def _surcharge(self, claim: Claim, place: Place, cost: float, size: int) -> float:
        """For a place that another record has, or that is a piece of a date or a code."""
        extra = 20 if claim.kind == "number" and _IN_A_CODE.match(self._text, place[0]) else 0
        if place[0] in self._taken:
            return extra + (cost * size if cost >= LINE else 40)
        return extra
