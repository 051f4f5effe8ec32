"""Ollama's own protocol, against a stand-in that cuts long prompts as the real server does."""

import base64
import json

import pytest
from pydantic import BaseModel

from dripstone import Delta, Image, Limits, Message, ModelRequest, ProviderError, TruncatedError
from dripstone.errors import LimitError, PromptError, PromptTooLongError
from dripstone.protocols.ollama import WIRE
from tests.ollama_server import OllamaServer, ndjson
from tests.server import error
from tests.support import ADA, Person, drain, held
from tests.wires import Turn

pytestmark = pytest.mark.usefixtures("quick_retries")
PNG = b"\x89PNG\r\n\x1a\n...."
OLD = "0.9.6"


@pytest.fixture
def ollama(monkeypatch):
    monkeypatch.setattr("dripstone.providers.ollama._sizes", {})
    running = OllamaServer()
    yield running
    running.close()


def words(count):
    return "an " * count


@pytest.mark.parametrize("version", ["0.24.0", OLD])
async def test_a_prompt_past_the_default_context_is_read_whole(ollama, version):
    ollama.version = version
    result = await ollama.agent("ollama/m", ADA)(words(20_000)).collect()
    assert (result.output, ollama.cut) == (Person(**ADA), False)
    assert result.usage.input_tokens > 20_000
    assert (ollama.requests[0].body["truncate"], ollama.requests[0].body["shift"]) == (False, False)


@pytest.mark.parametrize("version", ["0.24.0", OLD])
@pytest.mark.parametrize("watched", [True, False])
async def test_a_prompt_past_the_models_context_is_an_error(ollama, version, watched):
    ollama.version, ollama.longest = version, 8192
    stream = ollama.agent("ollama/m", ADA)(words(9000))
    if watched:
        await drain(stream)
    with pytest.raises(PromptTooLongError):
        await stream.collect()
    assert len(ollama.requests) == 1


async def test_a_prompt_that_clearly_cannot_fit_does_not_load_the_model(ollama):
    with pytest.raises(PromptTooLongError, match="131,072"):
        await ollama.agent("ollama/m", ADA)(words(200_000)).collect()
    assert ollama.loads == []


async def test_an_old_server_gets_no_chance_to_drop_earlier_messages(ollama):
    ollama.version, ollama.longest = OLD, 8192
    history = [Message("user", words(9000)), Message("assistant", "Read.")]
    with pytest.raises(PromptTooLongError, match="does not say"):
        await ollama.agent("ollama/m", ADA)("Who?", history=history).collect()
    assert ollama.requests == []


async def test_a_reply_for_which_an_old_server_shifted_the_context_is_an_error(ollama):
    ollama.version, ollama.longest, ollama.reply_tokens = OLD, 8192, 3000
    with pytest.raises(PromptTooLongError):
        await ollama.agent("ollama/m", ADA)(words(6000)).collect()


async def test_the_context_grows_when_the_estimate_was_low(ollama):
    ollama.tokens_per_word = 3
    await ollama.agent("ollama/m", ADA, max_tokens=50)(words(5000)).collect()
    assert (ollama.loads, ollama.cut) == ([8192, 16_384], False)


async def test_the_model_is_loaded_again_only_to_grow_whichever_agent_calls(ollama):
    agents = [ollama.agent("ollama/m", ADA) for _ in range(2)]
    for at, count in enumerate([5, 900, 40, 12_000, 5, 11_000, 900]):
        await agents[at % 2](words(count)).collect()
    assert ollama.loads == [8192, 32_768]
    assert len(ollama.look_ups) == 4


async def test_a_context_with_no_memory_for_it_fails_only_the_long_prompt(ollama):
    ollama.memory = 16_384
    agent = ollama.agent("ollama/m", ADA)
    with pytest.raises(PromptTooLongError, match="no memory"):
        await agent(words(30_000)).collect()
    await agent("go").collect()
    assert (ollama.loads, len(ollama.requests)) == ([8192], 2)


async def test_a_context_that_the_user_chose_is_kept(ollama):
    ollama.parameters = "stop  x\nnum_ctx    6000"
    await ollama.agent("ollama/m", ADA)("go").collect()
    params = {"options": {"num_ctx": 2000}}
    with pytest.raises(PromptTooLongError, match="2,000"):
        await ollama.agent("ollama/m", ADA, model_params=params)(words(2100)).collect()
    assert (ollama.loads, ollama.cut) == ([6000, 2000], False)

    agent = ollama.agent("ollama/m", ADA, model_params=params | {"truncate": True})
    await agent(words(9000)).collect()
    assert ollama.cut


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/", "/api", "/api/chat"])
async def test_settings_written_for_the_openai_endpoint_still_work(ollama, monkeypatch, ending):
    monkeypatch.setenv("OLLAMA_BASE_URL", ollama.url.removesuffix("/v1") + ending)
    monkeypatch.setenv("OLLAMA_API_KEY", "secret")
    params = {"top_p": 0.9, "seed": 7, "stop": "END", "max_tokens": 99, "temperature": None}
    params |= {"reasoning_effort": "none", "keep_alive": "1h", "options": {"top_k": 3}}
    options = {"base_url": None, "api_key": None, "temperature": 0.5, "model_params": params}
    await ollama.agent("ollama/m", ADA, **options)("go").collect()
    (request,) = ollama.requests
    expected = {"top_p": 0.9, "seed": 7, "stop": ["END"], "num_predict": 99, "top_k": 3}
    assert request.body["options"] == expected | {"num_ctx": 8192}
    assert (request.body["think"], request.body["keep_alive"]) == (False, "1h")
    assert request.body["format"]["required"] == ["name", "age"]
    assert request.headers["authorization"] == "Bearer secret"


