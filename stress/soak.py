"""50,000 runs, 500 at a time, a fifth of them faulted or cancelled: python -m stress.soak [RUNS]

One run in seven has a source, which may be read in parts, and may have a fallback.
Linux only, as it reads /proc. The server has a process of its own.
"""

import asyncio
import gc
import logging
import multiprocessing
import os
import random
import re
import resource
import sys
import threading
from collections import Counter
from pathlib import Path

from dripstone import Agent, DeadlineError, Delta, ProviderError, RunCancelledError
from dripstone.testing import fragments
from tests import wires
from tests.long import served
from tests.server import CLOSE, HANG, RESET, Raw, Server, error
from tests.support import Person, drain

RUNS, AT_ONCE, REPORTS = 50_000, 500, 10
FAULTS = ["cut", "reset", "busy", "garbage", "invalid", "deadline", "cancel", "drop"]
ERRORS = {"garbage": ProviderError, "deadline": DeadlineError, "cancel": RunCancelledError}
SOURCE_FAULTS = ["none", "close", "reset", "cut", "503", "400", "deadline", "cancel", "drop"]


def serve(connection):
    server, faulted = Server(), set()

    def about_a_source(request, name, fault):
        is_due = served.call_of(request) == served.CALLS[int(name[3:]) % 3]
        if fault == "none" or name in faulted or not is_due:
            return served.answer(request)
        faulted.add(name)
        return served.spoilt(request, fault if fault in served.FAULTS else "stall")

    def reply(request):
        server.requests.clear()
        if not (found := re.search(r"(run\d+) (\w+)", str(request.body))):
            return "pong"
        name, fault = found.groups()
        if "Payee" in str(request.body):
            return about_a_source(request, name, fault)
        turn = wires.Turn(fragments({"name": name, "age": 36}))
        if fault == "none" or name in faulted:
            return turn
        faulted.add(name)
        begun = wires.events(request.protocol, turn)[:5]
        ending = {"cut": CLOSE, "reset": RESET, "garbage": b"data: {{\n\n"}.get(fault, HANG)
        return {"busy": error(503), "invalid": {"name": name, "age": 1}}.get(
            fault, Raw([*begun, ending])
        )

    server.play(reply)
    connection.send(server.url)
    connection.recv()


async def one(agents, number, rng):
    fault = rng.choice(FAULTS) if number % 5 == 0 else "none"
    stream = rng.choice(agents)(f"run{number} {fault}", timeout=2 if fault == "deadline" else 120)
    try:
        async for event in stream:
            if isinstance(event, Delta) and fault == "drop":
                return fault
            if isinstance(event, Delta) and fault == "cancel":
                stream.cancel()
    except ERRORS.get(fault, ()):
        return fault
    assert fault not in ERRORS
    assert event.result.output == Person(name=f"run{number}", age=36)
    return fault


async def one_source(readers, number, rng):
    fault = rng.choice(SOURCE_FAULTS) if number % 5 == 0 else "none"
    many, has_fallback = rng.random() < 0.5, rng.random() < 0.5
    agent = rng.choice(readers[many, has_fallback])
    prompt = [f"run{number} {fault}", served.ledger(part_size=rng.choice([None, 500, 500]))]
    timeout = 2 if fault == "deadline" else 120
    stream = (agent.stream_iterable if many else agent)(prompt, timeout=timeout)
    if fault in ("cancel", "drop"):
        await anext(stream)
        await asyncio.sleep(rng.random())
        if fault == "drop":
            return "source drop"
        stream.cancel()
    events, raised = await drain(stream)
    expected = ProviderError if fault == "400" and not has_fallback else ERRORS.get(fault, ())
    if raised or expected:
        assert isinstance(raised, expected), (number, fault, raised)
    else:
        assert served.rows_of(events[-1].result.output) == served.rows(), (number, fault)
    return f"source {fault}"


def readers_on(url):
    """By whether they stream a list, and whether they have a fallback."""
    return {
        (many, has_fallback): [
            Agent(
                model,
                base_url=url,
                api_key="none",
                output_model=served.Row if many else served.Ledger,
                fallback=[model.replace("/m", "/spare")] * has_fallback,
            )
            for model in wires.MODELS.values()
        ]
        for many in (False, True)
        for has_fallback in (False, True)
    }


async def main(url, runs=RUNS):
    agents = [
        Agent(m, base_url=url, api_key="none", output_model=Person) for m in wires.MODELS.values()
    ]
    readers, rng, outcomes = readers_on(url), random.Random(0), Counter()

    async def work(numbers):
        for number in numbers:
            run = one(agents, number, rng) if number % 7 else one_source(readers, number, rng)
            outcomes[await run] += 1

    for start in range(0, runs, runs // REPORTS):
        numbers = iter(range(start, start + runs // REPORTS))
        await asyncio.gather(*(work(numbers) for _ in range(AT_ONCE)))
        await asyncio.sleep(0.1)
        gc.collect()
        resident = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()  # noqa: ASYNC240
        print(
            f"{outcomes.total()} runs: {resident / 1e6:.0f} MB, {len(os.listdir('/proc/self/fd'))} "
            f"descriptors, {len(asyncio.all_tasks())} task, {threading.active_count()} thread"
        )
    print(dict(outcomes))


if __name__ == "__main__":
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    logging.getLogger("dripstone").setLevel(logging.ERROR)  # each hand-over is a warning
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    asyncio.run(main(ours.recv(), *map(int, sys.argv[1:])))
