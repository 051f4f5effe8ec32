"""The journal that a run of many documents keeps, so that no interruption loses paid work."""

import hashlib
import json
import os
import sqlite3
from argparse import Namespace
from contextlib import closing, suppress
from pathlib import Path


class OwnJournal:
    """One for each command. It is deleted once all of that command's records are safe."""

    def __init__(self, arguments: Namespace, inputs: list[str]) -> None:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "dripstone")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        files = [os.getcwd(), inputs, arguments.schema, arguments.output]
        asking = [arguments.model, arguments.base_url, arguments.prompt, arguments.many]
        self.path = folder / _name([*files, *asking, arguments.column])
        # Release 0.1.0 kept one journal for all commands with the same files. It is copied, since
        # some of its results may be another command's.
        self._shared = folder / _name(files)
        if self._shared.exists() and not self.path.exists():
            self.path.touch(0o600)
            with suppress(sqlite3.Error), _opened(self._shared) as old, _opened(self.path) as new:
                old.backup(new)

    def delete(self, reused: int) -> None:
        """`reused` is how many results the run took from it."""
        _unlink(self.path)
        if self._shared.exists():
            with suppress(sqlite3.Error), _opened(self._shared) as old:
                if old.execute("SELECT count(*) FROM results").fetchone()[0] <= reused:
                    _unlink(self._shared)


def _name(identity: object) -> str:
    return f"{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]}.journal"


def _opened(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(path))


def _unlink(path: Path) -> None:
    for ending in ("", "-wal", "-shm"):
        Path(f"{path}{ending}").unlink(missing_ok=True)
