"""A batch's CPU beside the openai SDK, its memory, and its rate against an unstated limit; what an
outage costs it; and what keeping order costs when a few documents are slow."""

import asyncio
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from benchmarks.memory import peak_megabytes
from benchmarks.workloads import Person
from dripstone import Agent

CONCURRENCY = 20


def agent_for(url, model):
    return Agent(f"openai-chat/{model}", base_url=url, api_key="none", output_model=Person)


def run_batch(url, count, model="person-1", **options):
    """Only a `+mixed` model is slow for the documents that are marked so."""
    prompts = (f"{'Document' if n % 100 != 50 else 'Slow document'} {n}" for n in range(count))
    options = {"concurrency": CONCURRENCY} | options
    with tempfile.TemporaryDirectory() as folder:
        batch = agent_for(url, model).map(prompts, journal=Path(folder, "journal"), **options)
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


def report_memory(url, title, model, sizes):
    command = [sys.executable, "-m", __spec__.name, url, model]
    small, large = (int(subprocess.check_output([*command, str(count)])) for count in sizes)
    print(
        f"{title}: {small} MB for {sizes[0]:,} and {large} MB for {sizes[1]:,}: "
        f"{large / small:.2f}x"
    )


def report_order(url, count=10_000):
    def seconds(ordered):
        began = time.monotonic()
        run_batch(url, count, "person-1+mixed", ordered=ordered)
        return time.monotonic() - began

    run_batch(url, CONCURRENCY)  # so that neither pays for the imports
    ordered, unordered = seconds(True), seconds(False)
    print(
        f"With 1% of {count:,} documents 100 times slower: {ordered:.1f} s ordered, "
        f"{unordered:.1f} s unordered: {ordered / unordered:.2f}x"
    )


def report_outage(url, seconds=60, count=2000, concurrency=64):
    def tell_server(path):
        with urllib.request.urlopen(f"{url}/{path}", b"{}") as reply:
            return int(reply.read())

    prompts = (f"Document {number}" for number in range(count))
    batch = agent_for(url, "person-1").map(prompts, concurrency=concurrency)
    for outcome in batch:
        if outcome.index == count // 4:
            tell_server(f"outage/{seconds}")
    print(
        f"An outage of {seconds} s at concurrency {concurrency}: {batch.progress.failed} of "
        f"{count:,} documents failed, and {tell_server('refused')} requests were refused"
    )


def report(url):
    # First, while this process is small: a child starts from its parent's peak.
    report_memory(url, "Peak memory", "person-1", (10_000, 100_000))
    report_memory(url, "Peak memory with slow documents", "person-1+mixed", (5000, 25_000))

    ours = cpu(lambda count: run_batch(url, count))
    theirs = cpu(lambda count: asyncio.run(run_openai(url, count)))
    print(f"CPU for a document: {ours:.2f} ms, against {theirs:.2f} ms: {theirs / ours:.1f}x less")

    began = time.monotonic()
    run_batch(url, 1000, "person-1+limited")
    print(f"Against a limit of 50 a second: {1000 / (time.monotonic() - began):.1f} a second")

    report_order(url)
    report_outage(url)


if __name__ == "__main__":
    run_batch(sys.argv[1], int(sys.argv[3]), sys.argv[2])
    print(round(peak_megabytes()))
