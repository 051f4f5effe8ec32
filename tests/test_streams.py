"""Promise 8, through the async and the blocking interface."""

import asyncio
import gc
import itertools
import json
import threading

import pytest

from dripstone import (
    Agent,
    Capabilities,
    Complete,
    ConfigurationError,
    DeadlineError,
    Delta,
    Limits,
    RunCancelledError,
)
from dripstone.testing import Stall, call, fragments
from tests import wires
from tests.server import HANG, Raw
from tests.support import ADA, GRACE, Person, drain, held, outline, scripted

BEGUN = Raw([*wires.events("chat", wires.Turn(['{"name": "A']))[:2], HANG])


class Endless:
    capabilities = Capabilities()
    emitted = 0

    async def complete(self, request, context):
        await context.emit('{"name": "')
        for self.emitted in itertools.count(1):
            await context.emit("a")


def others():
    return asyncio.all_tasks() - {asyncio.current_task()}


async def until_a_preview(stream):
    while not isinstance(await anext(stream), Delta):
        pass


async def test_nothing_happens_until_the_stream_is_read():
    agent = scripted(ADA)
    async with agent("go") as stream:
        await asyncio.sleep(0.01)
    with pytest.raises(RunCancelledError):
        await stream.collect()
    assert agent.provider.requests == []


@pytest.mark.parametrize("read", [0, 2, 100])
async def test_collect_works_after_any_number_of_events(read):
    agent = scripted(ADA, ADA, limits=Limits(max_queue=1))
    stream, blocking = agent("go"), agent("go")
    for _ in range(read):
        await anext(stream, None)
    list(itertools.islice(blocking, read))
    assert (await stream.collect()).output == blocking.collect_sync().output == Person(**ADA)
    assert await stream.collect() is await stream.collect()
    assert [request.stream for request in agent.provider.requests] == [read > 0] * 2


async def test_an_item_is_delivered_before_the_next_fragment_arrives():
    async with scripted(['{"items": [', json.dumps(ADA), Stall()]).stream_iterable("go") as stream:
        assert outline([await anext(stream), await anext(stream)]) == ["started 1", "item 0"]


async def test_a_slow_consumer_slows_the_read_and_that_is_no_stall():
    provider, limits = Endless(), Limits(max_queue=5, stall_timeout=0.02)
    async with Agent("m", provider=provider, output_model=Person, limits=limits)("go") as stream:
        await until_a_preview(stream)
        await asyncio.sleep(0.1)
        assert provider.emitted <= 6
        for _ in range(50):
            await anext(stream)


async def test_the_deadline_is_delivered_ahead_of_a_full_queue():
    stream = Agent("m", provider=Endless(), output_model=Person)("go", timeout=0.05)
    await anext(stream)
    await asyncio.sleep(0.2)
    assert not others()
    with pytest.raises(DeadlineError, match=r"0\.05 seconds. Raise timeout") as caught:
        await anext(stream)
    assert caught.value.attempts[0].text.startswith('{"name": "aaa')
    assert caught.value.usage.unreported


async def test_the_deadline_reaches_a_provider_that_never_waits():
    with pytest.raises(DeadlineError):
        await Agent("m", provider=Endless(), output_model=Person)("go", timeout=0.05).collect()


@pytest.mark.parametrize("how", ["cancel", "thread", "with", "drop", "waiting", "busy", "deadline"])
async def test_every_way_of_stopping_closes_the_connection_and_leaves_no_task(server, how):
    stream = server.agent("chat", BEGUN)("go", timeout=0.5 if how == "deadline" else None)
    if how in ("waiting", "busy"):
        reading = asyncio.Event()

        async def consume(stream):
            await until_a_preview(stream)
            reading.set()
            await (anext(stream) if how == "waiting" else asyncio.Event().wait())

        consumer = asyncio.create_task(consume(stream))
        await reading.wait()
        consumer.cancel()
    else:
        await until_a_preview(stream)
    if how == "cancel":
        stream.cancel()
    elif how == "thread":
        threading.Thread(target=stream.cancel).start()
    elif how == "with":
        async with stream:
            pass
        assert not others()
    elif how == "drop":
        del stream
    await server.idle()
    assert not others()
    if how != "drop":
        with pytest.raises(DeadlineError if how == "deadline" else RunCancelledError):
            await anext(stream)


@pytest.mark.parametrize("how", ["cancel", "with", "drop"])
def test_a_blocking_stream_stops_in_the_same_ways(server, how):
    stream = server.agent("chat", BEGUN)("go")
    assert outline([next(stream), next(stream)]) == ["started 1", "previews"]
    if how == "cancel":
        threading.Timer(0.01, stream.cancel).start()
        with pytest.raises(RunCancelledError):
            next(stream)
    elif how == "with":
        with stream:
            pass
    else:
        del stream
        gc.collect()
    asyncio.run(server.idle())


async def test_both_interfaces_give_the_same_events():
    def agent():
        replies = {"items": [ADA, {"name": "Grace", "age": 4}]}, {"items.1.age": 40}
        return scripted(*replies, limits=Limits(max_queue=2))

    events, _ = await drain(agent().stream_iterable("go"))
    assert list(agent().stream_iterable("go")) == events
    assert held(events) == [Person(**ADA), Person(**GRACE)]


async def test_cancelling_after_the_end_keeps_the_result():
    async with scripted(ADA)("go") as stream:
        events, _ = await drain(stream)
    stream.cancel()
    assert isinstance(events[-1], Complete)
    assert await stream.collect() is events[-1].result


async def test_a_blocking_read_that_would_deadlock_is_refused():
    stream = scripted([*fragments(ADA), Stall()])("go")
    await anext(stream)
    with pytest.raises(ConfigurationError, match="await"):
        stream.collect_sync()


@pytest.mark.parametrize("kind", ["tool", "check"])
@pytest.mark.parametrize("style", ["plain", "async", "stubborn"])
async def test_the_deadline_ends_a_run_whose_function_hangs(kind, style):
    release = threading.Event()

    def plain(value=None):
        release.wait()

    async def waiting(value=None):
        while not release.is_set():
            try:
                await asyncio.sleep(0.01)
            except asyncio.CancelledError:
                if style != "stubborn":
                    raise

    function = plain if style == "plain" else waiting
    reply = call(function.__name__) if kind == "tool" else ADA
    agent = scripted(reply, ADA, **{f"{kind}s": [function]})
    with pytest.raises(DeadlineError):
        await agent("go", timeout=0.05).collect()
    release.set()
    await asyncio.gather(*others(), return_exceptions=True)
    assert len(agent.provider.requests) == 1


async def test_min_interval_merges_previews_and_sends_the_last_when_the_model_pauses():
    text = json.dumps({"name": "Ada" * 50, "age": 36})
    stream = scripted([*text[:-20], Stall()])("go", min_interval=0.05)
    async with stream:
        events = [await anext(stream) for _ in range(3)]
    assert held(events) == {"name": text[10:-20]}

    events, _ = await drain(scripted(list(text))("go", min_interval=600))
    assert len(events) == 4
    assert held(events) == json.loads(text)


async def test_a_consumer_that_changes_a_preview_cannot_change_the_result():
    async for event in scripted(
        fragments([ADA, GRACE]), output_model=list[Person], limits=Limits(max_queue=1)
    )("go"):
        if isinstance(event, Delta) and event.value.is_done(0):
            event.value.value[0]["name"] = "Changed"
    assert event.result.output == [Person(**ADA), Person(**GRACE)]
