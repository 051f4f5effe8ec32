"""Promise 10: leaving something out never deletes it."""

import json
from datetime import date
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, BaseModel, Field, field_validator, model_validator

from dripstone import Agent, InvalidOutputError, ModelRetry, Repair
from dripstone.testing import ScriptedProvider
from tests.support import ADA, GRACE, LINUS, Person, asked, drain, held, output_of, scripted

WITHDRAW = {"withdraw": True}
MINOR = GRACE | {"age": 17}
either_way = pytest.mark.parametrize("many", [True, False], ids=["items", "object"])


def stubborn(first, later, many=True, **options):
    """A stream of a list of people, from a model that gives `later` to every correction."""
    model = ScriptedProvider(lambda r: first if len(r.messages) == 1 else later, repeat=True)
    agent = Agent("test", provider=model, output_model=Person if many else list[Person], **options)
    return (agent.stream_iterable if many else agent)("go")


def repairs(result):
    return [repair for attempt in result.attempts for repair in attempt.repairs]


GIVING_UP = [{"items.1.age": WITHDRAW}, {"items": [ADA, LINUS]}, {"items": []}, {"items.1.age": 17}]


@either_way
@pytest.mark.parametrize("later", GIVING_UP)
async def test_an_item_with_no_valid_value_fails_its_list(later, many):
    with pytest.raises(InvalidOutputError, match=r"1\.age: .* equal to 18") as caught:
        await stubborn({"items": [ADA, MINOR, LINUS]}, later, many).collect()
    assert caught.value.items == [Person(**ADA), Person(**LINUS)]


async def test_a_model_that_has_no_valid_value_is_not_pressed_to_invent_one():
    with pytest.raises(InvalidOutputError, match="drop_invalid=True") as caught:
        await stubborn({"items": [ADA, MINOR]}, {"items.1.age": WITHDRAW}).collect()
    assert len(caught.value.attempts) == 2


@either_way
@pytest.mark.parametrize("later", GIVING_UP)
async def test_drop_invalid_accepts_the_others_and_records_the_drop(later, many):
    stream = stubborn({"items": [ADA, MINOR, LINUS]}, later, many, drop_invalid=True)
    events, _ = await drain(stream)
    result = events[-1].result
    assert result.output == [Person(**ADA), Person(**LINUS)]
    assert held(events) == (result.output if many else [ADA, LINUS])
    assert repairs(result) == [Repair("withdrawn", (1,), MINOR, None)]


@either_way
async def test_a_reply_with_only_the_mended_item_keeps_the_others(many):
    result = await stubborn({"items": [ADA, LINUS, MINOR]}, {"items": [GRACE]}, many).collect()
    assert result.output == [Person(**each) for each in (ADA, LINUS, GRACE)]


@pytest.mark.parametrize(
    "later", [[ADA, LINUS], [LINUS, ADA], [ADA, LINUS | {"name": "Lin"}], [ADA, LINUS, LINUS]]
)
async def test_a_wrong_value_is_never_taken_from_a_neighbour(later):
    with pytest.raises(InvalidOutputError):
        await stubborn({"items": [ADA, MINOR, LINUS]}, {"items": later}).collect()


class Profile(BaseModel):
    name: str | None = None
    born: date | None = None
    tags: list[str] | None = None


PROFILE = {"name": "Ada", "born": "1815-12-10", "tags": ["a", "b", "c"]}


@pytest.mark.parametrize(
    "others", [{}, {"name": None, "tags": None}, {"name": "Bo", "tags": ["a"]}, {"name": ""}]
)
async def test_a_whole_answer_cannot_touch_what_had_passed(others):
    replies = PROFILE | {"born": "10 December"}, {"born": PROFILE["born"]} | others
    assert await output_of(Profile, *replies) == PROFILE


@pytest.mark.parametrize("others", [{}, {"tags": ["b"]}])
async def test_an_error_about_the_whole_lets_values_change_but_not_vanish(others):
    def is_capitalised(profile):
        return profile.name.istitle()

    replies = PROFILE | {"name": "ada"}, {"name": "Ada"} | others
    assert await output_of(Profile, *replies, checks=[is_capitalised]) == PROFILE


@pytest.mark.parametrize(("answer", "born"), [(None, None), (PROFILE["born"], PROFILE["born"])])
async def test_a_null_in_an_object_that_changes_is_asked_about(answer, born):
    replies = PROFILE, PROFILE | {"name": "Bo", "born": None}, {"born": answer}
    mended = await output_of(Profile, *replies, checks=[lambda profile: profile.name != "Ada"])
    assert mended == PROFILE | {"name": "Bo", "born": born}


