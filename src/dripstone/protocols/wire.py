"""What the protocols have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import groupby
from typing import Any, ClassVar

import msgspec

from dripstone.attempts import Replay, ToolCall, Usage, clip
from dripstone.errors import ProviderError, Use
from dripstone.limits import Limits
from dripstone.messages import Message, Part, new_call_id
from dripstone.model import Capabilities, Finish, ModelRequest, ModelResponse
from dripstone.protocols.failures import connection_lost
from dripstone.protocols.sse import EventDecoder

type Body = dict[str, Any]

# Two protocols carry tool arguments as objects, whose numbers must keep their digits.
decode = msgspec.json.Decoder(float_hook=Decimal).decode
encode = msgspec.json.Encoder(decimal_format="number").encode

_HIGH_AT_END = re.compile(rb'(?<!\\)((?:\\\\)*)(\\u[dD][89abAB]..)"')
_LOW_AT_START = re.compile(rb'"(?=\\u[dD][c-fC-F])')
_SHAPE_FAULTS = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)


@dataclass(slots=True, eq=False)
class OpenCall:
    name: str
    id: str
    arguments: list[str] = field(default_factory=list)


class Decoder(ABC):
    """Reads one reply, streamed or whole. Whoever has the bytes drives it."""

    protocol: ClassVar[str]

    def __init__(self, request: ModelRequest, limits: Limits) -> None:
        self.request = request
        self.fragments: list[str] = []
        """Fragments of the answer that the driver has yet to pass on."""
        self.restarted = False
        """Whether the output tool began among them."""
        self.other_bytes = 0
        """Reasoning and the like that the driver has yet to report."""
        self.ended = False
        self.usage: Usage | None = None
        self.model: str | None = None
        self.id: str | None = None
        self.text: list[str] = []
        self.calls: list[OpenCall] = []
        self.refusal = ""
        self._answer: OpenCall | None = None
        self._events = EventDecoder(limits)
        self._half_pair = b""

    def feed(self, chunk: bytes) -> None:
        events = iter(self._events.feed(chunk))
        for event in events:
            if self.ended:
                break
            if self.text and self._answer is None:
                if (other := self._read_texts(event, events)) is None:
                    break
                event = other
            try:
                self.read_event(event)
            except _SHAPE_FAULTS as fault:
                self._recover(event, fault)

    def _read_texts(self, event: bytes, later: Iterator[bytes]) -> bytes | None:
        """Read events for as long as they are only more text. Returns the first that is not."""
        text_of, text, fragments = self.text_of, self.text, self.fragments
        try:
            while piece := text_of(event):
                text.append(piece)
                fragments.append(piece)
                event = next(later)
        except StopIteration:
            return None
        except _SHAPE_FAULTS:
            pass
        return event

    @staticmethod
    def text_of(data: bytes) -> str:
        """A quick way to read an event that holds text and nothing else, as nearly all do. For any
        other event it may raise, or return nothing."""
        return ""

    def close(self) -> ModelResponse:
        """The reply, once the stream has ended. Raises if it stopped short."""
        try:
            self.feed(b"\n\n")
        except ProviderError as error:
            if error.code != "malformed":
                raise
            raise connection_lost("the reply stopped in the middle of an event") from None
        return self._response()

    def read_whole(self, body: bytes) -> ModelResponse:
        try:
            self.read_body(body.removeprefix(b"\xef\xbb\xbf"))
        except _SHAPE_FAULTS as fault:
            raise self._malformed(body, fault) from None
        return self._response()

    @abstractmethod
    def read_event(self, data: bytes) -> None: ...

    @abstractmethod
    def read_body(self, data: bytes) -> None: ...

    @abstractmethod
    def finish(self) -> Finish | None:
        """Why the reply ended, or None if it has not said."""

    @abstractmethod
    def replay(self) -> Any:
        """What must be sent back with this turn, if anything."""

    def identify(self, model: Any, reply_id: Any) -> None:
        """Note the exact model and the reply's id. Neither is worth failing a reply over."""
        self.model = model if model and type(model) is str else self.model
        self.id = reply_id if reply_id and type(reply_id) is str else self.id

    def add_text(self, text: str) -> None:
        if type(text) is not str:
            raise TypeError("its text is not a string")
        self.text.append(text)
        if self._answer is None:
            self.fragments.append(text)
        else:
            self.other_bytes += len(text)

    def open_call(self, name: str, call_id: str | None) -> OpenCall:
        call = OpenCall(name, call_id or new_call_id())
        if type(call.name) is not str or type(call.id) is not str:
            raise TypeError("a tool call's name or id is not a string")
        self.calls.append(call)
        self.other_bytes += len(name) + 32  # so that empty calls cannot pile up for ever
        if name != self.request.output_tool:
            return call
        if self._answer is None:
            self._answer, self.restarted = call, True
            self.other_bytes += sum(map(len, self.fragments))
            self.fragments.clear()
        elif self._answer.id == call.id and not self._answer.arguments:
            self._answer = call  # the first copy only announced it
        return call

    def add_arguments(self, call: OpenCall, text: Any) -> None:
        text = text if type(text) is str else encode(text).decode()
        call.arguments.append(text)
        if call is self._answer:
            self.fragments.append(text)
        else:
            self.other_bytes += len(text)

    def add_refusal(self, text: str) -> None:
        self.refusal = clip(self.refusal + text, 10_000)
        self.other_bytes += len(text)

    def _response(self) -> ModelResponse:
        try:
            finish = self.finish()
            if finish is None:
                raise connection_lost("the reply stopped before its end")
            calls = tuple(ToolCall(c.name, "".join(c.arguments), c.id) for c in self.calls)
            if finish == "stop" and calls:
                finish = "tool_calls"
            data = self.replay()
        except _SHAPE_FAULTS as fault:
            raise self._malformed(b"", fault) from None
        replay = Replay(origin(self.protocol, self.request), data) if data else None
        finish = "refusal" if self.refusal else finish
        text = "".join(self.text)
        return ModelResponse(
            text, self.usage, calls, finish, self.refusal, replay, self.model, self.id
        )

    def _recover(self, event: bytes, fault: Exception) -> None:
        """Servers that count in UTF-16 can split a character between two events."""
        mended = _LOW_AT_START.sub(lambda _: b'"' + self._half_pair, event, count=1)
        half = _HIGH_AT_END.search(mended)
        self._half_pair = half[2] if half else b""
        if half:
            mended = mended[: half.start(2)] + mended[half.end(2) :]
        if mended == event:
            raise self._malformed(event, fault) from None
        try:
            self.read_event(mended)
        except _SHAPE_FAULTS:
            raise self._malformed(event, fault) from None

    def _malformed(self, data: bytes, fault: Exception) -> ProviderError:
        sample = clip(data[:300].decode(errors="replace"), 200)
        return ProviderError(
            f"The provider's reply is not in the {self.protocol} protocol "
            f"({type(fault).__name__}: {clip(str(fault), 200)}): {sample!r}.",
            "check the provider's name in the model string",
            Use("base_url", "correct {}"),
            status=200,
            code="malformed",
        )


