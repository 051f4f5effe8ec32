import asyncio
import itertools
import json
import os
import pickle
import subprocess
import sys
import threading
import time

import pytest

from dripstone import (
    Agent,
    ConfigurationError,
    DeadlineError,
    DripstoneError,
    LimitError,
    Limits,
    ProviderError,
    RunCancelledError,
    Usage,
)
from dripstone.pacing.rate import LearnedRate
from dripstone.testing import ScriptedProvider, Stall
from tests.server import CLOSE, KEY, Raw, error
from tests.support import ADA, Person


def echo(request):
    text = request.messages[0].text
    return [Stall(0.02 * text.startswith("slow")), json.dumps(ADA | {"name": text})]


def echoing(script=echo, **options):
    provider = ScriptedProvider(script, repeat=True)
    return Agent(**{"model": "m", "provider": provider, "output_model": Person} | options)


def named(request):
    return ADA | {"name": request.body["messages"][-1]["content"]}


async def test_each_prompt_has_an_outcome_and_one_bad_document_stops_nothing():
    def script(request):
        text = request.messages[0].text
        return {"bad": "no JSON", "bug": KeyError("bug")}.get(text) or echo(request)

    prompts = ["slow", "bad", "", "bug", OSError("unreadable"), "last"]
    agent, reports = echoing(script, max_iter=1), []
    outcomes = list(agent.map(prompts, progress=reports.append))
    assert [outcome.index for outcome in outcomes] == list(range(6))
    assert [o.result.output.name if o.result else type(o.error).__name__ for o in outcomes] == [
        *("slow", "InvalidOutputError", "PromptError", "KeyError", "OSError", "last")
    ]
    assert (reports[-1].done, reports[-1].failed, reports[-1].usage) == (6, 4, Usage(15, 30))
    assert [outcome.index async for outcome in agent.map(prompts, ordered=False)][-1] == 0


async def test_prompts_are_drawn_lazily_on_the_readers_thread():
    drawn = []

    def endless():
        for number in itertools.count():
            drawn.append(threading.get_ident())
            yield "slow" if number == 0 else "quick"

    async def trickle():
        for prompt in ("a", "b"):
            yield prompt

    with echoing().map(endless(), concurrency=2) as batch:
        assert [outcome.index for outcome in itertools.islice(batch, 100)] == list(range(100))
    assert len(drawn) <= 100 + 2 * 130
    assert set(drawn) == {threading.get_ident()}
    assert [outcome.result.output.name async for outcome in echoing().map(trickle())] == ["a", "b"]
    assert list(echoing().map([])) == []


async def test_concurrency_is_reached_and_never_passed_and_leaving_stops_all():
    agent = echoing(lambda _: Stall())
    async with agent.map(["a"] * 50, concurrency=7) as batch:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(batch), 0.2)
    assert len(agent.provider.requests) == 7
    assert len(asyncio.all_tasks()) == 1


def test_a_failing_source_is_raised_after_what_it_gave():
    def source():
        yield "slow"
        raise KeyError("source")

    batch = echoing().map(source())
    assert next(batch).result
    with pytest.raises(KeyError, match="source"):
        next(batch)


@pytest.mark.usefixtures("quick_retries")
@pytest.mark.parametrize(
    ("reply", "key", "kind", "most"),
    [
        (error(401), KEY, ProviderError, 4),
        (error(429, retry_after="86400"), KEY, ProviderError, 4),
        (Raw([CLOSE], None), KEY, ProviderError, 50),
        (ADA, None, ConfigurationError, 0),
    ],
)
def test_a_fault_that_dooms_them_all_stops_the_batch(server, reply, key, kind, most):
    with pytest.raises(kind):
        list(server.agent("chat", reply, api_key=key).map(["a"] * 1000, concurrency=4))
    assert len(server.requests) <= most


def test_a_schema_refused_for_one_correction_dooms_only_its_document(server):
    refusal = error(400, {"error": {"message": "Invalid schema"}})
    agent = server.agent(
        "chat", ADA | {"age": 1}, lambda each: refusal if len(each.body["messages"]) > 2 else ADA
    )
    assert [bool(outcome.result) for outcome in agent.map(["a", "b"], concurrency=1)] == [
        False,
        True,
    ]


