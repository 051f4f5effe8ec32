"""Vendors as rows of data. A protocol is code; a vendor is an address, a key and some quirks."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from dripstone.limits import MIB
from dripstone.model import Capabilities


@dataclass(frozen=True, kw_only=True)
class Vendor:
    protocol: str = "chat"
    """A module of `protocols`, with `:NAME` after it if its wire is not called `WIRE`."""
    url: str = ""
    suffix: str = ""
    """What the vendor's own SDK puts after its base URL."""
    pasted: str = ""
    """Matches a path that people copy along with the address. `suffix` takes its place."""
    scope: str = ""
    """What follows the suffix, to say whose account is meant."""
    places: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each `{place}` in `url` and `scope`, the variables that may hold it."""
    url_variable: str = ""
    keys: Mapping[str, str] = field(default_factory=dict)
    """Environment variables in order of preference, each with the header that carries it."""
    key_required: bool = True
    headers: Mapping[str, str] = field(default_factory=dict)
    header_variables: Mapping[str, str] = field(default_factory=dict)
    capabilities: Capabilities
    by_model: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Capabilities that differ for the models that a pattern matches."""
    routes: Mapping[str, Vendor] = field(default_factory=dict)
    """Other rows, for the models that a pattern matches, where those need another protocol."""
    price_list: str = ""
    """Its provider id in `genai_prices`. Local and unknown servers have none."""
    may_be_ollama: bool = False
    """Whether people point this row at Ollama's imitation of OpenAI."""

    def serving(self, model: str) -> Vendor:
        return next((row for key, row in self.routes.items() if re.search(key, model)), self)

    def capabilities_of(self, model: str) -> Capabilities:
        capabilities = self.capabilities
        for pattern, changes in {**self.by_model, "gpt-oss": {"schema_refs": False}}.items():
            if re.search(pattern, model):
                capabilities = replace(capabilities, **changes)
        return capabilities


BEARER = "Authorization"

_OPENAI = Capabilities(
    dialect="openai", max_tokens_field="max_completion_tokens", prompt_cache="key"
)
_OPENAI_CHAT = replace(_OPENAI, document_urls=False)
# What is safe to assume of a server that only claims to be compatible.
_COMPATIBLE = Capabilities(
    dialect="compatible",
    shows_schema=False,
    schema_with_tools=False,
    forced_tool=False,
    strict_tools=False,
    documents=False,
    document_urls=False,
)
_NO_SCHEMAS: dict[str, Any] = {"native_schema": False, "strict_tools": False}
_OPENAI_ACCOUNT = Vendor(
    protocol="responses",
    url="https://api.openai.com/v1",
    url_variable="OPENAI_BASE_URL",
    keys={"OPENAI_API_KEY": BEARER},
    header_variables={
        "OPENAI_ORG_ID": "OpenAI-Organization",
        "OPENAI_PROJECT_ID": "OpenAI-Project",
    },
    capabilities=_OPENAI,
    by_model={r"^gpt-(3\.5|4$|4-|4o-2024-05)": _NO_SCHEMAS},
    price_list="openai",
    may_be_ollama=True,
)
_AZURE = Vendor(
    protocol="responses",
    suffix="/openai/v1",
    pasted=r"/openai/(deployments(/.*)?|(v1/)?(responses|chat/completions))$",
    url_variable="AZURE_OPENAI_ENDPOINT",
    keys={"AZURE_OPENAI_API_KEY": "api-key", "AZURE_OPENAI_AD_TOKEN": BEARER},
    capabilities=replace(_OPENAI, document_urls=False),
    price_list="azure",
)

_CLAUDE = Capabilities(
    dialect="anthropic",
    forced_tool=False,  # a 400 on recent models, and on any with thinking
    max_image_bytes=10 * MIB * 3 // 4,  # both limits count the base64
    max_media_bytes=32_000_000 * 3 // 4,
    prompt_cache="marks",
)
# Only Anthropic's own service is known to take larger images, or to fetch a URL.
_CLOUD_CLAUDE = replace(
    _CLAUDE, max_image_bytes=5 * MIB * 3 // 4, image_urls=False, document_urls=False
)
_OLD_CLAUDE = {r"claude-(3|(sonnet|opus)-4(-0|[-@]2025|$))": _NO_SCHEMAS}
# The later version refuses `temperature`, and third-party servers know only this one.
_CLAUDE_VERSION = {"anthropic-version": "2023-06-01"}

_GEMINI = Capabilities(
    dialect="gemini", streams_tools=False, max_image_bytes=50_000_000, max_media_bytes=50_000_000
)
_OLD_GEMINI = {r"gemini-[12]\b": {"schema_with_tools": False}}

_BEDROCK = Vendor(
    protocol="responses",
    url="https://bedrock-mantle.{region}.api.aws",
    suffix="/v1",
    pasted=r"(/openai|/anthropic)?(/v1)?$",  # one address serves all three families of model
    places={"region": ("AWS_REGION", "AWS_DEFAULT_REGION")},
    url_variable="AWS_BEDROCK_BASE_URL",
    keys={"AWS_BEARER_TOKEN_BEDROCK": BEARER},
    capabilities=replace(_COMPATIBLE, image_urls=False),
    price_list="aws",
)
_BEDROCK_ROUTES = {
    r"anthropic\.|claude": replace(
        _BEDROCK,
        protocol="anthropic",
        suffix="/anthropic/v1",
        headers=_CLAUDE_VERSION,
        capabilities=replace(_CLOUD_CLAUDE, **_NO_SCHEMAS),  # it refuses them for some models
    ),
    r"openai\.(?!gpt-oss)": replace(
        _BEDROCK,
        suffix="/openai/v1",
        capabilities=replace(_OPENAI, image_urls=False, document_urls=False, prompt_cache="none"),
    ),
    r"xai\.|google\.gemma-4": replace(_BEDROCK, suffix="/openai/v1"),
}

