"""A 400 that names a parameter, or refuses the schema, is adapted to once."""

import logging

import pytest

from dripstone import ProviderError
from tests import wires
from tests.server import error
from tests.support import ADA, Person, drain, outline


def refusing(is_refused, message, reply=ADA, **fields):
    refusal = error(400, {"error": {"message": message, **fields}})
    return lambda request: refusal if is_refused(request.body) else reply


async def test_a_refused_temperature_is_dropped_logged_and_remembered(server, protocol, caplog):
    model = refusing(lambda body: "temperature" in str(body), "`temperature` is not supported.")
    agent = server.agent(protocol, model, temperature=0)
    with caplog.at_level(logging.WARNING, "dripstone"):
        events, _ = await drain(agent("go"))
        assert (await agent("go").collect()).output == Person(**ADA)
    assert outline(events) == ["started 1", "previews", "complete"]
    assert len(server.requests) == 3
    assert ["temperature" in record.message for record in caplog.records] == [True]


async def test_only_the_parameter_that_is_named_is_dropped(server):
    model = refusing(lambda body: "effort" in body["reasoning"], "Unsupported", param="effort")
    params = {"reasoning": {"effort": "low", "summary": "auto"}, "top_p": 0.5}
    await server.agent("responses", model, model_params=params)("go").collect()
    last = server.requests[-1].body
    assert (last["reasoning"], last["top_p"]) == ({"summary": "auto"}, 0.5)


@pytest.mark.parametrize(
    "params",
    [
        {"store": False},
        {"max_output_tokens": 9},
        {"provider": {"zdr": True}},
        {"thinkingBudget": 0},
        {"data_collection": "deny"},
        {"extra": {"inner": {"store": False}}},
    ],
)
async def test_what_guards_data_or_money_is_never_dropped(server, params):
    (name,) = params
    agent = server.agent("responses", refusing(bool, f"Unknown: {name}"), model_params=params)
    with pytest.raises(ProviderError, match=name):
        await agent("go").collect()
    assert len(server.requests) == 1


async def test_a_concession_that_did_not_help_is_not_remembered(server):
    model = refusing(lambda body: "bad" in str(body), "The value of 'user' is malformed.")
    agent = server.agent("chat", model, model_params={"user": "u-7"})
    with pytest.raises(ProviderError, match="malformed"):
        await agent("bad").collect()
    await agent("good").collect()
    assert server.requests[-1].body["user"] == "u-7"


async def test_the_output_cap_is_renamed_and_not_dropped(server):
    advice = "'max_tokens' is not supported. Use 'max_completion_tokens' instead."
    model = refusing(lambda body: "max_tokens" in body, advice)
    await server.agent("chat/m", model, max_tokens=50)("go").collect()
    assert server.requests[-1].body["max_completion_tokens"] == 50


@pytest.mark.parametrize("words", ["Schema is too complex.", "The compiled grammar is too large."])
async def test_a_schema_that_is_too_complex_moves_on_to_the_next_mode(server, words):
    agent = server.agent("messages", refusing(lambda body: "output_config" in body, words))
    outcomes = [outcome async for outcome in agent.map(["a"] * 3, concurrency=1)]
    assert [outcome.result.output for outcome in outcomes] == [Person(**ADA)] * 3
    assert len(server.requests) == 4
    assert "In whole years" in str(server.requests[-1].body["system"])
    assert not agent.model_capabilities.native_schema


async def test_the_modes_are_tried_in_order(server):
    answer = wires.Turn(calls=[("final_answer", ['{"name": "Ada", "age": 36}'])])
    model = refusing(lambda body: "text" in body, "Invalid schema for response_format", answer)
    assert (await server.agent("responses", model)("go").collect()).output == Person(**ADA)
    assert server.requests[-1].body["tool_choice"] == "required"


async def test_a_mode_that_the_user_chose_is_kept(server):
    agent = server.agent("messages", refusing(bool, "Schema is too complex."), output_mode="native")
    with pytest.raises(ProviderError, match="too complex"):
        await agent("go").collect()
    assert len(server.requests) == 1


async def test_a_refused_repair_is_asked_another_way_and_changes_nothing_for_good(server):
    refusal = error(400, {"error": {"message": "Schema is too complex."}})
    agent = server.agent("messages", ADA | {"age": 3}, refusal, {"age": 36})
    assert (await agent("go").collect()).output == Person(**ADA)
    assert agent.model_capabilities.native_schema


async def test_a_word_in_a_sentence_is_not_the_parameter_of_that_name(server):
    said = "'top_p' is not supported with reasoning models in a user message."
    params = {"reasoning": {"effort": "low"}, "user": "u-7", "top_p": 0.5}
    model = refusing(lambda body: "top_p" in body, said)
    await server.agent("responses", model, model_params=params)("go").collect()
    assert [*params.keys() - server.requests[-1].body.keys()] == ["top_p"]
