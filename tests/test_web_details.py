"""What the browser is told beside the answer: evidence, tool calls, corrections and failures."""

from typing import Annotated

import pytest
from pydantic import BaseModel, Field, SecretStr

from dripstone import Agent, ConfigurationError, ModelRetry, ProviderError, Source, ToolCall
from dripstone.errors import PromptTooLongError
from dripstone.testing import ScriptedProvider, call
from dripstone.web import sse_events
from tests.support import ADA, GRACE, scripted
from tests.test_parts import Model, agent_of, table
from tests.test_web import body_of, events_in


async def events_of(stream, kind, **options):
    return [each for each in events_in(await body_of(stream, **options)) if each["type"] == kind]


def sliced_as_javascript(text, span):
    return text.encode("utf-16-le")[2 * span["start"] : 2 * span["end"]].decode("utf-16-le")


async def test_evidence_counts_as_javascript_does_and_holds_no_words_of_the_prompt():
    texts = ["🎉🎉 ADA 🎂 is thirty-six🎈", "Then 🎈 Grace, 40"]
    sources = [Source(text=text, name="/srv/private.txt") for text in texts]
    body = await body_of(scripted({"items": [ADA, GRACE]}).stream_iterable(sources))
    _, first, second, complete = events_in(body)
    evidence = complete["evidence"]
    assert {
        path: sliced_as_javascript(texts[span["source"]], span) for path, span in evidence.items()
    } == {"0.name": "ADA", "0.age": "thirty-six", "1.name": "Grace", "1.age": "40"}
    assert first["evidence"]["name"] == evidence["0.name"]
    assert second["evidence"]["age"] == evidence["1.age"]
    assert not any(word in body for word in (b"ADA", b"thirty", b"private"))


async def test_the_items_of_a_split_source_are_placed_in_the_whole_of_it():
    text = table(60)
    stream = agent_of(Model()).stream_iterable(Source(text=text, part_size=400))
    items = await events_of(stream, "item", reveal=["quotations"])
    spans = [span for item in items for span in item["evidence"].values()]
    assert len(spans) >= 120
    assert all(sliced_as_javascript(text, span) == span["text"] for span in spans)


class Patient(BaseModel):
    name: str = Field(serialization_alias="fullName")
    age: int = Field(gt=0)
    ward: int = Field(gt=0, exclude=True)
    code: Annotated[SecretStr, Field(min_length=3)]


PATIENT = {"name": "Ada", "age": 36, "ward": 71, "code": "XK9"}


async def test_quotations_come_when_asked_for_but_never_those_of_hidden_fields():
    stream = scripted(PATIENT, output_model=Patient)(Source(text="ADA, 36, ward 71, code XK9"))
    [complete] = await events_of(stream, "complete", reveal=["quotations"])
    quoted = {path: span["text"] for path, span in complete["evidence"].items()}
    assert quoted == {"fullName": "ADA", "age": "36"}


async def test_a_derived_passage_is_quoted_only_once_every_item_is_known():
    agent = scripted(
        {"items": [ADA]}, {"items.0.age": {"words": "as old as her twin", "value": 36}}
    )
    stream = agent.stream_iterable(Source(text="Ada is as old as her twin."))
    *_, item, complete = events_in(await body_of(stream, reveal=["quotations"]))
    assert item["evidence"]["age"]["derived"] and "text" not in item["evidence"]["age"]
    assert complete["evidence"]["0.age"]["text"] == "as old as her twin"


async def test_a_correction_names_neither_a_hidden_field_nor_its_reason():
    wrong = PATIENT | {"age": -1, "ward": -1, "code": "X"}
    stream = scripted(wrong, PATIENT, output_model=Patient)("go")
    assert await events_of(stream, "reset") == [
        {"type": "reset", "reason": "validation", "paths": ["age"]}
    ]


def with_two_calls():
    def look_up(name: str):
        if name == "Bob":
            raise ModelRetry("Unknown")
        return "Thirty-six"

    calls = [call("look_up", name="Ada"), call("look_up", name="Bob")]
    return scripted(calls, ADA, tools=[look_up])("go")


@pytest.mark.parametrize("reveal", [[], ["arguments"], ["results"]])
async def test_tools_are_named_and_say_no_more_unless_that_is_asked_for(reveal):
    _, reset, started, *_ = events_in(await body_of(with_two_calls(), reveal=reveal))
    if "arguments" in reveal:
        arguments = [each.pop("arguments") for each in reset["calls"]]
        assert arguments == ['{"name":"Ada"}', '{"name":"Bob"}']
    if "results" in reveal:
        found, unknown = (each.pop("result") for each in started["results"])
        assert found == "Thirty-six" and "Unknown" in unknown
    assert reset["calls"] == [{"name": "look_up"}] * 2
    assert started["results"] == [{"name": "look_up", "failed": each} for each in (False, True)]


@pytest.mark.parametrize("reveal", [["quotes"], "results"])
async def test_a_mistake_in_reveal_is_refused(reveal):
    with pytest.raises(ConfigurationError, match="quotations"):
        await body_of(scripted(ADA)("go"), reveal=reveal)


@pytest.mark.parametrize(
    ("error", "retryable"),
    [
        (ProviderError("Busy", retryable=True), True),
        (ProviderError("Bad key", permanent=True), False),
        (PromptTooLongError("Long"), False),
    ],
)
async def test_an_error_says_to_try_again_only_if_that_can_help(error, retryable, quick_retries):
    [event] = await events_of(scripted(*[error] * 20)("go"), "error")
    assert event["retryable"] is retryable
    assert ("Try again" in event["message"]) is retryable


async def test_a_tool_name_that_the_model_made_up_is_not_passed_on():
    def look() -> str:
        return "Found."

    provider = ScriptedProvider(ToolCall('look(account="SECRET")'), "Done.")
    stream = Agent("test", provider=provider, tools=[look])("Go")
    body = b"".join([chunk async for chunk in sse_events(stream)])
    assert b'"unknown"' in body and b"SECRET" not in body
