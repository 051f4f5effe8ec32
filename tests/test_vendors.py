"""Rows of the vendor table, each against a stand-in that refuses what the vendor refuses."""

import json

import pytest
from genai_prices.data import providers as price_lists
from pydantic import BaseModel, Field

from dripstone import Agent, ConfigurationError, Document, Image, ProviderError
from dripstone.providers.address import base_url
from dripstone.providers.choose import choose_provider
from dripstone.providers.vendors import VENDORS
from tests import wires
from tests.server import KEY, Raw, error
from tests.support import ADA, Person, drain
from tests.test_cli import pdf
from tests.wires import Turn

PNG, PDF = b"\x89PNG\r\n\x1a\n....", b"%PDF-1.7 ..."
LOOK_UP = Turn(calls=[("age_of", ['{"name": "Ada"}'])])


@pytest.fixture(autouse=True)
def no_clouds(monkeypatch):
    for vendor in (VENDORS["bedrock"], VENDORS["vertex"]):
        for variable in (*vendor.keys, *(v for each in vendor.places.values() for v in each)):
            monkeypatch.delenv(variable, raising=False)


def age_of(name: str) -> int:
    """Look up an age."""
    return 36


def refusal(message):
    return error(400, {"error": {"message": message}})


def gpt_5_6(request):
    sent = json.dumps(request.body)
    if request.protocol == "chat" and "file_data" in sent:
        return refusal("Invalid Value: 'file'.")
    reasons = request.body.get("reasoning_effort") != "none"
    if request.protocol == "chat" and "tools" in request.body and reasons:
        return refusal(
            "Function tools with reasoning_effort are not supported for gpt-5.6 in "
            "/v1/chat/completions. To use function tools, use /v1/responses or set "
            "reasoning_effort to 'none'."
        )
    return LOOK_UP if "tools" in request.body and '"36"' not in sent else ADA


@pytest.mark.parametrize(
    "pasted",
    [
        "",
        "/openai",
        "/openai/v1/",
        "/openai/v1/responses",
        "/openai/v1/chat/completions",
        "/openai/responses?api-version=2025-04-01-preview",
        "/openai/deployments/prod",
        "/openai/deployments/prod/chat/completions?api-version=2025-01-01-preview",
    ],
)
async def test_azure_takes_pdfs_and_tools_at_whatever_address_was_pasted(server, pasted):
    address = server.url.removesuffix("/v1") + pasted
    agent = server.agent("azure/prod", gpt_5_6, base_url=address, tools=[age_of])
    assert (await agent(["Who?", Document(PDF)]).collect()).output == Person(**ADA)
    assert [each.path for each in server.requests] == ["/openai/v1/responses"] * 2
    request = server.requests[0]
    assert (request.headers["api-key"], request.body["model"]) == (KEY, "prod")


async def test_a_pdf_goes_to_azures_chat_as_text(server):
    await server.agent("azure-chat/prod", ADA)(["Who?", Document(pdf("Ada is 36."))]).collect()
    assert server.requests[0].body["messages"][-1]["content"] == "Who?\n\nAda is 36."


@pytest.mark.parametrize("model", ["openai-chat/gpt-5.6-luna", "azure-chat/prod"])
async def test_reasoning_goes_off_where_chat_takes_tools_no_other_way(server, model, caplog):
    agent = server.agent(model, gpt_5_6, tools=[age_of])
    for _ in range(2):
        assert (await agent("Who?").collect()).output == Person(**ADA)
    assert [each.body.get("reasoning_effort") for each in server.requests] == [None, *["none"] * 4]
    assert caplog.text.count("reasoning off") == 1


class Adult(BaseModel):
    name: str
    age: int = Field(ge=18)


async def test_claude_on_openrouter_gets_a_schema_by_anthropics_rules(server):
    def openrouter(request):
        has_minimum = '"minimum"' in json.dumps(request.body["response_format"])
        return refusal("minimum") if has_minimum and "claude" in request.body["model"] else ADA

    for model, keeps in (("anthropic/claude-sonnet-5.6", False), ("openai/gpt-6-luna", True)):
        await server.agent(f"openrouter/{model}", openrouter, output_model=Adult)("go").collect()
        (request,) = server.requests
        assert ('"minimum"' in json.dumps(request.body["response_format"])) == keeps


async def test_anthropic_takes_an_image_of_ten_megabytes_in_base64(server):
    await server.agent("messages", ADA)(Image(PNG + bytes(7_400_000))).collect()
    with pytest.raises(ConfigurationError, match="Scale it down"):
        await server.agent("messages", ADA)(Image(PNG + bytes(8_000_000))).collect()


@pytest.mark.parametrize("ending", ["", "/v1", "/openai/v1", "/anthropic"])
@pytest.mark.parametrize(
    ("model", "path"),
    [
        ("anthropic.claude-sonnet-5-6", "/anthropic/v1/messages"),
        ("openai.gpt-6-luna", "/openai/v1/responses"),
        ("openai.gpt-oss-120b", "/v1/responses"),
    ],
)
async def test_bedrock_serves_each_family_at_its_own_path(server, monkeypatch, model, path, ending):
    server.play(lambda request: refusal("format") if "output_config" in request.body else ADA)
    monkeypatch.setenv("AWS_BEDROCK_BASE_URL", server.url.removesuffix("/v1") + ending)
    agent = Agent(f"bedrock/{model}", output_model=Person)
    with pytest.raises(ConfigurationError, match="AWS_BEARER_TOKEN_BEDROCK"):
        await agent("go").collect()
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    assert (await agent("go").collect()).output == Person(**ADA)
    (request,) = server.requests
    assert (request.path, request.headers["authorization"]) == (path, f"Bearer {KEY}")
    assert ("anthropic-version" in request.headers) == ("claude" in model)


