import base64
import json
import typing
from typing import get_type_hints

import pytest
from anthropic.types import MessageCreateParams
from google.genai import types as google
from openai.types.chat import CompletionCreateParams
from openai.types.responses import ResponseCreateParams
from typing_extensions import is_typeddict

from dripstone import (
    Agent,
    ConfigurationError,
    Delta,
    Document,
    Image,
    Limits,
    ProviderError,
    RefusalError,
    TruncatedError,
    Usage,
)
from dripstone.protocols.sse import EventDecoder
from dripstone.providers.vendors import VENDORS
from dripstone.testing import fragments
from tests import wires
from tests.server import KEY, Raw
from tests.support import ADA, GRACE, Person, drain, held, outline
from tests.wires import Turn

PNG, PDF = b"\x89PNG\r\n\x1a\n....", b"%PDF-1.7 ..."


def fits(value, hint):
    """Whether JSON data is of an SDK's request type, with no key that the type lacks."""
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return value in args
    if origin is typing.Union or type(hint).__name__ == "UnionType":
        return any(fits(value, each) for each in args)
    if is_typeddict(hint):
        fields, marked = get_type_hints(hint), get_type_hints(hint, include_extras=True)
        required = {name for name, each in marked.items() if "Required[" in str(each)[:30]}
        return (
            isinstance(value, dict)
            and required <= value.keys() <= fields.keys()
            and all(fits(each, fields[key]) for key, each in value.items())
        )
    if origin is dict:
        return isinstance(value, dict)
    if origin:
        return isinstance(value, list) and all(fits(each, args[0]) for each in value)
    return isinstance(value, hint) if isinstance(hint, type) else False


def check_against_the_sdk(request):
    body = request.body
    if request.protocol == "gemini":  # its types forbid unknown keys
        kinds = {
            "contents": google.Content,
            "systemInstruction": google.Content,
            "generationConfig": google.GenerationConfig,
            "tools": google.Tool,
            "toolConfig": google.ToolConfig,
        }
        for key, value in body.items():
            for each in value if isinstance(value, list) else [value]:
                kinds[key].model_validate_json(json.dumps(each))
        return
    if request.protocol == "messages":  # the SDK speaks a later version, which has dropped it
        body = {key: value for key, value in body.items() if key != "temperature"}
    kinds = {"chat": CompletionCreateParams, "responses": ResponseCreateParams}
    hint = kinds.get(request.protocol, MessageCreateParams)
    assert fits(body, hint), body
    assert not fits(body | {"misspelt": 1}, hint)


def age_of(name: str, exact: bool = True) -> int:
    """Look up an age."""
    return 36


@pytest.mark.parametrize("mode", ["native", "tool", "prompt"])
@pytest.mark.parametrize("watched", [True, False])
async def test_a_conversation_with_media_reasoning_and_tools_is_what_the_sdk_would_send(
    server, protocol, mode, watched
):
    thought = "" if protocol == "chat" else "Let me think"  # OpenAI's Chat has no reasoning field
    lookup = Turn(["Looking."], [("age_of", ['{"name"', ': "Ada"}']), ("nope", ["{}"])], thought)
    answer = Turn(calls=[("final_answer", fragments(ADA))]) if mode == "tool" else ADA
    options = {"system_prompt": "Be exact.", "max_tokens": 99, "temperature": 0.5}
    agent = server.agent(protocol, lookup, answer, tools=[age_of], output_mode=mode, **options)
    prompt = ["one", Image(PNG), "two", Document(PDF), Image("https://example.org/a.png")]
    stream = agent(prompt)
    events, _ = await drain(stream) if watched else ([], None)
    result = await stream.collect()
    await agent("Again", history=result.history).collect()

    assert (result.output, result.usage) == (Person(**ADA), Usage(10, 20))
    assert held(events) == (ADA if watched else None)
    assert [request.streamed for request in server.requests] == [watched, watched, False]
    for request in server.requests:
        check_against_the_sdk(request)
    second = json.dumps(server.requests[1].body)
    assert ("sealed" in second) == bool(thought)
    marks = ['"one"', base64.b64encode(PNG).decode(), '"two"', base64.b64encode(PDF).decode()]
    places = [second.index(mark) for mark in [*marks, "example.org", "Looking.", '"36"']]
    assert places == sorted(places)


async def test_a_history_moves_between_vendors_without_their_sealed_reasoning(server, protocol):
    source = "responses" if protocol == "messages" else "messages"
    lookup = Turn(["Looking."], [("age_of", ['{"name": "Ada"}'])], "Hm")
    first = await server.agent(source, lookup, ADA, tools=[age_of])("go").collect()
    await server.agent(protocol, ADA, tools=[age_of])("more", history=first.history).collect()
    if protocol != "gemini":
        check_against_the_sdk(server.requests[0])
    sent = json.dumps(server.requests[0].body)
    assert ("sealed" not in sent, "Looking." in sent, '"36"' in sent) == (True, True, True)
    assert ("skip_thought_signature_validator" in sent) == (protocol == "gemini")


