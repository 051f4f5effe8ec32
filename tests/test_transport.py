import asyncio
import logging
import ssl
import traceback
from email.utils import formatdate

import pytest
import trustme

from dripstone import ConfigurationError, DeadlineError, Limits, ProviderError, Usage
from dripstone.protocols.failures import failure
from dripstone.testing import fragments
from tests import wires
from tests.server import CLOSE, HANG, KEY, RESET, Raw, Server, error
from tests.support import ADA, Person, drain, held, outline

pytestmark = pytest.mark.usefixtures("quick_retries")


def begun(protocol, *then):
    return Raw([*wires.events(protocol, wires.Turn(fragments(ADA)))[:5], *then])


@pytest.mark.parametrize(
    "fault", [*map(error, (408, 409, 429, 500, 503, 529)), Raw([CLOSE], None), Raw([RESET], None)]
)
async def test_a_passing_fault_is_retried_within_the_same_attempt(server, fault):
    events, _ = await drain(server.agent("chat", fault, fault, ADA, max_iter=1)("go"))
    assert outline(events) == ["started 1", "previews", "complete"]
    assert events[-1].result.usage == Usage(5, 10)
    assert [request.body for request in server.requests] == [server.requests[0].body] * 3


@pytest.mark.parametrize(
    ("fault", "permanent"),
    [
        (error(400), False),
        (error(401), True),
        (error(404), True),
        (error(429, {"error": {"message": "No funds", "code": "insufficient_quota"}}), True),
        (error(500, x_should_retry="false"), False),
        (error(429, retry_after="3600"), False),
    ],
)
async def test_what_waiting_will_not_cure_is_not_retried(server, fault, permanent):
    with pytest.raises(ProviderError) as caught:
        await server.agent("chat", fault, ADA)("go").collect()
    assert (caught.value.status, caught.value.permanent) == (fault.status, permanent)
    assert len(server.requests) == 1


async def test_a_wait_hint_is_honoured_unless_it_is_past_the_deadline(server):
    await server.agent("chat", error(429, retry_after_ms="150"), ADA)("go").collect()
    assert server.requests[1].time - server.requests[0].time >= 0.15
    with pytest.raises(ProviderError) as caught:
        await server.agent("chat", error(429, retry_after="30"))("go", timeout=20).collect()
    assert caught.value.retry_after == 30


@pytest.mark.parametrize(
    ("hint", "seconds"), [(formatdate(0), 0), ("1.5", 1.5), ("nan", None), ("-", None)]
)
def test_a_wait_hint_is_seconds_or_a_date(hint, seconds):
    assert failure(b"", 429, {"retry-after": hint}).retry_after == seconds


async def test_a_lost_connection_resets_and_sends_the_same_request_a_bounded_number_of_times(
    server, protocol
):
    events, _ = await drain(server.agent(protocol, begun(protocol, CLOSE), ADA, max_iter=1)("go"))
    assert outline(events)[:4] == ["started 1", "previews", "reset connection", "started 2"]
    assert (held(events), events[-1].result.usage.unreported) == (ADA, True)
    assert server.requests[0].body == server.requests[1].body

    _, raised = await drain(server.agent(protocol, begun(protocol, CLOSE))("go"))
    assert (type(raised), len(raised.attempts), len(server.requests)) == (ProviderError, 4, 4)


async def test_a_stall_ends_the_run_and_pings_are_not_progress(server, protocol):
    pings = [b': ping\n\ndata: {"type": "ping"}\n\n', 0.01] * 5000
    for reply, limit in ((begun(protocol, *pings), "stall"), (Raw(pings), "first_output")):
        agent = server.agent(protocol, reply, limits=Limits(**{f"{limit}_timeout": 0.1}))
        with pytest.raises(DeadlineError, match=f"{limit}_timeout"):
            await agent("go").collect()
        await server.idle()


async def test_silence_after_reasoning_has_the_longer_allowance(server, protocol):
    events = wires.events(protocol, wires.Turn(fragments(ADA), thought="Hm"))
    at = 1 + next(at for at, event in enumerate(events) if b"Hm" in event)
    reply = Raw([*events[:at], 0.5, b"".join(events[at:])])
    agent = server.agent(protocol, reply, limits=Limits(stall_timeout=0.2))
    assert (await agent("go").collect()).output == Person(**ADA)


async def test_connections_are_reused_and_have_no_cap(server, protocol):
    agent = server.agent(protocol, ADA)
    for _ in range(3):
        await drain(agent("go"))
        await agent("go").collect()
    assert server.connections == 1

    server.play(Raw([HANG]))
    runs = asyncio.gather(*(agent("go").collect() for _ in range(150)), return_exceptions=True)
    async with asyncio.timeout(20):
        while server.busy < 150:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    runs.cancel()
    await server.idle()


async def test_a_finished_reply_does_not_wait_for_the_server_to_hang_up(server):
    reply = Raw([*wires.events("chat", wires.Turn(fragments(ADA))), HANG])
    assert (await server.agent("chat", reply)("go", timeout=20).collect()).output == Person(**ADA)


async def test_a_redirect_is_not_followed(server, protocol):
    with pytest.raises(ProviderError, match="no redirect is followed"):
        await server.agent(protocol, error(307, location="/elsewhere"), ADA)("go").collect()
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "reply",
    [
        error(401, {"error": {"message": f"Wrong key {KEY}"}}),
        Raw([f"Not HTTP {KEY}\r\n\r\n".encode()], None),
        Raw([wires.sse(f"garbage {KEY}")]),
        Raw([RESET], None),
    ],
)
async def test_the_key_appears_in_no_error_traceback_repr_or_log(server, protocol, reply, caplog):
    caplog.set_level(logging.DEBUG)
    agent = server.agent(protocol, reply)
    del reply
    _, raised = await drain(agent("go"))
    report = traceback.TracebackException.from_exception(raised, capture_locals=True)
    assert isinstance(raised, ProviderError)
    assert KEY not in "".join([*report.format(), repr(vars(raised)), repr(agent), caplog.text])


async def test_a_key_cannot_add_a_header(server):
    with pytest.raises(ConfigurationError, match="line break") as caught:
        await server.agent("chat", ADA, api_key=f"{KEY}\r\nX-Evil: 1")("go").collect()
    assert KEY not in str(caught.value)


async def test_proxy_variables_are_used(server, monkeypatch):
    target = Server()
    monkeypatch.setenv("http_proxy", f"http://me:secret@127.0.0.1:{server.port}")
    monkeypatch.setenv("no_proxy", "")
    await server.agent("chat", ADA, base_url=target.url)("go").collect()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    await target.agent("chat", ADA)("go").collect()
    target.close()
    assert [request.path for request in server.requests] == [f"{target.url}/chat/completions"]
    assert "proxy-authorization" in server.requests[0].headers
    assert len(target.requests) == 1


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
async def test_a_private_authority_is_trusted_only_when_named(monkeypatch, tmp_path, variable):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    secure = Server(context)
    with pytest.raises(ProviderError, match="SSL_CERT_FILE"):
        await secure.agent("chat", ADA)("go").collect()
    monkeypatch.setenv(variable, str(tmp_path / "ca.pem"))
    assert (await secure.agent("chat", ADA)("go").collect()).output == Person(**ADA)
    secure.close()
