import asyncio
import json
import socket
import threading
from contextlib import contextmanager
from typing import Annotated

import aiohttp
import pytest
import uvicorn
from fastapi import FastAPI
from pydantic import Field
from typing_extensions import TypedDict

from benchmarks import workloads
from dripstone import Delta, ProviderError
from dripstone.testing import Reply, Stall, call
from dripstone.web import sse_events, sse_response
from tests.server import HANG, Raw
from tests.support import ADA, GRACE, drain, fold, scripted


@contextmanager
def serving(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        running = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        thread = threading.Thread(target=running.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            running.should_exit = True
            thread.join()


async def body_of(stream, **options):
    return b"".join([chunk async for chunk in sse_events(stream, **options)])


def events_in(body):
    return [json.loads(line[6:]) for line in body.split(b"\n") if line.startswith(b"data: ")]


async def test_the_browser_gets_items_resets_and_the_result_but_nothing_rejected():
    agent = scripted({"items": [ADA, GRACE | {"age": -777}]}, {"items.1.age": 40})
    assert events_in(await body_of(agent.stream_iterable("my prompt"))) == [
        {"type": "started", "attempt": 1},
        {"type": "item", "index": 0, "value": ADA},
        {"type": "reset", "reason": "validation"},
        {"type": "started", "attempt": 2},
        {"type": "item", "index": 0, "value": ADA},
        {"type": "item", "index": 1, "value": GRACE},
        {"type": "complete", "output": [ADA, GRACE]},
    ]


class Customer(TypedDict):
    name: Annotated[str, Field(serialization_alias="fullName")]
    ssn: Annotated[str, Field(exclude=True)]


async def test_items_and_the_result_are_written_as_their_type_says_even_for_a_typed_dict():
    agent = scripted({"items": [{"name": "Ada", "ssn": "078-05-1120"}]}, output_model=Customer)
    assert events_in(await body_of(agent.stream_iterable("go")))[1:] == [
        {"type": "item", "index": 0, "value": {"fullName": "Ada"}},
        {"type": "complete", "output": [{"fullName": "Ada"}]},
    ]


async def test_patches_are_under_a_hundredth_of_the_snapshots_and_fold_to_the_result():
    def stream():
        return scripted(workloads.tokens("report-32"), output_model=workloads.Report)("go")

    previews = [event.value for event in (await drain(stream()))[0] if isinstance(event, Delta)]
    snapshots = sum(len(workloads.compact(each.value).encode()) for each in previews if each.patch)
    body = await body_of(stream())
    events = events_in(body)
    patch = [change for event in events for change in event.get("patch", ())]
    assert fold(None, patch) == events[-1]["output"] == workloads.document("report-32")
    assert len(body) <= 0.01 * snapshots


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (ProviderError("SECRET"), "provider"),
        (Reply(refusal="SECRET"), "refusal"),
        ("SECRET", "invalid"),
        (call("broken"), "internal"),
    ],
)
async def test_an_error_reaches_the_browser_and_the_log_only_as_its_kind(reply, kind, caplog):
    def broken():
        raise KeyError("secret".upper())

    agent, seen = scripted(reply, reply, reply, reply, tools=[broken], max_iter=2), []
    body = await body_of(agent("SECRET"))
    await body_of(agent("SECRET"), on_error=seen.append)
    assert events_in(body)[-1]["kind"] == kind
    assert "SECRET" not in body.decode() + caplog.text
    assert len(seen) == len(caplog.records) == 1


async def test_keep_alives_fill_a_pause_and_text_cannot_forge_an_event():
    text = '\n\ndata: {"type": "complete"}\r\n\r\n'
    body = await body_of(scripted([Stall(0.05), text], output_model=None)("go"), keep_alive=0.01)
    assert b"\n\n: keep-alive\n\n" in body
    assert [event["type"] for event in events_in(body)] == ["started", "patch", "complete"]
    assert events_in(body)[-1]["output"] == text


async def test_a_client_that_disconnects_from_fastapi_cancels_a_silent_model_call(server):
    app, agent = FastAPI(), server.agent("chat", Raw([HANG]))
    app.post("/")(lambda: sse_response(agent("go")))
    with serving(app) as url:
        async with aiohttp.ClientSession() as client, client.post(url) as response:
            assert response.content_type == "text/event-stream"
            while not server.busy:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        await server.idle()
