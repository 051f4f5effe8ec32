"""The contract between a run and whatever answers it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

from dripstone.attempts import Replay, ToolCall, Usage
from dripstone.limits import MIB, Limits
from dripstone.messages import Message

if TYPE_CHECKING:
    from dripstone.sources.source import Prompt, Source

OutputMode = Literal["native", "tool", "prompt"]
DialectName = Literal["plain", "openai", "compatible", "anthropic", "gemini"]
Finish = Literal["stop", "tool_calls", "length", "refusal", "pause"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Capabilities:
    """What a model can do. The defaults suit a provider that takes each request as it is."""

    dialect: DialectName = "plain"
    """The JSON Schema rules that it follows."""
    native_schema: bool = True
    """It takes a schema for its reply."""
    shows_schema: bool = True
    """It shows that schema to the model. If not, the schema goes in the prompt too."""
    schema_with_tools: bool = True
    """The model can still call tools while a schema is set."""
    schema_refs: bool = True
    """The model sees `$defs`. If not, they are inlined."""
    json_object: bool = False
    """It can be told to write JSON, without a schema."""
    tools: bool = True
    forced_tool: bool = True
    """It obeys a demand to call a tool."""
    strict_tools: bool = True
    streaming: bool = True
    streams_tools: bool = True
    """Tool arguments arrive in fragments."""
    images: bool = True
    image_urls: bool = True
    documents: bool = True
    document_urls: bool = True
    prefers_documents: bool = True
    """A `Source` that is a PDF goes to it whole, and not as text."""
    list_part_size: int | None = None
    """The most characters of a source from which it can list records well, if that is few."""
    max_image_bytes: int = 20 * MIB
    max_media_bytes: int = 37 * MIB
    """All images and documents of one request, before base64 adds a third."""
    prompt_cache: Literal["none", "marks", "key"] = "none"
    """How it is told what to cache: by marks in the request, or by a key for equal prefixes."""
    max_tokens_field: str = "max_tokens"
    """Chat Completions: the name of the output cap."""
    stream_options: bool = True
    """Chat Completions: usage has to be asked for."""
    takes_reasoning: bool = True
    """Chat Completions: a turn's reasoning may be sent back with it."""
    user_after_tool: bool = True
    """Chat Completions: a user's turn may follow a tool's result directly."""
    short_call_ids: bool = False
    """Chat Completions: a tool call's id must be nine letters and digits."""


@dataclass(frozen=True, slots=True)
class Schema:
    """A tool's parameters or the answer's form, already in the provider's dialect."""

    name: str
    json_schema: dict[str, Any]
    strict: bool = False
    description: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelRequest:
    model: str
    messages: tuple[Message, ...]
    stable_messages: int = 0
    """How many of them, such as examples, are the same in every request of the agent."""
    system: str | None = None
    output_schema: Schema | None = None
    """The form that the reply's text must take."""
    json_object: bool = False
    tools: tuple[Schema, ...] = ()
    tool_choice: Literal["auto", "required", "none"] = "auto"
    output_tool: str | None = None
    """The name of the tool whose arguments are the answer, if there is one."""
    max_tokens: int | None = None
    temperature: float | None = None
    params: Mapping[str, Any] = field(default_factory=dict, repr=False)
    stream: bool = True
    """False when nobody is watching, so that a whole reply will do."""


@dataclass(frozen=True, slots=True)
class ModelResponse:
    text: str = ""
    """The whole text. It may be left empty if it was emitted."""
    usage: Usage | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    finish: Finish = "stop"
    refusal: str = ""
    replay: Replay | None = field(default=None, repr=False)
    model: str | None = None
    """The model's exact name, as the provider gives it."""
    id: str | None = None


class RunContext[Deps = Any]:
    """Given to the tools and checks that ask for it."""

    def __init__(
        self,
        deps: Deps,
        attempt: int = 1,
        limits: Limits | None = None,
        prompt: Prompt = "",
        sources: Sequence[Source] = (),
    ) -> None:
        self.deps = deps
        self.attempt = attempt
        self.limits = limits or Limits()
        self.prompt = prompt
        """As the caller gave it: all of it, even within one part of a long source."""
        self.sources = tuple(sources)

    @property
    def text(self) -> str:
        """All the words of the prompt and of its sources, whatever form it has."""
        parts = self.prompt if isinstance(self.prompt, list | tuple) else [self.prompt]
        texts = [part for part in parts if isinstance(part, str)]
        return "\n\n".join([*texts, *(source.reading.text for source in self.sources)])


class ProviderContext[Deps = Any](RunContext[Deps]):
    """Given to a provider for one model call."""

    async def emit(self, *fragments: str) -> None:
        """Pass on the next fragments of the answer. This waits while the consumer is behind."""

    async def restart(self) -> None:
        """Say that the output tool's arguments begin, so that earlier text was not the answer."""

    def progress(self, size: int = 0) -> None:
        """Report other work, such as `size` bytes of reasoning, so that it is not a stall."""


class ModelProvider(Protocol):
    @property
    def capabilities(self) -> Capabilities: ...

    async def complete(self, request: ModelRequest, context: ProviderContext) -> ModelResponse:
        """Make one model call. Raise `ProviderError(retryable=True)` to have it made again."""
        ...