@pytest.mark.parametrize("mode", ["native", "tool", "prompt"])
async def test_items_stream_in_every_mode_and_reasoning_stays_out(server, protocol, mode):
    pieces, draft = fragments({"items": [ADA, GRACE]}), json.dumps({"items": [GRACE]})
    turn = Turn(pieces, thought=draft)
    if mode == "tool":
        turn = Turn([draft], [("final_answer", pieces)], draft)
    reply = Raw(wires.events(protocol, turn))
    events, _ = await drain(server.agent(protocol, reply, output_mode=mode).stream_iterable("go"))
    assert held(events) == events[-1].result.output == [Person(**ADA), Person(**GRACE)]

    turn = Turn(calls=[("final_answer", fragments(ADA))]) if mode == "tool" else ADA
    events, _ = await drain(server.agent(protocol, turn, output_mode=mode)("go"))
    whole_arguments = (protocol, mode) == ("gemini", "tool")
    assert (sum(isinstance(event, Delta) for event in events) == 1) == whole_arguments


@pytest.mark.parametrize(
    ("ending", "kind"), [("length", TruncatedError), ("refusal", RefusalError)]
)
async def test_each_ending_is_understood_streamed_or_not(server, protocol, ending, kind):
    agent = server.agent(protocol, Turn(['{"name": "A'], ending=ending))
    assert type((await drain(agent("go")))[1]) is kind
    with pytest.raises(kind) as caught:
        await agent("go").collect()
    assert caught.value.usage == Usage(5, 10)


async def test_an_unknown_ending_is_not_a_success(server, protocol):
    body = b"".join(wires.events(protocol, Turn(fragments(ADA), ending="length")))
    for known in (b'"length"', b'"max_output_tokens"', b'"max_tokens"', b'"MAX_TOKENS"'):
        body = body.replace(known, b'"novel"')
    with pytest.raises(ProviderError, match="novel"):
        await server.agent(protocol, Raw([body]))("go").collect()


async def test_a_character_split_between_two_events_is_put_together(server, protocol):
    body = b"".join(wires.events(protocol, Turn(['{"name": "HIGH', 'LOW", "age": 36}'])))
    body = (
        body.replace(b"HIGHLOW", "🧭".encode())
        .replace(b"HIGH", rb"\ud83e")
        .replace(b"LOW", rb"\udded")
    )
    assert (await server.agent(protocol, Raw([body]))("go").collect()).output.name == "🧭"


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("size", [1, 3, 1000])
def test_events_are_framed_as_the_standard_says(newline, size):
    lines = [
        "\ufeffdata: a\u2028b",
        "",
        ": ping",
        "",
        "event: x",
        "id: 1",
        "data:c",
        "data: d",
        "",
        "",
    ]
    body, decoder = "\n".join(lines).encode().replace(b"\n", newline), EventDecoder(Limits())
    events = [e for at in range(0, len(body), size) for e in decoder.feed(body[at : at + size])]
    assert events == ["a\u2028b".encode(), b"c\nd"]


@pytest.mark.parametrize(
    ("name", "variable", "path", "header"),
    [
        ("openai", "OPENAI_API_KEY", "/responses", "authorization"),
        ("openai-chat", "OPENAI_API_KEY", "/chat/completions", "authorization"),
        ("anthropic", "ANTHROPIC_API_KEY", "/v1/messages", "x-api-key"),
        ("anthropic", "ANTHROPIC_AUTH_TOKEN", "/v1/messages", "authorization"),
        ("google", "GEMINI_API_KEY", "/v1beta/models/m:generateContent", "x-goog-api-key"),
        ("azure", "AZURE_OPENAI_API_KEY", "/openai/v1/responses", "api-key"),
        ("azure-chat", "AZURE_OPENAI_API_KEY", "/openai/v1/chat/completions", "api-key"),
        ("groq", "GROQ_API_KEY", "/openai/v1/chat/completions", "authorization"),
        ("deepseek", "DEEPSEEK_API_KEY", "/chat/completions", "authorization"),
        *(
            (name, f"{name.upper()}_API_KEY", "/v1/chat/completions", "authorization")
            for name in ("openrouter", "mistral", "together", "xai", "vllm", "llamacpp")
        ),
    ],
)
async def test_each_vendor_reads_its_own_variables(
    server, monkeypatch, name, variable, path, header
):
    server.play(ADA)
    monkeypatch.setenv(VENDORS[name].url_variable, server.url.removesuffix("v1"))
    agent = Agent(f"{name}/m", output_model=Person)
    if VENDORS[name].key_required:
        with pytest.raises(ConfigurationError, match=variable):
            await agent("go").collect()
    monkeypatch.setenv(variable, f"{KEY}\n")
    assert (await agent("go").collect()).output == Person(**ADA)
    (request,) = server.requests
    assert (request.path, request.headers[header].removeprefix("Bearer ")) == (path, KEY)
    assert "In whole years" in json.dumps(request.body)
    assert request.body.get("store") is (False if name in ("openai", "azure") else None)


