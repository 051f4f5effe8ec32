"""Tells a value that records rightly share from one that a model took from another record."""

import re
from collections.abc import Mapping

from dripstone.evidence.claims import Claim, Group
from dripstone.evidence.distances import LINE, Distances, form_of
from dripstone.evidence.texts import Place

_DIGIT = re.compile(r"\d").search


def note_what_is_anothers(
    distances: Distances,
    owners: Mapping[int, Group],
    group: Group,
    claims: list[Claim],
    own: list[Place],
) -> None:
    """Records may share a heading, a name or a date. They do not share a figure that stands
    in the line of just one of them. And no record is only another over again, or is put together
    from the lines of others."""
    for claim in claims:
        assert claim.place is not None
        owner = owners.get(claim.place[0])
        theirs = {each.rule.field: each for each in owner.claims} if owner else {}
        if claim.rule.field not in theirs or theirs[claim.rule.field].place != claim.place:
            continue
        assert owner is not None
        if not own and owner.siblings is not group.siblings:
            continue  # two lists may describe the same things
        if not own and owner.data == group.data:
            claim.is_anothers = True
        elif (own and claim.kind == "number") or (not own and len(claims) > 2):
            is_theirs = stands_with(distances, claim.place, [*theirs.values()])
            claim.is_anothers = is_theirs and not stands_with(distances, claim.place, claims)


def note_figures_of_like_lines(distances: Distances, claims: list[Claim]) -> None:
    """In "Tea 2.50", "Cake 4.00", tea is not 4.00, whether or not cake is in the answer."""
    text, starts = distances.text, [claim.place[0] for claim in claims if claim.place]
    if distances.is_running_text(min(starts), max(starts)):
        return
    lines = [(claim, distances.line_at(start)) for claim, start in zip(claims, starts, strict=True)]
    named = {line for claim, line in lines if claim.kind == "text"}
    if not (forms := {form_of(text[slice(*at)]) for at in named if _DIGIT(text, *at)}):
        return
    figured = {line for claim, line in lines if claim.kind != "text"}
    for claim, line in lines:
        if claim.kind != "text" and line not in named:
            form = form_of(text[slice(*line)])
            is_row = form.count("9") > 1 or not named & figured
            has_digits = any(c.kind == "text" and "9" in form_of(c.value) for c in claims)
            claim.is_anothers |= form in forms and is_row and not has_digits


def stands_with(distances: Distances, place: Place, claims: list[Claim]) -> bool:
    """Whether another of these values is in the same line and sentence."""
    others = (each.place for each in claims if each.place and each.place != place)
    return any(distances.between(place, other) < LINE for other in others)
