"""Promise 13, feature by feature, with a stand-in that reads only what it is shown."""

import asyncio
import json
import re
import sqlite3
from contextlib import closing

import pytest
from pydantic import BaseModel, Field, create_model, model_validator

from dripstone import (
    Agent,
    Capabilities,
    Complete,
    ConfigurationError,
    Delta,
    Image,
    InvalidOutputError,
    LimitError,
    Limits,
    ModelResponse,
    PromptTooLongError,
    RefusalError,
    Reset,
    Source,
    Started,
    TruncatedError,
    Usage,
)
from tests.test_cli import pdf


class Row(BaseModel):
    name: str
    amount: int = Field(ge=0)


class Ledger(BaseModel):
    title: str
    rows: list[Row]
    total: int
    note: str | None = None


def rows(count):
    return [{"name": f"Payee{at}", "amount": 1000 + at} for at in range(count)]


def table(count):
    return "\n".join(["Name | Amount", *(f"{r['name']} | {r['amount']}" for r in rows(count))])


def rows_in(text):
    found = re.findall(r"^(Payee\d+) \| (\d+)", text, re.MULTILINE)
    return [{"name": name, "amount": int(amount)} for name, amount in found]


def as_items(text):
    return {"items": rows_in(text)}


def as_ledger(text):
    title, totals = re.search(r"^Ledger (\w+)", text, re.M), re.findall(r"otal: (\d+)", text)
    return {
        "title": title and title[1],
        "rows": rows_in(text),
        "total": int(totals[-1]) if totals else None,
    }


