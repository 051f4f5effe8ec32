"""Reads a scan on this machine, for a model that cannot see."""

import io
import math
import os
import threading
from collections.abc import Iterator
from functools import cache, partial
from statistics import median
from typing import Any

from PIL import Image as Pillow

from dripstone.sources.content import Edges, Page, PageWriter
from dripstone.sources.pdf.layout import Layout
from dripstone.sources.pdf.lines import Word, around
from dripstone.sources.pdf.places import Places, Written, inked
from dripstone.sources.picture import flattened

type Corners = list[tuple[float, float]]
"""Of a box, clockwise from the top left."""

_LOCK = threading.Lock()  # the engine keeps state between its steps, and uses every core anyway


def recognised(page: Page) -> Page:
    """All that a scanned page says, typed or not. Raises `ImportError` without the extra `ocr`."""
    assert page.scan is not None
    with _LOCK:
        engine = _engine()
        picture = flattened(Pillow.open(io.BytesIO(page.scan().data))).convert("RGB")
        found = engine(
            picture,
            use_det=True,
            use_cls=True,
            use_rec=True,
            return_word_box=True,
            return_single_char_box=True,
        )
        if not getattr(found, "txts", None):
            return Page(page.text)
        boxes = _upright(found.boxes.tolist(), found.txts, picture)
    writer = PageWriter()
    written: Written = []
    Layout(written).write(writer, _words(boxes, found.txts))
    places = Places(writer.page().text, written, partial(_edges_of, found, picture.size))
    # What was typed is exact, and a note's text is not in the picture at all.
    seen = "".join("".join(found.txts).split())
    missed = [line for line in page.text.splitlines() if "".join(line.split()) not in seen]
    writer.paragraph("\n".join(missed))
    return Page(writer.page().text, locate=places)


def _edges_of(found: Any, size: tuple[int, int], word: Word) -> Iterator[Edges]:
    """Where the engine saw each character of a line. Failing that, each has the whole line."""
    letters = found.word_results[word.order] if len(found.word_results) == len(found.txts) else ()
    text = "".join(word.text.split())
    boxes = [box for letter, _, box in letters for _ in letter.strip()]
    for at in inked(text):
        corners = boxes[at] if len(boxes) == len(text) else found.boxes[word.order]
        left, top, right, bottom = around(corners)
        yield left / size[0], top / size[1], right / size[0], bottom / size[1]


def _upright(boxes: list[Corners], texts: list[str], picture: Pillow.Image) -> list[Corners]:
    """The lines' boxes, turned so that the page is upright.

    The engine reads a line whichever way up it is, but gives its box as it lies in the picture.
    """
    longest = [boxes[at] for at in sorted(range(len(texts)), key=lambda at: -len(texts[at]))[:7]]
    tall = sum(math.dist(a, d) > 1.5 * math.dist(a, b) for a, b, _, d in longest)
    turns = int(tall > len(longest) / 2)  # quarter turns to the left
    inverted = 0
    for box in longest:
        line = picture.crop(around(box)).rotate(90 * turns, expand=True)
        [(angle, _)] = _engine()(line, use_det=False, use_cls=True, use_rec=False).cls_res
        inverted += angle == "180"
    for _ in range(turns + 2 * (inverted > 0.6 * len(longest))):
        boxes = [[(y, -x) for x, y in box[1:] + box[:1]] for box in boxes]
    return boxes


def _words(boxes: list[Corners], texts: list[str]) -> list[Word]:
    """Each recognised line as a `Word` for the PDF layout, with the page's tilt taken out."""
    # Paper is seldom scanned straight, and one degree moves a row's end onto the next row.
    widest = sorted(boxes, key=lambda box: box[0][0] - box[1][0])[: len(boxes) // 3 + 1]
    tilt = median(math.atan2(b[1] - a[1], b[0] - a[0]) for a, b, _, _ in widest)
    cos, sin = math.cos(tilt), math.sin(tilt)
    words = []
    for order, (box, text) in enumerate(zip(boxes, texts, strict=True)):
        xs = [x * cos + y * sin for x, y in box]
        middle = sum(y * cos - x * sin for x, y in box) / 4
        size = max(0.85 * math.dist(box[0], box[3]), 1)
        margin = min(size, max(xs) - min(xs)) / 4  # a box is looser than its text
        if text := text.strip():
            words.append(
                Word(min(xs) + margin, max(xs) - margin, middle + size / 3, size, text, order)
            )
    return words


@cache
def _engine() -> Any:
    # onnxruntime reports its use to Microsoft unless this is set before it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from rapidocr import RapidOCR

    onnxruntime.disable_telemetry_events()
    return RapidOCR(params={"Global.log_level": "error"})
