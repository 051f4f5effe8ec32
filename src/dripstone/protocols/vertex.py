"""Vertex AI, which serves the Gemini and Messages protocols at paths of its own."""

from dataclasses import replace
from urllib.parse import quote

from dripstone.model import Capabilities, ModelRequest
from dripstone.protocols import anthropic, gemini
from dripstone.protocols.wire import Body


def _gemini_path(request: ModelRequest) -> str:
    return f"/publishers/google{gemini.WIRE.path(request)}"


def _claude_path(request: ModelRequest) -> str:
    # The path must agree with the body, which also asks for a stream when the reply may be long.
    settings = replace(request, messages=(), stable_messages=0)
    streams = anthropic.WIRE.body(settings, Capabilities()).get("stream")
    method = "streamRawPredict" if request.params.get("stream", streams) else "rawPredict"
    return f"/publishers/anthropic/models/{quote(request.model, safe='@')}:{method}"


def _claude_body(request: ModelRequest, capabilities: Capabilities) -> Body:
    body = anthropic.WIRE.body(request, capabilities)
    del body["model"]  # the path names it
    return {"anthropic_version": "vertex-2023-10-16", **body}


GEMINI = replace(gemini.WIRE, path=_gemini_path)
CLAUDE = replace(anthropic.WIRE, path=_claude_path, body=_claude_body)