@pytest.mark.usefixtures("quick_retries")
def test_a_429_pauses_every_request_and_loses_none(server):
    refusals = [error(429, retry_after_ms="200"), *[error(429)] * 5]
    agent = server.agent("chat", *refusals, named, limits=Limits(max_retries=0))
    outcomes = list(agent.map(map(str, range(6)), concurrency=2))
    assert [outcome.result.output.name for outcome in outcomes] == list("012345")
    assert server.requests[2].time - server.requests[0].time >= 0.2


@pytest.mark.parametrize("hint", [None, 1])
@pytest.mark.parametrize("burst", [10, 50, "window"])
def test_the_learned_rate_comes_close_to_an_unknown_limit(burst, hint):
    """On a simulated clock, against 50 requests a second."""
    rate, now, accepted, tokens, last = LearnedRate(), 1.0, [], burst, 1.0
    while len(accepted) < 2000:
        now = max(now, rate.paused_until)
        interval = rate.interval(now)
        rate.sent(now)
        if burst == "window":
            allowed = len(accepted) < 50 or accepted[-50] <= now - 1
        else:
            tokens, last = min(burst, tokens + (now - last) * 50), now
            allowed = tokens >= 1
            tokens -= allowed
        if allowed:
            accepted.append(now)
            rate.succeeded()
        else:
            rate.refused(now + 0.001, now, hint)
        now += max(interval, 0.001)
    assert len(accepted) / (now - 1) >= 0.8 * 50


@pytest.mark.parametrize("cap", [{"requests_per_minute": 1200}, {"tokens_per_minute": 18_000}])
def test_a_stated_cap_spaces_the_requests(cap):
    began = time.monotonic()
    assert all(outcome.result for outcome in echoing().map(["a"] * 6, concurrency=1, **cap))
    assert time.monotonic() - began >= 5 * 0.05


def test_the_token_budget_stops_the_batch_and_what_was_paid_for_is_delivered():
    agent, outcomes = echoing(), []
    with pytest.raises(LimitError, match=r"100.*max_total_tokens"):
        outcomes.extend(agent.map(["slow"] * 100, concurrency=20, max_total_tokens=100))
    assert len(outcomes) == len(agent.provider.requests) == 7


class DataFrame:
    """Like that of pandas, it gives the names of its columns when it is iterated."""

    @property
    def columns(self):
        return ["text"]

    def __iter__(self):
        return iter(self.columns)


@pytest.mark.parametrize(
    ("prompts", "advice"),
    [(DataFrame(), "one column"), ({"a.txt": "Ada"}, ".values()"), ("Ada", "agent(prompt)")],
)
def test_what_would_not_iterate_as_prompts_is_refused_with_what_to_pass(prompts, advice):
    with pytest.raises(ConfigurationError) as caught:
        echoing().map(prompts)
    assert advice in caught.value.remedy


@pytest.mark.parametrize("ordered", [True, False])
def test_outcomes_after_a_gap_carry_their_own_index_and_prompt(server, ordered):
    spent = error(429, {"error": {"code": "insufficient_quota"}})
    prompts, outcomes = [f"doc {number}" for number in range(20)], []

    def reply(request):
        if named(request)["name"] in ("doc 0", "doc 3"):
            return Raw([0.2, *spent.steps], spent.status)
        return named(request)

    with pytest.raises(ProviderError, match="quota"):
        outcomes.extend(server.agent("chat", reply).map(prompts, concurrency=4, ordered=ordered))
    assert len(outcomes) == len(server.requests) - 2 > 0
    for outcome in outcomes:
        assert outcome.result.output.name == outcome.prompt == prompts[outcome.index]


def test_waiting_for_our_own_rate_limit_counts_against_no_clock():
    agent = echoing(limits=Limits(first_output_timeout=0.2, stall_timeout=0.2))
    batch = agent.map(["a"] * 12, concurrency=12, requests_per_minute=1200, timeout=0.2)
    assert [outcome.error for outcome in batch] == [None] * 12


