"""The record of each model call: what it cost, what was wrong, and what it changed."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

from dripstone.prices import Charges, Pricing, Tokens, charge, combined, cost_of, dollars

Path = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Usage:
    """Token counts. Input includes cached tokens, and output includes reasoning tokens."""

    input_tokens: int = 0
    output_tokens: int = 0
    unreported: bool = False
    """Whether a call ended without its counts, so that the true cost is higher."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    charges: Charges = field(default=(), repr=False, compare=False)
    """What `cost` is worked out from."""

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost(self) -> Decimal | None:
        """In dollars. None if a price is unknown, or no call reported its tokens."""
        charged = sum(tokens.input + tokens.output for _, tokens in self.charges)
        if charged < self.total or (self.unreported and not self.total):
            return None
        return cost_of(self.charges)

    def at(self, pricing: Pricing | None) -> Usage:
        """The usage of one call, charged at these prices."""
        if pricing is None or not self.total:
            return self
        counts = self.input_tokens, self.output_tokens
        parts = self.cache_read_tokens, self.cache_write_tokens, self.reasoning_tokens
        return Usage(*counts, self.unreported, *parts, charge(pricing, Tokens(1, *counts, *parts)))

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.unreported or other.unreported,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
            combined(self.charges, other.charges),
        )


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: str = "{}"
    """JSON text, as the model wrote it."""
    id: str = ""


@dataclass(frozen=True, slots=True)
class Replay:
    """A turn in the provider's own form, with reasoning and signatures that must go back."""

    origin: str
    """The protocol and model that wrote it. No other is sent it."""
    data: Any


@dataclass(frozen=True, slots=True)
class Problem:
    """One reason why an answer was rejected. An empty path means the answer as a whole."""

    path: Path
    message: str

    def __str__(self) -> str:
        return f"{dotted(self.path)}: {self.message}" if self.path else self.message


@dataclass(frozen=True, slots=True)
class Repair:
    """One change that the model made to its earlier answer. Values are JSON data."""

    kind: Literal["replaced", "added", "withdrawn"]
    path: Path
    before: Any
    after: Any


@dataclass(frozen=True, slots=True)
class Attempt:
    """One model call."""

    number: int
    text: str
    usage: Usage
    errors: tuple[Problem, ...] = ()
    repairs: tuple[Repair, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    model: str = ""
    """The model string of the agent, or of the fallback, that answered."""


def spent(usage: Usage) -> str:
    """For people: the tokens, and their cost if it is known."""
    cost = usage.cost
    return f"{usage.total:,} tokens used" + ("" if cost is None else f", for {dollars(cost)}")


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length] + "…"
