"""OpenAI's Chat Completions, and the many servers that imitate it."""

import hashlib
from typing import Any

import msgspec

from dripstone.attempts import ToolCall, Usage
from dripstone.limits import Limits
from dripstone.media import Image
from dripstone.messages import Message, Part
from dripstone.model import Capabilities, Finish, ModelRequest, Schema
from dripstone.protocols.failures import failure, unusable_turn
from dripstone.protocols.wire import (
    Body,
    Decoder,
    OpenCall,
    Wire,
    arguments_text,
    present,
    replayed,
)

_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("tool_calls", "function_call"), "stop"),
    **dict.fromkeys(("length", "model_length", "max_tokens"), "length"),
    "content_filter": "refusal",
}


def request_body(request: ModelRequest, capabilities: Capabilities) -> Body:
    system = [{"role": "system", "content": request.system}] if request.system else []
    body = present(
        model=request.model,
        messages=system + [_message(each, request, capabilities) for each in request.messages],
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
    return body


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
        plain = all(type(part) is str for part in message.parts)
        return {"role": "user", "content": message.text if plain else [*map(_part, message.parts)]}
    body: Body = {"role": "assistant", "content": message.text}
    if message.tool_calls:
        body["content"] = message.text or None
        body["tool_calls"] = [
            {
                "id": _call_id(call, capabilities),
                "type": "function",
                "function": {"name": call.name, "arguments": arguments_text(call)},
            }
            for call in message.tool_calls
        ]
    reasoning = capabilities.takes_reasoning and replayed(message, "chat", request)
    return body | reasoning if reasoning else body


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


_decode = msgspec.json.Decoder(_Chunk).decode


class ChatDecoder(Decoder):
    protocol = "chat"

    def __init__(self, request: ModelRequest, limits: Limits) -> None:
        super().__init__(request, limits)
        self._finish: str | None = None
        self._by_index: dict[Any, OpenCall] = {}
        self._reasoning: dict[str, list[str]] = {}
        self._details: list[list[Body]] = []

    def read_event(self, data: bytes) -> None:
        if len(data) < 12 and data.strip() == b"[DONE]":
            self.ended = True
            return
        chunk = _decode(data)
        if usage := chunk.usage or (chunk.x_groq and chunk.x_groq.get("usage")):
            counts = usage.get("prompt_tokens"), usage.get("completion_tokens")
            self.usage = Usage(int(counts[0] or 0), int(counts[1] or 0), None in counts)
        if chunk.error or (chunk.message and chunk.choices is None):
            raise failure(data)
        for choice in chunk.choices or ():
            if choice.index:
                continue  # model_params asked for several
            if delta := choice.delta or choice.message:
                if delta.reasoning or delta.reasoning_content or delta.reasoning_details:
                    self._read_reasoning(delta)
                if content := delta.content:
                    if type(content) is list:
                        self._read_parts(content)
                    else:
                        self.add_text(content)
                if delta.tool_calls:
                    self._read_calls(delta.tool_calls, whole=choice.delta is None)
                if delta.refusal:
                    self.add_refusal(delta.refusal)
            if choice.error:
                raise failure({"error": choice.error})
            if choice.finish_reason and self._finish != "length":
                self._finish = choice.finish_reason

    def read_body(self, data: bytes) -> None:
        self.read_event(data)
        if not (self._finish or self.text or self.calls or self.refusal):
            raise ValueError("it has no message")
        self.ended = True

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

    def _read_calls(self, calls: list[Body], whole: bool) -> None:
        for fragment in calls:
            function, index = fragment.get("function") or {}, fragment.get("index")
            call, call_id = self._by_index.get(index), fragment.get("id")
            # Some servers give every call the same index, or none.
            renamed = call and function.get("name") and call_id and call_id != call.id
            if call is None or renamed or whole:
                call = self._by_index[index] = self.open_call(function.get("name") or "", call_id)
            call.name = call.name or str(function.get("name") or "")
            if arguments := function.get("arguments"):
                self.add_arguments(call, arguments)

    def finish(self) -> Finish | None:
        if self._finish is None:
            return "stop" if self.ended else None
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
        return fields


def _merge_detail(fragments: list[Body]) -> Body:
    merged = {key: value for each in fragments for key, value in each.items() if value is not None}
    for key in merged.keys() & {"text", "summary"}:
        merged[key] = "".join(each.get(key) or "" for each in fragments)
    return merged


WIRE = Wire(lambda request: "/chat/completions", request_body, ChatDecoder)
