"""OpenAI's Responses protocol."""

from typing import Any

import msgspec

from dripstone.limits import Limits
from dripstone.media import Image
from dripstone.messages import Message, Part
from dripstone.model import Capabilities, Finish, ModelRequest, Schema
from dripstone.protocols.caching import cache_key
from dripstone.protocols.counts import openai_usage
from dripstone.protocols.failures import failure, unusable_turn
from dripstone.protocols.wire import (
    Body,
    Decoder,
    OpenCall,
    Wire,
    arguments_text,
    decode,
    has_media,
    present,
    replayed,
)

_INCOMPLETE: dict[str, Finish] = {"max_output_tokens": "length", "content_filter": "refusal"}


def request_body(request: ModelRequest, capabilities: Capabilities) -> Body:
    items = [_items(message, request) for message in request.messages]
    body = present(
        model=request.model,
        instructions=request.system,
        input=[item for each in items for item in each],
        max_output_tokens=request.max_tokens,
        temperature=request.temperature,
        store=False,
        stream=request.stream or None,
    )
    if schema := request.output_schema:
        described = {"name": schema.name, "schema": schema.json_schema, "strict": schema.strict}
        body["text"] = {"format": {"type": "json_schema", **described}}
    if request.tools:
        body["tools"] = [_tool(tool) for tool in request.tools]
        body["tool_choice"] = request.tool_choice
    if capabilities.prompt_cache == "key":
        examples = items[: request.stable_messages]
        if key := cache_key(body.get("tools"), body.get("text"), request.system, examples):
            body["prompt_cache_key"] = key
    return body


def _tool(tool: Schema) -> Body:
    return present(
        type="function",
        name=tool.name,
        description=tool.description or None,
        parameters=tool.json_schema,
        strict=tool.strict,  # left out, it would be tried anyway
    )


def _items(message: Message, request: ModelRequest) -> list[Body]:
    if call := message.answers:
        output = [*map(_part, message.parts)] if has_media(message) else message.text
        return [{"type": "function_call_output", "call_id": call.id, "output": output}]
    if message.role == "user":
        plain = isinstance(message.content, str)
        return [
            {"role": "user", "content": message.text if plain else [*map(_part, message.parts)]}
        ]
    if items := replayed(message, "responses", request):
        return list(items)
    text = (
        [{"type": "message", "role": "assistant", "content": message.text}] if message.text else []
    )
    return text + [
        {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": arguments_text(c)}
        for c in message.tool_calls
    ]


def _part(part: Part) -> Body:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if isinstance(part, Image):
        return {"type": "input_image", "image_url": part.location, "detail": "auto"}
    if part.url:
        return {"type": "input_file", "file_url": part.url}
    return {"type": "input_file", "filename": part.file_name, "file_data": part.location}


def _id(item: Body) -> Any:
    return item.get("id") or item.get("call_id")  # llama.cpp gives a call only the second


class _Event(msgspec.Struct, gc=False):
    type: str = ""
    delta: Any = None
    item_id: Any = None
    item: Any = None
    response: Any = None
    error: Any = None


_decode = msgspec.json.Decoder(_Event).decode


class ResponsesDecoder(Decoder):
    protocol = "responses"

    def __init__(self, request: ModelRequest, limits: Limits) -> None:
        super().__init__(request, limits)
        self._items: list[Body] = []
        self._open_calls: dict[Any, OpenCall] = {}
        self._places: dict[Any, int] = {}
        self._commentary = False
        self._streamed_text = False
        self._ending: Body = {}

    def read_event(self, data: bytes) -> None:
        if data == b"[DONE]":
            return
        event = _decode(data)
        kind = event.type
        if kind == "response.output_text.delta" and not self._commentary:
            self._streamed_text = True
            self.add_text(event.delta)
        elif kind == "response.function_call_arguments.delta":
            self.add_arguments(self._open_calls[event.item_id], event.delta)
        elif kind == "response.refusal.delta":
            self.add_refusal(event.delta)
        elif type(event.delta) is str:
            self.other_bytes += len(event.delta)
        elif kind == "response.output_item.added":
            self._begin(event.item)
        elif kind == "response.output_item.done":
            self._end(event.item)
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self._conclude({"status": kind.removeprefix("response."), **event.response})
        elif kind == "error" or event.error:
            raise failure(data)

    def read_body(self, data: bytes) -> None:
        self._conclude(decode(data))

    def _begin(self, item: Body) -> None:
        self._places.setdefault(_id(item), len(self._places))
        self.other_bytes += 32
        if item["type"] == "function_call":
            self._open_calls[_id(item)] = self.open_call(item["name"], item.get("call_id"))
        elif item["type"] == "message":
            self._commentary = item.get("phase") == "commentary"

    def _end(self, item: Body) -> None:
        """Take what no delta brought: all of it, if the reply is not streamed."""
        self._items.append(item)
        self.other_bytes += 32 + len(item.get("encrypted_content") or "")
        if item["type"] == "function_call":
            if _id(item) not in self._open_calls:
                self._begin(item)
            call = self._open_calls.pop(_id(item))
            if not call.arguments:
                self.add_arguments(call, item.get("arguments") or "")
        elif item["type"] == "message":
            for part in item.get("content") or ():
                if part["type"] == "refusal":
                    self.refusal = part["refusal"] or "no reason given"
                elif not self._streamed_text and item.get("phase") != "commentary":
                    self.add_text(part.get("text", ""))
            self._streamed_text = self._commentary = False

    def _conclude(self, response: Body) -> None:
        self.identify(response.get("model"), response.get("id"))
        if usage := response.get("usage"):
            self.usage = openai_usage(usage, "input_tokens", "output_tokens")
        if response.get("error") or response["status"] == "failed":
            raise failure({"error": response.get("error") or "the response failed"})
        if not self._items:
            for item in response.get("output") or ():
                self._end(item)
        self._ending, self.ended = response, True

    def finish(self) -> Finish | None:
        if not self.ended:
            return None
        if self._ending["status"] == "completed":
            # llama.cpp says "completed" even at the cap.
            cap = self.request.max_tokens
            return "length" if cap and self.usage and self.usage.output_tokens >= cap else "stop"
        details = self._ending.get("incomplete_details") or {}
        reason = str(details.get("reason") or self._ending["status"])
        if reason not in _INCOMPLETE:
            raise unusable_turn(reason)
        return _INCOMPLETE[reason]

    def replay(self) -> list[Body]:
        items = self._items.copy()
        if all(_id(item) in self._places for item in items):
            items.sort(key=lambda item: self._places[_id(item)])  # they may end out of order
        while items and items[-1]["type"] == "reasoning":
            items.pop()  # without the item that followed it, it is refused
        return items


WIRE = Wire(lambda request: "/responses", request_body, ResponsesDecoder)
