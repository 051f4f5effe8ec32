"""What a batch may spend, over all of its models, and the end of the batch when it has."""

import asyncio
from decimal import Decimal

from dripstone.attempts import Usage
from dripstone.batch.options import MapOptions
from dripstone.errors import DripstoneError, LimitError, Use
from dripstone.prices import dollars


class Budget:
    def __init__(self, options: MapOptions) -> None:
        self.doom: DripstoneError | None = None
        """Why no further request can be made, whether for the budget or for any other reason."""
        self._most_tokens, most_cost = options.get("max_total_tokens"), options.get("max_cost")
        self._most_cost = None if most_cost is None else Decimal(str(most_cost))
        self._tokens = self._reserved = self._under_way = 0
        self._cost = Decimal()
        self._dearest: Decimal | None = None  # of the requests so far
        self._settled = asyncio.Event()

    async def wait_for_room(self, expected: int | None) -> None:
        """Near the end, and until a request's size is known, requests go one at a time."""
        while self._under_way and self._might_overspend(expected):
            self._settled.clear()
            await self._settled.wait()
        if self._most_tokens is not None and self._tokens >= self._most_tokens:
            self._end("max_total_tokens", f"{self._tokens} tokens", str(self._most_tokens))
        elif self._most_cost is not None and self._cost >= self._most_cost:
            self._end("max_cost", dollars(self._cost), dollars(self._most_cost))

    def reserve(self, tokens: int) -> None:
        self._reserved += tokens
        self._under_way += 1

    def release(self, tokens: int) -> None:
        self._reserved -= tokens
        self._under_way -= 1
        self._settled.set()

    def spend(self, usage: Usage, tokens: int) -> None:
        """`tokens` is an estimate where the usage was not reported."""
        self._tokens += tokens
        if self._most_cost is not None and tokens:
            cost = usage.cost if usage.total else self._dearest
            if cost is not None:
                self._cost, self._dearest = self._cost + cost, max(cost, self._dearest or cost)

    def _might_overspend(self, expected: int | None) -> bool:
        if self._most_tokens is not None and (
            expected is None or self._tokens + self._reserved + expected > self._most_tokens
        ):
            return True
        return self._most_cost is not None and (
            self._dearest is None
            or self._cost + self._dearest * (self._under_way + 1) > self._most_cost
        )

    def _end(self, limit: str, used: str, most: str) -> None:
        cause = f"The batch has used {used}, and its budget is {most}."
        self.doom = self.doom or LimitError(cause, Use(limit), limit=limit)
