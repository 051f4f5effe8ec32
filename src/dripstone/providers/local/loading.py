"""Starts a model in the quickest way that works: from kept weights, or else by quantising."""

import logging
import shutil
from functools import partial
from importlib import metadata
from pathlib import Path

from dripstone.errors import ConfigurationError
from dripstone.providers.local.cache import KeptWeights
from dripstone.providers.local.weights import Weights, fetch, on_disk
from dripstone.providers.local.worker import Worker, WorkerDied, WorkerError

log = logging.getLogger("dripstone")


def load(model: str) -> Worker:
    try:
        return _load(model)
    except ImportError as error:
        raise ConfigurationError(
            'local/ needs the extra "local".', 'in a clone of Dripstone, run pip install ".[local]"'
        ) from error
    except WorkerDied as error:
        raise ConfigurationError(
            f"Cannot load {model!r}: {error}", "free some memory", "use a smaller model"
        ) from error
    except Exception as error:
        raise ConfigurationError(
            f"Cannot load {model!r}: {error}",
            "after local/, give a Hugging Face model id such as "
            "HuggingFaceTB/SmolLM2-360M-Instruct",
            "a folder with safetensors weights",
        ) from error


def _load(model: str) -> Worker:
    version = _version()
    if (weights := on_disk(model)) and (worker := _from_kept(KeptWeights(weights, version))):
        return worker
    weights = fetch(model)
    if not weights.size:
        raise FileNotFoundError("it has no .safetensors file.")
    kept = KeptWeights(weights, version)
    problem: object = "mistral.rs cannot read them back"
    try:
        kept.fill(partial(_write, weights))
        if worker := _from_kept(kept):
            return worker
    except (OSError, WorkerError) as error:
        problem = error
    worker = Worker({"model_id": str(weights.folder)}, weights.quantisation)
    worker.wait_until_loaded()
    # Only now is it clear that the fault was the cache's, and not the model's.
    log.warning(
        "The quantised weights cannot be kept in %s, so every start will be slow: %s",
        kept.folder.parent,
        problem,
    )
    return worker


def _version() -> str:
    try:
        return metadata.version("mistralrs")
    except metadata.PackageNotFoundError:
        # A build for a GPU may be installed under another name.
        return metadata.version(
            metadata.packages_distributions().get("mistralrs", ["mistralrs"])[0]
        )


def _from_kept(kept: KeptWeights) -> Worker | None:
    if not kept.is_present():
        return None
    shards = sorted(file.name for file in kept.folder.glob("*.uqff"))
    worker = Worker({"model_id": str(kept.folder), "from_uqff": shards})
    # The files are checked while they load, so that the check adds little to the wait.
    if not kept.is_intact():
        worker.kill()
        log.warning("The quantised weights in %s are damaged. Making them again.", kept.folder)
        return None
    try:
        worker.wait_until_loaded()
    except WorkerError:
        return None
    return worker


def _write(weights: Weights, folder: Path) -> None:
    log.info("Quantising %s to %s", weights.origin, weights.quantisation)
    files = {"model_id": str(weights.folder), "write_uqff": str(folder / "weights.uqff")}
    if weights.is_bfloat16:
        # On a CPU the writer would first widen all of the weights to 32 bits. Without that it
        # needs a third less memory, and writes the same numbers.
        files["dtype"] = "BF16"
    writer = Worker(files, weights.quantisation)
    writer.wait_until_loaded()
    # It holds several times the memory that the model needs, so it is not used for replies.
    writer.kill()
    # The folder has to load by itself, with the same tokenizer and chat template as the original.
    for file in weights.files:
        if ".safetensors" not in file.suffixes and not (folder / file.name).exists():
            shutil.copyfile(file, folder / file.name)
