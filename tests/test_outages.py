"""A batch waits out a provider that is down, and tells that from a prompt that always fails."""

import asyncio
import functools
import itertools
import random
import socket
from dataclasses import replace

import pytest

from dripstone import Limits, ProviderError
from dripstone.testing import Cut
from tests.server import CLOSE, RESET, Raw, error
from tests.support import ADA
from tests.test_batch import echo, echoing, named

DOCUMENTS = [f"doc {number}" for number in range(100)]
FAULTS = {
    "503": error(503),
    "reset": Raw([RESET], None),
    "cut reply": Raw([b": wait\n\n", CLOSE]),
    "maintenance page": Raw([b"<html>Back soon</html>"], 200, {"content-type": "text/html"}),
    "429": error(429),
}


@pytest.fixture(autouse=True)
def short_waits(quick_retries, monkeypatch):
    monkeypatch.setattr("dripstone.run.retries.LONGEST_WAIT", 0.004)
    monkeypatch.setattr("dripstone.pacing.shared.LONGEST_SLEEP", 0.002)
    monkeypatch.setattr("dripstone.pacing.rate.LONGEST_PAUSE", 0.004)


def names(batch):
    return [each.result.output.name if each.result else each.error for each in batch]


def pauses(reports):
    """Each change of `Progress.paused`."""
    causes = [None, *(report.paused for report in reports)]
    return [now for before, now in itertools.pairwise(causes) if now != before]


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("fault", ["503", "reset", "cut reply", "maintenance page"])
def test_an_outage_fails_no_document(server, fault, concurrency):
    agent = server.agent("chat", *[named] * 10, *[FAULTS[fault]] * 60, named)
    assert names(agent.map(DOCUMENTS[:30], concurrency=concurrency)) == DOCUMENTS[:30]


@pytest.mark.parametrize("retries", [0, 3])
@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("fault", ["503", "cut reply"])
def test_an_outage_at_the_very_start_is_waited_out(server, fault, concurrency, retries):
    agent = server.agent("chat", *[FAULTS[fault]] * 60, named, limits=Limits(max_retries=retries))
    assert names(agent.map(DOCUMENTS[:10], concurrency=concurrency)) == DOCUMENTS[:10]


@pytest.mark.parametrize("length", range(1, 14))
def test_it_does_not_matter_at_which_try_the_provider_comes_back(server, length):
    agent = server.agent("chat", *[error(503)] * length, named)
    assert names(agent.map(["a"])) == ["a"]


@pytest.mark.parametrize(
    "fault", [ProviderError("Busy.", retryable=True), ["{", Cut()]], ids=["no status", "cut"]
)
def test_an_outage_of_a_provider_of_ones_own_is_waited_out(fault):
    calls = itertools.count()
    agent = echoing(lambda request: fault if next(calls) < 60 else echo(request))
    assert names(agent.map(DOCUMENTS[:10])) == DOCUMENTS[:10]


def test_progress_shows_the_pause_and_its_end(server):
    agent, reports = server.agent("chat", named, *[error(503)] * 20, named), []
    list(agent.map(DOCUMENTS[:5], concurrency=1, progress=reports.append))
    began, ended = pauses(reports)
    assert "HTTP 503" in began
    assert ended is None


def test_an_outage_is_probed_with_one_request_at_a_time(server, monkeypatch):
    monkeypatch.setattr("dripstone.run.retries.FIRST_WAIT", 0.2)
    monkeypatch.setattr("dripstone.run.retries.LONGEST_WAIT", 0.2)
    with pytest.raises(ProviderError):
        list(server.agent("chat", error(503)).map(DOCUMENTS, concurrency=64, max_outage=0.5))
    # Those that were under way, and then a probe and its ping at most every 0.1 seconds.
    assert len(server.requests) <= 64 + 2 * 10


