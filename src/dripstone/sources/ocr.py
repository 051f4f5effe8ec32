"""Reads a scan on this machine, for a model that cannot see."""

import io
import math
import os
import threading
from functools import cache
from statistics import median
from typing import Any

from dripstone.sources.content import Page, PageWriter
from dripstone.sources.pdf.layout import Layout
from dripstone.sources.pdf.lines import Word

_LOCK = threading.Lock()  # the engine keeps state between its steps, and uses every core anyway


def text_in(page: Page) -> str:
    """All that a scanned page says, typed or not. Raises `ImportError` without the extra `ocr`."""
    from PIL import Image as Pillow

    from dripstone.sources.picture import flattened

    assert page.scan is not None
    with _LOCK:
        engine = _engine()
        found = engine(flattened(Pillow.open(io.BytesIO(page.scan().data))).convert("RGB"))
    if not found.txts:
        return page.text
    writer = PageWriter()
    Layout().write(writer, _words(found.boxes.tolist(), found.txts))
    # What was typed is exact, and a note's text is not in the picture at all.
    seen = "".join("".join(found.txts).split())
    missed = [line for line in page.text.splitlines() if "".join(line.split()) not in seen]
    writer.paragraph("\n".join(missed))
    return writer.page().text


def _words(boxes: list[list[list[float]]], texts: list[str]) -> list[Word]:
    """Each box has four corners, clockwise from the top left."""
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
