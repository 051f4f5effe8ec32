"""Whole documents, beside LangExtract, markitdown and Instructor.

The functions yield rows of `goals`: a job, its goal, the measured ratio, and the figures behind it.
"""

import asyncio
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks import files, long_sources, receipts, statement
from benchmarks.clients import QUIET
from benchmarks.interfaces import cpu, watch
from benchmarks.long_sources import in_new_process, unpaced, write_document
from benchmarks.workloads import document
from dripstone import Agent, Source
from dripstone.cli.arguments import DEFAULT_MODEL
from tests.long.documents import SENTENCES, generate
from tests.long.trial import Payment

PAGES = 100
TIMED_RECEIPTS = 8
ONE_PAYMENT = " ".join(SENTENCES[0]).format(
    paid_on="05 March 2024", payer="Alder Foods", amount="$1,234.50", payee="Holt Metals"
)
INSTRUCTOR_SCRIPT = """
import sys, instructor, openai, pydantic

class Person(pydantic.BaseModel):
    name: str
    age: int
    email: str
    role: str
    tags: list[str]

sdk = openai.OpenAI(base_url=sys.argv[2], api_key="none")
client = instructor.from_openai(sdk, mode=instructor.Mode.JSON_SCHEMA)
messages = [{"role": "user", "content": open(sys.argv[1]).read()}]
print(client.create(model="person-1", messages=messages, response_model=Person).model_dump_json())
"""


def long_text(folder):
    options, path = long_sources.options_from([]), folder / "text.txt"

    def measured(way, records):
        figures = in_new_process(unpaced, way, path, options)
        assert way == "LangExtract" or figures["records"] == records, figures
        return figures["CPU seconds"], figures["peak MB"]

    def growth(job, small, large):
        for at, (measure, unit) in enumerate([("CPU", "s"), ("memory", "MB")]):
            behind = f"{large[at]:.3g} / {small[at]:.3g} {unit}"
            yield job, f"at most 12x the {measure}", large[at] / small[at], behind

    records = write_document(path, 1e6, options)
    ours, theirs = measured("list", records), measured("LangExtract", records)
    behind = f"{theirs[0]:.3g} / {ours[0]:.3g} s"
    yield "1 MB, against LangExtract", "10x less CPU", theirs[0] / ours[0], behind
    yield from growth("1 MB to 10 MB", ours, measured("list", write_document(path, 1e7, options)))
    repeated = []
    for times in 10_000, 100_000:
        path.write_text(f"{ONE_PAYMENT}\n" * times)
        repeated.append(measured("list", times))
    yield from growth("One record 10,000 to 100,000 times", *repeated)


def items_with_a_source(url):
    agent = Agent("openai-chat/payments", base_url=url, api_key="none", output_model=Payment)

    async def both(text):
        assert len((await watch(agent.stream_iterable(Source(text=text)))).evidence) >= 800
        return (
            await cpu(lambda: watch(agent.stream_iterable(Source(text=text)))),
            await cpu(lambda: watch(agent.stream_iterable(text))),
        )

    for kind, seed in ("prose", 2027), ("table", 2029):
        placed, plain = asyncio.run(both(generate(seed, kind, 200).text))
        job = f"200 items of {kind} with a `Source`, against without"
        yield job, "at most 2x the CPU", placed / plain, f"{placed:.3g} / {plain:.3g} ms"


def in_a_shell(folder, *arguments):
    """The lines that a Python program prints, and its seconds of CPU and of the clock."""
    environment = os.environ | QUIET | {"OPENAI_API_KEY": "none", "XDG_CACHE_HOME": str(folder)}
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True)
    seconds, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert done.returncode == 0, done.stderr.decode()[-2000:]
    return done.stdout.splitlines(), sum(after[:2]) - sum(before[:2]), seconds


def extract(path, schema, model, url):
    options = ["-s", schema, "-m", f"openai-chat/{model}", "--base-url", url, "-f", "jsonl"]
    return "-m", "dripstone", "extract", path, *options


def long_pdf(url, folder):
    path, rows = files.made(folder, "pdf", PAGES), PAGES * files.ROWS_ON_A_PAGE
    command = extract(path, statement.SCHEMA, "statement", url)
    lines, ours, _ = in_a_shell(folder, *command, "--many", "--evidence")
    assert len(lines) == rows, len(lines)
    lines, theirs, _ = in_a_shell(folder, "-m", "benchmarks.statement", path)
    theirs -= float(lines.pop())  # its stand-in's share
    behind = f"{theirs:.3g} / {ours:.3g} s; {len(lines) // 4:,} and {rows:,} rows"
    job = f"A PDF of {PAGES} pages from the shell, against markitdown with LangExtract"
    yield job, "10x less CPU", theirs / ours, behind


def short_text(url, folder):
    (path := folder / "person.txt").write_text(json.dumps(document("person-1"), ensure_ascii=False))
    commands = (
        extract(path, "name, age int, email, role, tags str[]", "person-1", url),
        ("-c", INSTRUCTOR_SCRIPT, path, url),
    )
    rounds = [[in_a_shell(folder, *command)[2] for command in commands] for _ in range(7)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    job = "A short text from the shell, against a script on Instructor"
    yield job, "2x faster", theirs / ours, f"{theirs:.3g} / {ours:.3g} s"


def embedded_receipts(folder, truth, baseline):
    """A run on one line of text gives the time of a start, which is taken off."""
    lines = Path(truth).read_bytes().splitlines()[-TIMED_RECEIPTS:]

    def seconds(texts, source):
        output, began = folder / f"{len(texts)}-{bool(source)}.jsonl", time.perf_counter()
        receipts.through_the_command_line(texts, output, DEFAULT_MODEL, source)
        return time.perf_counter() - began

    texts, tiny = [*map(json.loads, lines)], [{"text": "Acme, 01/02/2024, total 5.00"}]
    ours, theirs = (
        (seconds(tiny + texts, source) - seconds(tiny, source)) / len(texts)
        for source in (None, baseline)
    )
    job = "A receipt on the embedded model, warm, against 0.1.0"
    yield job, "1.5x faster", theirs / ours, f"{theirs:.3g} / {ours:.3g} s"
