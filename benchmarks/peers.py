"""Dripstone beside all its peers: the ratios, the figures behind them, and the plot."""

import json
import os
import statistics
import subprocess
import sys
from importlib.metadata import version

from benchmarks.clients import IMPORTS, QUIET
from benchmarks.workloads import tokens

REPORTS = [f"previews report-{size}" for size in (2, 8, 32)]
PLAIN = ["plain person-1", "plain report-8"]
PACED, ITEMS = "previews report-2@100 20", "items people-1000"
GROWTH = [
    ("patches report-100", "patches report-1000"),
    ("patches essay-100", "patches essay-1000"),
]
GROWTH += [("items people-1000", "items people-10000")]
TASKS = {
    "dripstone": [*REPORTS, *PLAIN, "capacity"]
    + [prefix + task for pair in GROWTH for task in pair for prefix in ("", "memory ")],
    "aiohttp": REPORTS,
    "openai": [*REPORTS, *PLAIN, "capacity"],
    "instructor": [*REPORTS, *PLAIN, "capacity"],
    "pydantic-ai": [*REPORTS, *PLAIN],
    "timbal": PLAIN,
    "baml": REPORTS,
}
PACKAGES = "aiohttp pydantic msgspec openai instructor pydantic-ai-slim timbal baml-py"
FIRST_AGENT = "from dripstone import Agent; Agent('openai/m', output_model=int)"


def python(*arguments):
    environment = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    return subprocess.check_output([sys.executable, *arguments], env=environment | QUIET, text=True)


def import_time(statement):
    timed = (
        f"import time; began = time.process_time(); {statement}; print(time.process_time() - began)"
    )
    return {
        "ms": 1000 * statistics.median(float(python("-c", timed).split()[-1]) for _ in range(11))
    }


def run(library, url, *tasks):
    lines = python("-m", "benchmarks.measure", library, url, *tasks).splitlines()
    rows = [json.loads(line) for line in lines if line.startswith('{"task"')]
    return {row["task"]: row for row in rows}


def measure(url):
    figures = {}
    for library, tasks in TASKS.items():
        print(f"Measuring {library}", file=sys.stderr)
        figures[library] = run(library, url, *tasks)
        if library in IMPORTS:
            figures[library]["import"] = import_time(IMPORTS[library])
    figures["dripstone"][PACED] = run("dripstone", url, PACED)[PACED]
    figures["aiohttp"][PACED] = run("aiohttp", url, PACED)[PACED]
    figures["dripstone"]["import and first agent"] = import_time(FIRST_AGENT)
    return figures


def goals(figures):
    ours = figures["dripstone"]

    def less(task, goal, *peers):
        best = min(peers, key=lambda peer: figures[peer][task]["ms"])
        ratio = figures[best][task]["ms"] / ours[task]["ms"]
        return task, best, f"{goal}x less", ratio, ratio >= goal

    for task in REPORTS[1:]:
        yield less(task, 10, "instructor", "pydantic-ai")
        yield less(task, 2, "baml")
    above = ours[PACED]["ms"] / figures["aiohttp"][PACED]["ms"]
    yield PACED, "aiohttp", "within 1.6x", above, above <= 1.6
    for task, goal in zip(PLAIN, (3, 2), strict=True):
        yield less(task, goal, "openai", "instructor", "pydantic-ai", "timbal")
    yield less("import", 2, *IMPORTS.keys() - {"dripstone"})
    for small, large in GROWTH:
        for prefix, unit in (("", "ms"), ("memory ", "mb")):
            growth = ours[prefix + large][unit] / ours[prefix + small][unit]
            yield prefix + large, "a tenth of it", "within 12x", growth, growth <= 12
    best = max(("openai", "instructor"), key=lambda peer: figures[peer]["capacity"]["streams"])
    more = ours["capacity"]["streams"] / figures[best]["capacity"]["streams"]
    yield "capacity", best, "4x more", more, more >= 4


def cell(row):
    if "ms" not in row:
        return f"{row['mb']:.1f} MB" if "mb" in row else str(row.get("streams", ""))
    time = f"{row['ms']:,.0f}" if row["ms"] >= 100 else f"{row['ms']:.3g}"
    return f"{time} ({row['events']:,})" if row.get("events") else time


def plot(figures, path):
    from matplotlib import pyplot

    sizes = [len("".join(tokens(task.split()[1])).encode()) / 1000 for task in REPORTS]
    _, axes = pyplot.subplots(figsize=(7.5, 4.5), layout="constrained")
    labels = {"aiohttp": "aiohttp, only reading", "baml": "baml, a few previews"}
    for library in ("pydantic-ai", "instructor", "openai", "baml", "dripstone", "aiohttp"):
        style = {
            "dripstone": {"linewidth": 3, "color": "#0b6e75"},
            "aiohttp": {"linestyle": ":", "color": "grey"},
        }
        times = [figures[library][task]["ms"] for task in REPORTS]
        axes.loglog(
            sizes, times, marker="o", label=labels.get(library, library), **style.get(library, {})
        )
    axes.set(
        xlabel="Reply size (KB)",
        ylabel="Client CPU (ms)",
        title="Streaming previews of a nested report",
    )
    axes.set_xticks(sizes, [f"{size:.0f}" for size in sizes])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
    pyplot.savefig(path, dpi=110)


def report(url, plot_path):
    figures = measure(url)
    print("| Job | Against | Goal | Measured | Met |\n|---|---|---|---|---|")
    for task, peer, goal, ratio, met in goals(figures):
        print(f"| {task} | {peer} | {goal} | {ratio:.3g}x | {'yes' if met else '**no**'} |")
    print(f"\n| Job | {' | '.join(figures)} |\n{'|---' * (len(figures) + 1)}|")
    for task in figures["dripstone"]:
        print(f"| {task} | {' | '.join(cell(each.get(task, {})) for each in figures.values())} |")
    print(
        f"\nPython {sys.version.split()[0]},",
        ", ".join(f"{p} {version(p)}" for p in PACKAGES.split()),
    )
    plot(figures, plot_path)
