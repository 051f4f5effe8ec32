"""A file that is being read, with the limits that it shares with its attachments.

A format is a module of this package with one function, `read(file: File) -> Iterator[Page]`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module

from dripstone.errors import DripstoneError, PromptError, Use
from dripstone.limits import MIB
from dripstone.sources.content import Page
from dripstone.sources.formats import format_of

MAX_FILE_BYTES = 100 * MIB
MAX_UNPACKED_BYTES = 500 * MIB
MAX_TEXT_LENGTH = 100 * MIB
MAX_PAGES = 10_000
MAX_NESTING = 8


@dataclass
class Tally:
    """What a file and its attachments have used so far, and what the user should know of it."""

    unpacked: int = 0
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class File:
    data: bytes
    name: str
    encoding: str | None = None
    depth: int = 0
    """How many mails it is inside."""
    tally: Tally = field(default_factory=Tally)

    def pages(self) -> Iterator[Page]:
        """Raises `PromptError`, whatever is wrong with the file."""
        count = length = 0
        label = ""
        try:
            reader = import_module(f"dripstone.sources.{format_of(self.data, self.name)}")
            for count, page in enumerate(reader.read(self), 1):
                length, label = length + len(page.text), page.label
                self.require_pages(count)
                self.require_length(length)
                yield page
        except PromptError as error:
            if error.cause.startswith(self.name):
                raise
            raise self.error(error.cause, *error.remedies) from None
        except KeyboardInterrupt, SystemExit, GeneratorExit:
            raise
        except BaseException as error:  # damage raises errors of every kind, even a panic in Rust
            raise self._damaged(error, f"after {label}" if label else "") from error

    def attached(self, name: str, data: bytes) -> File:
        """A file inside this one, which shares its limits and its notes."""
        if self.depth >= MAX_NESTING:
            raise self.error(f"It is nested more than {MAX_NESTING} deep.", "save the inner file")
        self.count_unpacked(len(data))
        return replace(
            self,
            data=data,
            name=f"{self.name}, attachment {name}",
            encoding=None,
            depth=self.depth + 1,
        )

    def count_unpacked(self, size: int) -> None:
        self.tally.unpacked += size
        if self.tally.unpacked > MAX_UNPACKED_BYTES:
            raise self.error(f"It unpacks to over {MAX_UNPACKED_BYTES // MIB} MiB.", "split it")

    def require_pages(self, count: int) -> None:
        if count > MAX_PAGES:
            raise self.error(f"It has over {MAX_PAGES:,} pages.", "split it")

    def require_length(self, length: int) -> None:
        if length > MAX_TEXT_LENGTH:
            raise self.error(f"It has over {MAX_TEXT_LENGTH:,} characters.", "split it")

    def note(self, text: str) -> None:
        self.tally.notes.append(f"{self.name}: {text}")

    @contextmanager
    def reporting_damage(self, where: str = "") -> Iterator[None]:
        """Around a library's work on this file, since damage raises errors of every kind."""
        try:
            yield
        except DripstoneError:
            raise
        except Exception as error:
            raise self._damaged(error, where) from error

    def _damaged(self, error: BaseException, where: str) -> PromptError:
        """The error to raise for one that a library raised while it read this file."""
        cause = f"It is damaged ({type(error).__name__}: {str(error)[:200]})."
        return self.error(cause, "save it again", where=where)

    def error(self, cause: str, *remedies: str | Use, where: str = "") -> PromptError:
        """An error that names this file. `where` is a page's label."""
        return PromptError(f"{self.name}{where and ', '}{where}: {cause}", *remedies)
