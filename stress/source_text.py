"""Seeded fuzzing of what reads a source: python -m stress.source_text TARGET [FROM TO]

The targets are values, spellings, splitting and merging. A single seed shows its traceback.
"""

import asyncio
import sys
import traceback
from collections import Counter, defaultdict

from tests.fuzzing import merging, spellings, splitting, values

TARGETS = {"values": values, "spellings": spellings, "splitting": splitting, "merging": merging}


async def main(target, start=0, stop=2000):
    outcomes, faults = Counter(), defaultdict(list)
    for seed in range(start, stop):
        try:
            outcomes[await TARGETS[target].trial(seed)] += 1
        except Exception as error:
            if stop == start + 1:
                raise
            frame = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{type(error).__name__} in {frame.name}, line {frame.lineno}"
            faults[where].append(f"  {seed}: {str(error)[:200]}")
    print(dict(outcomes))
    for where, seeds in faults.items():
        print(f"{where}: {len(seeds)} seeds", *seeds[:8], sep="\n")
    sys.exit(bool(faults))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], *map(int, sys.argv[2:])))
