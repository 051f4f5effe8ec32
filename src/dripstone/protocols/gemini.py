"""Google's Gemini protocol."""

from urllib.parse import quote

from dripstone.attempts import Usage
from dripstone.errors import PromptError
from dripstone.limits import Limits
from dripstone.messages import Message, Part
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
    turns,
    with_media_after_results,
)

_MODES = {"auto": "AUTO", "required": "ANY", "none": "NONE"}
_BLOCKED = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "IMAGE_SAFETY")
_FINISHES: dict[str, Finish] = {
    "STOP": "stop",
    **dict.fromkeys(("MAX_TOKENS", "CONTINUATION"), "length"),
    **dict.fromkeys((*_BLOCKED, "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"), "refusal"),
    "MODEL_ARMOR": "refusal",  # Vertex's own filter
}
_WORTH_RETRYING = ("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL")
_NO_SIGNATURE = "skip_thought_signature_validator"  # for calls that another model made


def request_path(request: ModelRequest) -> str:
    model = quote(request.model.removeprefix("models/"), safe="")
    method = "streamGenerateContent?alt=sse" if request.stream else "generateContent"
    return f"/models/{model}:{method}"


def request_body(request: ModelRequest, capabilities: Capabilities) -> Body:
    request = with_media_after_results(request)
    # A result quotes its call's id only if Gemini gave one.
    given_ids = {
        part["functionCall"].get("id")
        for message in request.messages
        if message.tool_calls
        for part in replayed(message, "gemini", request) or ()
        if "functionCall" in part
    }
    schema = request.output_schema
    config = present(
        maxOutputTokens=request.max_tokens,
        temperature=request.temperature,
        responseMimeType="application/json" if schema or request.json_object else None,
        responseJsonSchema=schema.json_schema if schema else None,
    )
    blocks = (_parts(message, request, given_ids) for message in request.messages)
    # A turn that has anything else beside its function responses is a 400.
    contents = turns(request.messages, blocks, results_apart=True)
    body = present(
        contents=[{"role": "model" if own else "user", "parts": parts} for own, parts in contents],
        systemInstruction={"parts": [{"text": request.system}]} if request.system else None,
        generationConfig=config or None,
    )
    if request.tools:
        body["tools"] = [{"functionDeclarations": [*map(_tool, request.tools)]}]
        body["toolConfig"] = {"functionCallingConfig": {"mode": _MODES[request.tool_choice]}}
    return body


def _tool(tool: Schema) -> Body:
    description = tool.description or tool.name  # it is required
    return {"name": tool.name, "description": description, "parametersJsonSchema": tool.json_schema}


def _parts(message: Message, request: ModelRequest, given_ids: set[str]) -> list[Body]:
    if call := message.answers:
        response = {"error" if message.is_error else "output": message.text}
        call_id = call.id if call.id in given_ids else None
        return [{"functionResponse": present(id=call_id, name=call.name, response=response)}]
    return replayed(message, "gemini", request) or [
        *(_part(part) for part in message.parts if part),
        *(
            {
                "functionCall": {"name": call.name, "args": arguments_object(call)},
                "thoughtSignature": _NO_SIGNATURE,
            }
            for call in message.tool_calls
        ),
    ]


def _part(part: Part) -> Body:
    if isinstance(part, str):
        return {"text": part}
    if not part.url:
        return {"inlineData": {"mimeType": part.media_type, "data": part.base64}}
    if not part.media_type:
        raise PromptError(
            f"Gemini must be told the type of {part.name!r}. "
            'Pass it, as in Image(url, media_type="image/png").'
        )
    return {"fileData": {"mimeType": part.media_type, "fileUri": part.url}}


class GeminiDecoder(Decoder):
    protocol = "gemini"

    def __init__(self, request: ModelRequest, limits: Limits) -> None:
        super().__init__(request, limits)
        self._parts: list[Body | list[str]] = []  # a list is a run of plain text
        self._finish: str | None = None
        self._detail = ""

    def read_event(self, data: bytes) -> None:
        chunk = decode(data)
        if "error" in chunk:
            raise failure(chunk)
        usage = chunk.get("usageMetadata")
        if usage and "promptTokenCount" in usage:
            thoughts = int(usage.get("thoughtsTokenCount", 0))
            self.usage = Usage(
                int(usage["promptTokenCount"] + usage.get("toolUsePromptTokenCount", 0)),
                int(usage.get("candidatesTokenCount", 0)) + thoughts,
                cache_read_tokens=int(usage.get("cachedContentTokenCount", 0)),
                reasoning_tokens=thoughts,
            )
        if blocked := (chunk.get("promptFeedback") or {}).get("blockReason"):
            self._finish, self.refusal = "SAFETY", f"the prompt was blocked ({blocked})"
            self.identify(chunk.get("modelVersion"), chunk.get("responseId"))
        for candidate in chunk.get("candidates") or ():
            if candidate.get("index"):
                continue
            for part in (candidate.get("content") or {}).get("parts") or ():
                self._read_part(part)
            if reason := candidate.get("finishReason"):
                self._finish, self._detail = reason, candidate.get("finishMessage", "")
                self.identify(chunk.get("modelVersion"), chunk.get("responseId"))

    def read_body(self, data: bytes) -> None:
        self.read_event(data)
        if self._finish is None:
            raise ValueError("it has no finish reason")

    def _read_part(self, part: Body) -> None:
        text = part.get("text")
        if text is not None and len(part) == 1:
            if not self._parts or type(self._parts[-1]) is dict:
                self._parts.append([])
            self._parts[-1].append(text)  # type: ignore[union-attr]
        else:
            self._parts.append(part)  # a signature must go back on the part that it came with
        if call := part.get("functionCall"):
            self.add_arguments(self.open_call(call["name"], call.get("id")), call.get("args") or {})
        elif text is None or part.get("thought"):
            self.other_bytes += len(str(part))
        elif text:
            self.add_text(text)

    def finish(self) -> Finish | None:
        if self._finish is None:
            return None
        if self._finish not in _FINISHES:
            reason = f"{self._finish} {self._detail}".strip()
            raise unusable_turn(reason, retryable=self._finish in _WORTH_RETRYING)
        if _FINISHES[self._finish] == "refusal":
            self.refusal = self.refusal or self._detail or self._finish
        return _FINISHES[self._finish]

    def replay(self) -> list[Body]:
        parts = ({"text": "".join(p)} if isinstance(p, list) else p for p in self._parts)
        return [part for part in parts if part != {"text": ""}]


WIRE = Wire(request_path, request_body, GeminiDecoder)
