"""Places the records of a wide table that is read as one record for each cell.

"Ann | 5 | 0" under "Seller | Jan | Feb" gives two records. The second has the first one's name, and
a figure from further along the same row. In an ordinary table that can happen by chance, so it is
believed only while it happens more often than not.
"""

from bisect import bisect_left
from collections.abc import Container

from dripstone.evidence.claims import Claim
from dripstone.evidence.distances import Distances
from dripstone.evidence.rows import cells_of, column_at
from dripstone.evidence.texts import Place, overlap
from dripstone.parsing.values import Json

_SURE = 4  # records
_REACH = 20_000  # characters above a row, within which its header is looked for


class WideRows:
    def __init__(self, distances: Distances, taken: Container[int]) -> None:
        self._text, self._distances, self._taken = distances.text, distances, taken
        self._last: list[Claim] = []
        self._belief = 0  # it rises with each record in the last one's row, and falls otherwise

    def places_for(self, claims: list[Claim], data: Json, after: int) -> list[Place] | None:
        """For each record in turn, if it is in the row of the last, which ended at `after`."""
        last, self._last = self._last, claims
        if self._belief == -_SURE:
            return None
        pairs = zip(claims, last, strict=False)
        shared = {c.rule.field: was.place for c, was in pairs if c.value == was.value and was.place}
        names = [c for c in claims if c.rule.field in shared and c.kind != "number"]
        if not names:
            return None
        row = self._distances.line_at(after)
        tried = (self._along(c, after, row, shared.get(c.rule.field)) for c in claims)
        places = [place for place in tried if place]
        is_in_the_row = (
            len(places) == len(claims)
            and max(places)[0] >= after
            and any(overlap(shared[name.rule.field], row) for name in names)
            and len(cells_of(self._text[slice(*row)])) > 2
        )
        is_a_sign = is_in_the_row and (
            self._belief > 0
            or not self._is_in_the_next_row(places, last, row)
            or self._names_its_column(data, max(places), row)
        )
        self._belief = min(self._belief + (1 if is_a_sign else -1), _SURE)
        return places if is_a_sign and self._belief > 0 else None

    def _along(self, claim: Claim, after: int, row: Place, shared: Place | None) -> Place | None:
        """Its place further along the row, or that which it shares, or else its column's header."""
        place = claim.next_place(after)
        if place and place[1] <= row[1] and place[0] not in self._taken:
            return place
        if shared and overlap(shared, row):
            return shared
        above = bisect_left(claim.places, (row[0], 0))
        return claim.places[above - 1] if above and claim.kind != "number" else None

    def _is_in_the_next_row(self, places: list[Place], last: list[Claim], row: Place) -> bool:
        """Whether that has the words at these places, in the columns of the last record."""
        text, line = self._text, self._text[slice(*row)]
        below = cells_of(text[slice(*self._distances.line_at(min(row[1] + 1, len(text))))])
        columns = (
            (column_at(line, was.place[0] - row[0]), place)
            for was, place in zip(last, places, strict=False)
            if was.place and overlap(was.place, row)
        )
        return all(at < len(below) and text[slice(*place)] in below[at] for at, place in columns)

    def _names_its_column(self, data: Json, place: Place, row: Place) -> bool:
        """Whether another of the record's values, which may be a choice, heads this column."""
        column = column_at(self._text[slice(*row)], place[0] - row[0])
        above = map(cells_of, self._text[max(row[0] - _REACH, 0) : row[0]].split("\n"))
        cells = {each[column].strip() for each in above if column < len(each)}
        cells.discard(self._text[slice(*place)])
        values = data.values() if type(data) is dict else ()
        return any(type(each) is str and each[:1].isalpha() and each in cells for each in values)
