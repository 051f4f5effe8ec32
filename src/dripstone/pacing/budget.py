"""What a batch may spend, over all of its models, and the end of the batch when it has."""

import asyncio
import copy
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from dripstone.attempts import Usage
from dripstone.errors import DripstoneError, LimitError, Use
from dripstone.prices import dollars


class Budget:
    def __init__(self, options: Mapping[str, Any], spender: str = "batch") -> None:
        self._spender = spender
        self.doom: DripstoneError | None = None
        """Why no further request can be made, whether for the budget or for any other reason."""
        self.endings: list[DripstoneError] = []
        self._most_tokens, most_cost = options.get("max_total_tokens"), options.get("max_cost")
        self._most_cost = None if most_cost is None else Decimal(str(most_cost))
        self._tokens = self._reserved_tokens = self._under_way = 0
        self._cost = self._reserved_cost = Decimal()
        self._settled = asyncio.Event()

    def ending(self) -> DripstoneError:
        """A copy of the doom for one run, which adds its own attempts and usage to it."""
        assert self.doom is not None
        self.endings.append(copy.copy(self.doom))
        return self.endings[-1]

    def cost_of(self, usage: Usage) -> Decimal:
        """Zero if cost is not limited, so that the price list need not be loaded."""
        return (self._most_cost is not None and usage.cost) or Decimal()

    async def wait_for_room(self, tokens: int, cost: Decimal, is_size_known: bool) -> None:
        """Near the end, and until a request's size is known, requests go one at a time."""
        while self._under_way and self._might_overspend(tokens, cost, is_size_known):
            self._settled.clear()
            await self._settled.wait()
        if self._most_tokens is not None and self._tokens >= self._most_tokens:
            self._end("max_total_tokens", f"{self._tokens} tokens", str(self._most_tokens))
        elif self._most_cost is not None and self._cost >= self._most_cost:
            self._end("max_cost", dollars(self._cost), dollars(self._most_cost))

    def reserve(self, tokens: int, cost: Decimal) -> None:
        self._reserved_tokens += tokens
        self._reserved_cost += cost
        self._under_way += 1

    def release(self, tokens: int, cost: Decimal) -> None:
        self._reserved_tokens -= tokens
        self._reserved_cost -= cost
        self._under_way -= 1
        self._settled.set()

    def spend(self, usage: Usage, tokens: int) -> None:
        """Both are estimates where the usage was not reported."""
        self._tokens += tokens
        self._cost += self.cost_of(usage)

    def _might_overspend(self, tokens: int, cost: Decimal, is_size_known: bool) -> bool:
        needs = (
            (self._tokens + self._reserved_tokens + tokens, self._most_tokens),
            (self._cost + self._reserved_cost + cost, self._most_cost),
        )
        return any(most is not None and (not is_size_known or need > most) for need, most in needs)

    def _end(self, limit: str, used: str, most: str) -> None:
        cause = f"The {self._spender} has used {used}, and its budget is {most}."
        self.doom = self.doom or LimitError(cause, Use(limit), limit=limit)
