"""The options of an `Agent`, as plain data that the layers below it can read."""

from __future__ import annotations  # so that `inspect` needs none of the names imported for types

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from typing_extensions import TypeForm

    from dripstone.limits import Limits
    from dripstone.messages import Message
    from dripstone.model import ModelProvider, OutputMode
    from dripstone.prices import Prices
    from dripstone.sources.source import Prompt

_NO_TYPE: TypeForm[Message] = cast(Any, None)  # with `| None`, mypy would refuse a union type


def _default_limits() -> Limits:
    from dripstone.limits import Limits

    return Limits()


@dataclass(frozen=True, eq=False, repr=False)
class AgentSettings[Output = Message]:
    """Everything that a user can say when making an agent."""

    model: str
    """`provider/model`; or, with `provider=`, whatever that provider should be told."""
    _: KW_ONLY
    name: str | None = None
    output_model: TypeForm[Output] = _NO_TYPE  # type: ignore[assignment]
    """Any type that Pydantic validates. Without one the output is a `Message`."""
    output_model_context: Any = None
    """Pydantic's validation context."""
    system_prompt: str | None = None
    examples: Sequence[tuple[Prompt, Any]] = ()
    """Prompts, each with its right output, which the model sees before the real prompt."""
    tools: Sequence[Callable[..., Any]] = ()
    checks: Sequence[Callable[..., Any]] = ()
    """Run on the validated output, or on each item. They raise `ModelRetry` to reject it."""
    drop_invalid: bool = False
    """Whether a list may be accepted without an item that cannot be made valid."""
    max_iter: int = 10
    """The most model calls in one run, corrections and tool rounds included."""
    max_tokens: int | None = None
    temperature: float | None = None
    model_params: Mapping[str, Any] | None = None
    """Merged into the request's body, but for `extra_headers`."""
    base_url: str | None = None
    api_key: str | Callable[[], str | Awaitable[str]] | None = None
    """A function is asked before each request, which suits a token that expires."""
    provider: ModelProvider | None = None
    output_mode: OutputMode | None = None
    capabilities: Mapping[str, Any] | None = None
    """Fields of `Capabilities` to override."""
    fallback: Sequence[str | AgentSettings[Any]] = ()
    """Models to turn to, in order, when one stays down or cannot make a correction."""
    prices: Prices | None = None
    """In place of the price list."""
    limits: Limits = field(default_factory=_default_limits)


def changed(settings: AgentSettings[Any], **changes: Any) -> AgentSettings[Any]:
    """Like `dataclasses.replace`, but the result is only settings, even if given an agent."""
    same = {each.name: getattr(settings, each.name) for each in fields(AgentSettings)}
    return AgentSettings(**same | changes)
