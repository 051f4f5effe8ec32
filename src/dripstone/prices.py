"""What tokens cost. The price list is large, so it is loaded only when a cost is first read."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import ROUND_DOWN, Context, Decimal
from typing import NamedTuple

MILLION = 1_000_000
LOWEST_TIER = 32_000  # no list charges more for a prompt of up to this many tokens
HALF_HOUR = 1800  # some prices change with the time of day

_ROUNDING_DOWN = Context(rounding=ROUND_DOWN, prec=20)


@dataclass(frozen=True, slots=True, kw_only=True)
class Prices:
    """Your own prices, in dollars for a million tokens. Those for the cache default to `input`."""

    input: Decimal | float
    output: Decimal | float
    cache_read: Decimal | float | None = None
    cache_write: Decimal | float | None = None


class Listed(NamedTuple):
    """A model's entry in the `genai-prices` package."""

    provider: str
    model: str
    service_tier: str | None = None


type Pricing = Prices | Listed


class Tokens(NamedTuple):
    calls: int
    input: int
    output: int
    cache_read: int
    cache_write: int
    reasoning: int


type Charges = tuple[tuple[tuple[Pricing, int, int], Tokens], ...]
"""Calls that are charged at the same rates are summed, so a long batch has few entries. They
share a pricing, a band of prompt sizes, and a half hour."""


def charge(pricing: Pricing, tokens: Tokens) -> Charges:
    band = -(-max(tokens.input, LOWEST_TIER) // 1000)
    return (((pricing, band, int(time.time()) // HALF_HOUR), tokens),)


def combined(first: Charges, second: Charges) -> Charges:
    if not (first and second):
        return first or second
    totals = dict(first)
    for rates, tokens in second:
        known = totals.get(rates)
        totals[rates] = Tokens(*map(int.__add__, known, tokens)) if known else tokens
    return tuple(totals.items())


def cost_of(charges: Charges) -> Decimal | None:
    """None if any of the prices is unknown."""
    costs = [
        _own(pricing, tokens) if isinstance(pricing, Prices) else _listed(pricing, tokens, period)
        for (pricing, _, period), tokens in charges
    ]
    return None if None in costs else _tidy(filter(None, costs))


def is_known(pricing: Pricing | None) -> bool:
    return pricing is not None and cost_of(charge(pricing, Tokens(1, 1, 1, 0, 0, 0))) is not None


def _own(prices: Prices, tokens: Tokens) -> Decimal:
    uncached = tokens.input - tokens.cache_read - tokens.cache_write
    parts = (
        (uncached, prices.input),
        (tokens.output, prices.output),
        (tokens.cache_read, prices.input if prices.cache_read is None else prices.cache_read),
        (tokens.cache_write, prices.input if prices.cache_write is None else prices.cache_write),
    )
    return sum((count * Decimal(str(price)) for count, price in parts), Decimal()) / MILLION


def _listed(listed: Listed, tokens: Tokens, period: int) -> Decimal | None:
    import genai_prices

    # The list prices one call, by the size of its prompt. So it is given the average one.
    def each(count: int) -> Decimal:
        return _ROUNDING_DOWN.divide(count, tokens.calls)

    cached = each(tokens.cache_read) + each(tokens.cache_write)
    usage = genai_prices.Usage(
        input_tokens=max(each(tokens.input), cached),
        output_tokens=each(max(tokens.output, tokens.reasoning)),
        cache_read_tokens=each(tokens.cache_read),
        cache_write_tokens=each(tokens.cache_write),
        output_reasoning_tokens=each(tokens.reasoning),
    )
    try:
        priced = genai_prices.calc_price(
            usage,
            listed.model,
            provider_id=listed.provider,
            genai_request_timestamp=datetime.fromtimestamp(period * HALF_HOUR, UTC),
            price_context={"service_tier": listed.service_tier} if listed.service_tier else None,
        )
    except LookupError:
        return None
    is_free = listed.model.endswith(":free")
    # An entry with no prices for tokens would otherwise read as free.
    return priced.total_price * tokens.calls if priced.model_price.input_mtok or is_free else None


def _tidy(costs: Iterable[Decimal]) -> Decimal:
    """The sum, without the rounding of the averages or any trailing zeros."""
    total = sum(costs, Decimal()).quantize(Decimal("1e-12")).normalize()
    return Decimal(f"{total:f}")


def dollars(cost: Decimal) -> str:
    """For people: cents, or two figures of a smaller amount."""
    return f"${cost:,.{max(2, 1 - cost.adjusted()) if cost else 2}f}"
