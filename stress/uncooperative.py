"""Runs against an uncooperative model: python -m stress.uncooperative [FROM TO | --show SEED]

Each must end with the true value or an error. A run counts under each kind of fault that it has.
"""

import asyncio
import sys
from collections import Counter, defaultdict

from tests.uncooperative.trial import Trial

OUTCOMES = ("true", "error", "false", "skipped")


async def main(start=0, stop=20_000):
    counts, false = defaultdict(Counter), []
    for seed in range(start, stop):
        trial = await Trial(seed).run()
        for name in ("all", *trial.names):
            counts[name][trial.outcome] += 1
        if trial.outcome == "false":
            false.append(seed)
    print(" " * 20, *(f"{outcome:>8}" for outcome in OUTCOMES))
    for name, count in sorted(counts.items()):
        print(f"{name:20}", *(f"{count[outcome]:8}" for outcome in OUTCOMES))
    if false:
        sys.exit(f"The first false seeds: {' '.join(map(str, false[:30]))}")
    if counts["all"]["true"] <= counts["all"]["error"]:
        sys.exit("Too few runs ended with the true value.")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--show", seed]:
            print(asyncio.run(Trial(int(seed)).run()))
        case bounds:
            asyncio.run(main(*map(int, bounds)))
