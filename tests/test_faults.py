"""Faults on the wire, on all four protocols. A run ends with the right value or the right error."""

import asyncio
import itertools
import json
import random
import threading
import zlib

import pytest

from dripstone import (
    DeadlineError,
    LimitError,
    Limits,
    ProviderError,
    RunCancelledError,
    Usage,
)
from dripstone.providers import sessions
from dripstone.testing import fragments
from tests import wires
from tests.server import CLOSE, HANG, RESET, Raw, error
from tests.support import ADA, GRACE, Person, drain, held
from tests.wires import Turn

pytestmark = pytest.mark.usefixtures("quick_retries")

ZOE = {"name": "Zoë 東", "age": 36}
ANSWER = Turn(fragments(ZOE, 12))
JSON = {"content-type": "application/json"}
IN_STREAM = {
    "chat": {"error": {"message": "It broke", "type": "server_error"}},
    "responses": {"type": "error", "code": "server_error", "message": "It broke"},
    "messages": {"type": "error", "error": {"type": "overloaded_error", "message": "It broke"}},
    "gemini": {"error": {"code": 503, "message": "It broke", "status": "UNAVAILABLE"}},
}


@pytest.fixture(autouse=True)
async def nothing_is_left(server):
    threads = set(threading.enumerate())
    yield
    await server.idle()
    assert asyncio.all_tasks() == {asyncio.current_task()}
    for thread in set(threading.enumerate()) - threads:
        thread.join(5)
        assert not thread.is_alive()
    assert not (await sessions.session()).connector._acquired


def on_the_wire(protocol, framing):
    if framing == "whole":
        body = wires.whole(protocol, ANSWER)
        head = f"content-type: application/json\r\ncontent-length: {len(body)}"
    else:
        events = wires.events(protocol, ANSWER)
        head, body = "content-type: text/event-stream\r\nconnection: close", b"".join(events)
    if framing == "chunked":
        head = "content-type: text/event-stream\r\ntransfer-encoding: chunked"
        body = b"".join(b"%x\r\n%s\r\n" % (len(each), each) for each in [*events, b""])
    return f"HTTP/1.1 200 OK\r\n{head}\r\n\r\n".encode() + body


@pytest.mark.parametrize("framing", ["chunked", "until close", "whole"])
@pytest.mark.parametrize("ending", [CLOSE, RESET])
async def test_a_cut_at_every_byte_is_retried_to_the_right_value(server, protocol, framing, ending):
    data, agent = on_the_wire(protocol, framing), server.agent(protocol)
    for offset in range(len(data)):
        server.play(Raw([data[:offset], ending], None), ANSWER)
        events, raised = await drain(agent("go", timeout=30))
        assert raised is None, offset
        assert events[-1].result.output == Person(**ZOE)
        assert held(events) == ZOE


async def test_a_byte_at_a_time_gives_the_same_result(server, protocol):
    body = b"".join(wires.events(protocol, ANSWER))
    result = await server.agent(protocol, Raw(bytes([byte]) for byte in body))("go").collect()
    assert (result.output, result.usage) == (Person(**ZOE), Usage(5, 10))


@pytest.mark.parametrize("pings", [False, True])
async def test_a_stall_after_any_event_ends(server, protocol, pings):
    events = wires.events(protocol, ANSWER)
    agent = server.agent(protocol, limits=Limits(stall_timeout=0.03, first_output_timeout=0.03))
    for count in range(len(events)):
        silence = [b": ping\n\n", 0.005] * 10_000 if pings else [HANG]
        server.play(Raw([*events[:count], *silence]))
        assert type((await drain(agent("go")))[1]) is DeadlineError


async def test_an_error_inside_a_200_is_never_a_value(server, protocol):
    events, agent = (
        wires.events(protocol, ANSWER),
        server.agent(protocol, limits=Limits(max_retries=1)),
    )
    for count in range(len(events)):
        reply = Raw([*events[:count], wires.sse(IN_STREAM[protocol]), *events[count:]])
        server.play(reply)
        with pytest.raises(ProviderError, match="It broke"):
            await agent("go").collect()
        server.play(reply, ANSWER)
        assert held((await drain(agent("go")))[0]) == ZOE


