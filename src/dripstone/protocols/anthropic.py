"""Anthropic's Messages protocol."""

import re
from collections import defaultdict
from typing import Any

from dripstone.attempts import ToolCall, Usage
from dripstone.limits import Limits
from dripstone.media import Image
from dripstone.messages import Message, Part
from dripstone.model import Capabilities, Finish, ModelRequest, Schema
from dripstone.protocols.caching import mark_end, marked_lengths
from dripstone.protocols.failures import context_filled, failure, unusable_turn
from dripstone.protocols.wire import (
    Body,
    Decoder,
    OpenCall,
    Wire,
    arguments_object,
    decode,
    has_media,
    present,
    replayed,
    turns,
)

DEFAULT_MAX_TOKENS = 16_384  # the protocol requires a cap
MAX_UNSTREAMED_TOKENS = 21_333  # a longer reply can outlast the server's ten minutes

_CHOICES = {"auto": "auto", "required": "any", "none": "none"}
_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("end_turn", "stop_sequence", "tool_use"), "stop"),
    "max_tokens": "length",
    "refusal": "refusal",
    "pause_turn": "pause",
}
_NO_REASON = "The tool failed, and gave no reason."  # an empty error result is refused


def request_body(request: ModelRequest, capabilities: Capabilities) -> Body:
    budget = (request.params.get("thinking") or {}).get("budget_tokens", 0)
    cap = request.params.get("max_tokens") or request.max_tokens or DEFAULT_MAX_TOKENS + budget
    tools = [_tool(tool, request) for tool in request.tools]
    system: list[Body] = [{"type": "text", "text": request.system}] if request.system else []
    contents = [_blocks(message, request) for message in request.messages]
    marks = marked_lengths(request, capabilities)
    for length in marks:
        mark_end([tools, system, *contents[:length]])
    body = present(
        model=request.model,
        max_tokens=cap,
        system=system if marks and system else request.system,
        messages=[
            {"role": "assistant" if by_model else "user", "content": blocks}
            for by_model, blocks in turns(request.messages, contents)
        ],
        temperature=request.temperature,
        stream=request.stream or cap > MAX_UNSTREAMED_TOKENS or None,
    )
    if schema := request.output_schema:
        body["output_config"] = {"format": {"type": "json_schema", "schema": schema.json_schema}}
    if tools:
        body["tools"] = tools
        body["tool_choice"] = {"type": _CHOICES[request.tool_choice]}
    return body


def _tool(tool: Schema, request: ModelRequest) -> Body:
    return present(
        name=tool.name,
        description=tool.description or None,
        input_schema=tool.json_schema,
        strict=tool.strict or None,
        # Otherwise each value is held back until it is whole, and a list shows nothing.
        eager_input_streaming=(request.stream and tool.name == request.output_tool) or None,
    )


def _blocks(message: Message, request: ModelRequest) -> list[Body]:
    if call := message.answers:
        text = _NO_REASON if message.is_error and not message.text.strip() else message.text
        content = _without_blanks([*map(_part, message.parts)]) if has_media(message) else text
        result = {"type": "tool_result", "tool_use_id": _call_id(call), "content": content}
        return [result | {"is_error": message.is_error}]
    blocks = replayed(message, "messages", request) or [
        *map(_part, message.parts),
        *(
            {"type": "tool_use", "id": _call_id(c), "name": c.name, "input": arguments_object(c)}
            for c in message.tool_calls
        ),
    ]
    return _without_blanks(blocks)


def _without_blanks(blocks: list[Body]) -> list[Body]:
    """A text block with nothing but whitespace is refused."""
    return [b for b in blocks if b["type"] != "text" or str(b.get("text") or "").strip()]


def _call_id(call: ToolCall) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", call.id)


def _part(part: Part) -> Body:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    source = {"type": "url", "url": part.url}
    if not part.url:
        source = {"type": "base64", "media_type": part.media_type, "data": part.base64}
    return {"type": "image" if isinstance(part, Image) else "document", "source": source}


