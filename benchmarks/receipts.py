"""Accuracy on real receipts with the embedded model, beside an older release and Instructor.

    python -m benchmarks.receipts RECEIPTS.jsonl FOLDER [--baseline OLD/src] [--instructor]

Each line of RECEIPTS.jsonl has a "text", and the "company", "date" and "total" as printed.
The schema asks for three more fields, which no receipt has. Each arm's output is kept in FOLDER,
and an arm whose output is there is not run again.
"""

import argparse
import asyncio
import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from datetime import date
from decimal import Decimal
from pathlib import Path

from aiohttp import web
from pydantic import BaseModel, Field

from dripstone import Message, ModelRequest, ProviderContext, Schema
from dripstone.cli.arguments import DEFAULT_MODEL
from dripstone.providers.local.provider import CAPABILITIES, LocalProvider
from dripstone.scoring.judging import score
from tests.evidence_data import printed_date, printed_total

SCHEMA = "company, date date: day first, total decimal, po_number?, due_date date?, tip decimal?"
ABSENT = ("po_number", "due_date", "tip")
MAX_TOKENS = 200  # or one reply that loops could take ten minutes


class Receipt(BaseModel, extra="forbid"):  # or the model adds keys until it is cut off
    company: str
    date_: date = Field(alias="date", description="day first")
    total: Decimal
    po_number: str | None
    due_date: date | None
    tip: Decimal | None


def through_the_command_line(receipts, output, model, source=None):
    """Returns the input and output tokens of the receipts that got an answer."""
    inputs, journal = output.with_suffix(".in.jsonl"), output.with_suffix(".journal")
    write_lines(inputs, ({"text": each["text"]} for each in receipts))
    command = [sys.executable, "-m", "dripstone", "extract", inputs, "--column", "text"]
    command += ["-s", SCHEMA, "-m", model, "-f", "jsonl", "--journal", journal]
    command += ["--max-tokens", str(MAX_TOKENS)]
    environment = os.environ | ({"PYTHONPATH": source} if source else {})
    with output.open("w") as file, output.with_suffix(".log").open("w") as log:
        subprocess.run(command, env=environment, stdout=file, stderr=log, check=False)
    with closing(sqlite3.connect(journal)) as database:
        records = [json.loads(text) for (text,) in database.execute("SELECT record FROM results")]
    usages = [attempt["usage"] for record in records for attempt in record["attempts"]]
    return sum(usage[0] for usage in usages), sum(usage[1] for usage in usages)


class Listener(ProviderContext):
    reply = ""

    async def emit(self, *fragments):
        self.reply += "".join(fragments)


async def through_instructor(receipts, output, model):
    """The same weights and grammar engine, behind a Chat Completions server on loopback."""
    import instructor
    import openai
    from instructor.core import InstructorError

    tokens = [0, 0]

    async def complete(request):
        body, listener = await request.json(), Listener(None)
        system = "\n".join(m["content"] for m in body["messages"] if m["role"] == "system")
        turns = [Message(m["role"], m["content"] or "") for m in body["messages"]]
        schema = Schema("Receipt", Receipt.model_json_schema())
        asked = ModelRequest(
            model=model.removeprefix("local/"),
            system=system or None,
            messages=tuple(turn for turn in turns if turn.role != "system"),
            output_schema=schema,
            max_tokens=MAX_TOKENS,
        )
        response = await LocalProvider(CAPABILITIES).complete(asked, listener)
        tokens[0] += response.usage.input_tokens
        tokens[1] += response.usage.output_tokens
        message = {"role": "assistant", "content": listener.reply}
        choice = {"index": 0, "message": message, "finish_reason": response.finish}
        return web.json_response({"id": "0", "model": model, "created": 0, "choices": [choice]})

    app = web.Application()
    app.router.add_post("/chat/completions", complete)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    sdk = openai.AsyncOpenAI(base_url=url, api_key="none", timeout=3600)
    client = instructor.from_openai(sdk, mode=instructor.Mode.JSON)
    with output.open("w") as file:
        for line, receipt in enumerate(receipts, 1):
            prompt = f"Extract the data from this document.\n\n{receipt['text']}"
            with suppress(InstructorError):
                answer = await client.chat.completions.create(
                    model=model,
                    response_model=Receipt,
                    messages=[{"role": "user", "content": prompt}],
                    max_retries=3,
                )
                fields = answer.model_dump(mode="json", by_alias=True)
                print(json.dumps({"source": f":{line}", **fields}), file=file, flush=True)
    await runner.cleanup()
    return tokens


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def report(name, receipts, output, read, written, seconds):
    truth = [
        {"id": str(line), "company": each["company"], "date": printed_date(each["date"])}
        | {"total": printed_total(each["total"]), **dict.fromkeys(ABSENT)}
        for line, each in enumerate(receipts, 1)
    ]
    rows = [*map(json.loads, output.read_bytes().splitlines())]
    rows = [row | {"id": row["source"].rpartition(":")[2]} for row in rows]
    scored, count = score(rows, truth, key="id"), len(receipts)
    fields, filled = scored.fields, sum(scored.fields[each].filled for each in ABSENT)
    print(f"\n{name}: {len(rows)} of {count} answered, in {seconds:.0f} s")
    print(f"  tokens: {read:,} in, {written:,} out")
    print("  true:", *(f"{each} {fields[each].right}" for each in ("date", "total", "company")))
    print(f"  absent fields filled: {filled} of {len(ABSENT) * len(rows)}")
    print(f"  false values: {scored.total.wrong + scored.total.filled}")
    for each in scored.mistakes if name == "dripstone" else ():
        if each.kind != "missed":
            print(f"    {each.document} {each.path}: {each.output}, not {each.truth}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("receipts", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--last", type=int, default=80, help="receipts to read (default: 80)")
    parser.add_argument("--baseline", help="an older release's src folder")
    parser.add_argument("--instructor", action="store_true")
    arguments = parser.parse_args()
    lines = arguments.receipts.read_bytes().splitlines()[-arguments.last :]
    receipts, model, folder = [*map(json.loads, lines)], arguments.model, arguments.folder
    folder.mkdir(parents=True, exist_ok=True)

    arms = {"dripstone": lambda output: through_the_command_line(receipts, output, model)}
    if old := arguments.baseline:
        arms["baseline"] = lambda output: through_the_command_line(receipts, output, model, old)
    if arguments.instructor:
        arms["instructor"] = lambda output: asyncio.run(through_instructor(receipts, output, model))
    for name, run in arms.items():
        output, costs = folder / f"{name}.jsonl", folder / f"{name}.costs.json"
        if not costs.exists():
            began = time.perf_counter()
            costs.write_text(json.dumps([*run(output), time.perf_counter() - began]))
        report(name, receipts, output, *json.loads(costs.read_text()))


if __name__ == "__main__":
    main()
