"""The evidence of one run: where each value is, which are missing, and what has been quoted."""

import json
import re
from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from dripstone.attempts import Path, clip
from dripstone.evidence.claims import Claim, Group, claims_in, kind_of
from dripstone.evidence.corpus import Corpus, number_key
from dripstone.evidence.dates import dates_in, stated_order
from dripstone.evidence.distances import Distances
from dripstone.evidence.known import Known, unit_of
from dripstone.evidence.labels import is_named
from dripstone.evidence.numbers import numbers_in, with_plain_digits, written_like
from dripstone.evidence.placing import Placer
from dripstone.evidence.quoted import backing_for
from dripstone.evidence.quoted.backing import Backing
from dripstone.evidence.sharing import DITTO
from dripstone.evidence.texts import Place
from dripstone.output.shapes import Shape
from dripstone.parsing.values import Json, spelling
from dripstone.results import Evidence
from dripstone.sources.span import Span
from dripstone.sources.stretches import Stretch

MOST_OFFERS = 12
_LONGEST_CELL = 100  # characters, that is offered
_IDLE_WORD = re.compile(rf"(?i)(?!{DITTO})[^\W\d]+").fullmatch

type _Key = tuple[tuple[str, ...], str]
"""A field, and the `spelling` of one of its values."""


class Quotation(NamedTuple):
    """Words that the model gave for a value. They are empty if it read the value off a picture."""

    field: tuple[str, ...]
    spelling: str
    words: str
    derived: bool


@dataclass(frozen=True, slots=True)
class Miss:
    """A value that has no place."""

    claim: Claim
    group: Group
    steps_from_item: int | None
    """How deep it lies in a list item of which nothing is in the source, if it lies in one."""
    choice: Backing | None
    """The readings of the words that the model has quoted for it, if it has yet to choose."""
    words: str = ""
    offers: Sequence[Json] = ()
    """The dates that the source has for it, or its own row's cell. Small models can choose, but
    not quote."""
    span: Span | None = None
    """Where it stands as part of another item."""

    def message(self, names_value: bool = True) -> str:
        value = clip(json.dumps(self.claim.value, ensure_ascii=False), 200)
        value = value if names_value else "the value"
        if self.claim.is_anothers:
            return f"The source has {value} only as part of another item"
        return f"{value} is not in the source{' as this value' * self.claim.may_mean_nothing}"