class Model:
    """`read` is given a first prompt's text, and `mend` the feedback of a correction."""

    capabilities = Capabilities()
    journal_key = "model"

    def __init__(self, read=as_items, mend=None, window=10**9, cap=10**9, wait=0):
        self.read, self.mend, self.window, self.cap, self.wait = read, mend, window, cap, wait
        self.requests, self.running, self.most_running, self.refused = [], 0, 0, 0

    @property
    def prompts(self):
        return [request.messages[0].text for request in self.requests]

    async def complete(self, request, context):
        size = sum(len(message.text) for message in request.messages)
        if size > self.window:
            self.refused += 1
            raise PromptTooLongError("Too long.")
        self.requests.append(request)
        self.running += 1
        self.most_running = max(self.most_running, self.running)
        try:
            await asyncio.sleep(self.wait)
        finally:
            self.running -= 1
        answer = (self.mend if len(request.messages) > 1 else self.read)(request.messages[-1].text)
        if isinstance(answer, ModelResponse):
            return answer
        text = json.dumps(answer)
        usage = Usage(size // 4, min(len(text), self.cap) // 4)
        return ModelResponse(
            text[: self.cap], usage, (), "length" if len(text) > self.cap else "stop"
        )


def agent_of(model, output_model=Row, **options):
    return Agent("test", provider=model, output_model=output_model, **options)


def listed(model, source, merge_on=None, **options):
    return agent_of(model, **options).stream_iterable(source, merge_on=merge_on).collect_sync()


def dumped(result):
    return [row.model_dump() for row in result.output]


def test_a_long_list_looks_like_one_attempt_and_each_part_has_the_header():
    model, text = Model(), table(3000)
    first, *items, last = agent_of(model).stream_iterable(["Every payee:", Source(text=text)])

    assert first == Started(1) and isinstance(last, Complete)
    assert [(e.value.index, e.value.value.model_dump()) for e in items] == [*enumerate(rows(3000))]
    assert all(p.startswith("Every payee:") and "Name | Amount" in p for p in model.prompts)
    assert [each.number for each in last.result.attempts] == [*range(1, len(model.requests) + 1)]
    assert last.result.usage == sum((each.usage for each in last.result.attempts), Usage())
    span = last.result.evidence[2999, "amount"]
    assert span == items[2999].value.evidence["amount"] and span.end == len(text)


def test_a_source_that_fits_is_not_split_unless_its_part_size_says_so():
    whole, split = Model(), Model()
    assert dumped(listed(whole, Source(text=table(2000)))) == rows(2000)
    assert dumped(listed(split, Source(text=table(100), part_size=400))) == rows(100)
    assert len(whole.requests) == 1 and max(map(len, split.prompts)) < 500


def test_checks_run_once_for_each_item_although_parts_overlap():
    seen = []
    listed(Model(), Source(text=table(200), part_size=600), checks=[seen.append])
    assert sorted(row.amount for row in seen) == [row["amount"] for row in rows(200)]


def test_a_refused_prompt_is_split_and_the_agent_remembers_the_size():
    model = Model(window=3000)
    agent = agent_of(model)
    for refusals in (1, 1):
        assert dumped(agent.stream_iterable(Source(text=table(300))).collect_sync()) == rows(300)
        assert model.refused == refusals


def test_the_items_before_a_cap_are_kept_and_a_fresh_part_starts_at_the_last():
    model, held = Model(cap=2000), []
    stream = agent_of(model).stream_iterable(Source(text=table(400)))
    for event in stream:
        held = [] if isinstance(event, Reset) else held + [event] * isinstance(event, Delta)

    assert [each.value.value.model_dump() for each in held] == rows(400)
    assert sum("Payee0 " in prompt for prompt in model.prompts) == 1
    assert sum(len(each.text) == 2000 for each in stream.collect_sync().attempts) == 1


def test_items_before_a_cap_are_not_kept_if_they_are_out_of_order():
    model = Model(lambda text: {"items": rows_in(text)[::-1]}, cap=2000)
    assert dumped(listed(model, Source(text=table(200)))) == rows(200)


def test_a_cap_that_no_smaller_part_cures_is_an_error():
    with pytest.raises(TruncatedError, match="lines 1 to"):
        listed(Model(cap=20), Source(text=table(100)))
    model = Model(lambda text: rows(1)[0], cap=20)
    with pytest.raises(TruncatedError):
        agent_of(model)(Source(text=table(100))).collect_sync()
    assert len(model.requests) == 1


@pytest.mark.parametrize("part_size", [None, 800])
def test_skipped_rows_are_asked_about_once_and_take_their_places(part_size):
    def skipping(text):
        found = rows_in(text)
        return {"items": found if "passed over" in text else [r for r in found if r["amount"] % 20]}

    model, text = Model(skipping), table(100) + "\nTotal | 104950"
    assert dumped(listed(model, Source(text=text, part_size=part_size))) == rows(100)
    asked = [rows_in(prompt) for prompt in model.prompts if "passed over" in prompt]
    assert [row for found in asked for row in found] == rows(100)[::20]


def test_rows_that_the_instructions_leave_out_stay_out():
    model = Model(lambda text: {"items": [r for r in rows_in(text) if r["amount"] % 5]})
    assert len(listed(model, ["Not the fives.", Source(text=table(50))]).output) == 40
    assert [prompt.startswith("Not the fives.") for prompt in model.prompts] == [True, True]


def test_a_wrong_item_is_corrected_beside_its_own_passage():
    def misreading(text):
        return {"items": [r | {"amount": 7} if r["amount"] == 1150 else r for r in rows_in(text)]}

    model = Model(misreading, lambda _: {"items.0.amount": {"words": "1150", "value": 1150}})
    result = listed(model, Source(text=table(300), part_size=2000))

    assert dumped(result) == rows(300) and result.evidence[150, "amount"].text == "1150"
    assert [r.path for each in result.attempts for r in each.repairs] == [(150, "amount")]
    (correction,) = (each for each in model.requests if len(each.messages) > 1)
    assert (
        "Payee150 | 1150" in correction.messages[0].text and len(correction.messages[0].text) < 800
    )


def test_a_record_longer_than_the_overlap_is_joined_from_its_halves():
    class Order(BaseModel):
        number: str
        rows: list[Row]

    def orders(text):
        blocks = re.split(r"^Order (\w+)$", text.replace("[…]", ""), flags=re.MULTILINE)
        found = zip([None, *blocks[1::2]], map(rows_in, blocks[::2]), strict=True)
        return {"items": [{"number": number, "rows": each} for number, each in found if each]}

    lines = table(150).split("\n")[1:]
    text = "\n\n".join("\n".join([f"Order A{n}", *lines[n * 50 :][:50]]) for n in range(3))
    result = listed(Model(orders), Source(text=text, part_size=500), output_model=Order)
    assert dumped(result) == [
        {"number": f"A{n}", "rows": rows(150)[n * 50 :][:50]} for n in range(3)
    ]


def refusing(payee):
    refusal = ModelResponse(finish="refusal", refusal="No.")
    return lambda text: refusal if f"{payee} " in text and len(text) < 2000 else as_items(text)


def test_a_part_that_fails_names_its_pages_and_has_the_other_items_attached():
    source = Source(
        pdf(*(f"Payee{at} | {1000 + at}" for at in range(90))), name="a.pdf", part_size=300
    )
    stream, shown = agent_of(Model(refusing("Payee40"))).stream_iterable(source), []
    with pytest.raises(RefusalError, match=r"a.pdf, pages \d+ to \d+: The model refused") as caught:
        shown += (event.value.value for event in stream if isinstance(event, Delta))

    first, last = map(int, re.findall(r"\d+", caught.value.cause)[:2])
    lost = {*range(90)} - {row.amount - 1000 for row in caught.value.items}
    assert 40 in lost and lost <= {*range(first - 1, last)}
    assert [row.model_dump() for row in shown] == rows(len(shown)) and len(shown) <= 40
    assert caught.value.usage.total and caught.value.attempts


def test_with_a_journal_only_unfinished_parts_are_paid_for_again(tmp_path):
    source, path = Source(text=table(600)), tmp_path / "journal"
    models = Model(refusing("Payee400"), cap=2000), Model(cap=2000), Model()
    failed, resumed, again = (
        next(iter(agent_of(m).map([source], many=True, journal=path))) for m in models
    )

    assert isinstance(failed.error, RefusalError)
    assert dumped(resumed.result) == dumped(again.result) == rows(600)
    assert sum(len(rows_in(prompt)) for prompt in models[1].prompts) < 150
    assert again.from_journal and again.result.evidence == resumed.result.evidence
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT count(*) FROM results").fetchone() == (1,)


def test_parts_and_prompts_of_a_batch_share_one_cap_and_report_their_pages():
    model, reports = Model(wait=0.002), []
    prompts = [Source(text=table(200), part_size=400), table(2)] * 4
    batch = agent_of(model).map(prompts, many=True, concurrency=3, progress=reports.append)
    assert [len(outcome.result.output) for outcome in batch] == [200, 2] * 4
    assert model.most_running == 3
    assert any(0 < done < total for done, total in (each.pages for each in reports))


async def test_cancelling_stops_every_part():
    model, tasks = Model(wait=60), asyncio.all_tasks()
    async with agent_of(model).stream_iterable(Source(text=table(900), part_size=400)) as stream:
        await anext(stream)
        while model.running < 16:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    await asyncio.sleep(0)
    assert (model.running, model.most_running, asyncio.all_tasks()) == (0, 16, tasks)


async def test_a_slow_consumer_holds_the_parts_back():
    model = Model()
    agent = agent_of(model, limits=Limits(max_queue=8, max_concurrent_parts=2))
    async with agent.stream_iterable(Source(text=table(3000), part_size=400)) as stream:
        await anext(stream)
        await asyncio.sleep(0.3)
        assert 0 < len(model.requests) < 20


def test_a_budget_is_for_all_the_parts_together():
    model = Model()
    with pytest.raises(LimitError) as caught:
        listed(model, Source(text=table(3000), part_size=800), limits=Limits(max_total_tokens=5000))
    assert caught.value.usage.total < 6500 and caught.value.items


def test_a_scan_goes_with_the_part_in_which_it_lies(monkeypatch):
    monkeypatch.setattr(Source, "_in_words", lambda self, at: self._all_pages()[at])
    pages = [f"Payee{at} | {1000 + at}" for at in range(60)]
    model = Model()
    listed(model, Source(pdf(*pages[:30], "", *pages[30:]), part_size=300))
    seeing = [r.messages[0] for r in model.requests if Image in map(type, r.messages[0].parts)]
    assert 1 <= len(seeing) <= 2 and all("Payee30 " in each.text for each in seeing)


class Person(BaseModel):
    name: str = Field(alias="fullName")
    age: int
    city: str | None = None


def people(text):
    if "disagree" in text:
        return {"items": [{"fullName": "Ann Lee", "age": 35}]}
    found = re.findall(r"(\w+ \w+) (?:is (\d+)|lives in (\w+))", text)
    return {
        "items": [
            {"fullName": n, "age": int(a) if a else None, "city": c or None} for n, a, c in found
        ]
    }


@pytest.mark.parametrize("part_size", [None, 300])
def test_merge_on_joins_the_mentions_of_one_thing_and_settles_their_conflicts(part_size):
    mentions = [
        "Ann Lee is 34.",
        "Bob Roy is 51.",
        "ANN LEE lives in Oslo.",
        "Bob Roy is 51.",
        "Ann Lee is 35.",
    ]
    source, model = (
        Source(text=("\n" + "It rained. " * 30).join(mentions), part_size=part_size),
        Model(people),
    )
    result = listed(model, source, merge_on="name", output_model=Person)

    assert dumped(result) == [
        {"name": "Ann Lee", "age": 35, "city": "Oslo"},
        {"name": "Bob Roy", "age": 51, "city": None},
    ]
    assert result.evidence[0, "city"].text == "Oslo"
    assert sum("34 or 35" in prompt for prompt in model.prompts) == 1


def test_merge_on_needs_a_field_a_list_and_a_source():
    agent = agent_of(Model())
    with pytest.raises(ConfigurationError, match="name, amount"):
        agent.stream_iterable(Source(text="x"), merge_on="nom")
    with pytest.raises(ConfigurationError, match="for a list"):
        agent.map([], merge_on="name")
    with pytest.raises(ConfigurationError, match="needs a Source"):
        agent.stream_iterable("x", merge_on="name")


def ledger(count, between="", total=None):
    lines = table(count).split("\n")
    lines.insert(count // 2, between)
    total = total or sum(row["amount"] for row in rows(count))
    text = "\n".join(filter(None, lines))
    return Source(text=f"Ledger North\n\n{text}\n\nTotal: {total}", part_size=1000)


class Summed(Ledger):
    @model_validator(mode="after")
    def adds_up(self):
        if sum(row.amount for row in self.rows) != self.total:
            raise ValueError("The rows do not add up to the total")
        return self


def test_one_object_has_its_lists_joined_and_its_previews_only_grow():
    model = Model(as_ledger)
    first, *previews, last = agent_of(model, Summed)(ledger(300))
    output = last.result.output.model_dump()

    assert output == {"title": "North", "rows": rows(300), "total": 344850, "note": None}
    assert first == Started(1) and all(isinstance(each, Delta) for each in previews)
    assert all(each.value.value["rows"] == rows(len(each.value.value["rows"])) for each in previews)
    assert len(previews) > 100 and previews[-1].value.value | {"note": None} == output
    assert last.result.evidence["total"].text == "344850"
    assert last.result.evidence["rows", 299, "name"].text == "Payee299"
    schema = model.requests[0].output_schema.json_schema
    assert {"type": "null"} in schema["properties"]["total"]["anyOf"]


def test_a_conflict_is_settled_by_one_small_call_that_shows_the_passages():
    model = Model(as_ledger)
    result = agent_of(model, Summed)(ledger(300, "Subtotal: 160026")).collect_sync()
    (question,) = (prompt for prompt in model.prompts if "disagree" in prompt)
    assert result.output.total == 344850
    assert "Subtotal: 160026" in question and "Total: 344850" in question and len(question) < 900


def test_a_conflict_that_the_model_does_not_settle_is_an_error():
    model = Model(lambda text: {"rows": []} if "disagree" in text else as_ledger(text))
    with pytest.raises(InvalidOutputError, match="160026 or 344850 for total"):
        agent_of(model, Ledger)(ledger(300, "Subtotal: 160026")).collect_sync()


def test_a_value_that_a_part_makes_up_is_no_rival_to_one_with_a_place():
    model = Model(lambda text: as_ledger(text) | {"total": as_ledger(text)["total"] or 7777})
    assert agent_of(model, Ledger)(ledger(300)).collect_sync().output.total == 344850
    assert not any("disagree" in prompt for prompt in model.prompts)


def test_a_correction_of_the_merged_value_shows_only_what_it_concerns():
    def misreading(text):
        wrong = [r | {"amount": -7} if r["amount"] % 100 == 50 else r for r in rows_in(text)]
        return as_ledger(text) | {"rows": wrong}

    def mending(feedback):
        return {f"rows.{at}.amount": 1000 + int(at) for at in re.findall(r"rows\.(\d+)", feedback)}

    model = Model(misreading, mending, window=1900)
    events = [*agent_of(model, Summed)(ledger(300))]
    assert (
        events[-1].result.output.model_dump()["rows"] == events[-2].value.value["rows"] == rows(300)
    )
    assert isinstance(events[-3], Reset) and model.refused


def test_a_rule_across_fields_that_the_merged_value_breaks_is_an_error():
    model = Model(as_ledger, lambda _: {"total": 5})
    with pytest.raises(InvalidOutputError, match="do not add up"):
        agent_of(model, Summed, max_iter=2)(ledger(300, total=5)).collect_sync()
    assert max(sum(len(m.text) for m in each.messages) for each in model.requests) < 3500


def test_a_list_that_is_the_whole_answer_is_joined_too():
    result = agent_of(Model(), list[Row])(Source(text=table(300), part_size=1000)).collect_sync()
    assert dumped(result) == rows(300)


def test_the_skipped_rows_of_an_unsplit_object_join_its_list():
    def skipping(text):
        found = as_ledger(text)
        return found if "passed over" in text else found | {"rows": found["rows"][1:]}

    model = create_model("Plain", rows=list[Row])
    result = agent_of(Model(lambda t: {"rows": skipping(t)["rows"]}), model)(
        Source(text=table(9))
    ).collect_sync()
    assert result.output.model_dump() == {"rows": rows(9)}
