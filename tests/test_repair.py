import json
import re
from decimal import Decimal
from functools import reduce
from operator import getitem
from typing import Annotated, Literal

import jsonschema
import pytest
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter
from pydantic_core import to_jsonable_python

from dripstone import ModelRetry, Repair, TruncatedError
from dripstone.testing import Reply, fragments
from tests import wires
from tests.cases.models import Booking, Filters, Invoice, Outline, Profile, Setting, Step
from tests.cases.schemas import Offices
from tests.support import ADA, GRACE, LINUS, Person, asked, drain, held, outline, scripted

YOUNG = GRACE | {"age": 4}
STAY = {"guest": "Mira Okonde", "arrive": "2025-06-09", "leave": "2025-06-12"}


async def test_one_bad_item_in_two_hundred_costs_a_few_tokens_and_no_second_validation():
    checked = []
    people = [{"name": f"Person {n}", "age": 20 + n} for n in range(200)]
    first = [*people[:150], people[150] | {"age": 1}, *people[151:]]
    agent = scripted({"items": first}, {"items.150.age": 170}, checks=[checked.append])
    events, _ = await drain(agent.stream_iterable("go"))

    result, kept = events[-1].result, [f"item {n}" for n in range(200)]
    assert [person.model_dump() for person in result.output] == people
    assert outline(events) == [
        *("started 1", *kept[:150], "reset validation", "started 2", *kept, "complete")
    ]
    assert len(checked) == 200
    assert asked(agent) == ["items.150.age"]
    assert len(result.attempts[1].text) <= 0.05 * len(result.attempts[0].text)
    assert result.attempts[0].errors[0].path == (150, "age")
    assert result.attempts[1].repairs == (Repair("replaced", (150, "age"), 1, 170),)


async def test_one_bad_field_in_a_large_object_leaves_the_rest_as_it_was():
    lines = [{"sku": f"S{n}", "qty": 0 if n == 300 else 2, "note": "x" * 30} for n in range(500)]
    first = f'{{"number": "A", "total": 90071992547409931.10, "lines": {json.dumps(lines)}}}'
    agent = scripted(fragments(first), {"lines.300.qty": 7}, output_model=Invoice)
    events, _ = await drain(agent("go"))

    result = events[-1].result
    lines[300]["qty"] = 7
    assert len(first) > 30_000
    assert str(result.output.total) == str(Decimal("90071992547409931.10"))
    assert result.output.model_dump()["lines"] == held(events)["lines"] == lines
    assert len(result.attempts[1].text) <= 0.05 * len(first)
    assert '"sku": "S300"' in result.history[2].text
    assert len(result.history[2].text) < 1000


@pytest.mark.parametrize(
    ("source", "quoted"),
    [
        ("Ada is 36. Grace is 40. Linus is 28.", "Grace is 40."),
        ("Ada came. She is 36. Grace came. She is 40. Linus is 28.", "Grace came. She is 40."),
        ("We met Ada (36), Grace (40), Linus (28).", "Grace (40),"),
        ("36\nAda\n40\nGrace\n28\nLinus", "40\nGrace"),
        ("Adaは36歳。Graceは40歳。Linusは28歳。", "Graceは40歳。"),
        ("Ada is 36. DisGrace is 9. Grace is 40. Linus is 28.", "DisGrace is 9. Grace is 40."),
        ("Ada is 36. Grace is 40. Linus is 28. Another Grace is 50.", None),
        ("Ada is 36. GRACE is 40. Linus is 28.", None),
        ("Grace " * 100_000, None),
    ],
    ids=[
        "sentence",
        "two",
        "clause",
        "lines",
        "no spaces",
        "word",
        "ambiguous",
        "absent",
        "everywhere",
    ],
)
async def test_a_repair_quotes_the_items_own_passage_or_none(source, quoted):
    agent = scripted({"items": [ADA, YOUNG, LINUS]}, {"items.1.age": 40})
    feedback = (await agent.stream_iterable(source).collect()).history[2].text
    found = re.findall("^The source says: (.*)", feedback, re.MULTILINE)
    assert [*map(json.loads, found)] == ([quoted] if quoted else [])


