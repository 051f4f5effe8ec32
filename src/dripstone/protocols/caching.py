"""Tells a provider which part of a prompt it will see again.

The *stable prefix* is what every request of an agent begins with: tools, system prompt and
examples. Writing to a cache costs more than plain input, so the prompt itself, which may be a
long document that is read once, is cached only when a loop of tools is about to resend it.
"""

import hashlib
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from dripstone.model import Capabilities, ModelRequest
from dripstone.protocols.wire import Body, encode

_UNMARKABLE = ("thinking", "redacted_thinking")


def marked_lengths(request: ModelRequest, capabilities: Capabilities) -> list[int]:
    """After how many messages to put each mark. Zero means after the tools and system prompt."""
    # A caller who places marks keeps all four, and the order of lifetimes that is required.
    if capabilities.prompt_cache != "marks" or "cache_control" in repr(request.params):
        return []
    results = takewhile(lambda message: message.answers, reversed(request.messages))
    in_loop = any(each.answers and each.answers.name != request.output_tool for each in results)
    return [request.stable_messages, *([len(request.messages)] if in_loop else [])]


def mark_end(groups: Sequence[list[Body]]) -> None:
    """Put a marked copy in place of the last block that can take a mark.

    The block itself may belong to a stored turn, which later requests must find unchanged.
    """
    for blocks in reversed(groups):
        for at in reversed(range(len(blocks))):
            if blocks[at].get("type") not in _UNMARKABLE:
                blocks[at] = blocks[at] | {"cache_control": {"type": "ephemeral"}}
                return


def cache_key(*prefix: Any) -> str | None:
    """The same for all requests with this stable prefix, so that they reach the same cache."""
    if not any(prefix):
        return None
    try:
        return hashlib.sha256(encode(prefix)).hexdigest()[:32]
    except TypeError, UnicodeEncodeError:
        return None  # the request cannot be written either, and that is reported when it is sent