@pytest.mark.parametrize("status", [200, 403, 502])
async def test_an_html_page_is_an_error_that_quotes_it(server, protocol, status):
    page = Raw([b"<html><h1>Bad Gateway</h1></html>"], status, {"content-type": "text/html"})
    with pytest.raises(ProviderError, match="Bad Gateway"):
        await server.agent(protocol, page)("go").collect()


@pytest.mark.parametrize("damage", [b'{"a', b"[1]", b"null", b'"text"', "invalid UTF-8"])
async def test_a_malformed_event_is_an_error_and_is_never_skipped(server, protocol, damage):
    events = wires.events(protocol, ANSWER)
    at = next(at for at, event in enumerate(events) if b"Zo" in event)
    events[at] = (
        b"data: %s\n\n" % damage
        if isinstance(damage, bytes)
        else events[at].replace(b"Zo", b"Z\xff")
    )
    with pytest.raises(ProviderError, match="protocol"):
        await server.agent(protocol, Raw(events))("go").collect()


def scramble(value, rng):
    """The same JSON with some member of another type, or missing."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.15:
        return rng.choice([None, 7, [], {}, [None], {"type": 1}, True])
    step = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value = value.copy()
    value[step] = scramble(value[step], rng)
    if rng.random() < 0.1:
        del value[step]
    return value


async def test_events_of_the_wrong_shape_raise_only_our_errors(server, protocol):
    def look():
        return "ok"

    agent = server.agent(protocol, tools=[look], limits=Limits(max_retries=0))
    for seed in range(400):
        rng = random.Random(seed)
        turn = rng.choice([ANSWER, Turn(["Hm."], [("look", ["{", "}"])], "Think")])
        payloads = list(wires.STREAMS[protocol](turn))
        at = rng.randrange(len(payloads))
        payloads[at] = scramble(payloads[at], rng)
        whole = json.dumps(scramble(wires.BODIES[protocol](turn), rng)).encode()
        server.play(
            Raw([*map(wires.sse, payloads)]) if seed % 2 else Raw([whole], 200, JSON), ANSWER
        )
        events, raised = await drain(agent("go", timeout=30))
        assert raised or events[-1].result.output.age == 36, seed


async def test_a_storm_of_429_and_5xx_ends_in_the_value_or_the_last_error(server, protocol):
    agent = server.agent(protocol)
    for seed in range(30):
        rng = random.Random(seed)
        storm = [
            error(rng.choice([500, 502, 503, 529] if seed % 2 else [429])) for _ in range(seed % 7)
        ]
        server.play(*storm, ANSWER)
        events, raised = await drain(agent("go"))
        assert raised.status == storm[3].status if len(storm) > 3 else held(events) == ZOE


@pytest.mark.parametrize("how", ["stream", "task"])
async def test_cancelling_at_every_step_of_a_long_run(server, protocol, how):
    def look():
        return "ok"

    async def check(person):
        await asyncio.sleep(0)

    replies = (
        error(503),
        Turn(calls=[("look", ["{}"])]),
        {"items": [ADA, GRACE | {"age": 1}]},
        {"items.1.age": 40},
    )
    agent = server.agent(protocol, tools=[look], checks=[check], limits=Limits(max_queue=2))
    loop = asyncio.get_running_loop()
    call_soon = loop.call_soon
    for steps in itertools.count():
        server.play(*replies)
        stream = agent.stream_iterable("go")
        consumer = asyncio.create_task(drain(stream))
        countdown = itertools.count(steps, -1)

        def counted(
            *arguments,
            cancel=(consumer if how == "task" else stream).cancel,
            left=countdown,
            **options,
        ):
            handle = call_soon(*arguments, **options)
            if next(left) == 0:
                call_soon(cancel)
            return handle

        loop.call_soon = counted  # everything that an await resumes goes through it
        await asyncio.wait([consumer])
        del loop.call_soon
        async with stream:
            pass
        assert asyncio.all_tasks() == {asyncio.current_task()}
        await server.idle()
        if not consumer.cancelled():
            events, raised = consumer.result()
            if raised is None:
                break
            assert type(raised) is RunCancelledError
        await asyncio.sleep(0.002)  # a request that was on its way must not take the next reply
    assert steps > 15
    assert held(events) == [Person(**ADA), Person(**GRACE)]


@pytest.mark.parametrize("culprit", ["validator", "check", "consumer"])
@pytest.mark.parametrize(
    "raised", [ConnectionResetError("mine"), ProviderError("mine", retryable=True)]
)
async def test_the_users_own_exception_is_not_taken_for_the_providers(
    server, protocol, culprit, raised
):
    def fail(by):
        if by == culprit:
            raise raised

    class Checked(Person):
        def model_post_init(self, context):
            fail("validator")

    begun = wires.events(protocol, Turn(['{"items": [', json.dumps(ADA), "]}"]))
    reply = Raw([*itertools.takewhile(lambda event: b']}"' not in event, begun), HANG])
    agent = server.agent(protocol, reply, output_model=Checked, checks=[lambda _: fail("check")])
    with pytest.raises(type(raised)) as caught:
        async with agent.stream_iterable("go") as stream:
            await anext(stream)
            await anext(stream)
            fail("consumer")
    assert caught.value is raised
    assert len(server.requests) == 1


def endless(protocol, turn, marker=b"MORE"):
    """The turn's events up to the one with the marker, and then that one for ever."""

    def reply(piece):
        events = wires.events(protocol, turn)
        at = next(at for at, event in enumerate(events) if marker in event)
        again = events[at].replace(marker, json.dumps(piece)[1:-1].encode())
        return Raw(itertools.chain(events[:at], itertools.repeat(again * 20)))

    return reply