class Trip(BaseModel):
    title: str
    stay: Booking


class Closed(BaseModel):
    model_config = ConfigDict(extra="forbid")
    n: int


class Tidy(BaseModel):
    title: str
    inner: Closed | None = None
    ages: Annotated[list[Annotated[int, Field(ge=0)]], BeforeValidator(sorted)] = []


@pytest.mark.parametrize(
    ("model", "first", "fix"),
    [
        (
            Profile,
            {"displayName": "t", "homeAddress": {"streetName": "A", "floor": "x"}},
            {"homeAddress.postCode": "1", "homeAddress.floor": 2},
        ),
        (
            Profile,
            {"display_name": "t", "home_address": {"street_name": 1, "post_code": "1"}},
            {"home_address.street_name": "A"},
        ),
        (
            list[Step],
            [{"kind": "search", "text": "a"}, {"kind": "search_news", "text": "b", "days": "x"}],
            {"items.1.days": 2},
        ),
        (
            list[Step],
            [{"kind": "search", "text": "a"}, {"kind": "find", "text": "b"}],
            {"items.1": {"kind": "search", "text": "b"}},
        ),
        (Setting, {"key": "a", "value": {"b": 1}}, {"value": ["b"]}),
        (Trip, {"title": "t", "stay": STAY | {"leave": "2025-06-01"}}, {"stay": STAY}),
        (
            Outline,
            {"heading": "a", "children": [{"heading": "b", "children": 3}]},
            {"children.0.children": [{"heading": "c"}]},
        ),
        (Offices, {"by_team": {"r/d é": {"city": "Lyon"}}}, {"by_team.r_d__.country": "FR"}),
        (Tidy, {"title": "t", "inner": {"n": 1, "m": 2}}, {"inner": {"n": 1}}),
        (Tidy, {"title": "t", "ages": [5, -1]}, {"ages": [5, 1]}),
    ],
    ids=[
        "missing",
        "by name",
        "tagged",
        "bad tag",
        "union",
        "cross-field",
        "recursive",
        "dict",
        "extra",
        "sorted",
    ],
)
async def test_only_the_failing_values_are_asked_for_under_their_own_schema(model, first, fix):
    agent = scripted(json.dumps(first), fix, output_model=model)
    result = await agent("go").collect()
    assert asked(agent) == list(fix)
    jsonschema.validate(fix, agent.provider.requests[1].output_schema.json_schema)
    mended = json.loads(json.dumps(first))
    paths = dict.fromkeys(problem.path for problem in result.attempts[0].errors)
    for path, value in zip(paths, fix.values(), strict=True):
        reduce(getitem, path[:-1], mended)[path[-1]] = value
    assert result.output == TypeAdapter(model).validate_python(mended)
    assert result.attempts[1].repairs


async def test_with_drop_invalid_an_item_may_be_withdrawn_and_the_record_shows_it():
    nameless = {"name": None, "age": 2}
    fix = {"items.1.name": "Bo", "items.1.age": {"withdraw": True}, "items.3.age": 40}
    agent = scripted({"items": [ADA, nameless, LINUS, YOUNG]}, fix, drop_invalid=True)
    events, _ = await drain(agent.stream_iterable("go"))
    assert held(events) == [Person(**each) for each in (ADA, LINUS, GRACE)]
    assert events[-1].result.attempts[1].repairs == (
        Repair("withdrawn", (1,), nameless, None),
        Repair("replaced", (3, "age"), 4, 40),
    )
    jsonschema.validate(fix, agent.provider.requests[1].output_schema.json_schema)


async def test_a_check_has_its_item_or_the_value_that_it_names_replaced():
    def check(person):
        if person.name in ("Grace", "Linus"):
            raise ModelRetry("Unknown", path=("name",) if person.name == "Linus" else ())

    fix = {"items.1": ADA, "items.2.name": "Bo"}
    agent = scripted({"items": [ADA, GRACE, LINUS]}, fix, checks=[check])
    result = await agent.stream_iterable("go").collect()
    assert [person.name for person in result.output] == ["Ada", "Ada", "Bo"]


