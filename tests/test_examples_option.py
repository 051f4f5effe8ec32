"""`examples=`: few-shot pairs."""

import json
from typing import Annotated

import pytest
from pydantic import BaseModel, PlainSerializer

from dripstone import ConfigurationError
from tests import wires
from tests.support import ADA, GRACE, Person, scripted


def turns(agent):
    return [(each.role, each.text) for each in agent.provider.requests[-1].messages]


async def test_examples_come_before_the_prompt_in_the_form_that_is_asked_for():
    examples = [("Grace is 40.", Person(**GRACE))]
    agent = scripted(ADA, {"items": [ADA]}, examples=examples)
    result = await agent("Ada is 36.").collect()
    shown = '{"name":"Grace","age":40}'
    assert turns(agent) == [("user", "Grace is 40."), ("assistant", shown), ("user", "Ada is 36.")]
    assert agent.provider.requests[0].stable_messages == 2
    assert [each.role for each in result.history] == ["user", "assistant"]

    await agent.stream_iterable("Ada is 36.").collect()
    assert json.loads(turns(agent)[1][1]) == {"items": [GRACE]}


async def test_a_list_is_an_example_for_a_list_stream_alone():
    agent = scripted({"items": [ADA]}, examples=[("Nobody.", []), ("Two.", [ADA, GRACE])])
    await agent.stream_iterable("Ada is 36.").collect()
    assert [json.loads(text) for role, text in turns(agent) if role == "assistant"] == [
        {"items": []},
        {"items": [ADA, GRACE]},
    ]
    with pytest.raises(ConfigurationError, match="stream_iterable"):
        agent("Ada is 36.")


async def test_text_has_examples_too():
    agent = scripted("Hallo", output_model=None, examples=[("Thanks", "Danke")])
    await agent("Hello").collect()
    assert turns(agent)[1] == ("assistant", "Danke")


@pytest.mark.parametrize(
    ("example", "words"),
    [
        (("Bo is 9.", {"name": "Bo", "age": 9}), "example 2 is not valid:\n- age"),
        (("Two.", [ADA, {"name": "Bo"}]), r"1\.age"),
        (("", ADA), "Example 2 .* empty"),
        ("Ada is 36.", "pair"),
        (("Odd.", object()), "Example 2"),
    ],
)
def test_a_wrong_example_is_refused_when_the_agent_is_made(example, words):
    with pytest.raises(ConfigurationError, match=words):
        scripted(examples=[("Ada is 36.", ADA), example])


async def test_in_tool_mode_an_example_is_a_call_of_the_output_tool(server, protocol):
    answer = wires.Turn(calls=[("final_answer", [json.dumps(ADA)])])
    agent = server.agent(protocol, answer, output_mode="tool", examples=[("Grace is 40.", GRACE)])
    assert (await agent("Ada is 36.").collect()).output == Person(**ADA)
    sent = json.dumps(server.requests[0].body)
    assert sent.index("Grace is 40.") < sent.index("Accepted.") < sent.index("Ada is 36.")


def test_a_journal_tells_other_examples_apart(tmp_path):
    def is_reused(**options):
        return next(scripted(ADA, **options).map(["a"], journal=tmp_path / "j")).from_journal

    choices = [], [("x", ADA)], [("x", GRACE)], [("x", GRACE)]
    assert [is_reused(examples=each) for each in choices] == [False, False, False, True]


class Priced(BaseModel):
    cents: Annotated[int, PlainSerializer(lambda cents: cents // 100)]


class Private(Person):
    tax_number: str


@pytest.mark.parametrize(
    ("kind", "output"), [(Priced, Priced(cents=1200)), (Person, Private(**ADA, tax_number="123"))]
)
def test_an_object_whose_json_says_something_else_is_refused(kind, output):
    with pytest.raises(ConfigurationError, match="Example 1 cannot be used"):
        scripted(output_model=kind, examples=[("Ada", output)])


async def test_an_output_given_as_json_text_is_shown_as_that_json():
    agent = scripted(ADA, examples=[("Grace is 40.", json.dumps(GRACE))])
    await agent("Ada is 36.").collect()
    assert json.loads(turns(agent)[1][1]) == GRACE
