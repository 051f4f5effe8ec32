"""A stand-in for Ollama that cuts, shifts and reloads as the real one does. A word is a token."""

import json
import time

from tests import wires
from tests.server import Raw, Request, Server, error


class OllamaServer(Server):
    def __init__(self):
        super().__init__()
        self.version, self.longest, self.memory = "0.24.0", 131_072, 10**9
        self.abilities, self.parameters = ["completion", "tools", "vision"], ""
        self.tokens_per_word, self.reply_tokens = 1, 10
        self.relayed = False  # whether it is behind a gateway that passes on only /v1
        self.loads, self.look_ups = [], []
        self.cut = False  # whether any answer was about a prompt that had been cut

    async def _read(self, reader):
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
        body = await reader.readexactly(int(headers.get("content-length", 0)))
        return Request(first.split()[1], headers, json.loads(body or "{}"), time.monotonic())

    def _reply_to(self, request):
        if request.path.startswith("/v1/"):
            return self._imitate_openai(request)
        if request.path == "/api/chat" and not self.relayed:
            return self._chat(request)
        self.look_ups.append(request.path)
        info = {"general.architecture": "llama", "llama.context_length": self.longest}
        shown = {"model_info": info, "capabilities": self.abilities, "parameters": self.parameters}
        known = {"/api/version": {"version": self.version}, "/api/show": shown}
        if self.relayed or request.path not in known:
            return error(404)
        return error(200, known[request.path])

    def _imitate_openai(self, request):
        reply = super()._reply_to(request)
        mark = b'"model": "bench", "system_fingerprint": "fp_ollama"'
        reply.steps = [step.replace(b'"model": "bench"', mark) for step in reply.steps]
        return reply

    def _chat(self, request):
        body, turn = request.body, self.replies[min(len(self.requests), len(self.replies) - 1)]
        self.requests.append(request)
        if isinstance(turn, Raw):
            return turn
        size = min(body["options"].get("num_ctx", 4096), self.longest)
        if size > self.memory:
            return error(500, {"error": "model requires more system memory (9 GiB) than is free"})
        if self.loads[-1:] != [size]:
            self.loads.append(size)
        read = sum(len(each["content"].split()) for each in body["messages"]) * self.tokens_per_word
        obeys = int(self.version.split(".")[1]) >= 13
        if read > size:
            if obeys and body.get("truncate") is False:
                return error(400, {"error": "the input length exceeds the context length"})
            read, self.cut = size, True
        turn = turn if isinstance(turn, wires.Turn) else wires.Turn(json.dumps(turn))
        end = {"done": True, "done_reason": turn.ending, "prompt_eval_count": read}
        return _as_reply(turn, end | {"eval_count": self.reply_tokens}, body.get("stream", True))


def _as_reply(turn, end, streamed):
    calls = [{"function": {"name": n, "arguments": json.loads("".join(a))}} for n, a in turn.calls]
    if not streamed:
        message = {"content": "".join(turn.text), "thinking": turn.thought, "tool_calls": calls}
        return error(200, {"message": message} | end, content_type="application/json")
    messages = [{"thinking": turn.thought}, *({"content": piece} for piece in turn.text)]
    lines = [{"message": each, "done": False} for each in [*messages, {"tool_calls": calls}]]
    return ndjson(*lines, {"message": {"content": ""}} | end)


def ndjson(*lines):
    steps = [json.dumps(line).encode() + b"\n" for line in lines]
    return Raw(steps, 200, {"content-type": "application/x-ndjson"})
