"""The keywords of `Agent.map`."""

import os
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, TypedDict

from dripstone.batch.outcomes import Progress
from dripstone.limits import require_positive
from dripstone.messages import Message

MAX_OUTAGE = 600  # seconds


class MapOptions(TypedDict, total=False):
    concurrency: int
    journal: str | os.PathLike[str] | None
    journal_key: str | None
    ordered: bool
    max_outage: float
    progress: bool | Callable[[Progress], object]
    requests_per_minute: float | None
    tokens_per_minute: float | None
    max_total_tokens: int | None
    max_cost: Decimal | float | None
    merge_on: str | Sequence[str] | None
    deps: Any
    history: Sequence[Message] | None
    """It comes before each prompt."""
    timeout: float | None
    """For each prompt."""
    output_model_context: Any


def with_defaults(given: MapOptions) -> MapOptions:
    """The options, checked. Those that are still missing default to None."""
    if unknown := given.keys() - MapOptions.__annotations__.keys():
        raise TypeError(f"map() got an unexpected keyword argument {min(unknown)!r}")
    options: MapOptions = {"concurrency": 8, "ordered": True, "progress": False}
    options = {**options, "max_outage": MAX_OUTAGE, **given}
    require_positive("concurrency", options["concurrency"], whole=True)
    require_positive("max_outage", options["max_outage"])
    for name in ("requests_per_minute", "tokens_per_minute", "max_total_tokens", "max_cost"):
        if options.get(name) is not None:
            require_positive(name, options.get(name))
    return options
