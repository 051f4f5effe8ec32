"""The way back from a page's text to where its characters are.

The layout joins words with spaces and bars, but it neither adds nor drops any other character.
So it is enough to know the order in which the words were written: the nth inked character of the
text is the nth of those words.
"""

import re
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator

from dripstone.sources.content import Edges
from dripstone.sources.pdf.lines import Word

type Written = list[tuple[int, Word]]
"""Words in the order of the text, each with a number that only the words of its line share."""

# The mark around struck-out text is not ink, and is written once for a whole phrase.
_INK = re.compile(r"\[struck out:|([^\s|\u00a6\]\udc00-\udfff])")


def inked(text: str) -> Iterator[int]:
    """The offsets of the characters that the layout leaves as they are."""
    return (match.start() for match in _INK.finditer(text) if match[1])


class Places:
    """A page's `locate`. It holds only arrays, so it is small and can be pickled."""

    def __init__(
        self, text: str, written: Written, edges_of: Callable[[Word], Iterable[Edges]]
    ) -> None:
        """`edges_of` gives the edges of each of a word's inked characters."""
        self._offsets, self._lines, self._edges = array("I", inked(text)), array("Q"), array("f")
        for line, word in written:
            for edges in edges_of(word):
                self._lines.append(line)
                self._edges.extend(min(max(edge, 0), 1) for edge in edges)
        if len(self._lines) != len(self._offsets):  # no box is better than one on other words
            del self._offsets[:]

    def __call__(self, start: int, end: int) -> list[Edges]:
        lines: dict[int, list[float]] = {}
        for at in range(bisect_left(self._offsets, start), bisect_left(self._offsets, end)):
            lines.setdefault(self._lines[at], []).extend(self._edges[4 * at : 4 * at + 4])
        return [(min(e[::4]), min(e[1::4]), max(e[2::4]), max(e[3::4])) for e in lines.values()]
