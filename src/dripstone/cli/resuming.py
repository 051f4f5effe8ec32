"""The journal that a command keeps of its documents and parts, so that no paid work is lost.

Each command has its own, so that one that finishes cannot delete the work of one that has not.
But mending a failure often changes the command: a bad file drops out of `*.txt`, or the output
moves to a disk with room. So a command begins by copying in the results of its relatives: the
unfinished commands that put the same question to the same model from the same folder. Copying can
give no wrong record, because a result is found only by its document and all that was asked of it.
"""

import hashlib
import json
import os
import sqlite3
from argparse import Namespace
from contextlib import closing, suppress
from pathlib import Path

from dripstone.cli.exits import FileError
from dripstone.cli.inputs import STDIN
from dripstone.journal.parts import parts_key
from dripstone.providers.vendors import VENDORS


class CommandJournal:
    """The journal of a command that names none. It is deleted once the output is safe on disk.

    Its file is `QUESTION-COMMAND.journal`, from two digests. Relatives share the first.
    """

    def __init__(self, arguments: Namespace, inputs: list[str]) -> None:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "dripstone")
        asking = [arguments.model, arguments.base_url, arguments.prompt, arguments.many]
        question = _digest([os.getcwd(), arguments.schema, *asking])
        vendor = VENDORS.get(arguments.model.partition("/")[0])
        address = vendor and os.environ.get(vendor.url_variable)
        # Nothing says whether two runs were piped the same text, so each counts as a new command.
        piped = os.urandom(8).hex() if STDIN in inputs else None
        reading = [inputs, piped, arguments.column, arguments.header_row]
        reading += [arguments.pages and arguments.pages.ranges, arguments.merge_on]
        command = _digest([*reading, arguments.output, address, arguments.temperature])
        self.path = folder / f"{question}-{command}.journal"
        # Release 0.1.0 kept one journal for all commands with the same files.
        old_name = _digest([os.getcwd(), inputs, arguments.schema, arguments.output])
        self._relatives: list[Path] = []
        with suppress(OSError):  # `create` reports a folder that cannot be used
            found = {*folder.glob(f"{question}-*.journal"), *folder.glob(f"{old_name}.journal")}
            self._relatives = sorted(found - {self.path})

    @property
    def may_resume_parts(self) -> bool:
        """Whether this command has been left unfinished, or a relative has within a document."""
        return os.path.exists(self.path) or any(map(holds_parts, self._relatives))

    def create(self) -> Path:
        """Make the journal's folder, copy in the relatives' results, and return its path."""
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise FileError(
                f"Cannot keep a journal in {self.path.parent}: {error.strerror}.",
                "name a file with --journal",
                "set XDG_CACHE_HOME",
            ) from error
        for relative in self._relatives:
            with suppress(sqlite3.Error):  # what cannot be read is asked for again
                self._copy_from(relative)
        return self.path

    def _copy_from(self, relative: Path) -> None:
        self.path.touch(0o600)
        with _opened(self.path) as own:
            if own.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                own.execute("ATTACH ? AS relative", [_uri(relative)])
                own.execute("INSERT OR IGNORE INTO results SELECT * FROM relative.results")
            else:
                with _opened(relative) as other:
                    other.backup(own)

    def delete(self, documents: int) -> None:
        """Delete it, and any relative that it has made useless. `documents` is how many were
        written."""
        for relative in self._relatives:
            with suppress(sqlite3.Error):
                if self._supersedes(relative, documents):
                    _unlink(relative)
        _unlink(self.path)

    def delete_if_empty(self) -> bool:
        """Returns whether it was empty."""
        if is_empty := not _has_row(self.path, "SELECT 1 FROM results", if_unreadable=True):
            _unlink(self.path)
        return is_empty

    def _supersedes(self, relative: Path, documents: int) -> bool:
        """Whether all its results are in this journal, and all of those reached the output."""
        with _opened(self.path) as own:
            own.execute("ATTACH ? AS relative", [_uri(relative)])
            own.create_function("parts_key", 2, parts_key)
            # The parts of a document are of no more use once its result is here.
            useful = "WHERE key NOT IN (SELECT parts_key(key, occurrence) FROM main.results)"
            places = "SELECT key, occurrence FROM"
            only_there = f"{places} relative.results {useful} EXCEPT {places} main.results"
            if own.execute(only_there).fetchall():
                return False
            (stored,) = own.execute(f"SELECT count(*) FROM main.results {useful}").fetchone()
        # SQLite removes its log when the last user leaves, so a log shows a run that is under way.
        return stored == documents and not os.path.exists(f"{relative}-wal")


def how_to_go_on(finished: str, journal: Path, rerun_may_help: bool) -> str:
    kept = f"Finished {finished} are kept in {journal}"
    if rerun_may_help:
        return f"{kept}. Run the same command again to resume."
    return f"{kept}. Once the cause is mended, they will not be paid for twice."


def holds_parts(journal: Path) -> bool:
    """Whether a journal has finished parts of an unfinished document. Only those have a label."""
    labelled = "json_valid(record) AND json_extract(record, '$.label') IS NOT NULL"
    return _has_row(journal, f"SELECT 1 FROM results WHERE {labelled}", if_unreadable=False)


def _has_row(journal: Path, query: str, if_unreadable: bool) -> bool:
    try:
        with _opened(journal) as database:
            return database.execute(query).fetchone() is not None
    except sqlite3.Error:
        return if_unreadable and journal.exists()


def _digest(identity: object) -> str:
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]


def _uri(path: Path) -> str:
    """A URI with which SQLite does not create the file, in case another run just deleted it."""
    return f"{path.absolute().as_uri()}?mode=rw"


def _opened(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(_uri(path), uri=True, isolation_level=None))


def _unlink(path: Path) -> None:
    for ending in ("", "-wal", "-shm"):
        Path(f"{path}{ending}").unlink(missing_ok=True)
