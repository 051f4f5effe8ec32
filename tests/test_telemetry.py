import logging

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from dripstone import ModelRequest, ProviderError, Usage
from dripstone.run import traces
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
    assert {k: v for k, v in chat.attributes.items() if k.startswith("gen_ai.")} == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "gcp.gemini",
        "gen_ai.request.model": "m",
        "gen_ai.output.type": "json",
        "gen_ai.response.finish_reasons": ("tool_calls",),
        "gen_ai.response.model": "bench",
        "gen_ai.response.id": "reply_1",
        "gen_ai.usage.input_tokens": 5,
        "gen_ai.usage.output_tokens": 10,
    }
    assert (tool.attributes["gen_ai.tool.name"], run.attributes["gen_ai.usage.output_tokens"]) == (
        "look",
        30,
    )


@pytest.mark.parametrize("watched", [True, False])
def test_a_call_names_the_exact_model_and_the_reply(server, protocol, spans, watched):
    stream = server.agent(protocol, SECRET)("go")
    list(stream) if watched else stream.collect_sync()
    ids = {"chat": "chatcmpl-bench", "responses": "resp_1", "messages": "msg_1"}
    assert spans()[0].attributes["gen_ai.response.model"] == "bench"
    assert spans()[0].attributes["gen_ai.response.id"] == ids.get(protocol, "reply_1")


def test_a_call_has_its_host_and_the_parts_of_its_counts(spans):
    with traces.span("chat", "m") as traced:
        traced.request("openai", ModelRequest(model="m", messages=()), "127.0.0.1")
        traced.usage(Usage(9, 8, cache_read_tokens=4, cache_write_tokens=3, reasoning_tokens=2))
    assert dict(spans()[0].attributes).items() >= {
        ("server.address", "127.0.0.1"),
        ("gen_ai.usage.cache_read.input_tokens", 4),
        ("gen_ai.usage.cache_creation.input_tokens", 3),
        ("gen_ai.usage.reasoning.output_tokens", 2),
    }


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
