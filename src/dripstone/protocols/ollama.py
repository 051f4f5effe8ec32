"""Ollama's own chat protocol, the only one in which it can be told not to cut a prompt."""

from collections.abc import Mapping
from typing import Any

from dripstone.attempts import Usage
from dripstone.errors import PromptError
from dripstone.limits import Limits
from dripstone.media import Image
from dripstone.messages import Message
from dripstone.model import Capabilities, Finish, ModelRequest, Schema
from dripstone.protocols.failures import failure, unusable_turn
from dripstone.protocols.wire import (
    Body,
    Decoder,
    Wire,
    arguments_object,
    decode,
    present,
    replayed,
    with_media_after_results,
)

_FINISHES: dict[str, Finish] = {"stop": "stop", "length": "length"}
_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
# Ollama reads these only inside `options`. At the top level it ignores them without a word.
_OPTIONS = {
    *("temperature", "top_p", "top_k", "min_p", "typical_p", "seed", "stop"),
    *("frequency_penalty", "presence_penalty", "repeat_penalty", "repeat_last_n"),
    *("num_ctx", "num_predict", "num_keep", "num_batch", "num_gpu", "num_thread"),
}


def request_body(request: ModelRequest, capabilities: Capabilities) -> Body:
    request = with_media_after_results(request)
    system = [{"role": "system", "content": request.system}] if request.system else []
    body = present(
        model=request.model,
        messages=system + [_message(each, request) for each in request.messages],
        options=present(temperature=request.temperature, num_predict=request.max_tokens),
        stream=request.stream,
        truncate=False,  # or it drops the start of a long prompt, and answers all the same
        shift=False,  # or it drops the start once the reply has filled the context
    )
    if schema := request.output_schema:
        body["format"] = schema.json_schema
    elif request.json_object:
        body["format"] = "json"
    if request.tools and request.tool_choice != "none":  # it has no `tool_choice`
        body["tools"] = [*map(_tool, request.tools)]
    return body


def native_params(params: Mapping[str, Any]) -> Body:
    """`model_params` in Ollama's terms. They may be written as for OpenAI, or as for Ollama."""
    translated: Body = {}
    options: Body = {}
    for name, value in params.items():
        if name in _CAPS:
            options["num_predict"] = value
        elif name in _OPTIONS:
            options[name] = [value] if name == "stop" and isinstance(value, str) else value
        elif name in ("reasoning_effort", "reasoning"):
            effort = value.get("effort") if isinstance(value, Mapping) else value
            translated["think"] = False if effort == "none" else effort
        elif name == "response_format":
            form = value or {}
            schema = (form.get("json_schema") or {}).get("schema")
            translated["format"] = "json" if form.get("type") == "json_object" else schema
        else:
            translated[name] = value
    return translated | {"options": options | dict(params.get("options") or {})}


def _tool(tool: Schema) -> Body:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.json_schema}
    return {"type": "function", "function": function}


def _message(message: Message, request: ModelRequest) -> Body:
    body: Body = {"role": message.role, "content": message.text}
    if call := message.answers:
        return body | {"tool_name": call.name, "tool_call_id": call.id}
    for part in message.parts:
        if isinstance(part, str):
            continue
        if not isinstance(part, Image) or part.url:
            raise PromptError(
                f"Cannot send {part.name}: Ollama takes no documents, and no images by URL.",
                "send a document's text, and an image's path or bytes",
            )
        body.setdefault("images", []).append(part.base64)
    if message.tool_calls:
        body["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": arguments_object(call)}}
            for call in message.tool_calls
        ]
    return body | present(thinking=replayed(message, "ollama", request))


class OllamaDecoder(Decoder):
    protocol = "ollama"

    def __init__(self, request: ModelRequest, limits: Limits) -> None:
        super().__init__(request, limits)
        self._thoughts: list[str] = []
        self._reason = ""

    def feed(self, chunk: bytes) -> None:
        # Each line is an event. The shared decoder takes bare JSON, once a blank line follows it.
        super().feed(chunk.replace(b"\n", b"\n\n"))

    def read_event(self, data: bytes) -> None:
        event = decode(data)
        if event.get("error"):
            raise failure(event)
        message = event.get("message") or {}
        if thought := message.get("thinking"):
            self._thoughts.append(thought)
            self.other_bytes += len(thought)
        if text := message.get("content"):
            self.add_text(text)
        for call in message.get("tool_calls") or ():  # each comes whole
            function = call["function"]
            opened = self.open_call(function["name"], call.get("id"))
            self.add_arguments(opened, function.get("arguments") or {})
        if event.get("done"):
            self.identify(event.get("model"), None)
            read, written = event.get("prompt_eval_count"), event.get("eval_count")
            self.usage = Usage(int(read or 0), int(written or 0), unreported=read is None)
            self._reason, self.ended = str(event.get("done_reason") or "stop"), True

    def read_body(self, data: bytes) -> None:
        # A proxy may relabel a stream as one body, or lay one reply out over several lines.
        for event in data.splitlines() if b"}\n{" in data else [data]:
            self.read_event(event)
        if not self.ended:
            raise ValueError("it does not say that it is done")

    def finish(self) -> Finish | None:
        if not self.ended:
            return None
        if self._reason not in _FINISHES:
            raise unusable_turn(self._reason)
        return _FINISHES[self._reason]

    def replay(self) -> str:
        return "".join(self._thoughts)


WIRE = Wire(lambda request: "/chat", request_body, OllamaDecoder)
