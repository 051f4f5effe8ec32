"""Quantised weights, kept on disk so that only a model's first start has to make them.

Each model, quantisation and version of mistral.rs has one folder. Three rules keep it safe:

1. It is written under another name and then renamed, so a kill never leaves half of one.
2. Its writer holds a lock that the system releases if the writer dies. A second process waits,
   and then uses what the first one wrote.
3. Its manifest says which weights it was made from, and has a checksum of each file. A folder that
   does not match is written again. That covers a power cut too, so nothing needs to be synced.
"""

import errno
import hashlib
import json
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dripstone.providers.local.weights import Weights

_MANIFEST = "dripstone-manifest.json"
_BLOCK_BYTES = 1 << 20
# Of 16-bit weights, with a little to spare.
_SHARE_OF_ORIGINAL = {"Q8_0": 0.6, "Q4K": 0.35}


class KeptWeights:
    """The place in the cache for one model, which may still be empty."""

    def __init__(self, weights: Weights, version: str) -> None:
        self._weights, self._identity = weights, weights.identity
        name = re.sub(r"[^\w.-]", "_", Path(weights.origin).name, flags=re.ASCII)[:60]
        origin = hashlib.sha256(os.fsencode(weights.origin)).hexdigest()[:12]
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        root = Path(home, "dripstone", "models").absolute()
        self.folder = root / f"{name}-{origin}-{weights.quantisation}-{version}"

    def is_present(self) -> bool:
        """Whether these weights were kept. It is quick, and does not look for damage."""
        return self._manifest().get("identity") == self._identity

    def is_intact(self) -> bool:
        try:
            return self.is_present() and self._manifest().get("files") == _checksums(self.folder)
        except OSError:
            return False

    def fill(self, write: Callable[[Path], None]) -> None:
        """Have `write` put the files in an empty folder, unless another process just has.

        Raises `OSError` if the cache is unwritable or full.
        """
        from filelock import FileLock

        root, prefix = self.folder.parent, f"{self.folder.name}.partial-"
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self.folder}.lock"):
            if self.is_intact():
                return
            # A partial folder whose writer does not hold the lock was left by a kill.
            for stale in (self.folder, *root.glob(f"{prefix}*")):
                shutil.rmtree(stale, ignore_errors=True)
            self._require_room()
            partial = Path(tempfile.mkdtemp(prefix=prefix, dir=root))
            try:
                write(partial)
                manifest = {"identity": self._identity, "files": _checksums(partial)}
                (partial / _MANIFEST).write_text(json.dumps(manifest), "utf-8")
                partial.rename(self.folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)

    def _require_room(self) -> None:
        """Finding out by writing would waste a minute on every start, and fill the disk."""
        needed = self._weights.size * _SHARE_OF_ORIGINAL[self._weights.quantisation]
        if shutil.disk_usage(self.folder.parent).free < needed:
            raise OSError(errno.ENOSPC, f"They need {needed / 1e6:,.0f} MB of free space")

    def _manifest(self) -> dict[str, Any]:
        try:
            manifest = json.loads((self.folder / _MANIFEST).read_bytes())
        except OSError, ValueError:
            return {}
        return manifest if isinstance(manifest, dict) else {}


def _checksums(folder: Path) -> dict[str, list[int]]:
    """Each file's size and CRC. They guard against accidents, and a hash would slow each start."""
    sums = {}
    for path in folder.iterdir():
        if path.name != _MANIFEST and not path.name.startswith("."):  # such as .DS_Store
            checksum = 0
            with path.open("rb") as file:
                while block := file.read(_BLOCK_BYTES):
                    checksum = zlib.crc32(block, checksum)
                sums[path.name] = [file.tell(), checksum]
    return sums
