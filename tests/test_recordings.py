"""Real traffic from other projects' public recordings, read where it lies."""

import json
import re
from contextlib import suppress

import pytest

from dripstone import Limits, Message, ModelRequest, ProviderError, Usage
from dripstone.model import Capabilities
from dripstone.protocols import anthropic, chat, gemini, responses
from dripstone.protocols.failures import failure, refuses_schema
from tests.support import shared_files

WIRES = {"chat": chat, "responses": responses, "messages": anthropic, "gemini": gemini}
REQUEST = ModelRequest(model="m", messages=())
REASONING = ("reasoning", "thinking", "thought")


def arguments_of(text):
    with suppress(ValueError):
        return {"arguments": json.loads(text or "{}") or {}}
    return {"arguments": None, "arguments_text": text}


@pytest.mark.parametrize("path", shared_files("recorded", "*/*.sse"))
@pytest.mark.parametrize("size", [1, 61, 10**9])
def test_a_recorded_stream_gives_its_text_calls_ending_and_counts(path, size):
    expected, body = json.loads(path.with_suffix(".json").read_bytes())["expect"], path.read_bytes()
    wire = WIRES[path.parent.name].WIRE
    decoder = wire.decoder(REQUEST, Limits())
    try:
        for at in range(0, len(body), size):
            decoder.feed(body[at : at + size])
        response = decoder.close()
    except ProviderError as error:
        assert expected["finish"] == "error"
        assert expected["error_message"] in str(error)
    else:
        assert response.finish == expected["finish"]
        assert expected.get("refusal", "") in response.refusal
        calls = [{"name": c.name, **arguments_of(c.arguments)} for c in response.tool_calls]
        assert calls == expected["tool_calls"]
        turn = Message("assistant", response.text, response.tool_calls, replay=response.replay)
        sent = json.dumps(
            wire.body(ModelRequest(model="m", messages=(turn,)), Capabilities()), default=str
        )
        if response.tool_calls or response.text:
            assert (
                any(f'"{word}' in sent or f'_{word}"' in sent for word in REASONING)
                == expected["reasoning_present"]
            )
    # Commentary is kept for the next turn, but is no part of the answer.
    commentary = (
        [item["content"][0]["text"] for item in decoder.replay() if "commentary" in str(item)]
        if path.parent.name == "responses"
        else []
    )
    assert "".join(commentary + decoder.fragments) == expected["text"]
    counts = (
        (decoder.usage.input_tokens, decoder.usage.output_tokens) if decoder.usage else (None, None)
    )
    assert counts == (expected["input_tokens"], expected["output_tokens"])


def last_count(body, *names):
    """The last number under any of these keys, found without the decoders' help."""
    found = re.findall(rf'"(?:{"|".join(names)})": ?(\d+)', body)
    return int(found[-1]) if found else 0


@pytest.mark.parametrize("path", shared_files("recorded", "*/*.sse"))
def test_a_recorded_stream_gives_its_model_id_and_the_parts_of_its_counts(path):
    body = path.read_text(encoding="utf-8")
    decoder = WIRES[path.parent.name].WIRE.decoder(REQUEST, Limits())
    try:
        decoder.feed(path.read_bytes())
        response = decoder.close()
    except ProviderError:
        pass
    else:
        models = re.findall(r'"(?:model|modelVersion)": ?"([^"]+)"', body)
        ids = re.findall(r'"(?:id|responseId)": ?"([^"]+)"', body)
        assert response.model == (models[0] if models else None)
        assert response.id in (ids or [None])
    usage = decoder.usage or Usage()
    read = last_count(body, "cached_tokens", "cache_read_input_tokens", "cachedContentTokenCount")
    written = last_count(body, "cache_write_tokens", "cache_creation_input_tokens")
    reasoning = last_count(body, "reasoning_tokens", "thinking_tokens", "thoughtsTokenCount")
    assert (usage.cache_read_tokens, usage.cache_write_tokens) == (read, written)
    assert usage.reasoning_tokens == min(reasoning, usage.output_tokens)
    assert read + written <= usage.input_tokens


@pytest.mark.parametrize("path", shared_files("recorded", "*/http*.json"))
def test_a_recorded_error_gives_the_vendors_own_message(path):
    case = json.loads(path.read_bytes())
    error = failure(json.dumps(case["body"]).encode(), case["status"])
    assert (case["body"].get("detail") or case["body"]["error"]["message"]) in str(error)
    assert error.retryable == (case["status"] == 429 or "tool_use_failed" in path.name)
    assert error.permanent == bool(re.search("key|http401|schema", path.name))
    assert refuses_schema(error) == bool(re.search("schema|forced_tool", path.name))
    assert error.retry_after == (48 if "retry_info" in path.name else None)