async def test_a_fault_that_only_shows_after_a_repair_is_repaired_in_turn():
    first = {"title": "t", "stay": STAY | {"leave": "soon"}}
    agent = scripted(first, {"stay.leave": "2025-06-01"}, {"stay": STAY}, output_model=Trip)
    assert (await agent("go").collect()).output == Trip(title="t", stay=STAY)


@pytest.mark.parametrize("reply", [{"items.1.age": 5}, {"age": 40}, "Sorry", {"items": [ADA]}])
async def test_after_a_failed_repair_the_whole_answer_is_asked_for(reply):
    agent = scripted({"items": [ADA, YOUNG, LINUS]}, reply, {"items": [ADA, GRACE, LINUS]})
    events, _ = await drain(agent.stream_iterable("go"))
    assert [asked(agent, 1), asked(agent, 2)] == [["items.1.age"], ["items"]]
    assert held(events) == events[-1].result.output == [Person(**p) for p in (ADA, GRACE, LINUS)]
    first, second, third = (request.messages for request in agent.provider.requests)
    assert (third[:3], second[:1]) == (second, first)


@pytest.mark.parametrize(
    ("model", "first", "whole"),
    [(Booking, STAY | {"leave": "2025-06-01"}, STAY), (Person, {"name": 1, "age": 1}, ADA)],
    ids=["cannot be placed", "would not be smaller"],
)
async def test_some_faults_need_the_whole_answer(model, first, whole):
    agent = scripted(first, whole, output_model=model)
    await agent("go").collect()
    assert agent.provider.requests[1].output_schema == agent.provider.requests[0].output_schema


@pytest.mark.parametrize("whole", [[ADA, GRACE], [LINUS, GRACE], [GRACE], [GRACE, ADA, LINUS]])
async def test_a_whole_answer_to_a_repair_gives_only_the_value_that_was_wrong(whole):
    agent = scripted({"items": [ADA, YOUNG]}, {"items": whole})
    events, _ = await drain(agent.stream_iterable("go"))
    assert held(events) == events[-1].result.output == [Person(**ADA), Person(**GRACE)]
    assert "reset abandoned" not in outline(events)

    events, _ = await drain(scripted(YOUNG, ADA)("go"))
    assert held(events) == {"name": "Grace", "age": 36}


async def test_a_long_list_of_choices_is_given_once_however_many_items_are_wrong():
    class Sale(BaseModel):
        number: int
        product: Literal[tuple(f"product {n:03}" for n in range(150))]

    wrong = [{"number": n, "product": "?"} for n in range(64)]
    fix = {f"items.{n}.product": "product 007" for n in range(64)}
    agent = scripted({"items": wrong}, fix, output_model=Sale)
    await agent.stream_iterable("go").collect()
    request = agent.provider.requests[1]
    jsonschema.validate(fix, request.output_schema.json_schema)
    assert json.dumps(request.output_schema.json_schema).count("product 149") == 1
    assert request.messages[-1].text.count("product 001") == 1


async def test_part_of_an_answer_is_not_taken_for_all_of_it():
    first = {"query": "a", "tags": ["b"], "limit": "x"}
    result = await scripted(first, {"query": "a", "limit": 5}, output_model=Filters)("go").collect()
    assert result.output == Filters(query="a", tags=["b"], limit=5)


class Place(BaseModel):
    street: str | None = None
    floor: int | None = None


class Contact(BaseModel):
    name: str | None = None
    home: Place | None = None


HOME = {"street": "12 St James's Square", "floor": "top"}
CONTACT = {"name": "Ada Lovelace", "home": HOME}
MOVED = CONTACT | {"home": HOME | {"floor": 3}}
CITIES = {"Paris": 2, "Rome": 3, "Buenos Aires": 3}


