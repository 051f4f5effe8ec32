"""Tells a value that records rightly share from one that a model took from another record."""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import chain
from operator import itemgetter

from dripstone.evidence.claims import Claim, Group
from dripstone.evidence.distances import LINE, Distances, form_of
from dripstone.evidence.rows import cell_in, cells_of, column_at, is_a_sum
from dripstone.evidence.texts import Place

_LONGEST_RECORD = 2000  # characters
_FURTHEST_ROW = 20_000  # characters, within which another table's header is looked for
_MOST_LINES = 50  # that are tried for a record
_IS_A_FIGURE = re.compile(r"\W*(?:[A-Z]{3} ?)?\d(?!.*[^\W\d]{2} [^\W\d]{2})").match
DITTO = r"ditt?o|idem|same|(?:as|see) above|d[ot]o?\."
_SAYS_SOMETHING = re.compile(rf"(?i)\W*+(?!{DITTO})\w").match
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
            is_ours = stands_with(distances, claim.place, claims)
            claim.is_anothers = is_theirs and not (is_ours or _is_above(distances, claim, claims))
            if len(own) == 1 and is_theirs == is_ours:
                _note_borrowed(distances, claims, claim.place, own[0])


def _note_borrowed(distances: Distances, claims: list[Claim], figure: Place, own: Place) -> None:
    """Another record's name and `figure`, with a date from elsewhere, do not make a new record.

    Where each value has a line of its own, elsewhere is past the start of the next such record.
    """
    (claim, *_), text = (each for each in claims if each.place == own), distances.text
    names = [each.place for each in claims if each.place and each.kind == "text"]
    if claim.kind == "text" or not names or stands_with(distances, own, claims):
        return
    start, end = distances.line_at(names[0][0])
    between = text[end : min(own[0], end + _LONGEST_RECORD)].split("\n")[1:-1]
    has_passed = form_of(text[start:end]) in map(form_of, between)
    claim.is_anothers = has_passed or stands_with(distances, figure, claims)


def _is_above(distances: Distances, claim: Claim, claims: list[Claim]) -> bool:
    """Whether a value in an earlier row of a table holds for this record's row too.

    It does if the row leaves that column blank, as under a merged cell. It also does if it is the
    column's header, such as a year, and the record has taken a value from that column.
    """
    assert claim.place is not None
    text, places = distances.text, [each.place for each in claims if each.place]
    start, end = distances.line_at(claim.place[0])
    row_start, row_end = distances.line_at(max(places)[0])
    if row_start <= start:
        return False
    row, column = text[row_start:row_end], column_at(text[start:end], claim.place[0] - start)
    if not column < len(cells := cells_of(row)) > 1:
        return False
    is_header = not start or len(cells_of(text[slice(*distances.line_at(start - 1))])) == 1
    columns = (column_at(row, at - row_start) for at, _ in places if at >= row_start)
    return not cells[column].strip() or (is_header and column in columns)


def note_values_of_other_lines(distances: Distances, claims: list[Claim]) -> None:
    """For an item that has been placed, whether or not the other lines are in the answer."""
    starts = [claim.place[0] for claim in claims if claim.place]
    if distances.is_running_text(min(starts), max(starts)):
        return
    lines = [distances.line_at(start) for start in starts]
    if len({*lines}) > 1:
        if not claims[0].is_recalled:
            _note_figures_of_like_lines(distances, claims, lines)
        _note_cells_of_other_rows(distances, claims, lines)


def _note_figures_of_like_lines(
    distances: Distances, claims: list[Claim], theirs: list[Place]
) -> None:
    """In "Tea 2.50", "Cake 4.00", tea is not 4.00. `theirs` has each claim's line."""
    text, lines = distances.text, [*zip(claims, theirs, strict=True)]
    named = {line for claim, line in lines if claim.kind == "text"}
    if all(line in named for _, line in lines):
        return
    if not (forms := {form_of(text[slice(*at)]) for at in named if _DIGIT(text, *at)}):
        return
    figured = {line for claim, line in lines if claim.kind != "text"}
    for claim, line in lines:
        is_a_day = claim.kind == "date" and len(claim.value) == len("2024-03-05")
        if (claim.kind == "number" or is_a_day) and line not in named:
            form = form_of(text[slice(*line)])
            is_row = form.count("9") > 1 or not named & figured
            has_digits = any(c.kind == "text" and "9" in form_of(c.value) for c in claims)
            if form in forms and is_row and not has_digits:
                claim.is_anothers |= not (
                    _is_above(distances, claim, claims) or _fit_on_a_line(distances, claims)
                )


def _note_cells_of_other_rows(
    distances: Distances, claims: list[Claim], lines: list[Place]
) -> None:
    """A record does not take a cell from a like row, where both are filled in those columns."""
    text, rows = distances.text, defaultdict[Place, list[tuple[Claim, int]]](list)
    for claim, row in zip(claims, lines, strict=True):
        if claim.place and len(cells_of(line := text[slice(*row)])) > 2:
            rows[row].append((claim, column_at(line, claim.place[0] - row[0])))
    if len(rows) < 2:
        return
    # A record is known by its rarest text, such as its name. Two wrong cells do not outvote that.
    named = [(len(c.places), row) for row in rows for c, _ in rows[row] if c.kind == "text"]
    own = min(named, key=itemgetter(0))[1] if named else max(rows, key=lambda row: len(rows[row]))
    line, used = text[slice(*own)], {column for _, column in rows.pop(own)}
    for row, taken in rows.items():
        theirs = cells_of(text[slice(*row)])
        if _are_like_rows(text, own, row) and all(_SAYS_SOMETHING(theirs[at]) for at in used):
            for claim, column in taken:
                if column not in used and _SAYS_SOMETHING(cell := cell_in(line, column)):
                    claim.is_anothers |= not _fit_on_a_line(distances, claims)
                    claim.own_cell = cell


def _are_like_rows(text: str, *rows: Place) -> bool:
    """Of one table, with figures in the same columns. Rows of only words may be those of a form."""
    first, last = sorted(rows)
    cells = [cells_of(text[slice(*row)]) for row in rows]
    looks, others = map(_looks_of, cells)
    if looks != others or not any(looks) or any(is_a_sum(cell) for cell in chain(*cells)):
        return False
    between = text[first[1] : min(last[0], first[1] + _FURTHEST_ROW)].split("\n")[:-1]
    headers = (line for line in between if _looks_of(cells_of(line)) == [False] * len(looks))
    return all(text.find(line, 0, first[0]) >= 0 for line in headers)  # pages repeat a header


def _looks_of(cells: list[str]) -> list[bool]:
    """Which are figures."""
    return [bool(_IS_A_FIGURE(cell)) for cell in cells]


def _fit_on_a_line(distances: Distances, claims: list[Claim]) -> bool:
    """If some line has all the values, the record is true, and was only placed badly."""

    def is_within(claim: Claim, line: Place) -> bool:
        place = claim.next_place(line[0])
        return place is not None and place[1] <= line[1]

    rarest = min((claim.places for claim in claims), key=len)
    lines = (distances.line_at(start) for start, _ in rarest[:_MOST_LINES])
    return any(all(is_within(claim, line) for claim in claims) for line in lines)


def stands_with(distances: Distances, place: Place, claims: list[Claim]) -> bool:
    """Whether another of these values is in the same line and sentence."""
    others = (each.place for each in claims if each.place and each.place != place)
    return any(distances.between(place, other) < LINE for other in others)
