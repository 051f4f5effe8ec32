"""The front door. It imports the rest of the package only when an agent is made."""

from __future__ import annotations  # so that `inspect` needs none of the names imported for types

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from dripstone.settings import AgentSettings

if TYPE_CHECKING:
    from dripstone.batch.batch import Batch, Prompts
    from dripstone.batch.options import MapOptions
    from dripstone.events import Item
    from dripstone.messages import Message
    from dripstone.model import Capabilities
    from dripstone.output.preview import Preview
    from dripstone.run.options import RunOptions
    from dripstone.run.prepared import PreparedAgent
    from dripstone.sources.source import Prompt
    from dripstone.streams.stream import Stream

UNSET: Any = object()


@dataclass(frozen=True, eq=False, repr=False)
class Agent[Output = Message](AgentSettings[Output]):
    """A model, the type of its answer, and what it may use to get there.

    An agent is immutable and holds no connection, so tasks, threads and processes can share one.
    `AgentSettings` lists its options.
    """

    def __post_init__(self) -> None:
        from dripstone.run.prepared import require_valid_options

        require_valid_options(self)
        if isinstance(self.fallback, str | AgentSettings):
            object.__setattr__(self, "fallback", [self.fallback])
        for name in ("tools", "checks", "examples", "fallback"):
            object.__setattr__(self, name, tuple(getattr(self, name) or ()))
        for name in ("model_params", "capabilities"):
            object.__setattr__(self, name, copy.deepcopy(dict(getattr(self, name) or {})))
        _ = self._prepared  # so that a mistake shows here, and not in the first run

    @cached_property
    def _prepared(self) -> PreparedAgent:
        from dripstone.run.prepared import PreparedAgent

        return PreparedAgent(self)

    @property
    def model_capabilities(self) -> Capabilities:
        """What the model is taken to be able to do, overrides included."""
        return self._prepared.adapted.capabilities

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
        merge_on: str | Sequence[str] | None = None,
    ) -> Stream[list[Output], Item[Output]]:
        """Stream a list of `output_model`, each item validated as soon as it closes.

        `merge_on` names the fields that make two of a source's records one.
        """
        options = self._options(deps, timeout, output_model_context, merge_on, many=True)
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
    def map(
        self, prompts: Prompts, *, many: bool = False, **options: Unpack[MapOptions]
    ) -> Batch[Any]:
        """Run each prompt of a lazy iterable, and yield an `Outcome` for each. See `MapOptions`."""
        from dripstone.batch.batch import Batch

        context = options.get("output_model_context", UNSET)
        deps, timeout = options.get("deps"), options.get("timeout")
        each = self._options(deps, timeout, context, options.get("merge_on"), many=many)
        return Batch(self._prepared, prompts, each, options)

    def _options(
        self, deps: Any, timeout: float | None, context: Any, merge_on: Any = None, **others: Any
    ) -> RunOptions:
        from dripstone.run.options import RunOptions

        context = self.output_model_context if context is UNSET else context
        if merge_on:
            others["merge_on"] = self._prepared.keys_to_merge_on(merge_on)
        return RunOptions(deps=deps, timeout=timeout, validation_context=context, **others)

    def _stream(
        self, prompt: Prompt, history: Sequence[Message] | None, options: RunOptions
    ) -> Stream[Any, Any]:
        from dripstone.prompts import Conversation
        from dripstone.run.loop import Run
        from dripstone.streams.stream import Stream

        conversation, start = Conversation(history or (), prompt), Run
        if conversation.sources or options.merge_on:
            from dripstone.parts.run import run_of as start  # type: ignore[assignment]
        run = start(self._prepared, conversation, options)
        output, tools = self._prepared.output, self._prepared.tools
        return Stream(run, output, options.many, conversation.sources, tools)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_prepared"}

    def __repr__(self) -> str:
        return f"Agent({self.model!r}, name={self.name!r}, output_model={self.output_model!r})"
