"""Accepted results in an SQLite file, so that a batch that is run again pays only for the rest.

Format 1 is one table, `results(key, occurrence, record)`. `key` is a SHA-256 of all that decides
the answer, `occurrence` tells equal prompts of one batch apart, and `record` is JSON.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from dripstone.errors import ConfigurationError

FORMAT_VERSION = 1
APPLICATION_ID = 0x44524950  # "DRIP"

_CREATE = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS results (
        key BLOB NOT NULL, occurrence INTEGER NOT NULL, record TEXT NOT NULL,
        PRIMARY KEY (key, occurrence));
    PRAGMA application_id = {APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""
# A commit to the log survives a kill without waiting for the disk. Small caches keep memory flat.
_OPEN = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA cache_size = -512;
    CREATE TEMP TABLE seen (key BLOB PRIMARY KEY, count INTEGER) WITHOUT ROWID;
    PRAGMA temp.cache_size = -512;
    PRAGMA temp.journal_mode = OFF;
"""


class Journal:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = path
        with self._explained():
            self._database = sqlite3.connect(path, isolation_level=None, timeout=30)
            try:
                self._check_format()
                self._database.executescript(_OPEN)
            except BaseException:
                self.close()
                raise

    def _check_format(self) -> None:
        questions = (
            "PRAGMA application_id",
            "PRAGMA user_version",
            "SELECT count(*) FROM sqlite_master",
        )
        owner, version, tables = (self._database.execute(each).fetchone()[0] for each in questions)
        if not (owner or version or tables):
            self._database.executescript(_CREATE)
        elif owner != APPLICATION_ID:
            raise sqlite3.DatabaseError("it is another program's database")
        elif version != FORMAT_VERSION:
            raise sqlite3.DatabaseError(f"its format, {version}, needs a later Dripstone")

    def find(self, key: bytes) -> tuple[int, str | None]:
        """Which occurrence of this key in the batch this is, and its record if there is one."""
        run = self._database.execute
        with self._explained():
            (occurrence,) = run("SELECT count FROM seen WHERE key = ?", (key,)).fetchone() or (0,)
            run("REPLACE INTO seen VALUES (?, ?)", (key, occurrence + 1))
            query = "SELECT record FROM results WHERE key = ? AND occurrence = ?"
            (record,) = run(query, (key, occurrence)).fetchone() or (None,)
        return occurrence, record

    def save(self, key: bytes, occurrence: int, record: str) -> None:
        with self._explained():
            self._database.execute(
                "REPLACE INTO results VALUES (?, ?, ?)", (key, occurrence, record)
            )

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise ConfigurationError(
                f"Cannot use {self._path} as a journal: {error}. Give a journal, or a new file in "
                "a folder that exists and has room."
            ) from error
