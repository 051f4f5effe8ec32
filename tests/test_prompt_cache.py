"""What a provider is told to cache: that which it will see again, and nothing else."""

import copy
import json
from dataclasses import replace

import pytest

from dripstone import Capabilities, ConfigurationError, Message, ModelRequest
from dripstone.attempts import Replay, ToolCall
from dripstone.model import Schema
from dripstone.protocols import anthropic, chat, responses
from tests.support import ADA
from tests.test_protocols import age_of, check_against_the_sdk
from tests.wires import Turn

MARKS, KEY = {"prompt_cache": "marks"}, {"prompt_cache": "key"}
LOOKUP = Turn(calls=[("age_of", ['{"name": "Ada"}'])])
DOCUMENT = Message("user", "document")
EXAMPLE = Message("user", "question"), Message("assistant", "answer")


def marked(value):
    """The text, result or name of each marked block."""
    if isinstance(value, dict) and "cache_control" in value:
        assert value["cache_control"] == {"type": "ephemeral"}
        return [value.get("text") or value.get("content") or value.get("function", value)["name"]]
    children = value.values() if isinstance(value, dict) else value
    return [m for each in children for m in marked(each)] if isinstance(value, dict | list) else []


def check(request):
    if request.protocol == "chat":  # the mark is OpenRouter's addition to OpenAI's types
        text = json.dumps(request.body).replace(', "cache_control": {"type": "ephemeral"}', "")
        request = replace(request, body=json.loads(text))
    check_against_the_sdk(request)


def body_of(module, capabilities, *examples, prompt=DOCUMENT, **fields):
    messages = *examples, prompt
    request = ModelRequest(model="m", messages=messages, stable_messages=len(examples), **fields)
    return module.request_body(request, Capabilities(**capabilities))


@pytest.mark.parametrize("protocol", ["messages", "chat"])
async def test_the_prefix_is_marked_and_the_last_turn_only_in_a_loop_of_tools(server, protocol):
    options = {"tools": [age_of], "system_prompt": "Be exact.", "capabilities": MARKS}
    await server.agent(protocol, LOOKUP, LOOKUP, LOOKUP, ADA, **options)("document").collect()
    assert [marked(r.body) for r in server.requests] == [["Be exact."], *[["Be exact.", "36"]] * 3]
    for request in server.requests[1:]:
        assert marked(request.body["messages"][-1]) == ["36"]
        check(request)


@pytest.mark.parametrize("protocol", ["messages", "chat"])
@pytest.mark.parametrize("mode", ["native", "tool"])
async def test_a_correction_does_not_cache_the_document(server, protocol, mode):
    replies = [json.dumps(each) for each in (ADA | {"age": 1}, {"age": 36})]
    if mode == "tool":
        replies = [Turn(calls=[("final_answer", [each])]) for each in replies]
    options = {"system_prompt": "Be exact.", "output_mode": mode, "capabilities": MARKS}
    await server.agent(protocol, *replies, **options)("document").collect()
    (mark,) = marked(server.requests[1].body)
    assert mark.startswith("Be exact.")


@pytest.mark.parametrize("module", [anthropic, chat])
def test_the_mark_goes_on_whatever_ends_the_prefix(module):
    tools, call = (Schema("a", {}), Schema("b", {})), ToolCall("final_answer", "{}", "c1")
    by_tool = EXAMPLE[0], Message("assistant", "", (call,)), Message("tool", "OK", answers=call)
    assert marked(body_of(module, MARKS)) == []
    assert marked(body_of(module, MARKS, tools=tools)) == ["b"]
    assert marked(body_of(module, MARKS, tools=tools, system="rules")) == ["rules"]
    assert marked(body_of(module, MARKS, *EXAMPLE * 5, system="rules")) == ["answer"]
    assert marked(body_of(module, MARKS, *by_tool)) == ["OK"]
    assert marked(body_of(module, {}, *EXAMPLE, system="rules")) == []


@pytest.mark.parametrize("module", [anthropic, chat])
def test_a_caller_who_places_marks_gets_no_more(module):
    params = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    assert marked(body_of(module, MARKS, system="rules", params=params)) == []


def test_a_stored_turn_is_not_changed_and_its_thinking_is_not_marked():
    blocks = [{"type": "text", "text": "answer"}, {"type": "thinking", "thinking": "Hm"}]
    before = copy.deepcopy(blocks)
    turn = Message("assistant", "answer", replay=Replay("messages/m", blocks))
    assert marked(body_of(anthropic, MARKS, EXAMPLE[0], turn)) == ["answer"]
    assert blocks == before


@pytest.mark.parametrize("module", [responses, chat])
def test_the_key_depends_on_the_stable_prefix_alone(module):
    def key(*examples, **fields):
        return body_of(module, KEY, *examples, **fields).get("prompt_cache_key")

    assert key(*EXAMPLE) == key(*EXAMPLE, prompt=Message("user", "another"), max_tokens=5)
    schema = Schema("a", {})
    keys = key(), key(*EXAMPLE), key(system="a"), key(system="b"), key(tools=(schema,))
    assert (keys[0], len({*keys, key(output_schema=schema)})) == (None, 6)
    assert "prompt_cache_key" not in body_of(module, {}, system="a")


@pytest.mark.parametrize("protocol", ["responses", "chat"])
async def test_the_key_holds_through_a_loop_and_is_what_the_sdk_would_send(server, protocol):
    await server.agent(protocol, LOOKUP, ADA, tools=[age_of], capabilities=KEY)("go").collect()
    assert len({request.body["prompt_cache_key"] for request in server.requests}) == 1
    check(server.requests[1])

    with pytest.raises(ConfigurationError, match="cannot be written"):
        await server.agent(protocol, ADA, system_prompt="\ud800", capabilities=KEY)("go").collect()
