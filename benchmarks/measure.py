"""One library's figures, in its own process: python -m benchmarks.measure LIBRARY URL TASK..."""

import asyncio
import itertools
import json
import os
import statistics
import sys
import time
import tracemalloc

from pydantic_core import to_jsonable_python

from benchmarks.clients import LIBRARIES
from benchmarks.workloads import document, tokens

SECONDS = 1.5  # of CPU to spend on repeats


def check(output, workload):
    if output is not None:
        assert to_jsonable_python(output) == document(workload.partition("@")[0]), workload


async def cpu(job, workload, streams=1):
    """The median CPU time of a run, and the events that it read."""
    await job("report-1" if "report" in workload else workload.partition("@")[0], id)
    times, events = [], itertools.count()

    def tick(_):
        next(events)

    while sum(times) < SECONDS and len(times) < (1 if "@" in workload else 2000):
        began = time.process_time()
        if streams == 1:
            output = await job(workload, tick)
        else:
            output, *_ = await asyncio.gather(*(job(workload, tick) for _ in range(streams)))
        times.append((time.process_time() - began) / streams)
        if len(times) == 1:
            check(output, workload)
    return {"ms": statistics.median(times) * 1000, "events": next(events) // len(times) // streams}


async def memory(job, workload):
    await job(workload, id)
    tracemalloc.start()
    await job(workload, id)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"mb": peak / 1e6}


async def capacity(job, library):
    """The most streams at 100 tokens a second whose previews are under 100 ms late at p99."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    await job("report-1", id)
    numbers = await _token_numbers() if library == "dripstone" else range(1, 10_000)

    async def stream(delay, late):
        await asyncio.sleep(delay)
        began, sent = time.monotonic(), iter(numbers)
        await job(
            "report-2@100", lambda _: late.append(time.monotonic() - began - next(sent) / 100)
        )

    async def holds(count):
        late = []
        await asyncio.gather(*(stream(2 * at / count, late) for at in range(count)))
        return sorted(late)[int(len(late) * 0.99)] < 0.1

    low, high = 0, 160 if library == "dripstone" else 20
    while await holds(high):
        low, high = high, high * 2
    while high - low > max(high // 12, 1):
        middle = (low + high) // 2
        low, high = (middle, high) if await holds(middle) else (low, middle)
    return {"streams": low}


async def _token_numbers():
    """Which tokens change the preview. The peers give one for every token."""
    from dripstone import Limits
    from dripstone.parsing.parser import Parser, ParserContext

    parser, numbers = Parser(ParserContext(Limits())), []
    for number, token in enumerate(tokens("report-2"), 1):
        before = parser.mark
        parser.feed(token)
        numbers += [number] * (parser.mark is not before)
    return numbers


async def main(library, url, *tasks):
    jobs = LIBRARIES[library](url)
    for task in tasks:
        match task.split():
            case ["capacity"]:
                figures = await capacity(jobs["previews"], library)
            case ["memory", job, workload]:
                figures = await memory(jobs[job], workload)
            case [job, workload, *streams]:
                figures = await cpu(jobs[job], workload, *map(int, streams))
        print(json.dumps({"task": task, **figures}), flush=True)
    os._exit(0)  # some clients complain at exit


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
