"""A source's pages as one text, and the way back from an offset to a place on a page."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import accumulate

from dripstone.sources.content import Box, Page

PAGE_BREAK = "\n\n"


class Reading:
    def __init__(self, pages: Mapping[int, Page], scans: Iterable[int]) -> None:
        """`pages` are by their numbers. `scans` are those that were pictures, read or not."""
        self.pages = pages
        self.numbers = [number for number, page in pages.items() if page.text]
        texts = [pages[number].text for number in self.numbers]
        self.starts = [0, *accumulate(len(text) + len(PAGE_BREAK) for text in texts[:-1])]
        """Where each page in `numbers` begins."""
        self.text = PAGE_BREAK.join(texts)
        self.scans = [(number, *self._place_of(number)) for number in scans]
        """The number, start and end of each page that was a picture."""

    def _place_of(self, number: int) -> tuple[int, int]:
        """A page's start and end in `text`. An empty page lies where the next text begins."""
        at = bisect_left(self.numbers, number)
        start = self.starts[at] if at < len(self.numbers) else max(len(self.text) - 1, 0)
        return start, start + len(self.pages[number].text)

    def page_at(self, offset: int) -> int:
        return self.numbers[bisect_right(self.starts, offset) - 1]

    def utf16_offset(self, offset: int) -> int:
        """The offset for JavaScript, which counts a character above U+FFFF as two."""
        return offset + bisect_left(self._astral_offsets, offset)

    @cached_property
    def _astral_offsets(self) -> list[int]:
        return [match.start() for match in re.finditer("[\U00010000-\U0010ffff]", self.text)]

    def boxes(self, start: int, end: int) -> list[Box]:
        boxes = []
        for at in range(bisect_right(self.starts, start) - 1, bisect_right(self.starts, end - 1)):
            page, offset = self.pages[self.numbers[at]], self.starts[at]
            if page.locate:
                found = page.locate(max(start - offset, 0), min(end - offset, len(page.text)))
                boxes += [Box(self.numbers[at], *edges) for edges in found]
        return boxes
