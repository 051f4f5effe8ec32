"""Plain text."""

from collections.abc import Iterator

from dripstone.sources.content import Page
from dripstone.sources.decoding import decode
from dripstone.sources.file import File


def read(file: File) -> Iterator[Page]:
    yield Page(decode(file.data, file.encoding, file.note).strip())
