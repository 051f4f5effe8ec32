"""Accepted results in an SQLite file, so that a batch that is run again pays only for the rest.

Format 1 is one table, `results(key, occurrence, record)`. `key` is a SHA-256 of all that decides
the answer, `occurrence` tells equal prompts of one batch apart, and `record` is JSON.
"""

import asyncio
import os
import sqlite3
from collections.abc import Callable
from typing import Any

from dripstone.errors import JournalError

FORMAT_VERSION = 1
APPLICATION_ID = 0x44524950  # "DRIP"
LOCK_PATIENCE = 600.0  # seconds

_REMEDY = "give a journal, or a new file in a folder that exists and has room"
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


class Store:
    """The file. It never blocks on a lock, so that the event loop that it is used on goes on."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = path
        self._database: Any = None

    async def open(self) -> None:
        await self._patiently(self._open)

    async def count_occurrence(self, key: bytes) -> int:
        """How often this key has come before in this batch."""
        counting = (
            "INSERT INTO seen VALUES (?, 0) ON CONFLICT (key) DO UPDATE SET count = count + 1"
        )
        await self._run(counting, key)
        return int((await self._run("SELECT count FROM seen WHERE key = ?", key))[0])

    async def find(self, key: bytes, occurrence: int) -> Any:
        query = "SELECT record FROM results WHERE key = ? AND occurrence = ?"
        (record,) = await self._run(query, key, occurrence) or (None,)
        return record

    async def find_all(self, key: bytes) -> Any:
        query = "SELECT occurrence, record FROM results WHERE key = ?"
        return await self._patiently(lambda: self._database.execute(query, [key]).fetchall())

    async def remove(self, key: bytes) -> None:
        await self._run("DELETE FROM results WHERE key = ?", key)

    async def save(self, key: bytes, occurrence: int, record: str) -> None:
        await self._run("REPLACE INTO results VALUES (?, ?, ?)", key, occurrence, record)

    async def move(self, old_key: bytes, key: bytes, occurrence: int) -> None:
        moving = "UPDATE OR REPLACE results SET key = ? WHERE key = ? AND occurrence = ?"
        await self._run(moving, key, old_key, occurrence)

    def close(self) -> None:
        if self._database:
            self._database.close()

    def _open(self) -> None:
        self.close()
        if not os.path.exists(self._path):  # it will hold what the model read in the documents
            os.close(os.open(self._path, os.O_CREAT | os.O_WRONLY, 0o600))
        self._database = database = sqlite3.connect(self._path, isolation_level=None, timeout=0)
        database.text_factory = bytes  # so that a damaged record is no error until it is decoded
        questions = (
            "PRAGMA application_id",
            "PRAGMA user_version",
            "SELECT count(*) FROM sqlite_master",
        )
        database.execute("BEGIN")  # or another process could make the table between two answers
        owner, version, tables = (database.execute(each).fetchone()[0] for each in questions)
        database.execute("COMMIT")
        if not (owner or version or tables):
            database.executescript(_CREATE)
        elif owner != APPLICATION_ID:
            raise sqlite3.DatabaseError("it is another program's database")
        elif version != FORMAT_VERSION:
            raise sqlite3.DatabaseError(f"its format, {version}, needs a later Dripstone")
        database.executescript(_OPEN)

    async def _run(self, statement: str, *values: object) -> Any:
        return await self._patiently(lambda: self._database.execute(statement, values).fetchone())

    async def _patiently(self, use: Callable[[], Any]) -> Any:
        waited = 0.0
        while True:
            try:
                return use()
            except (sqlite3.Error, OSError) as error:
                is_locked = getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
                if not is_locked or waited > LOCK_PATIENCE:
                    remedy = "close the program that has it open" if is_locked else _REMEDY
                    cause = f"Cannot use {self._path} as a journal: {error}."
                    raise JournalError(cause, remedy) from error
            wait = min(0.001 + waited / 4, 0.25)
            waited += wait
            await asyncio.sleep(wait)
