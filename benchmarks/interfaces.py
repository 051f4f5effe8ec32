"""Dripstone through each of its interfaces, on ordinary and awkward replies."""

import asyncio
import contextlib
import os
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.workloads import Person, document, model_of
from dripstone import Agent, Delta, Image, Message
from dripstone.cli import main as command_line
from dripstone.web import sse_events
from tests import wires

SEED = 2027  # of documents that nothing was tuned on
SHAPES = ("report", "deep", "wide", "numbers", "escapes", "cjk")


def look(name: str) -> int:
    return 36


def agent_for(url, workload, vendor="openai-chat", **options):
    shape, _, variant = workload.partition("+")
    options.setdefault("output_model", model_of(shape))
    name = f"{vendor}/{shape}-{SEED}+{variant}".rstrip("+")
    return Agent(name, base_url=url, api_key="none", **options)


async def watch(stream, view="value"):
    async for event in stream:
        if isinstance(event, Delta):
            getattr(event.value, view)
    return event.result


def watch_blocking(stream):
    for event in stream:
        if isinstance(event, Delta):
            _ = event.value.value


def exhaust(batch):
    assert all(outcome.result for outcome in batch)


async def to_browser(stream):
    async for _ in sse_events(stream):
        pass


async def cpu(work, count=1):
    times = []
    while len(times) < 4 or (sum(times) < 0.4 and len(times) < 300):
        began = time.process_time()
        if asyncio.iscoroutine(started := work()):
            await started
        times.append(time.process_time() - began)
    return statistics.median(times[1:]) * 1000 / count


def row(*cells):
    print(
        "|",
        " | ".join(f"{c:.3g}" if isinstance(c, float) else c for c in cells).replace("e+03", "k"),
        "|",
        flush=True,
    )


def heading(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


async def shapes(url):
    heading("Reply", "`.value`", "`.patch`", "`.partial`", "blocking", "web", "unwatched")
    workloads = [f"{shape}-{size}" for shape in SHAPES for size in (4, 64)]
    for workload in [*workloads, "report-64+fence", "report-64+chars", "report-64+repair"]:
        await one_shape(agent_for(url, workload), workload)


async def one_shape(agent, workload):
    output = (await watch(agent("go"))).output.model_dump(mode="json")
    assert output == document(f"{workload.partition('+')[0]}-{SEED}")
    views = [
        await cpu(lambda v=view: watch(agent("go"), v)) for view in ("value", "patch", "partial")
    ]
    others = [await cpu(lambda f=f: f(agent("go"))) for f in (watch_blocking, to_browser)]
    row(workload, *views, *others, await cpu(lambda: agent("go").collect()))


async def protocols(url):
    heading("Protocol", "previews, report-64", "items, people-500", "plain, person-1")
    for protocol, model in wires.MODELS.items():
        await one_protocol(url, protocol, model.partition("/")[0])


async def one_protocol(url, protocol, vendor):
    report, person = agent_for(url, "report-64", vendor), agent_for(url, "person-1", vendor)
    people = agent_for(url, "people-500", vendor, output_model=Person)
    jobs = (
        lambda: watch(report("go")),
        lambda: watch(people.stream_iterable("go")),
        lambda: person("go").collect(),
    )
    row(protocol, *[await cpu(job) for job in jobs])


async def plain_calls(url, folder):
    heading("A plain call", "person-1", "report-16")
    columns = [
        await one_plain_call(url, workload, folder) for workload in ("person-1", "report-16")
    ]
    for name in columns[0]:
        row(name, *(column[name] for column in columns))


async def one_plain_call(url, workload, folder):
    agent, prompts = agent_for(url, workload), [f"Document {n}" for n in range(400)]
    with_tool = agent_for(url, f"{workload}+tool", tools=[look])
    history = [Message(role, "word " * 40) for role in ("user", "assistant")] * 500
    image = Image(b"GIF89a" + os.urandom(5_000_000))
    (folder / "rows.csv").write_text("\n".join(["text", *prompts]))
    os.environ["OPENAI_API_KEY"], os.environ["XDG_CACHE_HOME"] = "none", str(folder)
    command = ["extract", str(folder / "rows.csv"), "-c", "text", "-o", str(folder / "out.jsonl")]
    command += ["-s", f"benchmarks.workloads:{model_of(workload).__name__}"]
    command += ["-m", agent.model, "--base-url", url, "--no-evidence"]  # a plain call has none

    def with_journal():
        exhaust(agent.map(prompts, journal=folder / "journal"))
        (folder / "journal").unlink()

    def quietly():
        with open(os.devnull, "w") as nowhere, contextlib.redirect_stderr(nowhere):
            assert command_line(command) == 0

    return {
        "async": await cpu(lambda: agent("go").collect()),
        "blocking": await cpu(lambda: agent("go").collect_sync()),
        "`map`": await cpu(lambda: exhaust(agent.map(prompts)), len(prompts)),
        "`map` with a journal": await cpu(with_journal, len(prompts)),
        "command line, with its journal and output": await cpu(quietly, len(prompts)),
        "after a tool round": await cpu(lambda: with_tool("go").collect()),
        "with 1,000 messages of history": await cpu(lambda: agent("go", history=history).collect()),
        "with a 5 MB image": await cpu(lambda: agent(["go", image]).collect()),
    }


async def report(url):
    await shapes(url)
    await protocols(url)
    with tempfile.TemporaryDirectory() as folder:
        await plain_calls(url, Path(folder))
