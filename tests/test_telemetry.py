import logging

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from dripstone import ProviderError
from dripstone.run.traces import CAPTURE_VARIABLE
from tests.server import error
from tests.wires import Turn

SECRET = {"name": "SECRET", "age": 36}


@pytest.fixture
def spans(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return exporter.get_finished_spans


def converse(server):
    def look(name: str):
        return name

    replies = Turn(calls=[("look", ['{"name": "SECRET"}'])]), SECRET | {"age": "SECRET"}, SECRET
    agent = server.agent("gemini", *replies, name="people", tools=[look], system_prompt="SECRET")
    agent("SECRET").collect_sync()


def test_the_run_each_call_and_each_tool_have_spans_under_the_callers(server, spans):
    with trace.get_tracer("app").start_as_current_span("app"):
        converse(server)
    chat, tool, _, _, run, app = spans()
    assert [span.name for span in spans()] == [
        *("chat m", "execute_tool look", "chat m", "chat m", "invoke_agent people", "app")
    ]
    assert (chat.parent, tool.parent, run.parent) == (run.context, run.context, app.context)
    assert dict(chat.attributes) == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "gcp.gemini",
        "gen_ai.request.model": "m",
        "gen_ai.output.type": "json",
        "gen_ai.response.finish_reasons": ("tool_calls",),
        "gen_ai.usage.input_tokens": 5,
        "gen_ai.usage.output_tokens": 10,
    }
    assert (tool.attributes["gen_ai.tool.name"], run.attributes["gen_ai.usage.output_tokens"]) == (
        "look",
        30,
    )


def test_neither_spans_nor_logs_hold_content(server, spans, caplog):
    caplog.set_level(logging.DEBUG, "dripstone")
    converse(server)
    with pytest.raises(ProviderError):
        server.agent("chat", error(400, {"error": "SECRET"}))("SECRET").collect_sync()
    assert spans()[-1].attributes["error.type"] == "ProviderError"
    assert "Asking again for 1 values" in caplog.text
    assert "SECRET" not in caplog.text + "".join(span.to_json() for span in spans())


def test_content_is_recorded_when_asked_for(server, spans, monkeypatch):
    monkeypatch.setenv(CAPTURE_VARIABLE, "true")
    converse(server)
    recorded = {
        key for span in spans() for key, value in span.attributes.items() if "SECRET" in str(value)
    }
    assert recorded == {
        f"gen_ai.{name}"
        for name in (
            "input.messages",
            "output.messages",
            "system_instructions",
            "tool.call.arguments",
            "tool.call.result",
        )
    }
