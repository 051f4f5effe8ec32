"""Where vendors depart from their protocols, each against a stand-in that does the same."""

import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field, create_model

from dripstone import (
    Limits,
    Message,
    ModelRequest,
    ModelRetry,
    PromptTooLongError,
    ProviderError,
    RefusalError,
    Usage,
)
from dripstone.protocols import chat
from dripstone.protocols.failures import failure, refuses_schema
from dripstone.testing import fragments
from tests import wires
from tests.server import Raw, error
from tests.support import ADA, Person, chunkings, drain, held
from tests.wires import Turn

pytestmark = pytest.mark.usefixtures("quick_retries")

MIRA, NOOR = '{"who": "Mira"}', '{"who": "Noor"}'
SIGNED = {"google": {"thought_signature": "c2lnbmVk"}}


def said(message, **fields):
    return {"error": {"message": message, **fields}}


def enclosed(raw):
    """As OpenRouter passes on the error of the provider behind it."""
    return said("Provider returned error", code=400, metadata={"raw": raw})


def as_json(body):
    return Raw([json.dumps(body).encode()], 200, {"content-type": "application/json"})


def chat_events(*choices, finish="stop"):
    choices = [*choices, {"delta": {}, "finish_reason": finish}]
    return [*(wires.sse({"choices": [each]}) for each in choices), wires.sse("[DONE]")]


def piece(index, id=None, name=None, arguments="", **more):
    call = {"index": index, "id": id, "function": {"name": name, "arguments": arguments}, **more}
    return {"delta": {"tool_calls": [call]}}


def whole(*pieces, **fields):
    return {"message": {"tool_calls": [p["delta"]["tool_calls"][0] for p in pieces], **fields}}


def ending(protocol, known, novel):
    body = b"".join(wires.events(protocol, Turn(fragments(ADA))))
    return Raw([body.replace(f'"{known}"'.encode(), f'"{novel}"'.encode())])


async def raised_by(server, reply, protocol="chat"):
    _, raised = await drain(server.agent(protocol, reply, ADA)("go"))
    assert len(server.requests) == 1
    return raised


# Requests


@pytest.mark.parametrize("reason", ["", " \n"])
async def test_anthropic_is_never_sent_an_empty_error_result(server, reason):
    def look() -> str:
        raise ModelRetry(reason)

    def strict(request):
        result = request.body["messages"][-1]["content"][0]
        return ADA if result["is_error"] and result["content"].strip() else error(400)

    agent = server.agent("messages", Turn(calls=[("look", ["{}"])]), strict, tools=[look])
    assert (await agent("go").collect()).output == Person(**ADA)


async def test_gemini_is_told_a_lists_length_in_words_and_it_is_still_enforced(server):
    class Tags(BaseModel):
        few: list[int] = Field(max_length=2)
        many: list[int] = Field(max_length=1000)

    def strict(request):
        return error(400) if '"maxItems"' in json.dumps(request.body) else next(replies)

    replies = iter([{"few": [1, 2, 3], "many": []}, {"few": [1, 2], "many": []}])
    result = await server.agent("gemini", strict, output_model=Tags)("go").collect()
    assert (result.output.few, len(result.attempts)) == ([1, 2], 2)
    assert "maxItems: 1000" in json.dumps(server.requests[0].body)


@pytest.mark.parametrize("values", [("a\nb", "c"), ("a\nb",), ('5" disk', "c")])
async def test_a_literal_that_strict_mode_refuses_is_described_instead(server, values):
    model = create_model("M", kind=Literal[values], plain=Literal["x", "y"])
    agent = server.agent("responses", {"kind": values[0], "plain": "x"}, output_model=model)
    assert (await agent("go").collect()).output.kind == values[0]
    form = server.requests[0].body["text"]["format"]
    kind, plain = form["schema"]["properties"].values()
    assert (form["strict"], kind.keys(), plain["enum"]) == (
        True,
        {"type", "description"},
        ["x", "y"],
    )
    assert json.dumps(values[0]) in kind["description"]


async def test_a_property_name_that_strict_mode_refuses_is_sent_without_it(server):
    model = create_model("M", total=(int, Field(alias="Total\n(net)")))
    await server.agent("responses", {"Total\n(net)": 1}, output_model=model)("go").collect()
    assert not server.requests[0].body["text"]["format"]["strict"]


