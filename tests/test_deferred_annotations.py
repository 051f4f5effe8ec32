"""Annotations that name what only a type checker imports, and aliases from `type` statements."""

import inspect
from typing import TYPE_CHECKING

import pytest
from pydantic import BaseModel

from dripstone import Agent, ConfigurationError, Copied, Inferred, RunContext, Source
from dripstone.testing import call
from tests.support import ADA, scripted

if TYPE_CHECKING:
    from shop import Price, Shop

type Summary = Inferred[str]
type Code = Copied[str]


def price_of(context: RunContext[Shop], sku: str) -> Price:
    return context.deps[sku]


def is_adult(person: Shop, context: RunContext[Shop]) -> bool:
    return person.age >= 18


def test_a_tool_and_a_check_need_only_the_types_that_the_model_is_told(tmp_path):
    agent = scripted(call("price_of", sku="A"), ADA, tools=[price_of], checks=[is_adult])
    (outcome,) = agent.map(["go"], deps={"A": 5}, journal=tmp_path / "journal")
    assert [each.text for each in outcome.result.history if each.role == "tool"] == ["5"]


def test_a_parameter_of_an_unknown_type_is_refused_by_name():
    def sell(price: Price) -> None: ...

    with pytest.raises(ConfigurationError, match="Price"):
        scripted(tools=[sell])


def test_a_mark_works_through_an_alias():
    class Note(BaseModel):
        summary: Summary
        code: Code
        others: list[Code]

    agent = scripted({"summary": "A bill.", "code": "R-1", "others": ["R-2"]}, output_model=Note)
    evidence = agent(Source(text="R-1 replaces R-2")).collect_sync().evidence
    assert {*evidence} == {("code",), ("others", 0)}


def test_an_agents_signature_can_be_inspected():
    assert "output_model" in inspect.signature(Agent).parameters