def vertex(request):
    if "/anthropic/" not in request.path:
        return ADA
    streams = request.path.endswith(":streamRawPredict")
    if "model" in request.body or "anthropic_version" not in request.body:
        return refusal("model: Extra inputs are not permitted")
    if streams != request.streamed:
        return refusal("stream does not match the method")
    turn = Turn([json.dumps(ADA)])
    return Raw(
        wires.events("messages", turn) if streams else [wires.whole("messages", turn)], 200, {}
    )


@pytest.mark.parametrize(
    ("model", "watched", "cap", "path"),
    [
        ("gemini-3", False, None, "google/models/gemini-3:generateContent"),
        ("gemini-3", True, None, "google/models/gemini-3:streamGenerateContent?alt=sse"),
        ("claude-x@2026", False, None, "anthropic/models/claude-x@2026:rawPredict"),
        ("claude-x", True, None, "anthropic/models/claude-x:streamRawPredict"),
        ("claude-x", False, 64_000, "anthropic/models/claude-x:streamRawPredict"),
    ],
)
async def test_vertex_serves_gemini_and_claude(server, monkeypatch, model, watched, cap, path):
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "shop")
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "us-east5")
    monkeypatch.setenv("GOOGLE_OAUTH_ACCESS_TOKEN", KEY)
    stream = server.agent(f"vertex/{model}", vertex, api_key=None, max_tokens=cap)("go")
    if watched:
        await drain(stream)
    assert (await stream.collect()).output == Person(**ADA)
    (request,) = server.requests
    assert request.path == f"/v1/projects/shop/locations/us-east5/publishers/{path}"
    assert request.headers["authorization"] == f"Bearer {KEY}"


async def test_vertex_needs_a_project_and_a_token_unless_it_is_given_them(server):
    with pytest.raises(ConfigurationError, match="GOOGLE_CLOUD_PROJECT"):
        await server.agent("vertex/gemini-3", ADA)("go").collect()
    address = f"{server.url}/projects/shop/locations/eu"
    with pytest.raises(ConfigurationError, match="GOOGLE_OAUTH_ACCESS_TOKEN"):
        await server.agent("vertex/gemini-3", ADA, base_url=address, api_key=None)("go").collect()
    with pytest.raises(ProviderError):
        await server.agent("vertex/gemini-3", error(403), base_url=address)("go").collect()
    assert server.requests[0].path.startswith("/v1/projects/shop/locations/eu/publishers/")


@pytest.mark.parametrize(
    ("model", "variables", "host"),
    [
        ("bedrock/m", {"AWS_DEFAULT_REGION": "eu-west-1"}, "bedrock-mantle.eu-west-1.api.aws"),
        ("bedrock/m", {}, ""),
        ("vertex/gemini-3", {}, "aiplatform.googleapis.com"),
        ("vertex/gemini-3", {"GOOGLE_CLOUD_LOCATION": "eu"}, "aiplatform.eu.rep.googleapis.com"),
        (
            "vertex/claude-x",
            {"GOOGLE_CLOUD_LOCATION": "eu", "CLOUD_ML_REGION": "us-east5"},
            "us-east5-aiplatform.googleapis.com",
        ),
        ("openai/m", {}, "api.openai.com"),
    ],
)
def test_the_host_is_known_without_a_key_or_a_request(monkeypatch, model, variables, host):
    for variable, value in (variables | {"GOOGLE_CLOUD_PROJECT": "shop"}).items():
        monkeypatch.setenv(variable, value)
    assert choose_provider(model, None, None, {}, {})[0].host == host


def test_a_region_is_only_ever_one_part_of_the_hosts_name(monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1.example/")
    with pytest.raises(ConfigurationError, match="AWS_REGION"):
        base_url("bedrock", VENDORS["bedrock"], None)


@pytest.mark.parametrize(
    ("way", "models"),
    [
        ("marks", "anthropic/m bedrock/anthropic.claude-x vertex/claude-x openrouter/anthropic/m"),
        ("key", "openai/m openai-chat/m azure/m azure-chat/m"),
        ("none", "google/m vertex/gemini-3 openrouter/openai/m chat/m ollama/m bedrock/m"),
    ],
)
def test_each_model_is_told_what_to_cache_in_its_own_way(way, models):
    assert {Agent(model).model_capabilities.prompt_cache for model in models.split()} == {way}


def test_every_hosted_vendor_names_a_price_list_that_exists():
    known = {each.id for each in price_lists}
    unpriced = {name for name, vendor in VENDORS.items() if vendor.price_list not in known}
    assert unpriced == {"chat", "ollama", "vllm", "llamacpp"}
    assert {VENDORS[name].price_list for name in unpriced} == {""}
