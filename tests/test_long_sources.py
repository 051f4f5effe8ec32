"""Long sources on a stand-in that reads only what it is shown. `stress.long_sources` runs more."""

import re
from datetime import date, datetime

import pytest
from pydantic import BaseModel

from dripstone import Agent, Source
from tests.long.documents import KINDS, generate
from tests.long.model import StandIn
from tests.long.reading import READERS, is_whole, value_of
from tests.long.trial import Payment, Trial, without_limits
from tests.support import require, shared


@pytest.mark.parametrize("kind", KINDS)
def test_the_stand_in_reads_a_whole_document_rightly(kind):
    for seed in range(20):
        document = generate(seed, kind, 40)
        payments = [
            Payment(**{name: value_of(name, words) for name, words in record.items()})
            for record in READERS[kind](document.text)
        ]
        assert payments == [Payment(**record.values) for record in document.records]


def test_the_stand_in_needs_a_tables_header_and_all_of_a_record():
    table = generate(0, "table", 5)
    assert [*READERS["table"](table.text[table.records[0].place.start :])] == []
    halves = [*READERS["blocks"]("Payer: Holt Foods\n[…]\nPayee: Birch Metals")]
    assert halves == [{"payer": "Holt Foods"}, {"payee": "Birch Metals"}]
    assert not any(map(is_whole, halves))


@pytest.mark.parametrize("seed", range(75))
async def test_each_record_comes_once_in_order_and_with_its_own_evidence(seed):
    trial = await Trial(seed, most_records=80).run()
    assert not trial.faults, str(trial)


async def test_skipped_rows_are_asked_for():
    trials = [await Trial(seed, kind="table", skips=0.05).run() for seed in range(20)]
    assert {fault.kind for trial in trials for fault in trial.faults} <= {"lost"}
    rows = sum(len(trial.document.records) for trial in trials)
    assert sum(trial.count("lost") for trial in trials) <= 0.005 * rows


@pytest.mark.parametrize("seed", range(15))
async def test_a_model_that_skips_nothing_is_asked_nothing_more(seed):
    trial = await without_limits(seed).run()
    assert not trial.faults, str(trial)
    assert trial.needless_calls() == []


class Notice(BaseModel):
    noticed: date
    effective: date
    received: date
    company: str
    city: str
    employees: int
    action: str


def notices_in(text):
    for line in text.splitlines():
        if re.match(r"(\d\d/\d\d/\d{4} \| ){3}", line):
            yield dict(zip(Notice.model_fields, line.split(" | "), strict=False))


def notice_value(name, words):
    if Notice.model_fields[name].annotation is date:
        return datetime.strptime(words, "%m/%d/%Y").date().isoformat()
    return int(words) if name == "employees" else words


@pytest.mark.parametrize("limits", [{}, {"window": 4000, "cap": 2000}], ids=["roomy", "small"])
async def test_every_row_of_a_real_report_comes_with_its_page(limits):
    require(shared("documents"), "DRIPSTONE_SHARED is not set")
    source = Source(shared("documents") / "pdfplumber" / "ca-warn-report.pdf")
    rows = [
        (Notice(**{name: notice_value(name, words) for name, words in row.items()}), {number})
        for number, page in enumerate(source.pages, 1)
        for row in notices_in(page.text)
    ]
    model = StandIn(
        read=notices_in,
        value_of=notice_value,
        is_whole=lambda row: len(row) == len(Notice.model_fields),
        **limits,
    )
    agent = Agent("test", provider=model, output_model=Notice)
    result = await agent.stream_iterable(["List every notice.", source]).collect()
    assert len(result.output) == 633
    assert rows == [
        (notice, {result.evidence[index, name].page for name in Notice.model_fields})
        for index, notice in enumerate(result.output)
    ]
