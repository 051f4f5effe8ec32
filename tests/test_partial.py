import json
import random
from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from enum import Enum
from uuid import UUID

import pytest
from pydantic import BaseModel, Field, TypeAdapter, field_validator

from dripstone import Delta
from dripstone.output.partial import Partial
from tests.cases.models import Priority, Profile, Step, Ticket
from tests.cases.schemas import SCHEMAS
from tests.support import drain, scripted, split


async def previews(model, pieces):
    events, _ = await drain(scripted(pieces, output_model=model, max_iter=1)("go"))
    return [event.value for event in events if isinstance(event, Delta)]


def stages(values):
    return [value for at, value in enumerate(values) if at == 0 or value != values[at - 1]]


async def test_text_grows_and_other_values_appear_whole_as_their_real_types():
    class Order(BaseModel):
        note: str = Field(min_length=50)
        priority: Priority
        due: date
        total: Decimal
        id: UUID
        items: list[Priority]
        count: int = 5

    text = '{"note":"ab","priority":"highest","due":"2027-01-02","total":1.10,'
    text += '"id":"%s","items":["low"]}'
    views = [each.partial for each in await previews(Order, list(text % UUID(int=1)))]

    def seen(name):
        return stages([getattr(view, name) for view in views])

    assert seen("note") == [None, "", "a", "ab"]
    assert seen("priority") == [None, Priority.HIGHEST]
    assert seen("due") == [None, date(2027, 1, 2)]
    assert seen("id") == [None, UUID(int=1)]
    assert seen("items") == [None, [], [Priority.LOW]]
    assert seen("count") == [None]
    assert str(views[-1].total) == "1.10"
    assert not isinstance(views[-1], Order)
    with pytest.raises(AttributeError):
        views[-1].note = "changed"
    with pytest.raises(AttributeError, match="no field 'nte'"):
        _ = views[-1].nte


async def test_aliases_are_resolved_at_any_depth():
    (preview,) = await previews(Profile, ['{"homeAddress": {"streetName": "Al", "postCode": "1'])
    assert preview.partial.home_address.post_code == "1"
    assert preview.is_done("home_address", "street_name")
    assert preview.is_done("homeAddress", "streetName")
    assert not preview.is_done("home_address", "post_code")
    assert not any([preview.is_done(), preview.is_done("display_name"), preview.is_done(0, "x")])


async def test_a_tagged_union_takes_its_shape_when_its_tag_is_whole():
    text = '{"text": "a", "kind": "search_news", "days": 2}'
    assert stages(
        [each.partial and dict(each.partial) for each in await previews(Step, list(text))]
    ) == [
        None,
        {"kind": "search_news", "text": "a", "days": None},
        {"kind": "search_news", "text": "a", "days": 2},
    ]


async def test_a_bad_value_is_none_and_no_code_of_the_user_runs():
    ran = []

    class Mood(Enum):
        GLAD = "glad"

        @classmethod
        def _missing_(cls, value):
            ran.append(value)

    class Entry(Ticket):
        mood: Mood

        @field_validator("*", mode="before")
        @classmethod
        def record(cls, value):
            ran.append(value)

    text = '{"status": "nope", "priority": {"a": [1]}, "code": 5, "mood": "sad", "summary": "ok'
    (preview,) = await previews(Entry, [text])
    assert [value for _, value in preview.partial] == [None, None, None, "ok", None]
    assert ran == []


def is_part_of(view, whole):
    if isinstance(view, Partial):
        get = whole.get if isinstance(whole, dict) else lambda name: getattr(whole, name, None)
        return all(is_part_of(value, get(name)) for name, value in view)
    if isinstance(view, Mapping):
        return all(is_part_of(value, whole[key]) for key, value in view.items())
    if type(view) is str:
        return whole.startswith(view)
    if isinstance(view, Sequence):
        if isinstance(whole, set | frozenset):
            return all(any(is_part_of(part, each) for each in whole) for part in view)
        return len(view) <= len(whole) and all(map(is_part_of, view, whole))
    return view is None or str(view) == str(whole)


@pytest.mark.parametrize("name", SCHEMAS)
@pytest.mark.parametrize("seed", range(5))
async def test_a_partial_never_lies_and_reads_the_same_later(name, seed):
    model, example = SCHEMAS[name]
    text, seen = json.dumps(example), []
    whole = TypeAdapter(model).validate_json(text)
    async for event in scripted(split(text, random.Random(seed)), output_model=model)("go"):
        if isinstance(event, Delta):
            assert is_part_of(event.value.partial, whole)
            seen.append((event.value, repr(event.value.partial)))
    assert all(repr(preview.partial) == then for preview, then in seen)
    assert seen[-1][1].count("None") <= repr(whole).count("None") + (
        name == "typeddict_not_required"
    )


def test_equal_previews_are_not_unequal():
    agent = scripted({"a": 1}, {"a": 1}, output_model=dict)
    first, second = ([e.value for e in agent("go") if isinstance(e, Delta)][-1] for _ in range(2))
    assert (first == second, first != second) == (True, False)
