"""The table of goals, in one run.

Set RECEIPTS to a file of receipts and BASELINE to release 0.1.0's src folder, for the row of the
embedded model.
"""

import asyncio
import compileall
import os
import re
import tempfile
from itertools import chain
from pathlib import Path

import dripstone
from benchmarks import documents, interfaces, peers, server

PREVIEWS = {"previews report-8": 25, "previews report-32": 35, "previews report-128": 90}
PACED_ROUNDS = 5


def ratio_of(ours, theirs, task):
    ours, theirs = ours[task]["ms"], theirs[task]["ms"]
    return theirs / ours, f"{theirs:,.1f} / {ours:,.1f} ms"


def streams(url):
    ours = peers.run("dripstone", url, *PREVIEWS, peers.ITEMS)
    sdk = peers.run("openai", url, *PREVIEWS)
    for task, goal in PREVIEWS.items():
        job = f"Previews of {task.rpartition('-')[2]} KB, against the openai SDK"
        yield job, f"{goal}x less CPU", *ratio_of(ours, sdk, task)
    instructor = peers.run("instructor", url, peers.ITEMS)
    yield (
        "1,000 items, against Instructor",
        "15x less CPU",
        *ratio_of(ours, instructor, peers.ITEMS),
    )


def paced_streams():
    with server.running(is_pinned=False) as url:
        rounds = [
            ratio_of(
                *(peers.run(each, url, peers.PACED) for each in ("dripstone", "openai")),
                peers.PACED,
            )
            for _ in range(PACED_ROUNDS)
        ]
    (worst, behind), (best, _) = min(rounds), max(rounds)
    job = "20 streams at 100 tokens a second, against the openai SDK: the worst of five"
    yield job, "4.5x less CPU", worst, f"{behind}; the best was {best:.2g}x"


def batches(url, folder):
    times = asyncio.run(interfaces.one_plain_call(url, "report-16", folder))
    for way in "`map` with a journal", "command line, with its journal and output":
        behind = f"{times[way]:.3g} / {times['async']:.3g} ms"
        job = f"A 16 KB answer by {way}, against a plain call"
        yield job, "at most 2x the CPU", times[way] / times["async"], behind


def report(url):
    compileall.compile_dir(Path(dripstone.__file__).parent, quiet=1)  # as an install does
    print("| Job | Goal | Measured | From | Met |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder, truth, baseline = Path(name), os.getenv("RECEIPTS"), os.getenv("BASELINE")
        for job, goal, ratio, behind in chain(
            documents.long_text(folder),
            documents.items_with_a_source(url),
            documents.long_pdf(url, folder),
            documents.short_text(url, folder),
            documents.embedded_receipts(folder, truth, baseline) if truth and baseline else (),
            streams(url),
            paced_streams(),
            batches(url, folder),
        ):
            bound = float(re.search(r"[\d.]+", goal)[0])
            is_met = ratio <= bound if goal.startswith("at most") else ratio >= bound
            met = "yes" if is_met else "**no**"
            print(f"| {job} | {goal} | {ratio:.3g}x | {behind} | {met} |", flush=True)