class Place(BaseModel):
    town: str


def resident(place: Place) -> str:
    """Find who lives there."""
    return f"Ada, of {place.town}"


@pytest.mark.parametrize("watched", [True, False])
async def test_tools_images_and_thinking(ollama, watched):
    call = Turn(calls=[("resident", ['{"place": {"town": "Ely"}}'])], thought="Hm")
    stream = ollama.agent("ollama/m", call, ADA, tools=[resident])(["Who?", Image(PNG)])
    if watched:
        events, _ = await drain(stream)
        assert held(events) == ADA
        assert sum(isinstance(event, Delta) for event in events) > 1
    result = await stream.collect()
    assert (result.output, result.usage.output_tokens) == (Person(**ADA), 20)
    body = ollama.requests[1].body
    assert "town" in json.dumps(body["tools"])
    assert "$ref" not in json.dumps(body["tools"])
    _, user, assistant, tool = body["messages"]
    assert user["images"] == [base64.b64encode(PNG).decode()]
    assert assistant["thinking"] == "Hm"
    assert assistant["tool_calls"][0]["function"]["arguments"] == {"place": {"town": "Ely"}}
    assert (tool["tool_name"], tool["content"]) == ("resident", "Ada, of Ely")


async def test_an_image_is_not_sent_to_a_model_that_would_ignore_it(ollama):
    ollama.abilities = ["completion"]
    with pytest.raises(PromptError, match="takes no images"):
        await ollama.agent("ollama/m", ADA)(["Who?", Image(PNG)]).collect()


@pytest.mark.parametrize(
    ("reply", "kind", "said"),
    [
        (Turn(['{"name": "A'], ending="length"), TruncatedError, ""),
        (Turn([json.dumps(ADA)], ending="unload"), ProviderError, "unload"),
        (error(404, {"error": "model 'm' not found"}), ProviderError, "'m' not found"),
        (ndjson({"message": {"content": "{"}}, {"error": "it crashed"}), ProviderError, "crashed"),
        (ndjson({"message": {"content": json.dumps(ADA)}}), ProviderError, "before its end"),
        (ndjson({"message": {"thinking": "x" * 5000}}), LimitError, "max_line_bytes"),
    ],
)
async def test_a_reply_that_did_not_end_well_is_an_error(ollama, reply, kind, said):
    agent = ollama.agent("ollama/m", reply, limits=Limits(max_line_bytes=2000))
    _, raised = await drain(agent("go"))
    assert type(raised) is kind
    assert said in str(raised)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("size", [1, 7, 1000])
def test_a_stream_may_be_cut_at_any_byte(newline, size):
    lines = ['{"message":{"content":"a\\n\u2028"}}', '{"message":{"content":"é"},"done":true}']
    body = newline.join(line.encode() for line in lines)
    decoder = WIRE.decoder(ModelRequest(model="m", messages=()), Limits())
    for at in range(0, len(body), size):
        decoder.feed(body[at : at + size])
    assert decoder.close().text == "a\n\u2028é"


@pytest.mark.parametrize("vendor", ["chat", "openai-chat"])
@pytest.mark.parametrize("watched", [True, False])
async def test_a_chat_client_that_meets_ollama_changes_protocol(ollama, vendor, watched):
    ollama.longest = 8192
    agent = ollama.agent(f"{vendor}/m", ADA)
    stream = agent(words(9000))
    if watched:
        assert held((await drain(stream))[0]) is None
    with pytest.raises(PromptTooLongError):
        await stream.collect()
    assert (await agent("go").collect()).output == Person(**ADA)
    assert [each.path for each in ollama.requests] == ["/v1/chat/completions", *["/api/chat"] * 2]


@pytest.mark.parametrize("vendor", ["chat", "openai"])
async def test_on_its_usual_port_ollama_is_known_before_any_prompt(ollama, monkeypatch, vendor):
    monkeypatch.setattr("dripstone.providers.ollama.USUAL_PORT", ollama.port)
    await ollama.agent(f"{vendor}/m", ADA)("go").collect()
    assert [each.path for each in ollama.requests] == ["/api/chat"]


async def test_ollama_behind_a_gateway_is_warned_of_once(ollama, caplog):
    ollama.relayed = True
    agent = ollama.agent("chat/m", ADA)
    for _ in range(2):
        assert (await agent("go").collect()).output == Person(**ADA)
    assert (caplog.text.count("relays Ollama"), len(ollama.look_ups)) == (1, 1)