class Examiner:
    def __init__(
        self,
        stretches: Sequence[Stretch],
        instructions: str,
        has_pictures: bool,
        known: Known | None = None,
        first: Stretch | None = None,
    ) -> None:
        """`has_pictures` says that the model sees more than the text. Places from the start of the
        stretch `first` are preferred to those in the headings before it."""
        self.corpus, self._has_pictures, self._known = Corpus(stretches), has_pictures, known
        self._first = (first and self.corpus.offset_of(first.source, first.start)) or 0
        self.is_strict = all(stretch.source.checked for stretch in stretches)
        self._order = stated_order(instructions) if instructions else None
        self._distances = Distances(self.corpus.text)
        self._quoted: dict[_Key, list[Quotation]] = {}
        self._choices: dict[_Key, Backing] = {}
        self.start_over()

    @property
    def quotations(self) -> list[Quotation]:
        return [each for quotations in self._quoted.values() for each in quotations]

    def remember(self, quotation: Quotation) -> None:
        known = self._quoted.setdefault(quotation[:2], [])
        known += [quotation] * (quotation not in known)

    def start_over(self) -> None:
        """Another answer follows, which may take any place."""
        self._placer = Placer(self._distances, self._first)
        self._cursor = 0
        self._examined: list[dict[Path, Span]] = []
        if self._known:
            self._known.start_over()

    def spans(self, are_items: bool) -> dict[Path, Span]:
        """By JSON paths: of all the items so far, or else of the last that was examined."""
        if not are_items:
            return self._examined[-1]
        return {(at, *p): s for at, spans in enumerate(self._examined) for p, s in spans.items()}

    def examine(
        self, data: Json, shape: Shape, is_item: bool, wrong: Collection[Path] = ()
    ) -> tuple[Evidence, dict[Path, Miss]]:
        """An answer, or the next item of one. What is at the `wrong` paths is asked for anyway."""
        group, corpus = claims_in(data, shape, self._order), self.corpus
        claims = group.all_claims()
        recalled = self._known.recall(data, is_item) if self._known else {}
        for claim in claims:
            unit = () if is_item or not recalled else unit_of(claim.path)
            if unit in recalled:
                self._recall(claim, recalled[unit].get(claim.path[len(unit) :]))
                continue
            claim.places = corpus.places(claim.kind, claim.value, claim.rule.order)
            if not is_item and claim.may_mean_nothing and int not in map(type, claim.path):
                claim.places = [at for at in claim.places if is_named(self._distances, claim, at)]
            if self._quoted or (not claim.places and claim.kind == "number"):
                self._look_further(claim, claims)
        self._cursor = self._placer.place(group, self._cursor, is_item)
        evidence, spans, lacking = Evidence(), dict[Path, Span](), []
        self._examined.append(spans)
        for claim in claims:
            if claim.place and (claim.is_recalled or not claim.is_anothers):
                span = corpus.span(claim.place, claim.place in claim.passages)
                evidence[claim.names] = spans[claim.path] = span
            elif claim.place and self._may_be_shared(claim):
                claim.is_anothers = False
                evidence[claim.names] = spans[claim.path] = corpus.span(claim.place, derived=True)
            elif self.is_strict and self._needs_a_place(claim, wrong):
                lacking.append(claim)
        if not lacking:
            return evidence, {}
        return evidence, self._misses(group, {*map(id, lacking)}, None, is_item)

    def occurrences(self, item: Json, shape: Shape) -> dict[object, int]:
        """For each of an item's values, by its field and itself, how often the source has it."""
        return {
            (c.rule.field, c.value): len(self.corpus.places(c.kind, c.value, c.rule.order))
            for c in claims_in(item, shape, self._order).all_claims()
        }

    def _recall(self, claim: Claim, span: Span | None) -> None:
        start = self.corpus.offset_of(span.source, span.start) if span else None
        if span and start is not None:
            claim.places, claim.is_recalled = [(start, start + span.end - span.start)], True
            claim.passages = claim.places if span.derived else ()
            return
        if span is None:
            # If it is in the text, it was refused as another item's, which may not be in sight now.
            claim.places = self.corpus.places(claim.kind, claim.value, claim.rule.order)
            claim.is_anothers = bool(claim.places)
        self._look_further(claim, [])

    def _look_further(self, claim: Claim, claims: list[Claim]) -> None:
        if quotations := self._quoted.get(_key(claim)):
            found = {at: q.derived for q in quotations for at in self.corpus.passages(q.words)}
            claim.passages = {at for at, derived in found.items() if derived} - {*claim.places}
            claim.places = sorted({*found, *claim.places})
        elif (
            not claim.places and claim.kind == "number" and self.corpus.may_be_a_piece(claim.value)
        ):
            others = {number_key(c.value) for c in claims if c.kind == "number" and c is not claim}
            claim.places = self.corpus.pieces(claim.value, others)

    def _may_be_shared(self, claim: Claim) -> bool:
        """Whether another record's value is accepted as derived: the model has stood by it."""
        is_vouched_for = not self.is_strict or _key(claim) in self._quoted
        return is_vouched_for and claim.rule.mark != "copied"

    def _needs_a_place(self, claim: Claim, wrong: Collection[Path]) -> bool:
        if any(claim.path[:n] in wrong for n in range(1, len(claim.path) + 1)):
            return False
        is_default = claim.rule.default == spelling(claim.value)
        is_pictured = any(not each.words for each in self._quoted.get(_key(claim), ()))
        return not (is_default or is_pictured)

    def _misses(
        self, group: Group, lacking: set[int], item: Path | None, is_item: bool
    ) -> dict[Path, Miss]:
        """`item` is the outermost item around this group of which nothing is in the source."""
        if item is None and is_item:
            is_repeat = group.claims and all(claim.is_anothers for claim in group.claims)
            if is_repeat or not any(claim.place for claim in group.all_claims()):
                item = group.path
        misses = {}
        for claim in (claim for claim in group.claims if id(claim) in lacking):
            depth = None if item is None else len(claim.path) - len(item)
            choice = self._choices.get(_key(claim))
            words = self.corpus.text[slice(*choice.place)] if choice else ""
            offers = self._offers(claim, group, is_item)
            span = claim.place and self.corpus.span(claim.place, derived=False)
            misses[claim.path] = Miss(claim, group, depth, choice, words, offers, span)
        for inner in (each for items in group.lists for each in items):
            misses |= self._misses(inner, lacking, item, is_item=True)
        return misses

    def _offers(self, claim: Claim, group: Group, is_item: bool) -> list[Json]:
        if claim.own_cell and claim.is_anothers:
            return _values_of(claim.own_cell, claim) if len(claim.own_cell) < _LONGEST_CELL else []
        if claim.kind != "date" or claim.is_anothers:
            return []
        dates, others = self.corpus.dates(claim.rule.order), [c for c in group.claims if c.place]
        places = [*dates]
        if is_item:  # an item's date is by its other values
            at = min(others, key=lambda c: len(c.places), default=None)
            middle = bisect_left(places, at.place) if at and at.place else 0
            places = places[max(middle - 2, 0) : middle + 2] if at else []
        taken = {each.value[:10] for each in others if each.kind == "date"}
        days = dict.fromkeys(day for place in places for day in dates[place] if day not in taken)
        return [day + claim.value[10:] for day in days] if len(days) <= MOST_OFFERS else []

    def excuse(self, miss: Miss, value: Json) -> bool:
        """The model stands by a value. If it sees pictures, it may have read it off one."""
        if self._has_pictures:
            self.remember(Quotation(miss.claim.rule.field, spelling(value), "", False))
        return self._has_pictures

    def hear(self, miss: Miss, shape: Shape, words: str, value: Json, held: set[Place]) -> Json:
        """The value that the model's words support, or None.

        Words at the `held` places give the record's other values, and cannot spell this one too.
        If the model has yet to choose between readings, the value stays as it was.
        """
        corpus, claim = self.corpus, miss.claim
        if kind_of(value, shape) != claim.kind:
            value = claim.value
        for place in sorted(corpus.passages(words), key=held.__contains__)[:1]:
            backing = backing_for(claim, value, place, corpus)
            if backing and not (backing.derived and _is_a_pretext(claim, words, place in held)):
                return self._take(claim, backing, held)
        places = corpus.places(claim.kind, value, claim.rule.order)
        if places and not held.issuperset(places) and value != claim.value:
            return value
        return value if self.excuse(miss, value) else None

    def choose(self, miss: Miss, value: Json) -> None:
        """The model has answered with a plain value, such as one of those that it was offered."""
        offered = miss.choice.values if miss.choice else []
        if miss.choice and (picked := [v for v in offered if spelling(v) == spelling(value)]):
            self._take(miss.claim, replace(miss.choice, values=picked, is_certain=True), set())
        elif value == miss.claim.value:
            self.excuse(miss, value)

    def _take(self, claim: Claim, backing: Backing, held: set[Place]) -> Json:
        value, corpus = backing.values[0], self.corpus
        places = corpus.places(claim.kind, value, claim.rule.order)
        if places and value not in backing.derived:
            if not (free := [place for place in places if place not in held]):
                return None
            held.add(free[0])
        if len(backing.values) > 1 or not backing.is_certain:
            self._choices[_key(claim)] = backing
            return claim.value
        if not places or spelling(value) == spelling(claim.value):
            words, derived = corpus.text[slice(*backing.place)], value in backing.derived
            self.remember(Quotation(claim.rule.field, spelling(value), words, derived))
        return value


def _values_of(cell: str, claim: Claim) -> list[Json]:
    """What a cell gives for a value of this kind."""
    plain = with_plain_digits(cell)
    if claim.kind == "number":
        keys = dict.fromkeys(each.key for each in numbers_in(plain) if each.needs is None)
        return [written_like(claim.value, key) for key in keys]
    if claim.kind == "date" and not claim.value[10:]:  # a time may be the other row's too
        days = (day for each in dates_in(plain) for day in each.in_iso_form(claim.rule.order))
        return [*dict.fromkeys(days)]
    return [cell] if claim.kind == "text" and '"' not in cell else []


def _is_a_pretext(claim: Claim, words: str, are_another_values: bool) -> bool:
    """Small models keep a wrong figure, and quote the record's name for it, or any word at all."""
    if claim.kind != "number" or any(map(str.isdecimal, words)):
        return False
    return are_another_values or (claim.is_anothers and bool(_IDLE_WORD(words)))


def _key(claim: Claim) -> _Key:
    return claim.rule.field, spelling(claim.value)
