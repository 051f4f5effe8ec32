"""Values that plain Pydantic would misread, and what checks may return and name."""

import json
from collections.abc import Iterable
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    Field,
    create_model,
    model_validator,
)

from dripstone import ConfigurationError, ModelRetry
from tests.support import ADA, GRACE, Person, asked, output_of, scripted

LONG = "1.123456789012345678"


def european(value):
    return value.replace(".", "").replace(",", ".") if isinstance(value, str) else value


class FieldReads(BaseModel):
    total: Annotated[Decimal, BeforeValidator(european)]


class ModelReads(BaseModel):
    total: Decimal

    @model_validator(mode="before")
    @classmethod
    def read(cls, data):
        return {"total": european(data.pop("total"))}


@pytest.mark.parametrize("model", [FieldReads, ModelReads])
@pytest.mark.parametrize("digits", ["1234.5", "1234.50", LONG])
async def test_a_validator_before_a_decimal_gets_a_number_with_every_digit(model, digits, tmp_path):
    agent = scripted(f'{{"total": {digits}}}', output_model=model)
    for _ in ("from the model", "from the journal"):
        (outcome,) = agent.map(["go"], journal=tmp_path / "journal")
        assert str(outcome.result.output.total) == digits
    replies = '{"total": "?"}', f'{{"total": {digits}}}'
    assert await output_of(model, *replies) == {"total": digits}
    assert await output_of(model, {"total": "1.234,50"}) == {"total": "1234.50"}


def stripped(value):
    return value.strip() if isinstance(value, str) else value


@pytest.mark.parametrize(
    ("kind", "written", "meant"),
    [
        (datetime, "2024", "2024-01-01T00:00:00"),
        (datetime, 2024, "2024-01-01T00:00:00"),
        (datetime | None, "20240305", "2024-03-05T00:00:00"),
        (datetime, "20240305093000", "2024-03-05T09:30:00"),
        (Annotated[datetime, BeforeValidator(stripped)], "2024", "2024-01-01T00:00:00"),
        (date, 0, "2024-03-05"),
        (time, 930, "09:30:00"),
    ],
)
async def test_a_bare_number_is_not_counted_in_seconds(kind, written, meant):
    model = create_model("Event", at=kind)
    assert await output_of(model, {"at": written}, {"at": meant}) == {"at": meant}


@pytest.mark.parametrize(
    ("kind", "written", "read"),
    [
        (datetime, 1_700_000_000, datetime(2023, 11, 14, 22, 13, 20, tzinfo=UTC)),
        (int | datetime, 2024, 2024),
        (Annotated[date, BeforeValidator(lambda year: f"{year}-01-01")], "2024", date(2024, 1, 1)),
    ],
)
async def test_a_number_that_the_type_does_read_is_left_to_it(kind, written, read):
    agent = scripted({"at": written}, output_model=create_model("Event", at=kind))
    assert (await agent("go").collect()).output.at == read


async def test_an_iterable_is_validated_and_corrected_like_a_list():
    people = [ADA, GRACE | {"age": 4}]
    agent = scripted({"items": people}, {"items.1.age": 40}, output_model=Iterable[Person])
    assert (await agent("go").collect()).output == [Person(**ADA), Person(**GRACE)]

    team = create_model("Team", members=Iterable[Person])
    agent = scripted({"members": people}, {"members.1.age": 40}, output_model=team)
    assert list((await agent("go").collect()).output.members) == [Person(**ADA), Person(**GRACE)]


class Wallet(BaseModel):
    city: str = Field("unknown", validation_alias=AliasPath("address", "city"))
    coins: Decimal = Field(validation_alias=AliasChoices(AliasPath("amounts", 0), "sum"))


@pytest.mark.parametrize(
    "replies",
    [
        [f'{{"city": "Oslo", "sum": {LONG}}}'],
        [f'{{"address": {{"city": "Oslo"}}, "amounts": [{LONG}]}}'],
        [f'{{"address": {{"city": 7}}, "sum": {LONG}}}', {"city": "Oslo"}],
        [{"city": "Oslo"}, f'{{"sum": {LONG}}}'],
    ],
    ids=["as the schema shows", "at the path", "repaired", "missing"],
)
async def test_a_field_with_an_alias_path_keeps_its_value(replies):
    assert await output_of(Wallet, *replies) == {"city": "Oslo", "coins": LONG}


class ArrayBool:
    """Like NumPy's boolean, which is not Python's; or, with several values, like an array."""

    def __init__(self, *values):
        self._values = values

    def __bool__(self):
        (value,) = self._values
        return value


async def test_a_check_is_judged_by_the_truth_of_what_it_returns():
    checks = [lambda person: ArrayBool(person.age == 40)]
    assert await output_of(Person, GRACE | {"age": 99}, GRACE, checks=checks) == GRACE
    assert await output_of(list[int], "[]", checks=[lambda numbers: numbers]) == []
    with pytest.raises(ConfigurationError, match="neither true nor false"):
        await output_of(Person, ADA, checks=[lambda _: ArrayBool(True, False)])


class Line(BaseModel):
    sku: str = Field(alias="SKU")
    count: float


class Order(BaseModel):
    order_lines: list[Line] = Field(alias="orderLines")

    @model_validator(mode="after")
    def sort(self):
        self.order_lines.sort(key=lambda line: line.sku)
        return self


@pytest.mark.parametrize("path", [("order_lines", 2, "sku"), ("orderLines", -2, "SKU")])
async def test_a_checks_path_finds_its_value_through_aliases_and_sorting(path):
    def in_catalogue(order):
        if order.order_lines[2].sku == "c":
            raise ModelRetry("There is no such product.", path=path)

    first = json.dumps({"orderLines": [{"SKU": sku, "count": 1} for sku in "zcab"]})
    agent = scripted(first, {"orderLines.1.SKU": "d"}, output_model=Order, checks=[in_catalogue])
    order = (await agent("go").collect()).output
    assert asked(agent) == ["orderLines.1.SKU"]
    assert [line.sku for line in order.order_lines] == list("abdz")
