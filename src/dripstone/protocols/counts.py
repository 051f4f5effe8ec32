"""Token counts in OpenAI's two forms, and the variants of the servers that imitate them."""

from collections.abc import Mapping
from typing import Any

from dripstone.attempts import Usage

# The names that servers use, whether in the usage object itself or among its details.
_CACHE_READ = (
    "cached_tokens",
    "prompt_cache_hit_tokens",  # DeepSeek
    "num_cached_tokens",  # Mistral
    "cache_read_input_tokens",  # gateways to Claude
)
_CACHE_WRITE = ("cache_write_tokens", "cache_creation_input_tokens")


def openai_usage(usage: Mapping[str, Any], input_name: str, output_name: str) -> Usage:
    """The totals, with whatever a server counts apart from them put back in."""
    given = usage.get(input_name), usage.get(output_name)
    read, written = int(given[0] or 0), int(given[1] or 0)
    of_input = usage.get(f"{input_name}_details") or {}, usage
    cache_read, cache_write = _first(of_input, *_CACHE_READ), _first(of_input, *_CACHE_WRITE)
    reasoning = _first((usage.get(f"{output_name}_details") or {}, usage), "reasoning_tokens")
    apart = 0 if None in given else int(usage.get("total_tokens") or 0) - read - written
    if apart > 0:
        # Mistral leaves audio out of the input, and so may a gateway its cached tokens.
        # The rest is reasoning, which xAI and Gemini leave out of the output.
        cached = cache_read + cache_write
        to_input = min(apart, _first(of_input, "audio_tokens") + (cached if cached > read else 0))
        read, written = read + to_input, written + apart - to_input
        reasoning = max(reasoning, apart - to_input)
    # OpenRouter can report a part that is larger than its whole.
    cache_read = min(cache_read, read)
    return Usage(
        read,
        written,
        unreported=None in given,
        cache_read_tokens=cache_read,
        cache_write_tokens=min(cache_write, read - cache_read),
        reasoning_tokens=min(reasoning, written),
    )


def _first(places: tuple[Mapping[str, Any], ...], *names: str) -> int:
    for place in places:
        for name in names:
            if count := place.get(name):
                return int(count)
    return 0