@pytest.mark.parametrize(
    ("model", "first", "part", "whole", "calls"),
    [
        (Contact, CONTACT, {"home": {"floor": 3}}, MOVED, 2),
        (Contact, CONTACT, CONTACT | {"home": {"floor": 3}}, MOVED, 2),
        (Contact, CONTACT, {"name": "Ada Lovelace"}, MOVED, 3),
        (Contact, CONTACT, {}, MOVED, 3),
        (Contact, CONTACT | {"home": "London"}, {"home": {"home": HOME}}, MOVED, 3),
        (dict[str, int], CITIES | {"東京": "many"}, {"東京": 14}, CITIES | {"東京": 14}, 2),
        (list[Place], {"items": [HOME]}, {"items": [{"floor": 3}]}, [MOVED["home"]], 2),
        (list[Place], {"items": [HOME]}, {"items": []}, [MOVED["home"]], 3),
        (list[Contact], [json.dumps([MOVED, CONTACT])], json.dumps([{}, MOVED]), [MOVED, MOVED], 3),
        (list[Person], {"items": [YOUNG, ADA | {"age": 3}]}, {"items": [ADA]}, [GRACE, ADA], 3),
    ],
)
@pytest.mark.parametrize("watched", [True, False])
async def test_corrections_in_the_answers_form_lose_nothing(
    model, first, part, whole, calls, watched
):
    many = watched and type(whole) is list
    replies = first, part, json.dumps(whole)
    agent = scripted(*replies, output_model=model.__args__[0] if many else model)
    stream = (agent.stream_iterable if many else agent)("go")
    if watched:
        await drain(stream)
    result = await stream.collect()
    assert (to_jsonable_python(result.output), len(result.attempts)) == (whole, calls)


async def test_a_nested_object_with_none_of_its_keys_is_repaired_and_not_emptied():
    first = CONTACT | {"home": {"Street": "Strand", "Floor": 3}}
    agent = scripted(first, {"home": MOVED["home"]}, output_model=Contact)
    assert (await agent("go").collect()).output == Contact(**MOVED)
    assert asked(agent) == ["home"]


@pytest.mark.parametrize("start", ['{"items": [oops, ', '{"items": ['], ids=["syntax", "all bad"])
async def test_reading_stops_once_a_reply_is_beyond_saving_and_feedback_stays_small(start):
    bad = json.dumps({"name": "x" * 500, "age": 1}) + ","
    mended = {"items": [{"name": "x" * 500, "age": 20}] * 1000}
    agent = scripted([start, *[bad] * 1000, "]}"], json.dumps(mended))
    result = await agent.stream_iterable("go").collect()
    assert len(result.attempts[0].text) < 40_000
    assert result.attempts[0].usage.unreported
    assert (result.usage.total, result.usage.unreported) == (15, True)
    assert len(result.history[2].text) < 2000


async def test_a_short_broken_reply_is_read_to_its_usage():
    result = await scripted(fragments('{"name": Ada, "age": 36}'), ADA)("go").collect()
    assert (result.usage.total, result.usage.unreported) == (30, False)


async def test_the_token_limit_raises_with_the_valid_items_and_asks_nothing_more():
    text = json.dumps({"items": [ADA, YOUNG, LINUS, GRACE]})[:-10]
    with pytest.raises(TruncatedError, match=r"50 tokens.*max_tokens") as caught:
        await scripted(Reply(text, finish="length"), max_tokens=50).stream_iterable("go").collect()
    assert [person.name for person in caught.value.items] == ["Ada", "Linus"]


@pytest.mark.parametrize("mode", ["native", "tool", "prompt"])
async def test_repair_works_on_every_protocol_in_every_mode(server, protocol, mode):
    def turn(data):
        pieces = fragments(data)
        return (
            wires.Turn(calls=[("final_answer", pieces)]) if mode == "tool" else wires.Turn(pieces)
        )

    replies = turn({"items": [ADA, YOUNG]}), turn({"items.1.age": 40})
    agent = server.agent(protocol, *replies, output_mode=mode)
    assert (await agent.stream_iterable("go").collect()).output == [Person(**ADA), Person(**GRACE)]
    assert "withdraw" in json.dumps(server.requests[1].body)
