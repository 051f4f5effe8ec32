"""50,000 runs, 500 at a time, a fifth of them faulted or cancelled: python -m stress.soak

Linux only, as it reads /proc. The server has a process of its own.
"""

import asyncio
import gc
import multiprocessing
import os
import random
import re
import resource
import threading
from collections import Counter
from pathlib import Path

from dripstone import Agent, DeadlineError, Delta, ProviderError, RunCancelledError
from dripstone.testing import fragments
from tests import wires
from tests.server import CLOSE, HANG, RESET, Raw, Server, error
from tests.support import Person

RUNS, AT_ONCE, REPORTS = 50_000, 500, 10
FAULTS = ["cut", "reset", "busy", "garbage", "invalid", "deadline", "cancel", "drop"]
ERRORS = {"garbage": ProviderError, "deadline": DeadlineError, "cancel": RunCancelledError}


def serve(connection):
    server, faulted = Server(), set()

    def reply(request):
        server.requests.clear()
        name, fault = re.search(r"(run\d+) (\w+)", str(request.body)).groups()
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


async def main(url):
    agents = [
        Agent(m, base_url=url, api_key="none", output_model=Person) for m in wires.MODELS.values()
    ]
    rng, outcomes = random.Random(0), Counter()

    async def work(numbers):
        for number in numbers:
            outcomes[await one(agents, number, rng)] += 1

    for start in range(0, RUNS, RUNS // REPORTS):
        numbers = iter(range(start, start + RUNS // REPORTS))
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
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    asyncio.run(main(ours.recv()))
