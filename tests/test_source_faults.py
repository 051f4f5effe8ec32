"""Faults on the wire while a source is read in parts, corrected, or handed to a fallback.

A run ends with exactly the true rows or with one of our errors, and leaves nothing behind.
"""

import asyncio
import itertools
import json
import random
import signal
import subprocess
import sys

import pytest

from dripstone import DeadlineError, Limits, ProviderError, RunCancelledError, TruncatedError
from tests import wires
from tests.long.served import (
    AS,
    CALLS,
    FAULTS,
    PASSING,
    Ledger,
    Row,
    answer,
    call_of,
    is_for_the_fallback,
    ledger,
    rows,
    rows_of,
    spoilt,
)
from tests.server import KEY
from tests.support import ROOT, drain, held
from tests.test_faults import nothing_is_left  # noqa: F401 (it applies to every test)

pytestmark = pytest.mark.usefixtures("quick_retries", "quick_pace")
each_form = pytest.mark.parametrize("many", [True, False], ids=["list", "object"])
each_call = pytest.mark.parametrize("call", CALLS)
IMPATIENT = Limits(stall_timeout=0.2)
UNCORRECTED = Row(name="Payee31", amount=AS)
ERRORS = {"stall": DeadlineError, "token limit": TruncatedError}


@pytest.fixture
def quick_pace(monkeypatch):
    monkeypatch.setattr("dripstone.pacing.rate.LearnedRate.interval", lambda *_: 0)
    monkeypatch.setattr("dripstone.pacing.outage.PROBE_LIFETIME", 0.02)
    monkeypatch.setattr("dripstone.pacing.shared.LONGEST_SLEEP", 0.005)


class Faulty:
    """Spoils the first model's replies to one kind of call, this many times."""

    def __init__(self, call, fault, times=1):
        self.call, self.fault, self.times, self.count = call, fault, times, 0

    def __call__(self, request):
        is_due = self.call in (call_of(request), "any") and self.count < self.times
        if not is_due or is_for_the_fallback(request):
            return answer(request)
        self.count += 1
        return spoilt(request, self.fault)


def protocol_for(*case):
    """The cases share the protocols out, since parts do not depend on them."""
    return random.Random(repr(case)).choice([*wires.MODELS])


def reading(server, protocol, model, many, source=None, has_fallback=False, timeout=60, **options):
    fallback = [wires.MODELS[protocol].replace("/m", "/spare")] * has_fallback
    output_model = Row if many else Ledger
    agent = server.agent(protocol, model, output_model=output_model, fallback=fallback, **options)
    return (agent.stream_iterable if many else agent)(source or ledger(), timeout=timeout)


async def error_of(stream):
    """None if the run gave exactly the true rows. An error's items are in order, once each."""
    events, raised = await drain(stream)
    shown = held(events)
    if raised:
        assert raised.cause
        carried = [*raised.items]
        assert carried == [row for row in rows() if row in carried]
        return raised
    result = events[-1].result
    assert rows_of(result.output) == rows()
    assert (shown if isinstance(shown, list) else Ledger(**shown).rows) == rows()
    assert [span.text for path, span in sorted(result.evidence.items()) if "amount" in path] == [
        str(row.amount) for row in rows()
    ]
    return None


@each_form
async def test_with_no_fault_every_kind_of_call_is_made(server, protocol, many):
    assert await error_of(reading(server, protocol, answer, many)) is None
    assert {*map(call_of, server.requests)} == {*CALLS}


@each_form
@each_call
@pytest.mark.parametrize("fault", FAULTS)
async def test_one_fault_ends_in_the_true_rows_or_its_error(server, fault, call, many):
    model, limits = Faulty(call, fault), IMPATIENT if fault == "stall" else Limits()
    protocol = protocol_for(fault, call, many)
    raised = await error_of(reading(server, protocol, model, many, limits=limits))
    assert model.count == 1
    if fault in PASSING and fault not in ERRORS:
        assert raised is None
    assert raised is None or isinstance(raised, ERRORS.get(fault, ProviderError))


@each_form
@pytest.mark.parametrize("call", CALLS[1:])
@pytest.mark.parametrize("fault", ["reset", "503", "garbage", "400"])
async def test_a_fault_in_a_later_call_about_a_source_that_is_not_split(server, fault, call, many):
    model, protocol = Faulty(call, fault), protocol_for(fault, call, many)
    raised = await error_of(reading(server, protocol, model, many, ledger(part_size=None)))
    assert model.count == 1
    assert raised is None or (fault not in PASSING and isinstance(raised, ProviderError))


