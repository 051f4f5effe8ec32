"""100 KB of one repeated unit, searched, listed and split: python -m stress.monotony [SIZE]

A case that takes over two seconds of CPU for each 100 KB is stopped, and its place is shown.
"""

import asyncio
import multiprocessing
import os
import signal
import sys
import time
import traceback

from tests.fuzzing.growth import UNITS, USES


def measure(use, unit, size, seconds):
    def give_up(_, frame):
        ours = [each for each in traceback.extract_stack(frame) if "dripstone" in each.filename]
        places = (f"{os.path.basename(each.filename)}:{each.lineno}" for each in ours[-3:])
        print(f"Too slow: {use.__name__} {unit!r} at", *places, flush=True)
        os._exit(1)

    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, 2 * size / 100_000)
    began = time.process_time()
    asyncio.run(use(unit, size))
    seconds.value = time.process_time() - began


def main(size=100_000):
    context, passed = multiprocessing.get_context("fork"), []
    for use in USES:
        asyncio.run(use("1", 100))  # so that no case pays for imports
        for unit in UNITS:
            seconds = context.Value("d")
            process = context.Process(target=measure, args=(use, unit, size, seconds))
            process.start()
            process.join()
            if not process.exitcode:
                passed.append((round(seconds.value, 2), use.__name__, unit))
    cases = len(USES) * len(UNITS)
    print(f"{len(passed)} of {cases} passed. The slowest:", *sorted(passed)[:-6:-1])
    sys.exit(len(passed) < cases)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
