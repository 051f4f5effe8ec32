"""OpenAI's Chat Completions, and the many servers that imitate it."""

import hashlib
from collections.abc import Callable
from typing import Any, Literal

import msgspec

from dripstone.attempts import ToolCall
from dripstone.limits import Limits
from dripstone.media import Image
from dripstone.messages import Message, Part
from dripstone.model import Capabilities, Finish, ModelRequest, Schema
from dripstone.protocols.caching import cache_key, mark_end, marked_lengths
from dripstone.protocols.chat_calls import CallAssembler
from dripstone.protocols.counts import openai_usage
from dripstone.protocols.failures import context_filled, failure, unusable_turn
from dripstone.protocols.wire import (
    Body,
    Decoder,
    Wire,
    arguments_text,
    has_media,
    present,
    replayed,
    with_media_after_results,
)

_EXTRAS = "extra_content_by_call"  # in a replay; its other keys are fields of the message
_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("tool_calls", "function_call"), "stop"),
    **dict.fromkeys(("length", "max_tokens"), "length"),
    "content_filter": "refusal",
}


def request_body(request: ModelRequest, capabilities: Capabilities) -> Body:
    request = with_media_after_results(request)
    system = [{"role": "system", "content": request.system}] if request.system else []
    messages = system + [_message(each, request, capabilities) for each in request.messages]
    body = present(
        model=request.model,
        messages=messages,
        temperature=request.temperature,
        **{capabilities.max_tokens_field: request.max_tokens},
    )
    if request.stream:
        body["stream"] = True
        if capabilities.stream_options:
            body["stream_options"] = {"include_usage": True}
    if schema := request.output_schema:
        described = {"name": schema.name, "schema": schema.json_schema, "strict": schema.strict}
        body["response_format"] = {"type": "json_schema", "json_schema": described}
    elif request.json_object:
        body["response_format"] = {"type": "json_object"}
    if request.tools:
        body["tools"] = [_tool(tool) for tool in request.tools]
        if request.tool_choice != "auto":
            body["tool_choice"] = request.tool_choice
    tools = body.get("tools", [])
    for length in marked_lengths(request, capabilities):
        _mark_end(tools, messages[: len(system) + length])
    if capabilities.prompt_cache == "key":
        stable = messages[: len(system) + request.stable_messages]
        if key := cache_key(tools, body.get("response_format"), stable):
            body["prompt_cache_key"] = key
    if not capabilities.user_after_tool:
        for at in reversed(range(1, len(messages))):
            if (messages[at - 1]["role"], messages[at]["role"]) == ("tool", "user"):
                messages.insert(at, {"role": "assistant", "content": "OK."})
    return body


def _mark_end(tools: list[Body], messages: list[Body]) -> None:
    """OpenRouter takes Claude's marks on parts of content, which a bare call does not have."""
    for message in reversed(messages):
        content = message["content"] or ""
        if type(content) is list or content.strip():
            parts = message["content"] = [*content] if type(content) is list else [_part(content)]
            return mark_end([parts])
    return mark_end([tools])


def _tool(tool: Schema) -> Body:
    function = present(
        name=tool.name,
        description=tool.description or None,
        parameters=tool.json_schema,
        strict=tool.strict or None,
    )
    return {"type": "function", "function": function}


def _message(message: Message, request: ModelRequest, capabilities: Capabilities) -> Body:
    if message.answers:
        call_id = _call_id(message.answers, capabilities)
        return {"role": "tool", "tool_call_id": call_id, "content": message.text}
    if message.role == "user":
        content = [*map(_part, message.parts)] if has_media(message) else message.text
        return {"role": "user", "content": content}
    body: Body = {"role": "assistant", "content": message.text}
    reasoning = dict(replayed(message, "chat", request) or {})
    extras = reasoning.pop(_EXTRAS, {})
    if message.tool_calls:
        body["content"] = message.text or None
        body["tool_calls"] = [
            {
                "id": _call_id(call, capabilities),
                "type": "function",
                "function": {"name": call.name, "arguments": arguments_text(call)},
                **present(extra_content=extras.get(call.id)),
            }
            for call in message.tool_calls
        ]
    return body | reasoning if capabilities.takes_reasoning else body


def _call_id(call: ToolCall, capabilities: Capabilities) -> str:
    if capabilities.short_call_ids and not (len(call.id) == 9 and call.id.isalnum()):
        return hashlib.sha256(call.id.encode()).hexdigest()[:9]
    return call.id


def _part(part: Part) -> Body:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, Image):
        return {"type": "image_url", "image_url": {"url": part.location}}
    return {"type": "file", "file": {"filename": part.file_name, "file_data": part.location}}


# Typed, so that the fields which every event repeats are skipped and never built.
class _Delta(msgspec.Struct, gc=False):
    content: Any = None
    tool_calls: Any = None
    refusal: Any = None
    reasoning: Any = None
    reasoning_content: Any = None
    reasoning_details: Any = None


class _Choice(msgspec.Struct, gc=False):
    index: int | None = 0
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None
    error: Any = None


