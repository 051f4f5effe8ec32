"""The front door. It imports the rest of the package only when an agent is made."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, Unpack, cast, overload

if TYPE_CHECKING:
    import typing_extensions
    from typing_extensions import TypeForm

    from dripstone.batch.batch import Batch, MapOptions, Prompts
    from dripstone.events import Item
    from dripstone.limits import Limits
    from dripstone.messages import Message, Prompt
    from dripstone.model import Capabilities, ModelProvider, OutputMode
    from dripstone.output.preview import Preview
    from dripstone.run.options import Options
    from dripstone.run.plan import Plan
    from dripstone.run.stream import Stream

    Output = typing_extensions.TypeVar("Output", default=Message)
else:
    Output = TypeVar("Output")

UNSET: Any = object()
_NO_TYPE: TypeForm[Message] = cast(Any, None)  # with `| None`, mypy would refuse a union type


def _default_limits() -> Limits:
    from dripstone.limits import Limits

    return Limits()


@dataclass(frozen=True, eq=False, repr=False)
class Agent(Generic[Output]):
    """A model, the type of its answer, and what it may use to get there.

    An agent is immutable and holds no connection, so tasks, threads and processes can share one.
    """

    model: str
    """`provider/model`; or, with `provider=`, whatever that provider should be told."""
    _: KW_ONLY
    name: str | None = None
    output_model: TypeForm[Output] = _NO_TYPE  # type: ignore[assignment]
    """Any type that Pydantic validates. Without one the output is a `Message`."""
    output_model_context: Any = None
    """Pydantic's validation context."""
    system_prompt: str | None = None
    tools: Sequence[Callable[..., Any]] = ()
    checks: Sequence[Callable[..., Any]] = ()
    """Run on the validated output, or on each item. They raise `ModelRetry` to reject it."""
    max_iter: int = 10
    """The most model calls in one run, corrections and tool rounds included."""
    max_tokens: int | None = None
    temperature: float | None = None
    model_params: Mapping[str, Any] | None = None
    """Merged into the request's body, but for `extra_headers`."""
    base_url: str | None = None
    api_key: str | None = None
    provider: ModelProvider | None = None
    output_mode: OutputMode | None = None
    capabilities: Mapping[str, Any] | None = None
    """Fields of `Capabilities` to override."""
    limits: Limits = field(default_factory=_default_limits)

    def __post_init__(self) -> None:
        from dripstone.run.plan import require_valid_options

        require_valid_options(self)
        for name in ("tools", "checks"):
            object.__setattr__(self, name, tuple(getattr(self, name) or ()))
        for name in ("model_params", "capabilities"):
            object.__setattr__(self, name, copy.deepcopy(dict(getattr(self, name) or {})))
        _ = self._plan  # so that a mistake shows here, and not in the first run

    @cached_property
    def _plan(self) -> Plan:
        from dripstone.run.plan import Plan

        return Plan(self)

    @property
    def model_capabilities(self) -> Capabilities:
        """What the model is taken to be able to do, overrides included."""
        return self._plan.capabilities

    @property
    def return_model(self) -> Any:
        """The type of `result.output`."""
        from dripstone.messages import Message

        return Message if self.output_model is None else self.output_model

    def stream_partial(
        self,
        prompt: Prompt,
        *,
        deps: Any = None,
        history: Sequence[Message] | None = None,
        timeout: float | None = None,
        output_model_context: Any = UNSET,
        min_interval: float | None = None,
    ) -> Stream[Output, Preview]:
        """Stream previews of one answer. `min_interval` is the least seconds between two."""
        options = self._options(
            deps, timeout, output_model_context, min_interval=min_interval or None
        )
        return self._stream(prompt, history, options)

    __call__ = stream_partial

    def stream_iterable(
        self,
        prompt: Prompt,
        *,
        deps: Any = None,
        history: Sequence[Message] | None = None,
        timeout: float | None = None,
        output_model_context: Any = UNSET,
    ) -> Stream[list[Output], Item[Output]]:
        """Stream a list of `output_model`, each item validated as soon as it closes."""
        options = self._options(deps, timeout, output_model_context, many=True)
        return self._stream(prompt, history, options)

    @overload
    def map(
        self, prompts: Prompts, *, many: Literal[False] = False, **options: Unpack[MapOptions]
    ) -> Batch[Output]: ...
    @overload
    def map(
        self, prompts: Prompts, *, many: Literal[True], **options: Unpack[MapOptions]
    ) -> Batch[list[Output]]: ...
    @overload
    def map(self, prompts: Prompts, *, many: bool, **options: Unpack[MapOptions]) -> Batch[Any]: ...
    def map(self, prompts: Prompts, *, many: bool = False, **options: Any) -> Batch[Any]:
        """Run each prompt of a lazy iterable, and yield an `Outcome` for each. See `MapOptions`."""
        from dripstone.batch.batch import Batch

        deps, timeout = options.pop("deps", None), options.pop("timeout", None)
        context = options.pop("output_model_context", UNSET)
        return Batch(
            self, self._plan, prompts, self._options(deps, timeout, context, many=many), **options
        )

    def _options(self, deps: Any, timeout: float | None, context: Any, **others: Any) -> Options:
        from dripstone.run.options import Options

        context = self.output_model_context if context is UNSET else context
        return Options(deps=deps, timeout=timeout, validation_context=context, **others)

    def _stream(
        self, prompt: Prompt, history: Sequence[Message] | None, options: Options
    ) -> Stream[Any, Any]:
        from dripstone.prompts import conversation
        from dripstone.run.loop import Run
        from dripstone.run.stream import Stream

        return Stream(Run(self, self._plan, conversation(history or (), prompt), options))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_plan"}

    def __repr__(self) -> str:
        return f"Agent({self.model!r}, name={self.name!r}, output_model={self.output_model!r})"