# Tool calls on compatible servers


async def notified(server, *choices, **options):
    """Who the tool was run for, and the calls that went back to the server."""
    ran = []

    def notify(who: str = "everyone") -> str:
        ran.append(who)
        return "sent"

    agent = server.agent("chat/m", Raw(chat_events(*choices)), ADA, tools=[notify], **options)
    assert (await drain(agent("go")))[1] is None
    turn = next(m for m in server.requests[1].body["messages"] if m["role"] == "assistant")
    assert turn.keys() == {"role", "content", "tool_calls"}
    return sorted(ran), turn["tool_calls"]


def one_call(name, text):
    """The ways in which servers send a single call."""
    opening, full = piece(0, "c1", name), piece(0, "c1", name, text)
    after_colon, halves = text.index(":") + 1, (text[:4], text[4:])
    return {
        "announced under another index": [opening, piece(1, "c1", name, text)],
        "continued under another index": [opening, piece(1, "c1", None, text)],
        "an index for each fragment": [piece(i, "c1", name, h) for i, h in enumerate(halves)],
        "whole under two indexes": [full, piece(1, "c1", name, text)],
        "twice": [opening, piece(0, arguments=text), piece(0, arguments=text)],
        "in fragments, then whole": [opening, *(piece(0, arguments=h) for h in halves), full],
        "twice in fragments": [opening, *(piece(0, arguments=h) for h in halves * 2)],
        "again, spaced differently": [full, piece(0, arguments=text.replace(": ", ":"))],
        "snapshots": [piece(0, "c1", name, text[:n]) for n in range(1, len(text) + 1)],
        "snapshots from a colon": [
            piece(0, "c1", name, text[:n]) for n in range(after_colon, len(text) + 1)
        ],
        "repeated as a message": [full, whole(full)],
        "repeated as a message with a new id": [full, whole(piece(0, "c9", name, text))],
        "completed by a message": [opening, whole(full)],
    }


@pytest.mark.parametrize("way", one_call("", MIRA))
async def test_one_call_runs_once_however_it_is_sent(server, way):
    ran, calls = await notified(server, *one_call("notify", MIRA)[way])
    assert (ran, len(calls)) == (["Mira"], 1)


@pytest.mark.parametrize("way", one_call("", MIRA))
async def test_an_answer_is_read_once_however_its_call_is_sent(server, way):
    reply = Raw(chat_events(*one_call("final_answer", json.dumps(ADA))[way]))
    events, _ = await drain(server.agent("chat", reply, output_mode="tool", max_iter=1)("go"))
    assert (held(events), events[-1].result.attempts[0].text) == (ADA, json.dumps(ADA))


@pytest.mark.parametrize(
    "choices",
    [
        [piece(0, "c1", "notify", MIRA), piece(1, "c1", "notify", NOOR)],
        [piece(0, "c1", "notify", MIRA), piece(0, "c2", "notify", NOOR)],
        [
            *(piece(index, "c1", "notify") for index in (0, 1)),
            *(piece(index, arguments=text) for index, text in enumerate((MIRA, NOOR))),
        ],
    ],
)
async def test_two_calls_that_share_an_id_or_an_index_both_run(server, choices):
    assert (await notified(server, *choices))[0] == ["Mira", "Noor"]


async def test_arguments_that_contradict_each_other_run_nothing(server):
    choices = piece(0, "c1", "notify", MIRA), piece(0, arguments=NOOR)
    assert (await notified(server, *choices))[0] == []


@pytest.mark.parametrize(
    "text",
    [
        '{"a":{"a":{"a":1}}}',
        '{"a":[{"a":[{"a":[]}]},{"a":[]}]}',
        '{"{":{"{":"{}"}}',
        '{"a":"{}{}{\\"a\\":"}',
    ],
)
def test_honest_fragments_are_never_taken_for_repeats(text):
    even = ([text[at : at + n] for at in range(0, len(text), n)] for n in range(2, 9))
    halves = ([text[:at], text[at:]] for at in range(1, len(text)))
    for pieces in (*chunkings(text, seeds=50), *even, *halves):
        decoder = chat.WIRE.decoder(ModelRequest(model="m", messages=(), output_tool="f"), Limits())
        decoder.feed(b"".join(wires.events("chat", Turn(calls=[("f", pieces)]))))
        assert decoder.close().tool_calls[0].arguments == "".join(decoder.fragments) == text


