import asyncio
import itertools
import json
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import Annotated
from uuid import UUID, uuid4

import pytest
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr

from dripstone import (
    Agent,
    ConfigurationError,
    Image,
    InvalidOutputError,
    LimitError,
    Limits,
    ProviderError,
    Repair,
    Usage,
)
from dripstone.batch.rate import LearnedRate
from dripstone.testing import ScriptedProvider, Stall
from tests.server import CLOSE, KEY, Raw, error
from tests.support import ADA, GRACE, ROOT, Person, scripted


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
    agent = server.agent("chat", ADA | {"age": 1}, refusal, ADA)
    assert [bool(outcome.result) for outcome in agent.map(["a", "b"], concurrency=1)] == [
        False,
        True,
    ]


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


def test_a_journal_pays_only_for_what_is_new_or_failed(tmp_path):
    agent = echoing(lambda r: "no" if r.messages[0].text == "bad" else echo(r), max_iter=1)
    first = list(agent.map(["a", "bad", "a"], journal=tmp_path / "j"))
    second = list(agent.map(["new", "a", "a", "a", "bad"], journal=tmp_path / "j"))
    assert [outcome.from_journal for outcome in second] == [False, True, True, False, False]
    assert second[1].result == first[0].result
    assert isinstance(second[4].error, InvalidOutputError)
    assert len(agent.provider.requests) == 6


@pytest.mark.parametrize(
    ("change", "options", "reused"),
    [
        ({"model": "other"}, {}, False),
        ({"base_url": "http://127.0.0.1:1"}, {}, False),
        ({"system_prompt": "Be brief."}, {}, False),
        ({"output_model": dict[str, str | int]}, {}, False),
        ({"temperature": 1}, {}, False),
        ({"model_params": {"seed": 1}}, {}, False),
        ({"checks": [repr]}, {}, False),
        ({}, {"many": True}, False),
        ({}, {"deps": {"user": 2}}, False),
        ({}, {"output_model_context": {"strict": True}}, False),
        ({}, {"image": b"GIF89a2"}, False),
        ({"max_tokens": 99, "max_iter": 2, "api_key": "new"}, {"concurrency": 1}, True),
    ],
)
def test_a_change_that_could_alter_the_answer_is_never_answered_from_it(
    tmp_path, change, options, reused
):
    def run(agent, image=b"GIF89a1", **options):
        return next(agent.map([["a", Image(image)]], journal=tmp_path / "j", **options))

    assert run(echoing()).result
    assert run(replace(echoing(), **change), **options).from_journal is reused


class Awkward(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: UUID = Field(default_factory=uuid4)
    seen: datetime = Field(default_factory=datetime.now)
    doubled: Annotated[int, AfterValidator(lambda n: n * 2)] = Field(alias="n")
    hidden: str = Field(exclude=True)
    secret: SecretStr
    amount: Decimal
    tags: set[str]
    ratio: float


AWKWARD = (
    '{"n": 2, "hidden": "h", "secret": "s", "amount": 1.10, "tags": ["a", "b"], "ratio": 1e22}'
)


@pytest.mark.parametrize(
    ("model", "text", "many"),
    [
        (Awkward, AWKWARD, False),
        (Awkward, f"[{AWKWARD}, {AWKWARD}]", True),
        (dict[int, tuple[Awkward, int]], f'{{"1": [{AWKWARD}, {10**30}]}}', False),
        (Person | None, "null", False),
        (None, "Just text", False),
    ],
)
def test_stored_outputs_come_back_equal(tmp_path, model, text, many):
    agent = scripted(text, output_model=model)
    (first,), (second,) = (agent.map(["a"], journal=tmp_path / "j", many=many) for _ in range(2))
    assert second.from_journal
    assert second.result == first.result


def lookup(name: str) -> int:
    """Look up an age."""
    return 40


def version_1_job(provider, journal):
    agent = Agent(
        "test/model",
        provider=provider,
        output_model=Person,
        tools=[lookup],
        system_prompt="Find people.",
    )
    prompts = ["Ada and Grace", ["A scan", Image(b"GIF89a")]]
    return list(agent.map(prompts, journal=journal, many=True, concurrency=1, deps={"user": 7}))


def test_a_version_1_journal_opens_whole(tmp_path):
    """The file was written by version_1_job. If this fails, migrate; do not write it anew."""
    journal = shutil.copy(ROOT / "tests/journals/version-1.sqlite", tmp_path)
    first, second = (outcome.result for outcome in version_1_job(ScriptedProvider(), journal))
    assert (first.output, second.output) == ([Person(**ADA), Person(**GRACE)], [])
    assert first.usage == Usage(15, 30)
    assert first.attempts[2].repairs == (Repair("replaced", (1, "age"), 4, 40),)
    assert [m.role for m in first.history] == [
        "user",
        "assistant",
        "tool",
        "assistant",
        "user",
        "assistant",
    ]


@pytest.mark.parametrize("script", ["text", "CREATE TABLE mine (a)", "PRAGMA user_version = 2"])
def test_a_file_that_is_not_a_journal_of_ours_is_refused_and_left_alone(tmp_path, script):
    path = tmp_path / "j"
    if script == "text":
        path.write_text("My notes. " * 50)
    else:
        list(echoing().map(["a"], journal=path) if "version" in script else ())
        with closing(sqlite3.connect(path)) as database:
            database.execute(script)
    before = path.read_bytes()
    with pytest.raises(ConfigurationError, match="as a journal"):
        list(echoing().map(["a"], journal=path))
    assert path.read_bytes() == before


JOB = """
import sys
from dripstone import Agent
agent = Agent("openai-chat/m", base_url=sys.argv[1], api_key=sys.argv[3], output_model=dict)
for outcome in agent.map((f"doc {n}" for n in range(1000)), concurrency=20, journal=sys.argv[2]):
    print(outcome.result.output["name"])
"""


def test_a_batch_that_is_killed_resumes_for_little_more_than_the_rest(server, tmp_path):
    def reply(request):
        if len(server.requests) == 400:
            job.kill()
        return named(request)

    server.play(reply)
    command = [sys.executable, "-c", JOB, server.url, tmp_path / "j", KEY]
    job = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    assert job.wait() == -signal.SIGKILL
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == [f"doc {n}" for n in range(1000)]
    assert 1000 <= len(server.requests) <= 1040
    assert KEY.encode() not in (tmp_path / "j").read_bytes()
