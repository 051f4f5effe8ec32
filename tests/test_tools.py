import asyncio
import functools
import json
import threading
from datetime import date
from decimal import Decimal

import pytest
from pydantic import Field

from dripstone import InvalidOutputError, ModelRetry, RunContext, ToolCall, TruncatedError
from dripstone.testing import Cut, Reply, call
from tests.support import ADA, GRACE, Person, drain, outline, scripted


def results(agent, request=1):
    messages = agent.provider.requests[request].messages
    return [(message.is_error, message.text) for message in messages if message.role == "tool"]


def book(context: RunContext[list], day: date, price: Decimal, /, schema: str = "a", _n=1):
    """Book a room.

    Args:
        day: The first night.
    """
    context.deps.append((day, price, schema, _n))
    return {"day": day}


async def test_a_tool_gets_validated_arguments_and_deps_and_its_preface_is_not_the_answer():
    booking = ToolCall("book", '{"day": "2027-03-01", "price": 90071992547409931.07}')
    deps, agent = [], scripted([json.dumps(GRACE), booking], ADA, tools=[book])
    events, _ = await drain(agent("go", deps=deps))

    assert deps == [(date(2027, 3, 1), Decimal("90071992547409931.07"), "a", 1)]
    assert events[-1].result.output == Person(**ADA)
    assert outline(events)[:4] == ["started 1", "previews", "reset tool", "started 2"]
    assert results(agent) == [(False, '{"day":"2027-03-01"}')]
    (tool,) = agent.provider.requests[0].tools
    assert (tool.description, tool.json_schema["required"]) == ("Book a room.", ["day", "price"])
    assert tool.json_schema["properties"]["day"]["description"] == "The first night."


async def test_calls_run_at_once_and_plain_functions_off_the_loop():
    threads, tasks = threading.Barrier(50, timeout=10), asyncio.Barrier(2)

    def plain(n: int):
        threads.wait()
        return n

    async def waiting(n: int):
        await tasks.wait()
        return n

    calls = [call("plain", n=n) for n in range(50)] + [call("waiting", n=n) for n in (50, 51)]
    agent = scripted(calls, ADA, tools=[plain, waiting])
    await agent("go", timeout=20).collect()
    assert results(agent) == [(False, str(n)) for n in range(52)]


@pytest.mark.parametrize(
    ("attempted", "words"),
    [
        (call("halve", n="x"), "n: Input should be a valid integer"),
        (call("halve", n=2, m=1), "m: Extra inputs"),
        (call("halve", n=-2), "greater than 0"),
        (call("halve", n=3), "Give an even number"),
        (call("double", n=2), "The tools are: halve"),
        (ToolCall("halve", '{"n": two}'), "not valid JSON"),
        (ToolCall("halve", "[2]"), "should be an object"),
    ],
)
async def test_a_bad_call_goes_back_to_the_model(attempted, words):
    def halve(n: int = Field(gt=0)):
        if n % 2:
            raise ModelRetry("Give an even number")

    agent = scripted(attempted, ADA, tools=[halve])
    await agent("go").collect()
    ((is_error, text),) = results(agent)
    assert is_error
    assert words in text


@pytest.mark.parametrize("kind", [KeyError, SystemExit])
async def test_any_other_exception_ends_the_run_and_its_other_tools(kind):
    stopped = []

    async def slow():
        try:
            await asyncio.Event().wait()
        finally:
            stopped.append(True)

    def broken():
        raise kind("mine")

    with pytest.raises(kind, match="mine"):
        await scripted([call("slow"), call("broken")], tools=[slow, broken])("go").collect()
    assert stopped


async def test_no_tool_runs_twice_or_from_a_turn_that_was_cut_off():
    ran = []

    def pay(n: int):
        ran.append(n)

    twice = ToolCall("pay", '{"n": 1}', "same")
    await scripted(
        [call("pay", n=0), Cut()],
        [twice, twice, ToolCall("pay", '{"n": 2}', "same")],
        [call("pay", n=3), ToolCall("pay", '{"n": 4')],
        Cut(),
        ADA,
        tools=[pay],
    )("go").collect()
    with pytest.raises(TruncatedError):
        await scripted(Reply(call("pay", n=5), finish="length"), tools=[pay])("go").collect()
    with pytest.raises(InvalidOutputError, match="still calling tools"):
        await scripted(call("pay", n=6), tools=[pay], max_iter=1)("go").collect()
    assert sorted(ran) == [1, 2]


async def test_partials_methods_and_callable_objects_are_tools():
    class Adder:
        async def __call__(self, n: int):
            return n + 1

        def negate(self, n: int):
            return -n

    def scale(n: int, by: int):
        return n * by

    tools = [Adder(), Adder().negate, functools.partial(scale, by=3)]
    agent = scripted([call(name, n=2) for name in ("Adder", "negate", "scale")], ADA, tools=tools)
    await agent("go").collect()
    assert [text for _, text in results(agent)] == ["3", "-2", "6"]


async def test_an_answer_given_beside_a_tool_call_is_asked_for_again():
    def look():
        return "Grace"

    turns = [call("look"), call("final_answer", **ADA)], call("final_answer", **GRACE)
    result = await scripted(*turns, tools=[look], output_mode="tool")("go").collect()
    assert result.output.name == "Grace"
    assert result.history[-1].answers.name == "final_answer"
