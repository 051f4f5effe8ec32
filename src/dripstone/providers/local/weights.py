"""Where a model's original weights are, and what tells them from any others."""

import gc
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_PATTERNS = ["*.json", "*.safetensors", "*.jinja"]
_SMALL_MODEL_BYTES = 1_500_000_000  # smaller models lose too much at four bits
_LONGEST_WAIT = 86_400  # seconds


@dataclass(frozen=True)
class Weights:
    origin: str
    """The Hugging Face id, or the folder's absolute path."""
    folder: Path

    @property
    def files(self) -> list[Path]:
        found = (file for pattern in _PATTERNS for file in self.folder.glob(pattern))
        return sorted(file for file in found if file.is_file())

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.files if file.suffix == ".safetensors")

    @property
    def quantisation(self) -> str:
        return "Q8_0" if self.size < _SMALL_MODEL_BYTES else "Q4K"

    @property
    def is_bfloat16(self) -> bool:
        config = json.loads((self.folder / "config.json").read_bytes())
        return "bfloat16" in (config.get("dtype"), config.get("torch_dtype"))

    @property
    def identity(self) -> str:
        """Changes when any file does, without the cost of reading gigabytes.

        Hugging Face's files are links to files named for the hash of their content.
        """
        return "\n".join(
            f"{file.name} {file.resolve().name} {file.stat().st_size} {file.stat().st_mtime_ns}"
            for file in self.files
        )


def on_disk(model: str) -> Weights | None:
    """Found without the network. A download that was interrupted may have left only a part."""
    if (folder := Path(model).expanduser()).is_dir():
        return Weights(str(folder.resolve()), folder.resolve())
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(model, "config.json")
    return Weights(model, Path(config).parent) if isinstance(config, str) else None


def fetch(model: str) -> Weights:
    """The whole model, downloading whatever is missing."""
    if Path(model).expanduser().is_dir() and (weights := on_disk(model)):
        return weights
    from huggingface_hub import constants, snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class Bar(tqdm):
        """Drawn only on a terminal, for a download that takes a while, and then cleared."""

        def __init__(self, *args: Any, **options: Any) -> None:
            options |= {"disable": None, "delay": 0.5, "leave": False}
            super().__init__(*args, **options)  # type: ignore[no-untyped-call]

    # Some mirrors have their users set this to decades, which overflows the hub's HTTP client.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    fetched = snapshot_download(
        model, allow_patterns=_PATTERNS, ignore_patterns=["*/*"], tqdm_class=Bar
    )
    gc.collect()  # the hub leaves its bars open until they are collected
    return Weights(model, Path(fetched))
