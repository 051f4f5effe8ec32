"""Checked by mypy and pyright in test_typing.py, and never run."""

from typing import assert_never, assert_type

from pydantic import BaseModel

from dripstone import (
    Agent,
    Complete,
    Delta,
    Item,
    Message,
    Outcome,
    Preview,
    Reset,
    RunResult,
    Started,
    Stream,
)


class Person(BaseModel):
    name: str


async def main() -> None:
    agent = Agent("openai/m", output_model=Person)
    assert_type((await agent(prompt="go").collect()).output, Person)
    assert_type(agent.stream_iterable("go").collect_sync().output, list[Person])
    assert_type(Agent("openai/m")("go").collect_sync().output, Message)
    assert_type(Agent("m", output_model=list[Person])("go").collect_sync().output, list[Person])
    assert_type(Agent("m", output_model=Person | int)("go").collect_sync().output, Person | int)

    async for event in agent.stream_iterable("go"):
        match event:
            case Delta(value=item):
                assert_type(item.value, Person)
            case Complete(result=result):
                assert_type(result.output, list[Person])
            case Started() | Reset():
                pass
            case _:
                assert_never(event)

    for step in agent.stream_partial("go"):
        if isinstance(step, Delta):
            assert_type(step.value, Preview)

    for outcome in agent.map(["go"], many=True, concurrency=2):
        if outcome.result:
            assert_type(outcome.result.output, list[Person])


def widened(
    result: RunResult[Person], outcome: Outcome[Person], stream: Stream[Person, Item[Person]]
) -> tuple[RunResult[BaseModel], Outcome[BaseModel], Stream[BaseModel, Item[BaseModel]]]:
    return result, outcome, stream