class Contact(BaseModel):
    email: str | None = Field(None, pattern="@")
    phone: str | None = None


class Years(BaseModel):
    start: int
    end: int
    title: str = "The years of the canal"

    @field_validator("end")
    @classmethod
    def after_start(cls, end, info):
        assert end >= info.data["start"]
        return end


class Cat(BaseModel):
    kind: Literal["cat"]
    name: str
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]
    name: str


class Home(BaseModel):
    owner: Person | None = None


CAT, DOG = {"kind": "cat", "name": "Rex"}, {"kind": "dog", "name": "Rex"}
YEARS = Years(start=2019, end=2020).model_dump()


@pytest.mark.parametrize(
    ("model", "replies"),
    [
        (Contact, [{"email": "555-1234"}, {"email": None, "phone": "555-1234"}]),
        (Contact, [{"email": "555-1234", "phone": "a@b"}, {"email": "a@b", "phone": "555-1234"}]),
        (dict[str, int], [{"result": {"a": 1, "b": 2}}, {"a": 1, "b": 2}]),
        (list[Literal["r", "g", "b"]], ['["r, g", "b"]', '["r", "g", "b"]']),
        (Years, [YEARS | {"start": 2091}, {"end": 2020}, YEARS]),
        (Cat | Dog, [CAT, DOG]),
        (Cat | Dog, [CAT, {"lives": WITHDRAW}, DOG]),
    ],
    ids=["moved", "swapped", "unwrapped", "split", "a sibling", "another arm", "withdrawn"],
)
async def test_the_fault_may_lie_beside_the_value_that_failed(model, replies):
    last = replies[-1]
    assert await output_of(model, *replies) == (json.loads(last) if type(last) is str else last)


async def test_an_optional_object_whose_required_value_is_withdrawn_may_be_withdrawn_too():
    replies = {"owner": {"name": "N/A", "age": 0}}, {"owner.age": WITHDRAW}, {"owner": WITHDRAW}
    assert await output_of(Home, *replies) == {"owner": None}


async def test_json_lines_that_break_in_the_middle_can_be_given_again():
    rows = "\n".join(map(json.dumps, [ADA, GRACE, LINUS])).replace('"Grace",', '"Grace"')
    whole = [ADA, GRACE, LINUS]
    assert await output_of(Person, rows, {"items": whole}, many=True) == whole


async def test_a_text_that_closed_at_an_unescaped_quote_is_taken_whole_from_the_next_reply():
    whole = PROFILE | {"name": 'Sizes 12", "14" and up'}
    assert await output_of(Profile, json.dumps(whole).replace("\\", ""), whole) == whole


class Stay(BaseModel):
    start: date
    end: date
    guest: str | None = None

    @model_validator(mode="after")
    def in_order(self):
        assert self.start <= self.end, "it ends before it starts"
        return self


async def test_a_repair_of_an_object_keeps_the_members_that_it_omits():
    stay = {"start": "2025-01-02", "end": "2025-01-05", "guest": "Ada"}
    first = {"items": [stay | {"end": "2024-01-05"}, stay]}
    assert await output_of(Stay, first, {"items.0": {"end": stay["end"]}}, many=True) == [stay] * 2


QUOTED = {"name": 'Di "D" Ng', "age": 50}
BROKEN = json.dumps({"items": [ADA, GRACE, QUOTED, LINUS]}).replace("\\", "")


@either_way
@pytest.mark.parametrize(
    "later",
    [[QUOTED, LINUS], [], [ADA], [ADA, GRACE], [GRACE, ADA, QUOTED], [LINUS, GRACE, QUOTED, ADA]],
)
async def test_after_broken_json_only_a_reply_that_repeats_its_beginning_is_taken(later, many):
    whole = [ADA, GRACE, QUOTED, LINUS]
    replies = BROKEN, {"items": later}, {"items": whole}
    assert await output_of(Person if many else list[Person], *replies, many=many) == whole


async def test_the_reply_after_broken_json_also_mends_what_was_wrong_before_the_break():
    broken = json.dumps({"items": [MINOR, ADA, LINUS]})[:-12]
    whole = [GRACE, ADA, LINUS]
    assert await output_of(Person, broken, {"items": whole}, many=True) == whole


@pytest.mark.parametrize(
    "broken",
    [
        '{"name": "string", "born": "string", "tags": [string]}',
        '{"tags": ["a", "b", "c", "name": "Ada"}',
        '{"name": "A"da", "born": null}',
    ],
    ids=["a sketch of the form", "a list left open", "a text cut short"],
)
async def test_what_only_seems_to_have_closed_is_not_held_against_the_next_reply(broken):
    assert await output_of(Profile, broken, PROFILE) == PROFILE