_VERTEX = Vendor(
    protocol="vertex:GEMINI",
    url="https://{vertex_host}",
    suffix="/v1",
    scope="/projects/{project}/locations/{location}",
    places={
        "project": ("GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"),
        "location": ("GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"),
    },
    url_variable="GOOGLE_VERTEX_BASE_URL",
    keys={"GOOGLE_OAUTH_ACCESS_TOKEN": BEARER, "CLOUDSDK_AUTH_ACCESS_TOKEN": BEARER},
    capabilities=_GEMINI,
    by_model=_OLD_GEMINI,
    price_list="google",
)
_VERTEX_CLAUDE = replace(
    _VERTEX,
    protocol="vertex:CLAUDE",
    # Claude is often in another region than Gemini, so the variables of its own SDK come first.
    places={place: variables[::-1] for place, variables in _VERTEX.places.items()},
    capabilities=_CLOUD_CLAUDE,
    by_model=_OLD_CLAUDE,
)


def _compatible(name: str, url: str, suffix: str, *, local: bool = False, **quirks: Any) -> Vendor:
    return Vendor(
        url=url,
        suffix=suffix,
        url_variable=f"{name}_BASE_URL",
        keys={f"{name}_API_KEY": BEARER},
        key_required=not local,
        capabilities=replace(_COMPATIBLE, **quirks),
        price_list="" if local else name.lower(),
    )


VENDORS = {
    "openai": _OPENAI_ACCOUNT,
    "openai-chat": replace(_OPENAI_ACCOUNT, protocol="chat", capabilities=_OPENAI_CHAT),
    "azure": _AZURE,
    "azure-chat": replace(
        _AZURE, protocol="chat", capabilities=replace(_OPENAI_CHAT, documents=False)
    ),
    "anthropic": Vendor(
        protocol="anthropic",
        url="https://api.anthropic.com",
        suffix="/v1",
        url_variable="ANTHROPIC_BASE_URL",
        keys={"ANTHROPIC_API_KEY": "x-api-key", "ANTHROPIC_AUTH_TOKEN": BEARER},
        headers=_CLAUDE_VERSION,
        capabilities=_CLAUDE,
        by_model=_OLD_CLAUDE,
        price_list="anthropic",
    ),
    "google": Vendor(
        protocol="gemini",
        url="https://generativelanguage.googleapis.com",
        suffix="/v1beta",
        url_variable="GOOGLE_GEMINI_BASE_URL",
        keys={"GOOGLE_API_KEY": "x-goog-api-key", "GEMINI_API_KEY": "x-goog-api-key"},
        capabilities=_GEMINI,
        by_model=_OLD_GEMINI,
        price_list="google",
    ),
    "bedrock": replace(_BEDROCK, routes=_BEDROCK_ROUTES),
    "vertex": replace(_VERTEX, routes={"claude": _VERTEX_CLAUDE}),
    "chat": Vendor(
        key_required=False,
        capabilities=replace(_COMPATIBLE, documents=True, prefers_documents=False),
        may_be_ollama=True,
    ),
    "openrouter": replace(
        _compatible("OPENROUTER", "https://openrouter.ai/api", "/v1", documents=True),
        # It passes the schema on as it is, so the rules of the model's own vendor hold.
        by_model={
            "anthropic/": {"dialect": "anthropic", "prompt_cache": "marks"},
            "google/": {"dialect": "gemini"},
        },
    ),
    "groq": _compatible(
        "GROQ",
        "https://api.groq.com",
        "/openai/v1",
        native_schema=False,  # only some models have it, and not while streaming
        forced_tool=True,
        streams_tools=False,
        max_tokens_field="max_completion_tokens",
        takes_reasoning=False,
        max_image_bytes=3 * MIB,
    ),
    "deepseek": _compatible(
        "DEEPSEEK",
        "https://api.deepseek.com",
        "",
        native_schema=False,
        json_object=True,
        images=False,
    ),
    "mistral": _compatible(
        "MISTRAL",
        "https://api.mistral.ai",
        "/v1",
        stream_options=False,
        short_call_ids=True,
        user_after_tool=False,
    ),
    "together": _compatible("TOGETHER", "https://api.together.xyz", "/v1"),
    "xai": replace(
        _compatible("XAI", "https://api.x.ai", "/v1", forced_tool=True, streams_tools=False),
        price_list="x-ai",
    ),
    "ollama": Vendor(
        protocol="ollama",
        url="http://localhost:11434",
        suffix="/api",
        pasted=r"(/v1(/chat/completions)?|/api(/chat)?)?$",
        url_variable="OLLAMA_BASE_URL",
        keys={"OLLAMA_API_KEY": BEARER},
        key_required=False,
        # It drops `$ref` from a tool's parameters.
        capabilities=replace(_COMPATIBLE, schema_refs=False, streams_tools=False, image_urls=False),
    ),
    "vllm": _compatible("VLLM", "http://localhost:8000", "/v1", local=True),
    "llamacpp": _compatible("LLAMACPP", "http://localhost:8080", "/v1", local=True),
}
