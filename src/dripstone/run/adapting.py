"""What to give up when a provider refuses a request for its form.

Tables of what each model takes go stale. So a 400 that names a parameter drops that parameter,
and one that refuses the schema moves on to the next output mode.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from dripstone.errors import PromptTooLongError, ProviderError
from dripstone.model import Capabilities, ModelRequest
from dripstone.protocols.failures import refuses_schema
from dripstone.settings import AgentSettings, changed

# Without these, the request could cost more, or its data go where the user did not want it.
_NEVER_DROPPED = re.compile(
    r"store|safety|provider|zdr|geo|retention|guardrail|moderation|collection|headers"
    r"|tier|max|budget|limit|predict|^(model|messages|input|tools)$",
    re.IGNORECASE,
).search
# A plain word between two others, as in "the user message", is not the parameter of that name.
_IN_A_SENTENCE = re.compile(
    r"(?<=[a-z] )(?<!parameter )(?<!argument )(?<!property )(?<!field )(?<!support )"
    r"[a-z]+(?= [a-z])"
)
# What Dripstone sends of its own accord, with the capability that turns it off.
_OUR_HINTS: dict[str, dict[str, Any]] = {
    "stream_options": {"stream_options": False},
    "prompt_cache_key": {"prompt_cache": "none"},
    "cache_control": {"prompt_cache": "none"},
    "max_completion_tokens": {"max_tokens_field": "max_completion_tokens"},
}


class Concession(NamedTuple):
    settings: AgentSettings[Any]
    description: str


def concession_to(
    error: ProviderError, request: ModelRequest, settings: AgentSettings[Any], can: Capabilities
) -> Concession | None:
    """Each one gives up something that is still there, so they cannot go on for ever."""
    if error.status not in (400, 422) or isinstance(error, PromptTooLongError):
        return None
    words = set(re.findall(r"\w+", error.cause))

    def without(description: str, **capabilities: Any) -> Concession:
        overrides = {**(settings.capabilities or {}), **capabilities}
        return Concession(changed(settings, capabilities=overrides), description)

    if refuses_schema(error) or ("tool_choice" in words and request.tool_choice == "required"):
        if request.output_schema and not settings.output_mode:
            return without("its own schema parameter", native_schema=False)
        if "tool_choice" not in words and any(tool.strict for tool in request.tools):
            return without("strict tools", strict_tools=False)
        if request.tool_choice == "required":
            return without("a forced tool call", forced_tool=False)
        return without("JSON mode", json_object=False) if request.json_object else None
    if "temperature" in words and request.temperature is not None:
        return Concession(changed(settings, temperature=None), "temperature")
    params = settings.model_params or {}
    names = _IN_A_SENTENCE.sub(" ", error.cause)
    for path in _droppable(params):
        if re.search(rf"\b{re.escape(path[-1])}\b", names):
            return Concession(changed(settings, model_params=_less(params, path)), ".".join(path))
    for word, capabilities in _OUR_HINTS.items():
        if word in words and any(getattr(can, name) != to for name, to in capabilities.items()):
            return without("max_tokens" if word.startswith("max") else word, **capabilities)
    return None


def _droppable(params: Mapping[str, Any]) -> Iterator[tuple[str, ...]]:
    """The innermost first, so that no more is dropped than was refused."""
    for name, value in params.items():
        if value is not None and not _NEVER_DROPPED(name):
            inside = value if isinstance(value, Mapping) else {}
            yield from ((name, *path) for path in _droppable(inside) if path[-1] != "type")
            if not _holds_a_guard(inside):
                yield (name,)


def _holds_a_guard(params: Mapping[str, Any]) -> bool:
    return any(
        _NEVER_DROPPED(name) or (isinstance(value, Mapping) and _holds_a_guard(value))
        for name, value in params.items()
    )


def _less(params: Mapping[str, Any], path: tuple[str, ...]) -> dict[str, Any]:
    rest = {name: value for name, value in params.items() if name != path[0]}
    inner = _less(params[path[0]], path[1:]) if path[1:] else None
    return rest | {path[0]: inner} if inner else rest