@pytest.mark.parametrize("streamed", ["Hello there", "Hello"])
async def test_a_last_chunk_that_repeats_the_text_adds_only_what_is_new(server, streamed):
    reply = Raw(chat_events({"delta": {"content": streamed}}, whole(content="Hello there")))
    result = await server.agent("chat", reply, output_model=None)("go").collect()
    assert result.output.text == "Hello there"


@pytest.mark.parametrize(
    "first",
    [
        [piece(0, "c1", "notify", MIRA, extra_content=SIGNED)],
        [piece(0, "c1", "notify", MIRA), piece(0, extra_content=SIGNED)],
        [piece(0, "c1", "notify", MIRA), {"delta": {"tool_calls": [{"extra_content": SIGNED}]}}],
        [piece(0, extra_content=SIGNED), piece(0, "c1", "notify", MIRA)],
        [whole(piece(0, "c1", "notify", MIRA, extra_content=SIGNED))],
    ],
)
async def test_geminis_signature_goes_back_with_its_own_call(server, first):
    options = {"capabilities": {"takes_reasoning": False}}
    ran, calls = await notified(server, *first, piece(1, "c2", "notify", NOOR), **options)
    assert (ran, [call.get("extra_content") for call in calls]) == (
        ["Mira", "Noor"],
        [SIGNED, None],
    )


# Usage


def parts(read, written, cache_read=0, cache_write=0, reasoning=0):
    return Usage(
        read,
        written,
        cache_read_tokens=cache_read,
        cache_write_tokens=cache_write,
        reasoning_tokens=reasoning,
    )


CACHED = {"cached_tokens": 60, "cache_write_tokens": 30}
REASONED = {"reasoning_tokens": 7}
COUNTS = {
    "OpenAI": (
        {"prompt_tokens_details": CACHED, "completion_tokens_details": REASONED},
        parts(100, 10, 60, 30, 7),
    ),
    "DeepSeek": ({"prompt_cache_hit_tokens": 64}, parts(100, 10, 64)),
    "Together": ({"cached_tokens": 64, "prompt_tokens_details": None}, parts(100, 10, 64)),
    "xAI": (
        {"total_tokens": 117, "completion_tokens_details": REASONED},
        parts(100, 17, reasoning=7),
    ),
    "Gemini": ({"total_tokens": 150}, parts(100, 50, reasoning=40)),
    "Mistral": (
        {"total_tokens": 485, "prompt_tokens_details": {"audio_tokens": 375}},
        parts(475, 10),
    ),
    "audio inside the input": ({"prompt_tokens_details": {"audio_tokens": 50}}, parts(100, 10)),
    "cache outside the input": (
        {"total_tokens": 1110, "cache_read_input_tokens": 1000},
        parts(1100, 10, 1000),
    ),
}


@pytest.mark.parametrize("vendor", COUNTS)
async def test_chat_usage_has_true_totals_and_their_parts(server, vendor):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110} | COUNTS[vendor][0]
    reply = as_json(wires.BODIES["chat"](Turn(fragments(ADA))) | {"usage": usage})
    assert (await server.agent("chat", reply)("go").collect()).usage == COUNTS[vendor][1]


@pytest.mark.parametrize("protocol", ["responses", "messages", "gemini"])
async def test_the_other_protocols_give_the_same_parts(server, protocol):
    usage = {
        "responses": {
            "input_tokens": 100,
            "input_tokens_details": CACHED,
            "output_tokens": 10,
            "output_tokens_details": REASONED,
        },
        "messages": {
            "input_tokens": 10,
            "cache_read_input_tokens": 60,
            "cache_creation_input_tokens": 30,
            "output_tokens": 10,
            "output_tokens_details": {"thinking_tokens": 7},
        },
        "gemini": {
            "promptTokenCount": 100,
            "cachedContentTokenCount": 60,
            "candidatesTokenCount": 3,
            "thoughtsTokenCount": 7,
        },
    }[protocol]
    key, written = ("usageMetadata", 0) if protocol == "gemini" else ("usage", 30)
    reply = as_json(wires.BODIES[protocol](Turn(fragments(ADA))) | {key: usage})
    assert (await server.agent(protocol, reply)("go").collect()).usage == parts(
        100, 10, 60, written, 7
    )


