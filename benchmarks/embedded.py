"""The embedded model's memory, concurrent calls and start. It reads /proc, so it needs Linux.

    python -m benchmarks.embedded RECEIPTS.jsonl

Each line of RECEIPTS.jsonl is an object with a "text". Memory is the resident size of a process
and its children together, since the model runs in a child.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from dripstone.cli.arguments import DEFAULT_MODEL
from dripstone.providers.local.weights import fetch

SCHEMA = "company, date, total float"
FIRST_TOKEN = """
import sys
from dripstone import Agent, TruncatedError
try:
    Agent(sys.argv[1], max_tokens=1)("Hello").collect_sync()
except TruncatedError:
    pass
"""
EIGHT_CALLS = """
import asyncio, sys
from pydantic import BaseModel, Field
from dripstone import Agent

class Person(BaseModel):
    name: str = Field(max_length=40)
    age: int

async def main():
    agent = Agent(sys.argv[1], output_model=Person)
    calls = [agent(f"Maria Lopez is {age}.").collect() for age in range(30, 38)]
    errors = [e for e in await asyncio.gather(*calls, return_exceptions=True)
              if isinstance(e, BaseException)]
    print(f"Concurrent calls that succeeded: {8 - len(errors)} of 8", *errors, sep="\\n")

asyncio.run(main())
"""


def resident_mb(root):
    total = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = stat.read_text().rpartition(")")[2].split()
            if root in (int(stat.parent.name), int(fields[1])):
                total += int(fields[21]) * os.sysconf("SC_PAGE_SIZE")
    return total / 1e6


def start(model, **variables):
    """Seconds from launching Python to its exit after one token, and the peak memory in MB."""
    began, peak = time.perf_counter(), 0
    command = [sys.executable, "-c", FIRST_TOKEN, model]
    with subprocess.Popen(command, env=os.environ | variables, stderr=subprocess.PIPE) as process:
        while process.poll() is None:
            peak = max(peak, resident_mb(process.pid))
            time.sleep(0.05)
        if process.returncode:
            sys.exit(process.stderr.read().decode())
    return time.perf_counter() - began, peak


def report_starts(model, baseline):
    if baseline:
        afresh = start(model, PYTHONPATH=baseline)
    else:
        afresh = start(model, XDG_CACHE_HOME=os.devnull)  # nothing can be kept there
    first, second = start(model), start(model, HF_HUB_OFFLINE="1")
    rows = {"Quantising afresh": afresh, "First start": first, "Second start": second}
    for name, (seconds, peak) in rows.items():
        print(f"{name}: {seconds:.1f} s, peak {peak:,.0f} MB")
    print(f"The second start is {afresh[0] / second[0]:.1f}x as fast as quantising afresh")


def report_memory(model, texts, early, folder):
    # One more document follows the last, so that the process is still there to be measured.
    rows = [json.dumps({"text": text}) for text in [*texts, "The end."]]
    (folder / "receipts.jsonl").write_text("\n".join(rows) + "\n")
    command = [sys.executable, "-m", "dripstone", "extract", "receipts.jsonl", "--column", "text"]
    command += ["-s", SCHEMA, "-m", model, "-f", "jsonl", "--journal", "journal"]
    command += ["--max-tokens", "200"]  # or one reply that loops could take ten minutes
    after, failed, said = [], 0, []
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        for line in process.stdout:
            if not line.startswith(("{", "receipts.jsonl")):
                said.append(line)
            elif len(after) < len(texts):
                after.append(resident_mb(process.pid))
                failed += not line.startswith("{")
    if len(after) < len(texts):
        sys.exit(f"The run ended after {len(after)} receipts:\n{''.join(said)}")
    print(f"Receipts: {len(texts)}, of which {failed} had no valid answer")
    print(f"Memory after receipt {early}: {after[early - 1]:,.0f} MB")
    print(f"Memory at the end: {after[-1]:,.0f} MB ({after[-1] / after[early - 1] - 1:+.1%})")
    print(f"Memory after any receipt: {min(after):,.0f} to {max(after):,.0f} MB")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("receipts", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--count", type=int, default=150, help="receipts to read (default: 150)")
    parser.add_argument("--baseline", help="an older release's src folder, to quantise afresh")
    arguments = parser.parse_args()
    lines = arguments.receipts.read_bytes().splitlines()[: arguments.count]
    texts = [json.loads(line)["text"] for line in lines]

    sys.stdout.reconfigure(line_buffering=True)
    weights = fetch(arguments.model.removeprefix("local/"))  # so that no start has to download
    from huggingface_hub.constants import HF_HOME

    with tempfile.TemporaryDirectory() as folder:
        # Hugging Face's cache would move with XDG_CACHE_HOME.
        os.environ.update(HF_HOME=HF_HOME, XDG_CACHE_HOME=folder)
        print(f"{arguments.model} at {weights.quantisation}")
        report_starts(arguments.model, arguments.baseline)
        subprocess.run([sys.executable, "-c", EIGHT_CALLS, arguments.model], check=True)
        early = 20 if len(texts) > 20 else 1
        report_memory(arguments.model, texts, early, Path(folder))


if __name__ == "__main__":
    main()