@each_form
@each_call
@pytest.mark.parametrize("fault", ["reset", "503", "400"])
async def test_a_call_that_always_fails_is_an_error_and_no_shorter_list(server, fault, call, many):
    model, limits = Faulty(call, fault, times=10**6), Limits(max_retries=1)
    stream = reading(server, protocol_for(fault, call, many), model, many, limits=limits)
    assert isinstance(await error_of(stream), ProviderError)


@pytest.mark.parametrize("call", [*CALLS, "any"])
@pytest.mark.parametrize("fault", ["cut", "429", "503", "garbage", "stall", "400"])
async def test_a_fallback_takes_over_a_call_that_always_fails(server, fault, call):
    model, many = Faulty(call, fault, times=10**6), len(fault + call) % 2
    limits = Limits(stall_timeout=0.3) if fault == "stall" else Limits()
    stream = reading(server, protocol_for(fault, call), model, many, None, True, limits=limits)
    assert await error_of(stream) is None
    assert any(map(is_for_the_fallback, server.requests))


@pytest.mark.parametrize("seed", range(16))
async def test_a_storm_on_both_models_never_changes_the_rows(server, seed):
    rng, faults = random.Random(seed), [each for each in FAULTS if each != "stall"]

    def model(request):
        if rng.random() < 0.35:
            return spoilt(request, rng.choice(faults), rng.random())
        return answer(request)

    await error_of(reading(server, protocol_for(seed), model, seed % 2, None, seed % 4 > 1))


@each_form
@each_call
async def test_the_deadline_ends_a_call_that_hangs(server, call, many):
    model = Faulty(call, "stall", times=10**6)
    stream = reading(server, protocol_for(call, many), model, many, timeout=0.2)
    assert type(await error_of(stream)) is DeadlineError


@each_form
@pytest.mark.parametrize("how", ["stream", "task"])
async def test_cancelling_as_each_request_arrives(server, how, many):
    loop = asyncio.get_running_loop()
    for last in itertools.count(1):

        def model(request, last=last):
            if len(server.requests) == last:
                loop.call_soon_threadsafe(cancel)  # noqa: B023 (it is this round's)
                return spoilt(request, "stall")
            is_refused = call_of(request) == "correction" and not is_for_the_fallback(request)
            return spoilt(request, "400") if is_refused else answer(request)

        stream = reading(server, protocol_for(how, many), model, many, has_fallback=True)
        consumer = asyncio.create_task(error_of(stream))
        cancel = (consumer if how == "task" else stream).cancel
        await asyncio.wait([consumer])
        async with stream:
            pass
        assert asyncio.all_tasks() == {asyncio.current_task()}
        await asyncio.sleep(0.01)  # a request that was on its way must not count for the next run
        await server.idle()
        if not consumer.cancelled():
            if consumer.result() is None:
                break
            assert type(consumer.result()) is RunCancelledError
    assert last > 6


JOB = """
import json, sys
from dripstone import Agent
from tests.long.served import Row, ledger
url, journal, key = sys.argv[1:]
agent = Agent("openai/m", base_url=url, api_key=key, output_model=Row, fallback=["openai/spare"])
(outcome,) = agent.map([ledger(200)], many=True, journal=journal, concurrency=2)
print(json.dumps([row.model_dump() for row in outcome.result.output]))
"""


def test_a_job_that_is_killed_twice_resumes_to_the_true_rows(server, tmp_path):
    def model(request):
        if call_of(request) == fatal and len(server.requests) > 3:
            job.kill()
            return spoilt(request, "stall")
        is_refused = "Payee0 " in json.dumps(request.body) and not is_for_the_fallback(request)
        return spoilt(request, "400") if is_refused else answer(request)

    server.play(model)
    command = [sys.executable, "-c", JOB, server.url, tmp_path / "journal", KEY]
    for fatal in ("part", "skipped rows"):  # noqa: B007 (the model reads it)
        job = subprocess.Popen(command, cwd=ROOT)
        assert job.wait() == -signal.SIGKILL
    fatal = None
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
    assert [Row(**each) for each in json.loads(printed)] == rows(200)

    parts = [json.dumps(r.body) for r in server.requests if call_of(r) == "part"]
    assert len(parts) <= len({*parts}) + 2 * 2  # each kill loses at most the calls under way


async def test_the_items_of_a_failed_object_have_no_value_that_the_source_lacks(server):
    def model(request):
        is_last = "Payee69" in json.dumps(request.body)
        return wires.Turn(ending="refusal") if is_last else answer(request)

    raised = await error_of(reading(server, "chat", model, many=False))
    assert raised.items and UNCORRECTED not in raised.items
