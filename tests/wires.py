"""What a server of each protocol sends for a given turn."""

import json
from dataclasses import dataclass

MODELS = {
    "chat": "openai-chat/m",
    "responses": "openai/m",
    "messages": "anthropic/m",
    "gemini": "google/m",
}


@dataclass
class Turn:
    text: tuple = ()
    calls: tuple = ()  # (name, fragments of the arguments)
    thought: str = ""
    ending: str = "stop"  # or "length" or "refusal"


def protocol_of(path):
    endings = {"completions": "chat", "responses": "responses", "messages": "messages"}
    return endings.get(path.partition("?")[0].rpartition("/")[2], "gemini")


def sse(payload, named=False):
    data = payload if isinstance(payload, str) else json.dumps(payload, ensure_ascii=False)
    name = f"event: {payload['type']}\n" if named else ""
    return f"{name}data: {data}\n\n".encode()


def events(protocol, turn):
    """The reply as server-sent events."""
    return [sse(each, protocol in ("responses", "messages")) for each in STREAMS[protocol](turn)]


def whole(protocol, turn):
    return json.dumps(BODIES[protocol](turn)).encode()


_CHAT = {"id": "chatcmpl-bench", "created": 1798761600, "model": "bench"}
_CHAT_USAGE = {"prompt_tokens": 5, "completion_tokens": 10, "total_tokens": 15}


def _chat_delta(delta, finish=None):
    choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}
    return _CHAT | {"object": "chat.completion.chunk", "choices": [choice], "usage": None}


def _chat_finish(turn):
    normal = "tool_calls" if turn.calls else "stop"
    return {"stop": normal, "length": "length", "refusal": "content_filter"}[turn.ending]


def _chat_stream(turn):
    yield _chat_delta({"role": "assistant", "content": ""})
    if turn.thought:
        yield _chat_delta({"reasoning_content": turn.thought})
    yield from (_chat_delta({"content": piece}) for piece in turn.text)
    for at, (name, pieces) in enumerate(turn.calls):
        opening = {"index": at, "id": f"call_{at}", "type": "function", "function": {"name": name}}
        yield _chat_delta({"tool_calls": [opening]})
        for piece in pieces:
            yield _chat_delta({"tool_calls": [{"index": at, "function": {"arguments": piece}}]})
    yield _chat_delta({}, _chat_finish(turn))
    yield _chat_delta({}) | {"choices": [], "usage": _CHAT_USAGE}
    yield "[DONE]"


def _chat_body(turn):
    calls = [
        {"id": f"call_{at}", "type": "function", "function": {"name": n, "arguments": "".join(a)}}
        for at, (n, a) in enumerate(turn.calls)
    ]
    message = {"role": "assistant", "content": "".join(turn.text)}
    message |= {"tool_calls": calls, "reasoning_content": turn.thought} if calls else {}
    choice = {"index": 0, "message": message, "finish_reason": _chat_finish(turn)}
    return _CHAT | {"object": "chat.completion", "choices": [choice], "usage": _CHAT_USAGE}


def _responses_items(turn):
    if turn.thought:
        yield {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}, ()
    if turn.text:
        part = {"type": "output_text", "text": "".join(turn.text), "annotations": []}
        message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
        yield message | {"content": [part]}, turn.text
    for at, (name, pieces) in enumerate(turn.calls):
        call = {"type": "function_call", "id": f"fc_{at}", "call_id": f"call_{at}", "name": name}
        yield call | {"arguments": "".join(pieces)}, pieces


def _responses_body(turn):
    reason = {"length": "max_output_tokens", "refusal": "content_filter"}.get(turn.ending)
    return {
        "id": "resp_1",
        "model": "bench",
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "output": [item for item, _ in _responses_items(turn)],
        "usage": {"input_tokens": 5, "output_tokens": 10},
    }


def _responses_stream(turn):
    yield {"type": "response.created", "response": {"status": "in_progress"}}
    for item, pieces in _responses_items(turn):
        unfinished = ("content", "arguments", "encrypted_content")
        opening = {key: value for key, value in item.items() if key not in unfinished}
        yield {"type": "response.output_item.added", "item": opening}
        if item["type"] == "reasoning":
            yield {"type": "response.reasoning_summary_text.delta", "delta": turn.thought}
        kind = "output_text" if item["type"] == "message" else "function_call_arguments"
        for piece in pieces:
            yield {"type": f"response.{kind}.delta", "item_id": item["id"], "delta": piece}
        yield {"type": "response.output_item.done", "item": item}
    body = _responses_body(turn)
    yield {"type": f"response.{body['status']}", "response": body}


_MESSAGE = {"id": "msg_1", "model": "bench"}


def _messages_stop(turn):
    normal = "tool_use" if turn.calls else "end_turn"
    return {"stop": normal, "length": "max_tokens", "refusal": "refusal"}[turn.ending]


def _messages_stream(turn):
    usage = {"input_tokens": 5, "output_tokens": 1}
    yield {"type": "message_start", "message": _MESSAGE | {"usage": usage}}
    blocks = []
    if turn.thought:
        thought = {"type": "thinking_delta", "thinking": turn.thought}
        signature = {"type": "signature_delta", "signature": "sealed"}
        blocks.append(({"type": "thinking", "thinking": ""}, [thought, signature]))
    if turn.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in turn.text]
        blocks.append(({"type": "text", "text": ""}, deltas))
    for at, (name, pieces) in enumerate(turn.calls):
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        blocks.append(({"type": "tool_use", "id": f"call_{at}", "name": name, "input": {}}, deltas))
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": _messages_stop(turn)}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 10}}
    yield {"type": "message_stop"}


def _messages_body(turn):
    thought = {"type": "thinking", "thinking": turn.thought, "signature": "sealed"}
    content = [thought] if turn.thought else []
    content += [{"type": "text", "text": "".join(turn.text)}] if turn.text else []
    content += [
        {"type": "tool_use", "id": f"call_{at}", "name": name, "input": json.loads("".join(pieces))}
        for at, (name, pieces) in enumerate(turn.calls)
    ]
    usage = {"input_tokens": 5, "output_tokens": 10}
    return _MESSAGE | {"content": content, "stop_reason": _messages_stop(turn), "usage": usage}


def _gemini_parts(turn):
    parts = [{"text": turn.thought, "thought": True}] if turn.thought else []
    parts += [{"text": piece} for piece in turn.text]
    for name, pieces in turn.calls:
        call = {"functionCall": {"name": name, "args": json.loads("".join(pieces))}}
        parts.append(call | ({"thoughtSignature": "sealed00"} if turn.thought else {}))
    return parts


def _gemini_body(turn, parts=None):
    reason = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}[turn.ending]
    content = {"role": "model", "parts": _gemini_parts(turn) if parts is None else parts}
    usage = {"promptTokenCount": 5, "candidatesTokenCount": 10}
    return {
        "candidates": [{"content": content, "finishReason": reason}],
        "usageMetadata": usage,
        "modelVersion": "bench",
        "responseId": "reply_1",
    }


def _gemini_stream(turn):
    for part in _gemini_parts(turn):
        yield {"candidates": [{"content": {"role": "model", "parts": [part]}}]}
    yield _gemini_body(turn, [{"text": ""}])


STREAMS = {
    "chat": _chat_stream,
    "responses": _responses_stream,
    "messages": _messages_stream,
    "gemini": _gemini_stream,
}
BODIES = {
    "chat": _chat_body,
    "responses": _responses_body,
    "messages": _messages_body,
    "gemini": _gemini_body,
}