def test_the_model_is_named_after_azures_empty_first_event():
    decoder = chat.WIRE.decoder(ModelRequest(model="m", messages=()), Limits())
    decoder.feed(wires.sse({"id": "", "model": "", "choices": []}))
    decoder.feed(b"".join(wires.events("chat", Turn(["Hi"]))))
    response = decoder.close()
    assert (response.model, response.id) == ("bench", "chatcmpl-bench")


# Endings


async def test_model_armor_is_a_refusal(server):
    raised = await raised_by(server, ending("gemini", "STOP", "MODEL_ARMOR"), "gemini")
    assert (type(raised), raised.refusal) == (RefusalError, "MODEL_ARMOR")


@pytest.mark.parametrize("protocol", ["chat", "responses"])
async def test_azures_content_filter_is_a_refusal(server, protocol):
    found = {"hate": {"filtered": False}, "jailbreak": {"detected": True, "filtered": True}}
    body = said("Filtered", code="content_filter", innererror={"content_filter_result": found})
    raised = await raised_by(server, error(400, body), protocol)
    assert type(raised) is RefusalError
    assert raised.refusal == "the content filter blocked it (jailbreak)"


async def test_a_finish_reason_may_be_in_capitals(server):
    result = await server.agent("chat", ending("chat", "stop", "STOP"))("go").collect()
    assert result.output == Person(**ADA)


# Errors


@pytest.mark.parametrize("raw", ["No minimum here", json.dumps(said("No minimum here"))])
async def test_openrouters_enclosed_message_is_shown(server, raw):
    raised = await raised_by(server, error(400, enclosed(raw)))
    assert raised.cause.endswith("Provider returned error: No minimum here")


@pytest.mark.parametrize(
    "body",
    [
        said("Only 1 is supported", param="temperature"),
        said("Unsupported: 'temperature'", param="temperature"),
        enclosed(json.dumps(said("Only 1 is supported", param="temperature"))),
    ],
)
async def test_the_parameter_at_fault_is_named_once(server, body):
    assert (await raised_by(server, error(400, body))).cause.count("temperature") == 1


@pytest.mark.parametrize(
    "body",
    [
        said("Model Not Exist", code="invalid_request_error"),
        {"object": "error", "message": "Invalid model: m", "type": "invalid_model"},
        said("m is not a valid model ID", code=400),
        {"code": "Client specified an invalid argument", "error": "Model not found: m"},
        said("You have reached your specified API usage limits."),
        said("The compiled grammar is too large, which would cause performance issues."),
    ],
)
async def test_a_400_that_any_prompt_would_get_is_permanent(server, body):
    _, raised = await drain(server.agent("chat", lambda _: error(400, body))("go"))
    assert raised.permanent


async def test_a_wait_of_zero_is_no_hint(server, monkeypatch):
    monkeypatch.setattr("dripstone.run.retries.FIRST_WAIT", 0.2)
    await server.agent("chat", error(429, retry_after_ms="0"), ADA)("go").collect()
    assert server.requests[1].time - server.requests[0].time >= 0.1
    assert failure(b"", 429, {"retry-after-ms": "0", "retry-after": "3"}).retry_after == 3


async def test_anthropics_timeout_inside_a_stream_is_retried(server):
    timeout = Raw([wires.sse({"type": "error", **said("Timed out", type="timeout_error")}, True)])
    assert (await server.agent("messages", timeout, ADA)("go").collect()).output == Person(**ADA)


