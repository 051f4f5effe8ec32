"""Turns any vendor's error into one of ours, which says what to do next."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec

from dripstone.attempts import clip
from dripstone.errors import PromptTooLongError, ProviderError, RefusalError, Use
from dripstone.model import ModelRequest
from dripstone.protocols import wordings

_FILTERED = {"content_filter", "content_policy_violation"}
_BAD_OUTPUT = ("tool_use_failed", "json_validate_failed")  # Groq: the request was not at fault
# What an error inside a 200 stream would have been as a status.
_STATUSES = {
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
    "server_is_overloaded": 503,
    "timeout_error": 504,
    "api_error": 500,
    "server_error": 500,
}
_CHECK_THE_KEY = "check the API key, and that it may use this model"


def failure(
    body: Any,
    status: int = 200,
    headers: Mapping[str, str] = {},
    request: ModelRequest | None = None,
) -> ProviderError | RefusalError:
    """`body` is the bytes of an error response, or an error event that has been decoded.

    With the `request`, a rate limit that it could never fit is told from one that will pass.
    """
    fields = _fields(body)
    metadata = fields.get("metadata")
    # OpenRouter says "Provider returned error", and encloses what that provider said.
    raw = metadata.get("raw") if isinstance(metadata, dict) else None
    layers = [fields, _fields(raw)] if raw else [fields]
    names = [str(each[k]) for each in layers for k in ("code", "status", "type") if each.get(k)]
    if _FILTERED.intersection(names):
        return _filtered(layers[-1])
    implied = status
    if status == 200:
        known = (int(name) if name.isdecimal() else _STATUSES.get(name) for name in names)
        implied = next((each for each in known if each), 200)
    code = next((name for name in names if not name.isdecimal()), None)
    where = f"HTTP {status}" if status != 200 else "an error in its reply"
    cause = f"The provider answered with {where}: {': '.join(map(_message, layers))}"
    # What the model wrote could have any words in it, so it is no evidence.
    text = "" if code in _BAD_OUTPUT else str(fields)
    if _is_too_long(implied, text, headers, request):
        return PromptTooLongError(cause, status=implied, code=code)
    retryable, permanent, *remedies = _judge(implied, code, text)
    if (told := headers.get("x-should-retry")) in ("true", "false") and not permanent:
        retryable = told == "true"
    return ProviderError(
        cause,
        *remedies,
        status=implied,
        code=code,
        retryable=retryable,
        retry_after=_wait_hint(headers, fields),
        permanent=permanent,
    )


def refuses_schema(error: ProviderError) -> bool:
    """Whether the schema, or the way of asking for it, was refused: another mode may work."""
    if isinstance(error, PromptTooLongError) or error.code in _BAD_OUTPUT:
        return False
    if error.status in (400, 422):
        return bool(wordings.names_output_mode(error.cause))
    # llama.cpp answers with a 500, and OpenRouter with a 404 when no route has the mode.
    return bool(wordings.bad_schema(error.cause) or wordings.lacks_output_mode(error.cause))


def refuses_key(error: ProviderError) -> bool:
    """Gemini and xAI say so with a 400."""
    return error.status in (401, 403) or _CHECK_THE_KEY in error.remedies


def _fields(body: Any) -> Mapping[str, Any]:
    """The error object in a body, wherever this vendor puts it."""
    if isinstance(body, bytes | str):
        try:
            body = msgspec.json.decode(body)
        except ValueError, RecursionError:
            if isinstance(body, bytes):  # most likely a proxy's page of HTML
                body = " ".join(re.sub(r"<[^<>]*>", " ", body.decode(errors="replace")).split())
    body = body[0] if isinstance(body, list) and body else body
    error = body.get("error") or body if isinstance(body, dict) else body
    if isinstance(error, dict):
        return error
    return {"message": error or "no details"}


def _message(fields: Mapping[str, Any]) -> str:
    said = fields.get("message") or fields.get("detail") or fields or "no details"
    message, parameter = clip(str(said), 2000), clip(str(fields.get("param") or ""), 200)
    return message if parameter in message else f"{message} (parameter: {parameter})"


def _filtered(fields: Mapping[str, Any]) -> RefusalError:
    """Azure refuses a prompt with a 400, and lists what its filter looked for."""
    found = re.findall(r"'([a-z_]{1,40})': \{[^{}]{0,200}'filtered': True", str(fields))
    reason = "the content filter blocked it" + (f" ({', '.join(found[:10])})" if found else "")
    return RefusalError(
        f"The provider refused the request: {reason}.",
        "change the prompt or the input",
        refusal=reason,
    )


def _is_too_long(
    status: int, text: str, headers: Mapping[str, str], request: ModelRequest | None
) -> bool:
    if wordings.quota_spent(text):
        return False
    if status == 429:
        return wordings.outgrows_rate_limit(text, headers, request)
    return status == 413 or bool(wordings.too_long(text))


def _judge(status: int, code: str | None, text: str) -> tuple[bool, bool, *tuple[str | Use, ...]]:
    """Whether to retry, whether every prompt would fail, and the remedies."""
    if status == 402 or wordings.quota_spent(text):
        return False, True, "the quota is spent, so check your billing"
    if status == 401 or wordings.bad_key(text) or (status == 403 and "flagged" not in text):
        return False, True, _CHECK_THE_KEY
    if status == 404 or wordings.unknown_model(text):
        return False, True, "check the model's name", Use("base_url", "correct {}")
    if 300 <= status < 400:
        return (
            False,
            True,
            Use("base_url", "correct {}: to protect the key, no redirect is followed"),
        )
    if status == 400 and wordings.bad_schema(text):
        return False, True, "simplify the type", Use("output_mode", 'pass {}="prompt"')
    if code == "tool_use_failed":  # Groq: the model's output was at fault, not the request
        return True, False, "try again", "simplify the tool's parameters"
    if status in (408, 409, 429) or status >= 500:
        return True, False, "try again later", Use("Limits.max_retries")
    return False, False, "change the request as the provider's message says"


def _wait_hint(headers: Mapping[str, str], fields: Mapping[str, Any]) -> float | None:
    after = headers.get("retry-after", "")
    delay = re.search(r"'retryDelay': '([0-9.]+)s'", str(fields.get("details")))
    hints = (headers.get("retry-after-ms", ""), 1000), (after, 1), (delay[1] if delay else "", 1)
    for number, per_second in hints:
        with suppress(ValueError):
            # Azure sends a zero while it is still refusing. Obeyed, it would spend every retry.
            if 0 < float(number) < math.inf:
                return float(number) / per_second
    with suppress(ValueError, TypeError, OverflowError):
        return max(0, parsedate_to_datetime(after).timestamp() - time.time())
    return None


def connection_lost(detail: str, retry_after: float | None = None) -> ProviderError:
    return ProviderError(
        f"The connection to the provider failed: {detail}.",
        "check the network and proxy settings",
        Use("base_url", "correct {}"),
        code="connection",
        retryable=True,
        retry_after=retry_after,
    )


def context_filled(reason: str) -> PromptTooLongError:
    """Unlike a reply that reaches `max_tokens`, this one is not helped by a higher cap."""
    return PromptTooLongError(
        f"The prompt left too little of the model's context for the reply ({reason}).",
        status=200,
        code=reason,
    )


def unusable_turn(reason: str, *, retryable: bool = False) -> ProviderError:
    return ProviderError(
        f"The provider ended the reply with {clip(reason, 500)}, so it cannot be trusted.",
        "try again",
        "use a simpler schema or another model",
        status=200,
        code=reason.partition(" ")[0],
        retryable=retryable,
    )
