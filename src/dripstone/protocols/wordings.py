"""How vendors word the errors that a status alone does not tell apart."""

import re
from collections.abc import Callable, Mapping

from dripstone.model import ModelRequest


def _any_of(*patterns: str) -> Callable[[str], re.Match[str] | None]:
    return re.compile("|".join(patterns), re.IGNORECASE).search


quota_spent = _any_of(
    r"insufficient[_ ](quota|balance|credits)",
    r"billing_(error|hard_limit|not_active)",
    r"credit balance is too low",
    r"quotaId[^,]{0,200}PerDay",
    r"spend(ing)?[_ ]limit",
    r"reached your specified (workspace )?API usage limits",
)
bad_key = _any_of("api_key_invalid", "invalid_api_key", "incorrect api key", "authentication_error")
unknown_model = _any_of(
    r"model[_ ]not[_ ](found|exist)",  # OpenAI, xAI, DeepSeek
    r"supported API model names",  # DeepSeek
    r"invalid_model|invalid model(:|\.| id| name)",  # Mistral
    r"not a valid model",  # OpenRouter
    r"model identifier is invalid",  # Bedrock
    r"\bmodel \S{1,200} does not exist",
)
bad_schema = _any_of(
    r"invalid (json )?schema",
    r"schema is too complex",
    r"schemas contains too many",
    r"compiled grammar is too large",
    r"too many states for serving",  # Gemini
    r"schema conversion failed|failed to parse grammar",  # llama.cpp
)
names_output_mode = _any_of(
    r"schema|grammar",
    r"response_?format|text\.format|output_config\.format|output[_ ]format",
    r"output_config: extra inputs",  # a server that has never heard of the field
    r"structured[_ -]outputs?|json[_ ](mode|object)|response[_ ]?mime[_ ]?type",
    r"tool[_ ]choice|tools\W\d+\W[\w.]{0,40}(strict|parameters)",
)
lacks_output_mode = _any_of(
    r"no endpoints found that (can handle the requested parameters|support.{0,40}tool.choice)"
)
too_long = _any_of(
    r"context_length_exceeded|exceeds the context window",  # OpenAI
    r"(prompt|input) (is )?too long|exceed context limit",  # Anthropic, Bedrock, Ollama
    r"input token count.{0,40} exceeds the maximum",  # Gemini
    r"maximum (context|prompt) length",  # DeepSeek, OpenRouter, Mistral, vLLM, xAI
    r"longer than the (context|maximum model) length|exceeds the context length",  # Ollama, vLLM
    r"exceed_context|exceeds the available context size",  # llama.cpp
    r"prompt sequence length is greater than",  # mistral.rs
    r"reduce the length of the messages",  # Groq
    r"request too large",
)

_never_fits = _any_of(
    r"request too large",  # OpenAI; a request that has only to wait gets "Rate limit reached"
    r"token rate limit.{0,200}retry after 86400 seconds",  # Azure asks for a day, for a minute's
)
_GEMINI_ALLOWANCE = re.compile(r"input_token_count, limit: (\d{1,15})")
_WORD = re.compile(r"\w{1,10}")


def outgrows_rate_limit(
    text: str, headers: Mapping[str, str], request: ModelRequest | None
) -> bool:
    """Whether a 429 is for a request larger than a whole minute's tokens, which no wait cures.

    Some vendors say so. Others send the same words as for any busy minute and give only the
    allowance, which is then compared with a low estimate of the request: in doubt, we wait.
    """
    if _never_fits(text):
        return True
    stated = _GEMINI_ALLOWANCE.search(text)
    allowance = stated[1] if stated else headers.get("x-ratelimit-limit-tokens", "")
    if request is None or not re.fullmatch(r"[1-9][0-9]{0,14}", allowance):
        return False
    texts = [request.system or "", *(message.text for message in request.messages)]
    most = int(allowance)
    return sum(map(len, texts)) > most and sum(_WORD.subn("", each)[1] for each in texts) > most