@dataclass(frozen=True)
class Wire:
    """A protocol."""

    path: Callable[[ModelRequest], str]
    body: Callable[[ModelRequest, Capabilities], Body]
    decoder: type[Decoder]


def origin(protocol: str, request: ModelRequest) -> str:
    return f"{protocol}/{request.model}"


def replayed(message: Message, protocol: str, request: ModelRequest) -> Any:
    replay = message.replay
    return replay.data if replay and replay.origin == origin(protocol, request) else None


def arguments_object(call: ToolCall) -> Body:
    """Servers refuse a history in which arguments are not a JSON object."""
    try:
        arguments = decode(call.arguments.strip() or "{}")
    except ValueError, RecursionError:
        arguments = call.arguments
    if arguments is None or type(arguments) is dict:
        return arguments or {}
    return {"invalid_arguments": call.arguments}


def arguments_text(call: ToolCall) -> str:
    return encode(arguments_object(call)).decode()


def turns(
    messages: Iterable[Message], blocks: Iterable[list[Body]], results_apart: bool = False
) -> list[tuple[bool, list[Body]]]:
    """For protocols in which two sides take turns: whether it is the model's, and its blocks.

    `blocks` has those of each message. With `results_apart`, tools' results get their own turn.
    """
    sides = groupby(
        zip(messages, blocks, strict=True),
        lambda pair: (pair[0].role == "assistant", results_apart and pair[0].role == "tool"),
    )
    merged = [(side[0], [block for _, each in group for block in each]) for side, group in sides]
    return [turn for turn in merged if turn[1]]


def has_media(message: Message) -> bool:
    return not all(isinstance(part, str) for part in message.parts)


def with_media_after_results(request: ModelRequest) -> ModelRequest:
    """For protocols whose tool results hold only text: their media follow, in a user's turn.

    Nothing may stand between the results of one round, so that turn comes after the last.
    """
    messages: list[Message] = []
    for _, group in groupby(request.messages, lambda message: message.answers is None):
        moved: list[Part] = []
        for message in group:
            if (call := message.answers) and has_media(message):
                label = f"[result {len(messages)}, of {call.name}]"
                moved += [f"Here is {label}:", *message.parts]
                message = replace(message, content=f"See {label} in the next message.")
            messages.append(message)
        messages += [Message("user", tuple(moved))] if moved else []
    return replace(request, messages=tuple(messages))


def present(**fields: Any) -> Body:
    return {name: value for name, value in fields.items() if value is not None}


def with_params(body: Body, params: Mapping[str, Any]) -> Body:
    """Add the caller's `model_params`. Objects merge, tools add up, and None removes a field."""
    merged = dict(body)
    for name, value in params.items():
        if value is None:
            merged.pop(name, None)
        elif isinstance(value, Mapping) and isinstance(body.get(name), dict):
            merged[name] = with_params(body[name], value)
        else:
            merged[name] = [*body.get(name, ()), *value] if name == "tools" else value
    return merged
