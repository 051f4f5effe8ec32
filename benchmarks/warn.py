"""A real table on the embedded model, with and without the question about skipped rows.

    python -m benchmarks.warn REPORT.pdf ROWS.csv CACHE.json

The PDF is California's WARN report, and the CSV has its rows with their pages. Replies are kept in
CACHE.json, so that the calls that both runs have in common are made once.
"""

import csv
import json
import sys
from pathlib import Path
from unittest.mock import patch

from pydantic import BaseModel

from dripstone import Agent, DripstoneError, ModelResponse, ProviderContext, Source, Usage
from dripstone.cli.arguments import DEFAULT_MODEL
from dripstone.providers.local.provider import CAPABILITIES, LocalProvider
from dripstone.scoring.judging import score

PAGES = [1, 2, 3]


class Notice(BaseModel):
    company: str
    city: str
    employees: int


class Listener(ProviderContext):
    def __init__(self, context):
        self.reply, self._context, self.progress = "", context, context.progress

    async def emit(self, *fragments):
        self.reply += "".join(fragments)
        await self._context.emit(*fragments)


class Remembering(LocalProvider):
    def __init__(self, path):
        super().__init__(CAPABILITIES)
        self._path = path
        self._replies = json.loads(path.read_text()) if path.exists() else {}

    async def complete(self, request, context):
        key = json.dumps([request.system, *(message.text for message in request.messages)])
        if key in self._replies:
            text, counts, finish = self._replies[key]
            await context.emit(text)
            return ModelResponse(usage=counts and Usage(*counts), finish=finish)
        listener, counts, finish = Listener(context), None, "stop"
        try:
            response = await super().complete(request, listener)
            counts = response.usage.input_tokens, response.usage.output_tokens
            finish = response.finish
            return response
        finally:  # the run may stop reading a reply
            self._replies[key] = listener.reply, counts, finish
            self._path.write_text(json.dumps(self._replies))


def report(name, agent, pdf, truth):
    prompt = ["Extract every matching item from this document.", Source(pdf, pages=PAGES)]
    try:
        ending = agent.stream_iterable(prompt).collect_sync()
        items = ending.output
    except DripstoneError as error:
        print(error)
        ending, items = error, error.items
    scored = score({"rows": [item.model_dump() for item in items]}, {"rows": truth})
    (rows,) = scored.lists.values()
    print(f"{name}: {len(items)} items for {len(truth)} rows, in {len(ending.attempts)} calls")
    print(
        f"  precision {rows.precision or 0:.1%}, recall {rows.recall:.1%}; {rows}; {ending.usage}"
    )


def main(pdf, rows, cache):
    with open(rows, newline="", encoding="utf-8") as file:
        wanted = [row for row in csv.DictReader(file) if int(row["page"]) in PAGES]
    truth = [Notice(**row).model_dump() for row in wanted]
    model, provider = DEFAULT_MODEL.removeprefix("local/"), Remembering(Path(cache))
    options = {"provider": provider, "output_model": Notice}
    with patch("dripstone.parts.recovering.skipped_in", return_value=[]):
        report("Without the question", Agent(model, **options), pdf, truth)
    report("With it", Agent(model, **options), pdf, truth)


if __name__ == "__main__":
    main(*sys.argv[1:])