class _Chunk(msgspec.Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: Any = None
    x_groq: Any = None
    error: Any = None
    message: Any = None


class _FirstChunk(_Chunk, gc=False):
    id: Any = None
    model: Any = None


# The same with every other field ruled out, so that msgspec does the checking.
class _TextDelta(msgspec.Struct, gc=False):
    content: str
    tool_calls: None = None
    refusal: None = None
    reasoning: None = None
    reasoning_content: None = None
    reasoning_details: None = None


class _TextChoice(msgspec.Struct, gc=False):
    delta: _TextDelta
    index: Literal[0] = 0
    finish_reason: None = None
    error: None = None


class _TextChunk(msgspec.Struct, gc=False):
    choices: tuple[_TextChoice]
    usage: None = None
    x_groq: None = None
    error: None = None


_decode_text = msgspec.json.Decoder(_TextChunk).decode
_decode = msgspec.json.Decoder(_Chunk).decode
_decode_first = msgspec.json.Decoder(_FirstChunk).decode


class ChatDecoder(Decoder):
    protocol = "chat"

    def __init__(self, request: ModelRequest, limits: Limits) -> None:
        super().__init__(request, limits)
        self._finish: str | None = None
        self._decode: Callable[[bytes], _Chunk] = self._decode_and_identify
        self._assembler = CallAssembler()
        self._message_repeats: bool | None = None
        self._reasoning: dict[str, list[str]] = {}
        self._details: list[list[Body]] = []

    @staticmethod
    def text_of(data: bytes) -> str:
        return _decode_text(data).choices[0].delta.content

    def read_event(self, data: bytes) -> None:
        if len(data) < 12 and data.strip() == b"[DONE]":
            self.ended = True
            return
        chunk = self._decode(data)
        if usage := chunk.usage or (chunk.x_groq and chunk.x_groq.get("usage")):
            self.usage = openai_usage(usage, "prompt_tokens", "completion_tokens")
        if chunk.error or (chunk.message and chunk.choices is None):
            raise failure(data)
        for choice in chunk.choices or ():
            if choice.index:
                continue  # model_params asked for several
            if delta := choice.delta or self._news_in(choice.message):
                if delta.reasoning or delta.reasoning_content or delta.reasoning_details:
                    self._read_reasoning(delta)
                if content := delta.content:
                    if type(content) is list:
                        self._read_parts(content)
                    else:
                        self.add_text(content)
                if delta.tool_calls:
                    self._assembler.read_fragments(self, delta.tool_calls)
                if delta.refusal:
                    self.add_refusal(delta.refusal)
            if choice.error:
                raise failure({"error": choice.error})
            if choice.finish_reason and self._finish != "length":
                self._finish = choice.finish_reason.lower()

    def read_body(self, data: bytes) -> None:
        self.read_event(data)
        if not (self._finish or self.text or self.calls or self.refusal):
            raise ValueError("it has no message")
        self.ended = True

    def _decode_and_identify(self, data: bytes) -> _Chunk:
        """Every event repeats the id and the model, so only the first ones are read for them."""
        chunk = _decode_first(data)
        self.identify(chunk.model, chunk.id)
        if chunk.choices:  # Azure opens with an event that has none of the three
            self._decode = _decode
        return chunk

    def _news_in(self, message: _Delta | None) -> _Delta | None:
        """What a whole `message` adds. After deltas, it is the same reply over again."""
        if message is None:
            return None
        if self._message_repeats is None:
            self._message_repeats = bool(self.text or self.calls or self._reasoning or self.refusal)
        if self._message_repeats:
            seen, content = "".join(self.text), message.content
            if seen:
                extends = type(content) is str and content.startswith(seen)
                message.content = content[len(seen) :] if extends else None
            if self._reasoning or self._details:
                message.reasoning = message.reasoning_content = message.reasoning_details = None
            if self.refusal:
                message.refusal = None
        if calls := message.tool_calls:
            self._assembler.read_whole(self, calls, self._message_repeats)
            message.tool_calls = None
        return message

    def _read_parts(self, parts: list[Body]) -> None:
        for part in parts:  # Mistral
            if part.get("type") == "text":
                self.add_text(part["text"])
            else:
                thought = "".join(each.get("text", "") for each in part.get("thinking", ()))
                self._add_reasoning("thinking", thought)

    def _read_reasoning(self, delta: _Delta) -> None:
        self._add_reasoning("reasoning_content", delta.reasoning_content)
        self._add_reasoning("reasoning", delta.reasoning)
        for detail in delta.reasoning_details or ():  # OpenRouter sends each in fragments
            self.other_bytes += 1 + len(detail.get("text") or detail.get("data") or "")
            last = self._details[-1][-1] if self._details else {"data": None}
            if "data" in last or any(last.get(k) != detail.get(k) for k in ("type", "index")):
                self._details.append([])
            self._details[-1].append(detail)

    def _add_reasoning(self, field: str, text: str | None) -> None:
        if text:
            self._reasoning.setdefault(field, []).append(text)
            self.other_bytes += len(text)

    def finish(self) -> Finish | None:
        self._assembler.close(self)
        if self._finish is None:
            return "stop" if self.ended else None
        if self._finish == "model_length":  # Mistral
            raise context_filled(self._finish)
        if self._finish not in _FINISHES:
            passing = self._finish in ("error", "insufficient_system_resource")
            raise unusable_turn(self._finish, retryable=passing)
        return _FINISHES[self._finish]

    def replay(self) -> Body:
        fields: Body = {name: "".join(pieces) for name, pieces in self._reasoning.items()}
        if thought := fields.pop("thinking", None):
            thinking = {"type": "thinking", "thinking": [{"type": "text", "text": thought}]}
            text = [{"type": "text", "text": "".join(self.text)}] if self.text else []
            fields["content"] = [thinking, *text]
        if self._details:
            fields.pop("reasoning", None)  # it repeats the details
            fields["reasoning_details"] = [*map(_merge_detail, self._details)]
        if self._assembler.extras:
            fields[_EXTRAS] = self._assembler.extras
        return fields


def _merge_detail(fragments: list[Body]) -> Body:
    merged = {key: value for each in fragments for key, value in each.items() if value is not None}
    for key in merged.keys() & {"text", "summary"}:
        merged[key] = "".join(each.get(key) or "" for each in fragments)
    return merged


WIRE = Wire(lambda request: "/chat/completions", request_body, ChatDecoder)
