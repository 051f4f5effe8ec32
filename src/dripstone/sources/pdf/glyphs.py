"""Where each character of a word is drawn on a PDF's page."""

from bisect import bisect_left
from contextlib import closing

import pypdfium2 as pdfium

from dripstone.sources.content import Edges
from dripstone.sources.pdf.lines import Box, Word
from dripstone.sources.pdf.places import inked
from dripstone.sources.pdf.words import characters_on, turned


class Glyphs:
    def __init__(self, page: pdfium.PdfPage) -> None:
        with closing(page.get_textpage()) as layer:
            self._text, sides = characters_on(layer)
        self._boxes = {
            at: (sides[4 * at], sides[4 * at + 3], sides[4 * at + 2], sides[4 * at + 1])
            for at in inked(self._text)
        }
        self._indexes = [*self._boxes]
        self._angle = page.get_rotation()
        self._frame = turned(page.get_bbox(), self._angle)

    def of_word(self, word: Word) -> list[Edges]:
        first = bisect_left(self._indexes, word.order)
        indexes = self._indexes[first : first + len([*inked(word.text)])]
        return [self._shown(self._boxes[at]) for at in indexes]

    def of_field(self, text: str, field: Box) -> list[Edges]:
        """For a page whose form is flattened. What is not drawn as text has the whole field."""
        west, south, east, north = field
        inside = [
            at
            for at, (left, bottom, right, top) in self._boxes.items()
            if west < (left + right) / 2 < east and south < (bottom + top) / 2 < north
        ]
        wanted = "".join(text[at] for at in inked(text))
        start = "".join(self._text[at] for at in inside).rfind(wanted)
        if start < 0:
            return [self._shown(field)] * len(wanted)
        return [self._shown(self._boxes[at]) for at in inside[start : start + len(wanted)]]

    def _shown(self, box: Box) -> Edges:
        x, y, far_x, far_y = self._frame
        width, height = far_x - x, far_y - y
        left, top, right, bottom = turned(box, self._angle)
        return (left - x) / width, (top - y) / height, (right - x) / width, (bottom - y) / height