async def test_a_restart_of_the_server_fails_no_document(server):
    agent, writers, outcomes = server.agent("chat", named), [], []

    async def serve(reader, writer):
        writers.append(writer)
        await server._serve(reader, writer)

    async def restart():
        first.close()
        for writer in writers:
            writer.transport.abort()
        await paused.wait()
        return await asyncio.start_server(serve, "127.0.0.1", port)

    first, paused = await asyncio.start_server(serve, "127.0.0.1", 0), asyncio.Event()
    port = first.sockets[0].getsockname()[1]
    agent = replace(agent, base_url=f"http://127.0.0.1:{port}/v1")
    async for outcome in agent.map(DOCUMENTS, progress=lambda now: now.paused and paused.set()):
        outcomes.append(outcome)
        if outcome.index == 10:
            second = asyncio.create_task(restart())
    assert paused.is_set()
    (await second).close()
    assert names(outcomes) == DOCUMENTS


@pytest.mark.parametrize(
    "faults", [["503"], ["reset"], ["429"], ["503", "429"], ["maintenance page"]], ids="+".join
)
def test_an_outage_that_lasts_ends_the_batch_and_blames_no_document(server, faults):
    replies, outcomes = itertools.cycle(FAULTS[name] for name in faults), []
    agent = server.agent("chat", *[named] * 5, lambda _: next(replies))
    with pytest.raises(ProviderError, match=r"has been failing for(.|\n)*max_outage") as caught:
        outcomes.extend(agent.map(DOCUMENTS, max_outage=0.1))
    assert caught.value.retryable
    assert [outcome.error for outcome in outcomes] == [None] * 5


@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_provider_that_fails_every_third_request_or_so_fails_no_document(concurrency):
    rng, documents = random.Random(1), [str(number) for number in range(500)]
    busy = functools.partial(ProviderError, "Busy.", status=503, retryable=True)
    agent = echoing(lambda request: busy() if rng.random() < 0.35 else echo(request))
    assert names(agent.map(documents, concurrency=concurrency)) == documents


def unless_bad(fault):
    return lambda request: fault if named(request)["name"] == "bad" else named(request)


PLACES = {
    "alone": ["bad"],
    "first": ["bad", *DOCUMENTS[:20]],
    "last": [*DOCUMENTS[:20], "bad"],
    "several": ["a", "bad", "bad", "b", "bad", *DOCUMENTS[:20], "bad"],
    "all": ["bad"] * 10,
}


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("fault", [error(500), FAULTS["reset"]], ids=["500", "reset"])
@pytest.mark.parametrize("prompts", PLACES.values(), ids=PLACES)
def test_a_document_that_always_fails_does_so_by_itself(server, prompts, fault, concurrency):
    outcomes = list(server.agent("chat", unless_bad(fault)).map(prompts, concurrency=concurrency))
    assert [isinstance(each.error, ProviderError) for each in outcomes] == [
        prompt == "bad" for prompt in prompts
    ]
    sent = [named(request)["name"] for request in server.requests]
    assert sent.count("bad") == 5 * prompts.count("bad")  # a first try, three retries and a last


def test_a_rerun_of_only_the_bad_documents_is_not_taken_for_an_outage(server):
    agent = server.agent("chat", unless_bad(error(500)))
    outcomes = list(agent.map(["bad"] * 64, concurrency=64, max_outage=0.001))
    assert [outcome.error.status for outcome in outcomes] == [500] * 64


def test_a_provider_that_does_not_understand_the_ping_is_up():
    def script(request):
        return {"bad": ProviderError("Oops.", status=500, retryable=True), "good": ADA}[
            request.messages[0].text
        ]

    bad, good = echoing(script).map(["bad", "good"], concurrency=1, max_outage=1)
    assert (bad.error.status, good.error) == (500, None)


@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_server_that_was_never_reachable_fails_the_batch_at_once(server, concurrency):
    reports = []
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        agent = server.agent("chat", base_url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
        with pytest.raises(ProviderError, match="base_url"):
            list(agent.map(DOCUMENTS, concurrency=concurrency, progress=reports.append))
    assert reports == [], "there was no pause, and no document was blamed"