async def test_of_two_answers_the_items_that_the_next_reply_lacks_are_asked_about():
    pages = f"{json.dumps([ADA, GRACE])}\n{json.dumps([LINUS])}"
    kept = {"items.0": ADA, "items.1": GRACE, "items.2": LINUS}
    assert await output_of(Person, pages, {"items": [LINUS]}, kept, many=True) == [*kept.values()]


class Address(BaseModel):
    city: str


class Task(BaseModel):
    title: str
    due: date | None = None
    hours: int = 8
    site: Address | None = None
    cells: list[float | None] = []
    stock: dict[str, int] = {}


@pytest.mark.parametrize(
    ("wrong", "key", "becomes"),
    [
        ({"due": "TBD"}, "due", {"due": None}),
        ({"hours": "some"}, "hours", {"hours": 8}),
        ({"site": {"city": None}}, "site.city", {"site": None}),
        ({"cells": [1, "n/a", 3]}, "cells.1", {"cells": [1, None, 3]}),
        ({"stock": "not stated"}, "stock", {"stock": {}}),
    ],
)
async def test_an_optional_value_that_the_source_lacks_becomes_its_default_or_null(
    wrong, key, becomes
):
    first = {"items": [{"title": "Book the room"} | wrong]}
    (task,) = await output_of(Task, first, {f"items.0.{key}": WITHDRAW}, many=True)
    assert task == Task(title="Book the room").model_dump() | becomes


async def test_drop_invalid_drops_a_row_and_never_one_of_its_cells():
    replies = {"items": [[1, "?", 3], [4, 5, 6]]}, {"items.0.1": WITHDRAW}
    assert await output_of(list[list[int]], *replies, drop_invalid=True) == [[4, 5, 6]]


def distinct(tags):
    assert len(set(tags)) == len(tags), "a tag is repeated"
    return tags


class Post(BaseModel):
    title: str = "On the keeping of bees"
    top: Annotated[list[str], Field(max_length=2)] = []
    tags: Annotated[list[str], AfterValidator(distinct)] = []


def at_most_two(post):
    if len(post.tags) > 2:
        raise ModelRetry("Give two tags at most.")


@pytest.mark.parametrize(
    ("key", "long", "replies"),
    [
        ("top", ["a", "b", "c"], [{"top": ["a", "c"]}]),
        ("tags", ["a", "a", "c"], [{"tags": ["a", "c"]}]),
        ("tags", ["a", "b", "c"], [{"tags": ["a", WITHDRAW, "c"]}]),
        ("tags", ["a", "b", "c"], [{"tags": ["a", "c"]}, {"tags.1": WITHDRAW}]),
        ("top", ["a", "b", "c"], [{"top": ["a"]}, {"top.1": WITHDRAW, "top.2": "c"}]),
    ],
    ids=["to its cap", "less its repeats", "marked", "confirmed", "shorter than it need be"],
)
async def test_where_an_error_asks_for_a_shorter_list_the_model_can_give_one(key, long, replies):
    agent = scripted({key: long}, *replies, output_model=Post, checks=[at_most_two])
    result = await agent("go").collect()
    assert getattr(result.output, key) == ["a", "c"]
    assert repairs(result) == [Repair("withdrawn", (key, 1), long[1], None)]


async def test_a_withdrawal_that_does_not_cure_its_error_is_undone():
    def adds_up(numbers):
        if sum(numbers) != 10:
            raise ModelRetry(f"They add up to {sum(numbers)}, not 10.")

    replies = ({"items": each} for each in ([1, 2, 3, 5], [1, WITHDRAW, 3, 5], [1, 2, 3, 4]))
    assert await output_of(list[int], *replies, checks=[adds_up]) == [1, 2, 3, 4]


async def test_a_list_may_be_reordered_where_that_is_the_correction():
    replies = {"items": [3, 1, 2]}, {"items": [1, 2, 3]}
    assert await output_of(list[int], *replies, checks=[lambda n: n == sorted(n)]) == [1, 2, 3]


async def test_more_faults_than_one_repair_holds_are_mended_in_turns():
    people = [{"name": f"Person {n}", "age": 20 + n} for n in range(100)]
    first = {"items": [each | {"age": 1} for each in people]}

    def repairs_only(request):
        keys = request.output_schema.json_schema["properties"]
        return first if "items" in keys else {key: 20 + int(key.split(".")[1]) for key in keys}

    agent = scripted(*[repairs_only] * 4, output_model=list[Person])
    assert [each.model_dump() for each in (await agent("go").collect()).output] == people
    assert [len(asked(agent, at)) for at in (2, 3)] == [64, 36]