AZURE_LIMIT = "Requests have exceeded token rate limit of your tier. Please retry after {} seconds."


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (400, said("Too much", code="context_length_exceeded")),
        (400, said("prompt is too long: 210000 tokens > 200000 maximum")),
        (400, said("The input token count (2845475) exceeds the maximum number of tokens")),
        (400, said("The input token count exceeds the maximum number of tokens allowed")),
        (400, said("This model's maximum context length is 8192 tokens.")),
        (400, enclosed(json.dumps(said("prompt is too long")))),
        (400, said("the request exceeds the available context size")),
        (500, {"error": "prompt too long; exceeded max context length by 9 tokens"}),
        (400, {"error": "the input is longer than the context length"}),
        (500, {"message": "Prompt sequence length is greater than 4096"}),
        (400, {"error": "This model's maximum prompt length is 131072"}),
        (400, said("Please reduce the length of the messages or completion.")),
        (400, {"message": "Input is too long for requested model."}),
        (413, said("Request exceeds the maximum allowed number of bytes.")),
        (429, said("Request too large for m on tokens per min: Limit 30000, Requested 30601.")),
        (429, said(AZURE_LIMIT.format(86400), code="429")),
    ],
)
async def test_every_wording_of_too_long_is_one_error(server, status, body):
    raised = await raised_by(server, error(status, body, x_should_retry="true"))
    assert (type(raised), raised.status) == (PromptTooLongError, status)
    assert (raised.retryable, raised.permanent, refuses_schema(raised)) == (False, False, False)


@pytest.mark.parametrize(
    ("protocol", "reply"),
    [
        ("messages", ending("messages", "end_turn", "model_context_window_exceeded")),
        ("chat", ending("chat", "stop", "model_length")),
        ("responses", Raw([wires.sse({"type": "error", "code": "context_length_exceeded"})])),
    ],
)
async def test_too_long_may_be_said_inside_a_stream(server, protocol, reply):
    assert type(await raised_by(server, reply, protocol)) is PromptTooLongError


@pytest.mark.parametrize(
    "reply",
    [
        error(429, said("Rate limit reached: Limit 30000, Used 29000, Requested 2000.")),
        error(429, said("Over 20,000 input tokens per minute. Reduce the prompt length.")),
        error(429, said(AZURE_LIMIT.format(1))),
        error(400, said("Bad call", code="tool_use_failed", failed_generation="prompt too long")),
    ],
)
async def test_what_only_sounds_too_long_is_retried(server, reply):
    assert (await server.agent("chat", reply, ADA)("go").collect()).output == Person(**ADA)


@pytest.mark.parametrize(
    ("message", "headers"),
    [
        ("Quota exceeded for metric: paid_tier_input_token_count, limit: 1000, model: m", {}),
        (AZURE_LIMIT.format(60), {"x-ratelimit-limit-tokens": "1000"}),
    ],
)
@pytest.mark.parametrize(("words", "kind"), [(900, ProviderError), (1100, PromptTooLongError)])
def test_a_429_that_gives_only_the_allowance_is_judged_by_the_prompt(message, headers, words, kind):
    request = ModelRequest(model="m", messages=(Message("user", "word " * words),))
    raised = failure(said(message), 429, headers, request)
    assert (type(raised), raised.retryable) == (kind, kind is ProviderError)


@pytest.mark.parametrize(
    ("status", "body", "refused"),
    [
        (400, said("The compiled grammar is too large"), True),
        (400, said("The specified schema produces a constraint that has too many states"), True),
        (400, said("This response_format type is unavailable now"), True),
        (400, said("Not supported with this model", param="text.format"), True),
        (400, said("output_config.format: Extra inputs are not permitted"), True),
        (400, said("tools.0.custom.strict: Extra inputs are not permitted"), True),
        (400, said("'m' does not support structured outputs"), True),
        (400, said("JSON mode is not enabled for m"), True),
        (400, said("Function calling with a response mime type is unsupported"), True),
        (400, enclosed(json.dumps(said("Schema is too complex for compilation."))), True),
        (404, said("No endpoints found that can handle the requested parameters."), True),
        (500, said("JSON schema conversion failed"), True),
        (400, said("Unsupported value", param="temperature"), False),
        (400, said("output_config.effort: not supported"), False),
        (400, said("Request contains an invalid argument."), False),
        (400, said("The output does not match the schema", code="json_validate_failed"), False),
        (503, said("Grammar compilation is temporarily unavailable"), False),
    ],
)
def test_a_refused_schema_or_mode_is_told_from_other_errors(status, body, refused):
    assert refuses_schema(failure(body, status)) is refused
