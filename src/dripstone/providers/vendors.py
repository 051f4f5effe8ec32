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
    url: str = ""
    suffix: str = ""
    """What the vendor's own SDK puts after its base URL."""
    url_variable: str = ""
    keys: Mapping[str, str] = field(default_factory=dict)
    """Environment variables in order of preference, each with the header that carries it."""
    key_required: bool = True
    headers: Mapping[str, str] = field(default_factory=dict)
    header_variables: Mapping[str, str] = field(default_factory=dict)
    capabilities: Capabilities
    by_model: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Capabilities that differ for the models that a pattern matches."""

    def capabilities_of(self, model: str) -> Capabilities:
        capabilities = self.capabilities
        for pattern, changes in {**self.by_model, "gpt-oss": {"schema_refs": False}}.items():
            if re.search(pattern, model):
                capabilities = replace(capabilities, **changes)
        return capabilities


BEARER = "Authorization"

_OPENAI = Capabilities(dialect="openai", max_tokens_field="max_completion_tokens")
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
    by_model={r"^gpt-(3\.5|4$|4-|4o-2024-05)": {"native_schema": False, "strict_tools": False}},
)


def _compatible(name: str, url: str, suffix: str, *, local: bool = False, **quirks: Any) -> Vendor:
    return Vendor(
        url=url,
        suffix=suffix,
        url_variable=f"{name}_BASE_URL",
        keys={f"{name}_API_KEY": BEARER},
        key_required=not local,
        capabilities=replace(_COMPATIBLE, **quirks),
    )


VENDORS = {
    "openai": _OPENAI_ACCOUNT,
    "openai-chat": replace(_OPENAI_ACCOUNT, protocol="chat", capabilities=_OPENAI_CHAT),
    "azure": Vendor(
        suffix="/openai/v1",
        url_variable="AZURE_OPENAI_ENDPOINT",
        keys={"AZURE_OPENAI_API_KEY": "api-key", "AZURE_OPENAI_AD_TOKEN": BEARER},
        capabilities=_OPENAI_CHAT,
    ),
    "anthropic": Vendor(
        protocol="anthropic",
        url="https://api.anthropic.com",
        suffix="/v1",
        url_variable="ANTHROPIC_BASE_URL",
        keys={"ANTHROPIC_API_KEY": "x-api-key", "ANTHROPIC_AUTH_TOKEN": BEARER},
        # The later version refuses `temperature`, and third-party servers know only this one.
        headers={"anthropic-version": "2023-06-01"},
        capabilities=Capabilities(
            dialect="anthropic",
            forced_tool=False,  # a 400 on recent models, and on any with thinking
            max_image_bytes=5 * MIB * 3 // 4,  # both limits count the base64
            max_media_bytes=32_000_000 * 3 // 4,
        ),
        by_model={
            r"claude-(3|(sonnet|opus)-4(-0|-2025|$))": {
                "native_schema": False,
                "strict_tools": False,
            }
        },
    ),
    "google": Vendor(
        protocol="gemini",
        url="https://generativelanguage.googleapis.com",
        suffix="/v1beta",
        url_variable="GOOGLE_GEMINI_BASE_URL",
        keys={"GOOGLE_API_KEY": "x-goog-api-key", "GEMINI_API_KEY": "x-goog-api-key"},
        capabilities=Capabilities(
            dialect="gemini",
            streams_tools=False,
            max_image_bytes=50_000_000,
            max_media_bytes=50_000_000,
        ),
        by_model={r"gemini-[12]\b": {"schema_with_tools": False}},
    ),
    "chat": Vendor(
        key_required=False,
        capabilities=replace(_COMPATIBLE, documents=True, prefers_documents=False),
    ),
    "openrouter": _compatible("OPENROUTER", "https://openrouter.ai/api", "/v1", documents=True),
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
        "MISTRAL", "https://api.mistral.ai", "/v1", stream_options=False, short_call_ids=True
    ),
    "together": _compatible("TOGETHER", "https://api.together.xyz", "/v1"),
    "xai": _compatible("XAI", "https://api.x.ai", "/v1", forced_tool=True, streams_tools=False),
    "ollama": _compatible(
        "OLLAMA", "http://localhost:11434", "/v1", local=True, streams_tools=False, image_urls=False
    ),
    "vllm": _compatible("VLLM", "http://localhost:8000", "/v1", local=True),
    "llamacpp": _compatible("LLAMACPP", "http://localhost:8080", "/v1", local=True),
}
