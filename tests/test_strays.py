"""Promise 11: nothing that the model wrote is discarded unseen."""

from datetime import date
from typing import Literal

import pytest
from pydantic import BaseModel

from dripstone import InvalidOutputError, Repair
from dripstone.testing import call
from tests.support import ADA, GRACE, Person, asked, output_of, scripted

WITHDRAW = {"withdraw": True}


class Address(BaseModel):
    city: str
    zip: str | None = None


class Bill(BaseModel):
    vendor: str
    due_date: date | None = None
    address: Address | None = None
    staff: list[Person] = []


LEEDS = {"city": "Leeds", "zip": "LS1"}
BILL = {"vendor": "Acme", "due_date": "2025-03-01", "address": LEEDS, "staff": [ADA, GRACE]}


def without(*keys):
    return {key: value for key, value in BILL.items() if key not in keys}


STRAYS = {
    "another case": (without("due_date") | {"dueDate": "2025-03-01"}, ["due_date"]),
    "beside a null": (BILL | {"due_date": None, "Due Date": "2025-03-01"}, ["due_date"]),
    "a typo": (without("due_date") | {"due_dtae": "1 March"}, ["due_date"]),
    "another word": (without("due_date") | {"deadline": "2025-03-01"}, ["due_date"]),
    "too shallow": (BILL | {"address": {"city": "Leeds"}, "zip": "LS1"}, ["address.zip"]),
    "flattened": (without("address") | LEEDS, ["address"]),
    "too deep": (
        without("due_date") | {"address": LEEDS | {"due_date": "2025-03-01"}},
        ["due_date"],
    ),
    "wrapped": (without("due_date") | {"terms": {"due_date": "2025-03-01"}}, ["due_date"]),
    "beside a list": (BILL | {"staff": [ADA], "more": [GRACE]}, ["staff.1"]),
}


@pytest.mark.parametrize("case", STRAYS)
async def test_a_value_under_a_wrong_key_is_asked_for_at_its_place(case):
    first, keys = STRAYS[case]
    agent = scripted(first, BILL, output_model=Bill)
    result = await agent("go").collect()
    assert (result.output, asked(agent)) == (Bill(**BILL), keys)
    assert all(repair.kind != "withdrawn" for repair in result.attempts[1].repairs)


@pytest.mark.parametrize("case", STRAYS)
async def test_a_model_that_only_repeats_itself_gets_no_answer_through(case):
    first, _ = STRAYS[case]
    with pytest.raises(InvalidOutputError):
        await scripted(first, first, first, output_model=Bill, max_iter=3)("go").collect()


async def test_a_misspelt_key_is_not_settled_by_leaving_it_out():
    replies = STRAYS["another case"][0], without("due_date"), {"due_date": "2025-03-01"}
    assert await output_of(Bill, *replies) == BILL


@pytest.mark.parametrize("reply", [{"due_date": WITHDRAW}, {"due_date": None}, without("due_date")])
async def test_the_model_may_say_that_a_value_has_no_place_and_that_is_recorded(reply):
    agent = scripted(without("due_date") | {"page": "2 of 3"}, reply, output_model=Bill)
    result = await agent("go").collect()
    assert result.output == Bill(**without("due_date"))
    assert Repair("withdrawn", ("page",), "2 of 3", None) in result.attempts[1].repairs


@pytest.mark.parametrize(
    "first",
    [
        BILL | {"remark": "All present"},
        BILL | {"due_date": None, "remark": "No date is given"},
        without("due_date") | {"dueDate": None, "notes": []},
        without("due_date") | {"checked": True},
    ],
)
async def test_a_key_that_no_field_could_have_held_costs_no_call(first):
    assert await output_of(Bill, first) == Bill(**first).model_dump(mode="json")


async def test_an_answer_with_none_of_its_keys_is_not_forgotten():
    class Note(BaseModel):
        due_date: str | None = None

    replies = {"dueDate": "soon"}, {}, {"due_date": "soon"}
    assert await output_of(Note, *replies) == {"due_date": "soon"}


@pytest.mark.parametrize("many", [True, False])
@pytest.mark.parametrize(
    "first",
    [
        {"items": [ADA], "by_team": {"sales": [GRACE]}},
        {"items": [ADA], **GRACE},
        {"name": "Minutes of 3 May", "people": [ADA, GRACE]},
        {"people": [ADA, GRACE]},
    ],
    ids=["nested", "inline", "a wrapper with an item's key", "another envelope"],
)
async def test_items_outside_the_list_stay_until_the_model_settles_them(first, many):
    replies = first, {"items": [ADA]}, {"items.1": GRACE}
    assert await output_of(Person if many else list[Person], *replies, many=many) == [ADA, GRACE]


async def test_the_model_may_say_that_what_stood_beside_the_list_is_no_item():
    replies = {"items": [ADA], "excluded": [GRACE]}, {"items.1": WITHDRAW}
    assert await output_of(Person, *replies, many=True) == [ADA]


class Invoice(BaseModel):
    number: str
    total: float


class Other(BaseModel):
    reason: str | None = None


class Filed(BaseModel):
    papers: list[Invoice] | list[Other]


async def test_a_bad_value_does_not_push_its_object_into_another_arm():
    agent = scripted(
        {"number": "A-17", "total": "1,200.50"}, {"total": 1200.5}, output_model=Invoice | Other
    )
    assert (await agent("go").collect()).output == Invoice(number="A-17", total=1200.5)
    assert asked(agent) == ["total"]

    first = {"papers": [{"number": "A-17", "total": "?"}]}
    mended = await output_of(Filed, first, {"papers.0.total": 3})
    assert mended == {"papers": [{"number": "A-17", "total": 3}]}


@pytest.mark.parametrize("answer", [{"number": "A", "total": 1.0}, {"reason": "It is a letter"}])
async def test_an_object_that_fits_one_arm_costs_no_call(answer):
    assert await output_of(Invoice | Other, answer) == answer


async def test_a_key_of_another_arm_is_asked_about():
    class Search(BaseModel):
        kind: Literal["search"]

    class News(BaseModel):
        kind: Literal["news"]
        days: int = 7

    first, news = {"kind": "search", "days": 2}, {"kind": "news", "days": 2}
    assert await output_of(Search | News, first, news) == news
    assert await output_of(Search | News, first, {"kind": "search"}) == {"kind": "search"}


async def test_a_tool_is_not_run_with_part_of_its_arguments_lost():
    posted = []

    def post(to: Address):
        posted.append(to)

    calls = call("post", to={"city": "Leeds", "ZIP": "LS1"}), call("post", to=LEEDS)
    await scripted(*calls, ADA, tools=[post])("go").collect()
    assert posted == [Address(**LEEDS)]
