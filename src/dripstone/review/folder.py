"""A review's files: `index.html`, and one folder beside it for all the rest.

A page opened from a disk may not fetch JSON, but it may load scripts. So each piece of data is a
script that calls one of the page's functions.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dripstone.errors import ConfigurationError
from dripstone.media import Image

_STATIC = Path(__file__).with_name("static")
_SIGNATURE = b"Written by Dripstone's review"
_GENERATED = re.compile(r"list\.js|document-\d+\.js|page-\d+\.(jpeg|png|gif|webp)").fullmatch


class Folder:
    """Replaces an earlier review, which is known by its signature, and never any other file."""

    def __init__(self, path: Path) -> None:
        self.index, self._files = path / "index.html", path / "review-files"
        self._pictures = 0
        with self._writing():
            for ours, signed in (self.index, self.index), (self._files, self._files / "review.css"):
                if ours.is_symlink() or (ours.exists() and not _is_signed(signed)):
                    raise ConfigurationError(
                        f"{ours} is not part of a review, and would be overwritten.",
                        "choose another folder",
                        "move it away",
                    )
            self._files.mkdir(parents=True, exist_ok=True)
            for static in _STATIC.iterdir():
                copy = self.index if static.name == self.index.name else self._files / static.name
                copy.unlink(missing_ok=True)  # writing through a link would change another file
                copy.write_bytes(static.read_bytes())
            for earlier in [*self._files.iterdir()]:
                if _GENERATED(earlier.name):
                    earlier.unlink()

    def add_picture(self, picture: Image) -> str:
        """Returns its address, as the page needs it."""
        self._pictures += 1
        name = f"page-{self._pictures}.{picture.media_type.removeprefix('image/')}"
        with self._writing():
            (self._files / name).write_bytes(picture.data)
        return f"{self._files.name}/{name}"

    def add_document(self, number: int, document: dict[str, Any]) -> None:
        self.call("loaded", number, document, file=f"document-{number}.js")

    def call(self, function: str, *arguments: Any, file: str = "list.js") -> None:
        """Append a call of one of the page's functions to a script.

        Since nothing is rewritten, a run that is stopped leaves a working page of what it finished.
        """
        # Escaping all but ASCII also covers U+2028 and lone surrogates.
        written = json.dumps(arguments, separators=(",", ":"))[1:-1]
        with self._writing(), open(self._files / file, "a", encoding="ascii") as script:
            script.write(f"{function}({written});\n")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = f"The review cannot be written to {self.index.parent}: {error.strerror}."
            raise ConfigurationError(cause, "choose another folder") from error


def is_review(path: Path) -> bool:
    """Whether it is a review's page, or the folder beside it."""
    signed = {"index.html": path, "review-files": path / "review.css"}.get(path.name)
    return signed is not None and os.access(signed, os.R_OK) and _is_signed(signed)


def _is_signed(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return _SIGNATURE in file.read(100)
