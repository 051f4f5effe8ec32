"""Reads a scan on this machine, for a model that cannot see."""

from dripstone.sources.content import Page


def text_in(page: Page) -> str:
    """All that a scanned page says, typed or not. Raises `ImportError` without the extra `ocr`."""
    raise ImportError("rapidocr")
