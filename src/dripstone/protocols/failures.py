"""Turns any vendor's error into a `ProviderError` that says what to do next."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec

from dripstone.attempts import clip
from dripstone.errors import ProviderError, Use

_SPENT = re.compile(
    r"insufficient[_ ](quota|balance|credits)|billing_(error|hard_limit|not_active)"
    r"|credit balance is too low|quotaId[^,]*PerDay|spend(ing)?[_ ]limit",
    re.IGNORECASE,
).search
_BAD_KEY = re.compile(
    r"api_key_invalid|invalid_api_key|incorrect api key|authentication_error", re.I
).search
_NO_MODEL = re.compile(r"model_not_found").search
_BAD_SCHEMA = re.compile(r"Invalid schema|Schema is too complex|Schemas contains too many").search
_TOO_LONG = re.compile(r"exceed_context|context_length_exceeded|Request too large").search
# What an error inside a 200 stream would have been as a status.
_STATUSES = {
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
    "server_is_overloaded": 503,
    "api_error": 500,
    "server_error": 500,
}


def failure(body: Any, status: int = 200, headers: Mapping[str, str] = {}) -> ProviderError:
    """`body` is the bytes of an error response, or an error event that has been decoded."""
    if isinstance(body, bytes):
        try:
            body = msgspec.json.decode(body)
        except (ValueError, RecursionError):
            body = " ".join(re.sub(r"<[^<>]*>", " ", body.decode(errors="replace")).split())
    body = body[0] if isinstance(body, list) and body else body
    error = body.get("error") or body if isinstance(body, dict) else body
    fields = error if isinstance(error, dict) else {"message": error}
    message = clip(
        str(fields.get("message") or fields.get("detail") or error or "no details"), 2000
    )
    names = [str(fields[key]) for key in ("code", "status", "type") if fields.get(key)]
    implied = status
    if status == 200:
        known = (int(name) if name.isdecimal() else _STATUSES.get(name) for name in names)
        implied = next((each for each in known if each), 200)
    code = next((name for name in names if not name.isdecimal()), None)
    retryable, permanent, *remedies = _judge(implied, code, str(error))
    if (told := headers.get("x-should-retry")) in ("true", "false") and not permanent:
        retryable = told == "true"
    where = f"HTTP {status}" if status != 200 else "an error in its reply"
    return ProviderError(
        f"The provider answered with {where}: {message}",
        *remedies,
        status=implied,
        code=code,
        retryable=retryable,
        retry_after=_wait_hint(headers, fields),
        permanent=permanent,
    )


def _judge(status: int, code: str | None, text: str) -> tuple[bool, bool, *tuple[str | Use, ...]]:
    """Whether to retry, whether every prompt would fail, and the remedies."""
    if status == 402 or _SPENT(text):
        return False, True, "the quota is spent, so check your billing"
    if status == 401 or _BAD_KEY(text) or (status == 403 and "flagged" not in text):
        return False, True, "check the API key, and that it may use this model"
    if status == 404 or _NO_MODEL(text):
        return False, True, "check the model's name", Use("base_url", "correct {}")
    if 300 <= status < 400:
        return (
            False,
            True,
            Use("base_url", "correct {}: to protect the key, no redirect is followed"),
        )
    if status == 400 and _BAD_SCHEMA(text):
        return False, True, "simplify the type", Use("output_mode", 'pass {}="prompt"')
    if _TOO_LONG(text):
        return False, False, "shorten the prompt", "use a model with a longer context"
    if code == "tool_use_failed":  # Groq: the model's output was at fault, not the request
        return True, False, "try again", "simplify the tool's parameters"
    if status in (408, 409, 429) or status >= 500:
        return True, False, "try again later", Use("Limits.max_retries")
    return False, False, "change the request as the provider's message says"


def _wait_hint(headers: Mapping[str, str], fields: Mapping[str, Any]) -> float | None:
    seconds = None
    with suppress(ValueError, TypeError, OverflowError):
        if milliseconds := headers.get("retry-after-ms"):
            seconds = float(milliseconds) / 1000
        elif after := headers.get("retry-after"):
            is_date = after[0].isalpha()
            seconds = (
                parsedate_to_datetime(after).timestamp() - time.time() if is_date else float(after)
            )
        elif delay := re.search(r"'retryDelay': '([0-9.]+)s'", str(fields.get("details"))):
            seconds = float(delay[1])
    return max(0, seconds) if seconds is not None and math.isfinite(seconds) else None


def connection_lost(detail: str, retry_after: float | None = None) -> ProviderError:
    return ProviderError(
        f"The connection to the provider failed: {detail}.",
        "check the network and proxy settings",
        Use("base_url", "correct {}"),
        code="connection",
        retryable=True,
        retry_after=retry_after,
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
