"""From a model string to a provider."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import fields, replace
from typing import Any, get_args

from dripstone.errors import ConfigurationError, PromptError, Use
from dripstone.media import Image
from dripstone.messages import Message
from dripstone.model import Capabilities, DialectName, ModelProvider
from dripstone.providers.vendors import VENDORS


def choose_provider(
    model: str,
    base_url: str | None,
    api_key: str | Callable[[], str | Awaitable[str]] | None,
    overrides: Mapping[str, Any],
    headers: Mapping[str, str],
) -> tuple[ModelProvider, str]:
    """The provider, and the model's name as it knows it. Only what is used gets imported."""
    vendor, _, name = model.partition("/")
    if not name or (vendor not in VENDORS and vendor != "local"):
        raise ConfigurationError(
            f"{model!r} is not a model string. Write provider/model, such as openai/gpt-6-luna, "
            f"with one of: {', '.join([*VENDORS, 'local'])}."
        )
    if vendor == "local":
        from dripstone.providers.local.provider import CAPABILITIES, LocalProvider

        return LocalProvider(overridden(CAPABILITIES, overrides)), name
    from dripstone.providers.endpoint import Access
    from dripstone.providers.http import HttpProvider
    from dripstone.providers.ollama import MaybeOllamaProvider, OllamaProvider

    row = VENDORS[vendor].serving(name)
    kind = MaybeOllamaProvider if row.may_be_ollama else HttpProvider
    kind = OllamaProvider if row.protocol == "ollama" else kind
    capabilities = overridden(row.capabilities_of(name), overrides)
    return kind(vendor, row, capabilities, Access(base_url, api_key, headers)), name


def overridden(capabilities: Capabilities, overrides: Mapping[str, Any]) -> Capabilities:
    names = [field.name for field in fields(Capabilities)]
    if unknown := [name for name in overrides if name not in names]:
        raise ConfigurationError(f"{unknown[0]!r} is not a capability. Use: {', '.join(names)}.")
    if overrides.get("dialect", "plain") not in get_args(DialectName):
        raise ConfigurationError(f"dialect must be one of: {', '.join(get_args(DialectName))}.")
    return replace(capabilities, **overrides)


def require_supported_media(
    messages: list[Message], capabilities: Capabilities, model: str
) -> None:
    total = 0
    for message in messages:
        for part in message.parts:
            if isinstance(part, str):
                continue
            kind = "image" if isinstance(part, Image) else "document"
            total += len(part.data)
            if not getattr(capabilities, f"{kind}s"):
                reason = f"takes no {kind}s. Send the text, or use another model"
            elif part.url and not getattr(capabilities, f"{kind}_urls"):
                reason = f"takes no {kind} by URL. Download it, and pass its path or bytes"
            elif kind == "image" and len(part.data) > capabilities.max_image_bytes:
                reason = (
                    f"takes images of up to {capabilities.max_image_bytes:,} bytes, and this has "
                    f"{len(part.data):,}. Scale it down"
                )
            elif total > capabilities.max_media_bytes:
                reason = (
                    f"takes up to {capabilities.max_media_bytes:,} bytes of images and documents "
                    f"in a request, and this makes {total:,}. Split them up"
                )
            else:
                continue
            raise PromptError(
                f"Cannot send {part.name}: {model} {reason}.",
                Use("capabilities=", "if the model can do more, say so with {}"),
            )