class MessagesDecoder(Decoder):
    protocol = "messages"

    def __init__(self, request: ModelRequest, limits: Limits) -> None:
        super().__init__(request, limits)
        self._blocks: dict[int, Body] = {}
        self._pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
        self._open_calls: dict[int, OpenCall] = {}
        self._counts: dict[str, Any] = {}
        self._stop: str | None = None

    def read_event(self, data: bytes) -> None:
        if data == b"[DONE]":
            return
        event = decode(data)
        kind = event.get("type")
        if kind == "content_block_delta":
            self._read_delta(event["index"], event["delta"])
        elif kind == "content_block_start":
            self._begin(event["index"], event["content_block"])
        elif kind == "message_start":
            message = event["message"]
            self.identify(message.get("model"), message.get("id"))
            self._count(message.get("usage"))
        elif kind == "message_delta":
            self._conclude(event["delta"], event.get("usage"))
        elif kind == "message_stop":
            self.ended = True
        elif kind == "error" or "error" in event:
            raise failure(event)

    def read_body(self, data: bytes) -> None:
        message = decode(data)
        if "error" in message:
            raise failure(message)
        self.identify(message.get("model"), message.get("id"))
        for index, block in enumerate(message["content"]):
            self._begin(index, block)
        self._conclude(message, message.get("usage"))
        self.ended = True

    def _begin(self, index: int, block: Body) -> None:
        self._blocks[index] = block
        if block["type"] == "tool_use":
            call = self._open_calls[index] = self.open_call(block["name"], block["id"])
            if block.get("input"):
                self.add_arguments(call, block["input"])
        elif block["type"] == "text" and block.get("text"):
            self.add_text(block["text"])
        else:
            self.other_bytes += len(str(block))

    def _read_delta(self, index: int, delta: Body) -> None:
        if (text := delta.get("text")) is not None:
            self._pieces[index, "text"].append(text)
            self.add_text(text)
            return
        for field in delta.keys() & {"thinking", "signature", "partial_json"}:
            self._pieces[index, field].append(delta[field])
            if index in self._open_calls:
                self.add_arguments(self._open_calls[index], delta[field])
            else:
                self.other_bytes += len(delta[field])

    def _count(self, usage: Body | None, final: bool = False) -> None:
        """Later counts are running totals, and replace the earlier ones."""
        if usage:
            self._counts |= {name: count for name, count in usage.items() if count is not None}
            counts = self._counts
            cache_read = int(counts.get("cache_read_input_tokens", 0))
            cache_write = int(counts.get("cache_creation_input_tokens", 0))
            thinking = counts.get("output_tokens_details", {}).get("thinking_tokens")
            self.usage = Usage(
                int(counts.get("input_tokens", 0)) + cache_read + cache_write,
                int(counts.get("output_tokens", 0)),
                unreported=not final,
                cache_read_tokens=cache_read,
                cache_write_tokens=cache_write,
                reasoning_tokens=int(thinking or 0),
            )

    def _conclude(self, ending: Body, usage: Body | None) -> None:
        self._count(usage, final=True)
        self._stop = ending.get("stop_reason") or self._stop
        if self._stop == "refusal":
            self.refusal = (ending.get("stop_details") or {}).get("explanation") or ""

    def finish(self) -> Finish | None:
        if not self.ended:
            return None
        if self._stop == "model_context_window_exceeded":
            raise context_filled(self._stop)
        if self._stop not in _FINISHES:
            reason = str(self._stop or "no stop reason")
            raise unusable_turn(reason, retryable=reason == "schema_enforcement_failed")
        return _FINISHES[self._stop]

    def replay(self) -> list[Body]:
        for (index, field), pieces in self._pieces.items():
            block, text = self._blocks.setdefault(index, {"type": "text"}), "".join(pieces)
            if field != "partial_json":
                block[field] = (block.get(field) or "") + text
            elif text:
                block["input"] = arguments_object(ToolCall("", text))
        return list(self._blocks.values())


WIRE = Wire(lambda request: "/messages", request_body, MessagesDecoder)
