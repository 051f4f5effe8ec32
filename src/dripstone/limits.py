"""Bounds on everything that buffers, repeats or waits."""

from dataclasses import dataclass, fields
from decimal import Decimal

from dripstone.errors import ConfigurationError, LimitError, Use

MIB = 1024 * 1024
# Pydantic reads no deeper JSON, and Python converts no longer integer.
_CEILINGS = {"max_depth": 200, "max_number_length": 4300}


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """The defaults are above what real replies need."""

    max_output_bytes: int = 8 * MIB
    """Text, reasoning and tool arguments of one model call."""
    max_tool_result_bytes: int = MIB
    """The text of one tool's result. Its media are bounded by the model's `Capabilities`."""
    max_depth: int = 128
    max_items: int = 100_000
    """Items of a list stream, and separate JSON values in one reply."""
    max_queue: int = 256
    """Events waiting for the consumer. When it is full, the reply is not read further."""
    max_line_bytes: int = 32 * MIB
    """One server-sent event, or an unstreamed body. Some events repeat the whole reply."""
    max_number_length: int = 1000
    max_whitespace: int = 8192
    """Consecutive whitespace outside strings, which is how constrained models get stuck."""
    max_total_tokens: int | None = None
    """Input and output tokens of the whole run."""
    max_cost: Decimal | float | None = None
    """Dollars for the whole run."""
    max_concurrent_parts: int = 16
    """Calls at a time for one long source. In a batch, its `concurrency` counts instead."""
    max_retries: int = 3
    """Times that one request is sent again after a transport fault."""
    first_output_timeout: float = 600
    """Seconds of silence allowed before the answer begins."""
    stall_timeout: float = 120
    """Seconds allowed between fragments of the answer."""

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            value = getattr(self, name)
            if (name, value) not in (
                ("max_total_tokens", None),
                ("max_cost", None),
                ("max_retries", 0),
            ):
                require_positive(
                    f"Limits.{name}", value, whole=name.startswith("max_") and name != "max_cost"
                )
            if name in _CEILINGS and value > _CEILINGS[name]:
                raise ConfigurationError(f"Limits.{name} can be {_CEILINGS[name]} at most.")

    def exceeded(self, name: str, what: str) -> LimitError:
        return LimitError(
            f"{what} went past Limits.{name}={getattr(self, name)}.",
            Use(f"Limits.{name}", "if that is expected, raise {}"),
            limit=name,
        )


def require_positive(name: str, value: object, *, whole: bool = False) -> None:
    if isinstance(value, bool) or not (
        (isinstance(value, int) or (isinstance(value, float | Decimal) and not whole)) and value > 0
    ):
        kind = "whole number" if whole else "number"
        raise ConfigurationError(f"{name} must be a {kind} above 0, not {value!r}.")