async def test_a_consumer_that_blocks_the_event_loop_is_not_blamed_on_the_model():
    def script(request):
        pause = Stall(0.02 * (request.messages[0].text == "slow"))
        return ["{", pause, '"name": "Ada",', pause, '"age": 36}']

    agent, errors = echoing(script, limits=Limits(stall_timeout=0.3)), []
    async for outcome in agent.map(["quick", "slow", "slow"], timeout=0.3):
        errors.append(outcome.error)
        if outcome.index == 0:
            time.sleep(0.5)  # noqa: ASYNC251 (blocking is the point)
    assert errors == [None] * 3


def test_a_prompt_that_does_pass_its_timeout_fails_alone():
    agent = echoing(lambda request: Stall() if request.messages[0].text == "stuck" else ADA)
    stuck, other = agent.map(["stuck", "other"], timeout=0.1, concurrency=1)
    assert isinstance(stuck.error, DeadlineError)
    assert other.result


FEW_FILES_JOB = """
import resource, sys
from dripstone import Agent
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
agent = Agent("openai-chat/m", base_url=sys.argv[1], api_key=sys.argv[3], output_model=dict)
batch = agent.map(map(str, range(1000)), concurrency=1000, journal=sys.argv[2])
print(sum(outcome.result is not None for outcome in batch))
"""


@pytest.mark.skipif(os.name != "posix", reason="a limit on open files")
def test_concurrency_is_held_to_the_files_that_may_be_open(server, tmp_path):
    server.play(named)
    command = [sys.executable, "-c", FEW_FILES_JOB, server.url, tmp_path / "j", KEY]
    assert subprocess.check_output(command, text=True) == "1000\n"
    assert len(server.requests) == 1000
    assert server.connections < 256


@pytest.mark.parametrize(
    ("size", "least", "most"), [(1, 4 * 128, 4 * 131), (1024 * 1024, 64, 64 + 4 * 3)]
)
async def test_the_workers_go_on_behind_a_slow_prompt_as_far_as_memory_allows(size, least, most):
    agent = echoing(lambda request: Stall() if request.messages[0].text == "stuck" else ADA)
    prompts = itertools.chain(["stuck"], itertools.repeat("x" * size))
    requests = agent.provider.requests
    async with agent.map(prompts, concurrency=4) as batch:
        first = asyncio.ensure_future(anext(batch))
        before = -1
        while before < len(requests):  # until the workers have nothing more to do
            before = len(requests)
            for _ in range(200):
                await asyncio.sleep(0)
        assert not first.done()
        first.cancel()
        await asyncio.wait([first])
    assert least <= len(requests) <= most


async def test_outcomes_arrive_while_an_async_source_waits():
    seen = asyncio.Queue()

    async def source():
        for prompt in "abc":
            yield prompt
            await seen.get()

    async with asyncio.timeout(30):
        async for outcome in (batch := echoing().map(source())):
            seen.put_nowait(outcome)
    assert batch.progress.done == 3


@pytest.mark.parametrize(
    ("fault", "raised"), [(KeyError, KeyError), (asyncio.CancelledError, RunCancelledError)]
)
async def test_an_async_source_that_breaks_off_is_never_taken_for_finished(fault, raised):
    async def source():
        yield "slow"
        raise fault

    batch = echoing().map(source())
    assert (await anext(batch)).result
    with pytest.raises(raised):
        await anext(batch)


@pytest.mark.usefixtures("quick_retries")
@pytest.mark.parametrize(
    ("reply", "options", "option"),
    [
        (error(404), {}, "base_url"),
        (error(503), {"max_outage": 0.01}, "max_outage"),
        (ADA, {"max_total_tokens": 1}, "max_total_tokens"),
    ],
)
def test_an_error_keeps_cause_and_remedy_apart_even_when_pickled(server, reply, options, option):
    with pytest.raises(DripstoneError) as caught:
        list(server.agent("chat", reply).map(["a"] * 5, **options))
    for each in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (type(each), str(each)) == (caught.type, str(caught.value))
        assert str(each).startswith(each.cause)
        assert str(each).endswith(each.remedy)
        assert option in each.remedy
        assert option not in each.cause
        assert "--flag" in each.remedy_with({option: "--flag"})
        assert option not in each.remedy_with({})
