"""OpenTelemetry spans under the GenAI conventions, and the logger.

Neither holds a prompt or an output unless asked. That rules out error messages too, which may
quote them. A program that has not imported OpenTelemetry pays for one dictionary lookup.
"""

import json
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from dripstone.attempts import ToolCall, Usage
from dripstone.messages import Message
from dripstone.model import ModelRequest, ModelResponse

log = logging.getLogger("dripstone")
log.addHandler(logging.NullHandler())

CAPTURE_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_PROVIDER_NAMES = {
    "openai-chat": "openai",
    "azure": "azure.ai.openai",
    "azure-chat": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "vertex": "gcp.vertex_ai",
    "google": "gcp.gemini",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}


class Traced:
    """A span, or with no span a stand-in that does nothing."""

    def __init__(self, span: Any = None) -> None:
        self._span = span
        wish = os.environ.get(CAPTURE_VARIABLE, "").lower() if span else ""
        self._captures = wish in ("true", "span_only", "span_and_event")

    def agent(self, name: str | None, vendor: str, model: str) -> None:
        if self._span:
            provider = _PROVIDER_NAMES.get(vendor, vendor)
            self._set({"agent.name": name, "provider.name": provider, "request.model": model})

    def request(self, vendor: str, request: ModelRequest, host: str | None = None) -> None:
        if self._span:
            self.agent(None, vendor, request.model)
            typed = request.output_schema or request.output_tool or request.json_object
            self._set(
                {"request.max_tokens": request.max_tokens, "output.type": "json" if typed else None}
            )
            self._set({"request.temperature": request.temperature})
            if host:
                self._span.set_attribute("server.address", host)
        if self._captures:
            self.content("gen_ai.input.messages", _as_json(request.messages))
            if request.system:
                system = [{"type": "text", "content": request.system}]
                self.content("gen_ai.system_instructions", json.dumps(system))

    def response(self, response: ModelResponse, text: str) -> None:
        if self._span:
            self._set({"response.finish_reasons": [response.finish]})
            self._set({"response.model": response.model, "response.id": response.id})
        if self._captures:
            message = Message("assistant", text, response.tool_calls)
            self.content(
                "gen_ai.output.messages", _as_json([message], finish_reason=response.finish)
            )

    def usage(self, usage: Usage) -> None:
        if self._span and (usage.total or not usage.unreported):
            self._set(
                {
                    "usage.input_tokens": usage.input_tokens,
                    "usage.output_tokens": usage.output_tokens,
                    "usage.cache_read.input_tokens": usage.cache_read_tokens or None,
                    "usage.cache_creation.input_tokens": usage.cache_write_tokens or None,
                    "usage.reasoning.output_tokens": usage.reasoning_tokens or None,
                }
            )

    def tool(self, call: ToolCall) -> None:
        if self._span:
            self._set({"tool.name": call.name, "tool.call.id": call.id, "tool.type": "function"})
            self.content("gen_ai.tool.call.arguments", call.arguments)

    def content(self, attribute: str, text: str) -> None:
        if self._captures:
            self._span.set_attribute(attribute, text)

    def _set(self, attributes: dict[str, Any]) -> None:
        self._span.set_attributes(
            {f"gen_ai.{k}": v for k, v in attributes.items() if v is not None}
        )


_UNTRACED = nullcontext(Traced())


def span(operation: str, subject: str | None) -> AbstractContextManager[Traced]:
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None or isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return _UNTRACED
    return _span(trace, operation, subject)


@contextmanager
def _span(trace: Any, operation: str, subject: str | None) -> Iterator[Traced]:
    with trace.get_tracer("dripstone").start_as_current_span(
        f"{operation} {subject}" if subject else operation,
        kind=trace.SpanKind.CLIENT if operation == "chat" else trace.SpanKind.INTERNAL,
        attributes={"gen_ai.operation.name": operation},
        record_exception=False,
        set_status_on_exception=False,
    ) as opened:
        try:
            yield Traced(opened)
        except BaseException as error:
            opened.set_attribute("error.type", type(error).__name__)
            opened.set_status(trace.StatusCode.ERROR)
            raise


def _as_json(messages: Sequence[Message], **extra: str) -> str:
    def parts(message: Message) -> list[dict[str, str]]:
        if message.answers:
            return [
                {"type": "tool_call_response", "id": message.answers.id, "response": message.text}
            ]
        return [{"type": "text", "content": message.text}] + [
            {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}
            for call in message.tool_calls
        ]

    return json.dumps([{"role": each.role, "parts": parts(each), **extra} for each in messages])
