"""Finds the part of a prompt that a list item was taken from, by the item's other values.

Asked about "item 150", a model has to find its place again, and a small one often answers for a
neighbour. Shown the passage, it reads the value off.

The text is cut into sentences. Each of the item's values is a clue that points at the sentences
that mention it, and a rarer value weighs more. If neighbouring items share a sentence, the search
is repeated over clauses.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from functools import cached_property
from itertools import islice

from dripstone.parsing.values import Json

MAX_CLUES = 6
MAX_MENTIONS = 200  # a value that is everywhere tells nothing
MAX_SPAN = 8  # sentences or lines over which one item's values may be spread
MARGIN = 2
MAX_LENGTH = 800

_PIECE = r"\S.{0,300}?(?:[%s](?=\s)|\u3002|$)|\S.{0,300}"
_SENTENCE, _CLAUSE = (re.compile(_PIECE % ends, re.MULTILINE) for ends in (".!?", ".!?,;"))


class Passages:
    def __init__(self, text: str, piece: re.Pattern[str] = _SENTENCE) -> None:
        self._text, self._piece = text, piece

    @cached_property
    def _starts(self) -> list[int]:
        return [match.start() for match in self._piece.finditer(self._text)]

    @cached_property
    def _by_clause(self) -> Passages:
        return Passages(self._text, _CLAUSE)

    def about(self, item: Json, before: Json, after: Json) -> str | None:
        """The text about `item`, with a margin that stops short of the items `before` and `after`.

        None if it cannot be found for certain, or is too long to quote.
        """
        own = self._locate(item)
        if own is None:
            return None
        taken = {*(self._locate(before) or ()), *(self._locate(after) or ())}
        if self._piece is _SENTENCE and not taken.isdisjoint(own):
            return self._by_clause.about(item, before, after)
        start, stop = own.start, own.stop
        while start > max(own.start - MARGIN, 0) and start - 1 not in taken:
            start -= 1
        while stop < own.stop + MARGIN and stop not in taken:
            stop += 1
        end = self._starts[stop] if stop < len(self._starts) else None
        passage = self._text[self._starts[start] : end].strip()
        return passage if len(passage) <= MAX_LENGTH else None

    def _locate(self, item: Json) -> range | None:
        """The shortest run of sentences with the greatest weight of clues. None for a tie."""
        members = item.values() if type(item) is dict else ()
        texts = (str(each).strip()[:60] for each in members if type(each) in (str, int))
        values = set(islice(filter(None, texts), MAX_CLUES))
        clues: dict[int, set[str]] = defaultdict(set)
        weights = {}
        for value in values:
            sentences = self._mentions(value)
            for sentence in sentences:
                clues[sentence].add(value)
                weights[value] = MAX_MENTIONS // len(sentences)
        ranked = defaultdict(list)
        for start in clues:
            seen: set[str] = set()
            for length in range(1, MAX_SPAN + 1):
                seen |= clues.get(start + length - 1, set())
                if 2 * len(seen) >= len(values):  # fewer could be chance
                    score = sum(map(weights.__getitem__, seen))
                    ranked[score, -length].append(range(start, start + length))
        best = ranked[max(ranked)] if ranked else []
        return best[0] if len(best) == 1 else None

    def _mentions(self, value: str) -> set[int]:
        """The indexes of the sentences that mention a value. Empty if it is too common to help."""
        literal = re.escape(value)
        ending = r"(?!\d)" if value[-1].isdigit() else ""
        # The literal comes first, which lets the search run at the speed of `find`.
        matches = re.finditer(rf"{literal}(?<!\w{literal}){ending}", self._text, re.ASCII)
        places = [match.start() for match in islice(matches, MAX_MENTIONS + 1)]
        if len(places) > MAX_MENTIONS:
            return set()
        return {bisect_right(self._starts, place) - 1 for place in places}