def bomb(start):
    packer = zlib.compressobj(wbits=31)
    first = packer.compress(start) + packer.flush(zlib.Z_FULL_FLUSH)
    more = packer.compress(b"a" * 2**24) + packer.flush(zlib.Z_FULL_FLUSH)
    return itertools.chain([first], itertools.repeat(more * 8))


def endless_replies(protocol):
    def text(start, piece):
        return endless(protocol, Turn([start, "MORE"]))(piece * (1000 // len(piece)))

    zipped, forever = {"content-encoding": "gzip"}, itertools.repeat(b"a" * 65536)
    arguments = Turn(calls=[("look", ['{"a": "', "MORE", '"}'])])
    return {
        "nesting": (text('{"items": ', "["), "max_depth"),
        "braces": (text("So ", "{"), "max_output_bytes"),
        "brackets": (text("So ", "[x]"), "max_items"),
        "string": (text('{"items": ["', "a"), "max_output_bytes"),
        "escapes": (text('{"items": ["', "\\n"), "max_output_bytes"),
        "digits": (text('{"items": [', "1"), "max_number_length"),
        "whitespace": (text('{"items": [', " "), "max_whitespace"),
        "items": (text('{"items": [', "1,"), "max_items"),
        "think block": (text("<think>", "a"), "max_output_bytes"),
        "reasoning": (endless(protocol, Turn(thought="MORE"))("a" * 1000), "max_output_bytes"),
        "tool arguments": (endless(protocol, arguments)("a" * 1000), "max_output_bytes"),
        "line": (Raw(itertools.chain([b"data: "], forever)), "max_line_bytes"),
        "event": (Raw(itertools.repeat(b"data: %s\n" % (b"a" * 999) * 64)), "max_line_bytes"),
        "body": (Raw(forever, 200, JSON), "max_line_bytes"),
        "compressed line": (Raw(bomb(b"data: "), 200, zipped), "max_line_bytes"),
        "compressed body": (Raw(bomb(b"{"), 200, zipped | JSON), "max_line_bytes"),
        "error body": (Raw(forever, 400), None),
        "compressed error body": (Raw(bomb(b"{"), 400, zipped), None),
    }


async def refused(server, protocol, kind):
    reply, limit = endless_replies(protocol)[kind]
    _, raised = await drain(server.agent(protocol, reply, output_model=int).stream_iterable("go"))
    assert (type(raised), getattr(raised, "limit", None)) == (
        LimitError if limit else ProviderError,
        limit,
    )


@pytest.mark.parametrize("kind", endless_replies("chat"))
async def test_an_endless_reply_is_refused_under_the_default_limits(server, protocol, kind):
    await refused(server, protocol, kind)
