"""A batch's CPU beside the openai SDK, its memory, and its rate against an unstated limit."""

import asyncio
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.workloads import Person
from dripstone import Agent

CONCURRENCY = 20


def run_batch(url, count, model="person-1"):
    agent = Agent(f"openai-chat/{model}", base_url=url, api_key="none", output_model=Person)
    prompts = (f"Document {number}" for number in range(count))
    with tempfile.TemporaryDirectory() as folder:
        batch = agent.map(prompts, concurrency=CONCURRENCY, journal=Path(folder, "journal"))
        assert sum(outcome.result is not None for outcome in batch) == count


async def run_openai(url, count):
    from openai import AsyncOpenAI

    async def one(number):
        async with turn:
            messages = [{"role": "user", "content": f"Document {number}"}]
            await client.chat.completions.parse(
                model="person-1", messages=messages, response_format=Person
            )

    turn = asyncio.Semaphore(CONCURRENCY)
    async with AsyncOpenAI(base_url=url, api_key="none") as client:
        await asyncio.gather(*map(one, range(count)))


def cpu(work, count=3000):
    work(50)
    began = time.process_time()
    work(count)
    return (time.process_time() - began) * 1000 / count


def report(url):
    # First, while this process is small: a child starts from its parent's peak.
    command = [sys.executable, "-m", __spec__.name, url]
    small, large = (
        int(subprocess.check_output([*command, count])) for count in ("10000", "100000")
    )
    print(
        f"Peak memory: {small} for 10,000 and {large} for 100,000 (ru_maxrss): {large / small:.2f}x"
    )

    ours = cpu(lambda count: run_batch(url, count))
    theirs = cpu(lambda count: asyncio.run(run_openai(url, count)))
    print(f"CPU for a document: {ours:.2f} ms, against {theirs:.2f} ms: {theirs / ours:.1f}x less")

    began = time.monotonic()
    run_batch(url, 1000, "person-1+limited")
    print(f"Against a limit of 50 a second: {1000 / (time.monotonic() - began):.1f} a second")


if __name__ == "__main__":
    run_batch(sys.argv[1], int(sys.argv[2]))
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