async def test_any_compatible_server_is_sent_no_vendors_key(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    await server.agent("chat/m", ADA, api_key=None)("go").collect()
    assert "authorization" not in server.requests[0].headers


@pytest.mark.parametrize(
    ("model", "options", "present", "absent"),
    [
        ("llamacpp/m", {}, ["json_schema", "with only JSON"], []),
        ("llamacpp/m", {"tools": [age_of]}, ["age_of", "with only JSON"], ["json_schema"]),
        ("deepseek/m", {}, ["json_object", "with only JSON"], ["json_schema"]),
        ("mistral/m", {"max_tokens": 5}, ['"max_tokens"'], ["stream_options"]),
        ("openai-chat/m", {"max_tokens": 5}, ["max_completion_tokens"], ["with only JSON"]),
        ("google/gemini-2.5-flash", {"tools": [age_of]}, ["age_of"], ["responseJsonSchema"]),
        ("google/gemini-3-pro", {"tools": [age_of]}, ["age_of", "responseJsonSchema"], []),
        ("anthropic/m", {"output_mode": "tool"}, ["eager_input_streaming"], ['"any"']),
        ("openai/m", {"capabilities": {"native_schema": False}}, ["final_answer"], ["json_schema"]),
        ("openai/m", {"capabilities": {"streaming": False}}, [], ['"stream"']),
        (
            "openai/m",
            {"model_params": {"text": {"verbosity": "low"}}},
            ["verbosity", "json_schema"],
            [],
        ),
    ],
)
async def test_the_request_follows_the_capabilities(server, model, options, present, absent):
    events, _ = await drain(server.agent(model, ADA, **options)("go"))
    assert outline(events) == ["started 1", "previews", "complete"]
    sent = json.dumps(server.requests[0].body)
    assert [word for word in present + absent if word in sent] == present


async def test_a_schema_that_would_suppress_tools_is_enforced_in_the_correction(server):
    await server.agent("llamacpp/m", "She is 36.", ADA, tools=[age_of])("go").collect()
    assert server.requests[1].body.keys() & {"tools", "response_format"} == {"response_format"}


async def test_a_long_anthropic_reply_is_streamed_even_unwatched(server):
    await server.agent("messages", ADA, max_tokens=64_000)("go").collect()
    assert server.requests[0].streamed


async def test_reasoning_goes_back_to_a_compatible_server_under_its_own_name(server):
    lookup = Turn(calls=[("age_of", ['{"name": "Ada"}'])], thought="Hm")
    await drain(server.agent("deepseek/m", lookup, ADA, tools=[age_of])("go"))
    assert server.requests[1].body["messages"][2]["reasoning_content"] == "Hm"

    await drain(server.agent("groq/m", lookup, ADA, tools=[age_of])("go"))
    assert server.requests[1].body["messages"][2].keys() == {"role", "content", "tool_calls"}


@pytest.mark.parametrize(
    ("model", "part", "words"),
    [
        ("deepseek/m", lambda: Image(PNG), "takes no images"),
        ("ollama/m", lambda: Document("https://example.org/a.pdf"), "no document"),
        ("chat", lambda: Document("https://example.org/a.pdf"), "no document by URL"),
        ("messages", lambda: Image(PNG + bytes(8_000_000)), "Scale it down"),
        ("messages", lambda: Document(PDF + bytes(25_000_000)), "Split them up"),
        ("gemini", lambda: Image("https://example.org/photo"), "media_type"),
        ("chat", lambda: Image(PDF), "not a JPEG"),
        ("chat", lambda: Image("https://example.org/a.svg"), "image/svg"),
        ("chat", lambda: Document("missing.pdf"), "No such file"),
    ],
)
async def test_media_that_cannot_be_sent_is_refused_before_any_request(server, model, part, words):
    with pytest.raises(ConfigurationError, match=words):
        await server.agent(model, ADA)(["go", part()]).collect()
    assert server.requests == []


async def test_a_string_is_always_text_and_a_url_is_never_fetched(server, tmp_path):
    (path := tmp_path / "scan.jpg").write_bytes(PNG)
    await server.agent("chat", ADA)([str(path), Image(path), Image(f"{server.url}/a")]).collect()
    (request,) = server.requests
    text, image, linked = request.body["messages"][0]["content"]
    assert text == {"type": "text", "text": str(path)}
    assert image["image_url"]["url"].startswith("data:image/png;base64,")
    assert linked["image_url"]["url"] == f"{server.url}/a"
