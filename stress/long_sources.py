"""Long documents on a stand-in: python -m stress.long_sources [FROM TO | --show SEED]

Each seed is run with limits that the library is not told, and again with none, when no call may be
needless. Every third is also run as a table of which 5% of the rows are skipped.
"""

import asyncio
import sys
from collections import Counter, defaultdict

from tests.long.trial import Trial, without_limits

FAULTS = ("lost", "doubled", "changed", "disordered", "misplaced", "error")
COLUMNS = ("documents", "records", *FAULTS)


async def main(start=0, stop=2000):
    counts, failed = defaultdict(Counter), defaultdict(list)

    def tally(name, trial, allowed=()):
        counts[name].update(documents=1, records=len(trial.document.records))
        counts[name].update(fault.kind for fault in trial.faults)
        if any(fault.kind not in allowed for fault in trial.faults):
            failed[name].append(trial.seed)

    for seed in range(start, stop):
        trial = await Trial(seed).run()
        tally(trial.document.kind, trial)
        trial = await without_limits(seed).run()
        tally("no limits", trial)
        if trial.needless_calls():
            failed["needless calls"].append(seed)
        if seed % 3 == 0:
            tally("skipping", await Trial(seed, kind="table", skips=0.05).run(), allowed=["lost"])

    print(" " * 10, *(f"{column:>10}" for column in COLUMNS))
    for name, count in sorted(counts.items()):
        print(f"{name:10}", *(f"{count[column]:10}" for column in COLUMNS))
    for name, seeds in failed.items():
        print(f"{name}: {len(seeds)} failed. The first seeds:", *seeds[:30])
    if counts["skipping"]["lost"] > 0.005 * counts["skipping"]["records"]:
        sys.exit("Fewer than 99.5% of the rows were found when 5% were skipped.")
    if failed:
        sys.exit(1)


async def show(seed):
    trial = await Trial(seed).run()
    for number, call in enumerate(trial.model.calls, 1):
        print(f"--- Call {number}{', a correction' * call.is_correction}: {call.finish}")
        print(call.prompt, call.reply, sep="\n>>> ")
    print(trial)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--show", seed]:
            asyncio.run(show(int(seed)))
        case bounds:
            asyncio.run(main(*map(int, bounds)))
