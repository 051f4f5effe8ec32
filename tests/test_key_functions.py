"""`api_key` as a function, for tokens that expire."""

import asyncio
import itertools
import logging
import threading
import traceback

import pytest

from dripstone import ConfigurationError, ProviderError
from tests.server import KEY, error
from tests.support import ADA, Person, drain

pytestmark = pytest.mark.usefixtures("quick_retries")


@pytest.mark.parametrize("kind", ["plain", "async", "returns an awaitable"])
async def test_it_is_asked_before_each_request_and_each_retry(server, kind):
    numbers = itertools.count()

    def plain():
        return f"token-{next(numbers)}\n"

    async def later():
        return plain()

    function = {"plain": plain, "async": later}.get(kind, lambda: later())
    agent = server.agent("chat", error(503), ADA, api_key=function)
    for _ in range(2):
        await agent("go").collect()
    sent = [request.headers["authorization"] for request in server.requests]
    assert sent == ["Bearer token-0", "Bearer token-1", "Bearer token-2"]


@pytest.mark.parametrize(
    ("model", "header"),
    [
        ("azure/m", "authorization"),
        ("anthropic/m", "authorization"),
        ("google/m", "x-goog-api-key"),
    ],
)
async def test_it_takes_the_place_of_a_key_in_the_environment(server, monkeypatch, model, header):
    for variable in ("AZURE_OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.setenv(variable, "stale")
    await server.agent(model, ADA, api_key=lambda: KEY)("go").collect()
    assert server.requests[0].headers[header].endswith(KEY)
    assert "stale" not in server.requests[0].headers.values()


async def test_a_slow_function_leaves_the_event_loop_free(server):
    loop, released = asyncio.get_running_loop(), threading.Event()

    def slow():
        loop.call_soon_threadsafe(released.set)
        return KEY if released.wait(5) else ""

    assert (await server.agent("chat", ADA, api_key=slow)("go").collect()).output == Person(**ADA)


def fails():
    token = KEY
    raise FileNotFoundError(f"no login, only {len(token)} characters")


@pytest.mark.parametrize(
    ("function", "kind", "said"),
    [
        (lambda: KEY, ProviderError, "Expired: [hidden]"),
        (fails, ConfigurationError, "api_key function raised FileNotFoundError: no login"),
        (lambda: None, ConfigurationError, "returned a NoneType"),
        (lambda: (KEY, 3600), ConfigurationError, "returned a tuple"),
        (lambda: " ", ConfigurationError, "returned an empty string"),
        (lambda: f"{KEY}\r\nX-Other: 1", ConfigurationError, "line break"),
    ],
)
async def test_a_failure_is_explained_and_shows_no_token(server, caplog, function, kind, said):
    caplog.set_level(logging.DEBUG)
    expired = error(401, {"error": {"message": f"Expired: {KEY}"}})
    agent = server.agent("chat", expired, api_key=function)
    del expired
    _, raised = await drain(agent("go"))
    assert (type(raised), said in str(raised)) == (kind, True)
    report = traceback.TracebackException.from_exception(raised, capture_locals=True)
    assert KEY not in "".join([*report.format(), repr(vars(raised)), repr(agent), caplog.text])


async def test_a_token_service_that_is_briefly_down_is_asked_again(server):
    faults = [ConnectionError("refused")]

    def token():
        if faults:
            raise faults.pop()
        return KEY

    assert (await server.agent("chat", ADA, api_key=token)("go").collect()).output == Person(**ADA)


async def test_a_token_is_hidden_even_where_a_long_message_is_clipped(server):
    token = "eyJ" + "s3cret" * 400
    refusal = error(401, {"error": {"message": f"Bad token {token}"}})
    with pytest.raises(ProviderError) as caught:
        await server.agent("chat", refusal, api_key=lambda: token)("go").collect()
    assert "s3cret" not in str(caught.value)
