"""A journal saves what was paid for, and never gives a record that is wrong today."""

import asyncio
import functools
import json
import os
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
import threading
from contextlib import closing
from dataclasses import InitVar, dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from typing import Annotated
from uuid import UUID, uuid4

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    SecretStr,
    create_model,
    model_validator,
)

from dripstone import (
    Agent,
    Capabilities,
    ConfigurationError,
    Image,
    InvalidOutputError,
    ModelResponse,
    Repair,
    RunContext,
    Usage,
)
from dripstone.errors import JournalError
from dripstone.testing import ScriptedProvider
from tests.server import KEY
from tests.support import ADA, GRACE, ROOT, Person, scripted
from tests.test_batch import echo, echoing, named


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


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "journal"


@pytest.fixture
def run(journal):
    """Gives the outcome of one document, always with the same journal."""

    def run(agent, **options):
        (outcome,) = agent.map(["doc"], journal=journal, **options)
        return outcome

    return run


def edit(journal, statement, *values):
    with closing(sqlite3.connect(journal)) as database, database:
        database.execute(statement, values)


def with_value(kind, *validators):
    """Each of these has the same schema, as a model has before and after its code is mended."""
    return create_model("Row", value=(Annotated[kind, Field(), *validators], ...))


@pytest.mark.parametrize("many", [False, True])
@pytest.mark.parametrize(
    ("written", "faulty", "mended", "was", "now"),
    [
        (12.5, lambda total: total * 100, lambda total: total, 1250.0, 12.5),
        ("4111 1234", lambda card: card, lambda card: f"* {card[-4:]}", "4111 1234", "* 1234"),
    ],
)
def test_a_mended_validator_takes_effect_with_no_request(
    run, written, faulty, mended, was, now, many
):
    reply = json.dumps([{"value": written}] if many else {"value": written})
    for validator, expected in ((faulty, was), (mended, now)):
        agent = scripted(reply, output_model=with_value(type(written), AfterValidator(validator)))
        output = run(agent, many=many).result.output
        assert (output[0] if many else output).value == expected
    assert not agent.provider.requests


@pytest.mark.parametrize("kind", [float, Decimal])
def test_a_validator_that_edits_its_input_does_not_edit_the_stored_answer(run, kind):
    class Row(BaseModel):
        value: kind

        @model_validator(mode="before")
        @classmethod
        def in_cents(cls, data):
            data["value"] *= 100
            return data

    agent = scripted('{"value": 12.5}', output_model=Row)
    assert [run(agent).result.output.value for _ in range(2)] == [1250, 1250]


@pytest.mark.parametrize("written", ["12.10", '"12.10"', "12", "0.12345678901234567890123"])
def test_a_validator_added_before_a_decimal_sees_what_it_would_in_a_new_run(run, written):
    seen = []

    def note(value):
        seen.append((isinstance(value, str), str(value)))
        return value

    reply = f'{{"value": {written}}}'
    run(scripted(reply, output_model=with_value(Decimal)))
    agent = scripted(reply, output_model=with_value(Decimal, BeforeValidator(note)))
    stored, (new,) = run(agent), agent.map(["doc"])
    assert stored.from_journal
    assert str(stored.result.output.value) == str(new.result.output.value) == written.strip('"')
    assert seen[0] == seen[-1]


def test_an_answer_that_todays_check_rejects_is_asked_for_again(run, server):
    def at_most(person, limit):
        return person.age <= limit

    def under(limit, reply):
        return run(server.agent("chat", reply, checks=[functools.partial(at_most, limit=limit)]))

    assert under(100, GRACE).result.output.age == 40
    assert under(50, ADA).from_journal
    assert under(39, ADA).result.output.age == 36
    assert under(39, GRACE).from_journal


def test_a_validator_with_a_bug_costs_no_stored_answer(run):
    def agent(validator):
        return scripted({"value": 1}, output_model=with_value(int, AfterValidator(validator)))

    run(agent(lambda value: value))
    assert isinstance(run(agent(lambda value: value / 0)).error, ZeroDivisionError)
    assert run(agent(lambda value: value)).from_journal


def invoice_model(factor):
    class Invoice(BaseModel):
        total: float
        id: UUID = Field(default_factory=uuid4)
        note: str = Field(default_factory=lambda: "none")
        scaled: float = Field(default_factory=lambda: 0.0)
        steps: list[float] = Field(default_factory=list)
        _cents: float = PrivateAttr(default_factory=float)

        @model_validator(mode="after")
        def fill_in(self):
            self.scaled = self._cents = self.total * factor
            self.steps.append(factor)
            self.note *= factor
            return self

    return Invoice


def test_only_generated_defaults_come_back_as_they_were(run):
    old, new = (
        run(scripted({"total": 5, "note": "x"}, output_model=invoice_model(factor)))
        for factor in (3, 2)
    )
    output = new.result.output
    assert new.from_journal
    assert output.id == old.result.output.id
    assert (output.note, output.scaled, output.steps, output._cents) == ("xx", 10, [2], 10)


def test_a_generated_id_stays_with_its_item_when_a_new_validator_sorts_the_list(run):
    class Tagged(Person):
        id: UUID = Field(default_factory=uuid4)

    by_age = AfterValidator(lambda people: sorted(people, key=lambda person: person.age))
    old, new = (
        run(scripted({"value": [GRACE, ADA]}, output_model=with_value(list[Tagged], *validators)))
        for validators in ([], [by_age])
    )
    assert new.result.output.value == old.result.output.value[::-1]


class Clerk:
    """A provider of the user's own."""

    capabilities = Capabilities()

    def __init__(self, age):
        self.age = age

    async def complete(self, request, context):
        return ModelResponse(json.dumps(ADA | {"age": self.age}))


def test_another_provider_is_not_answered_from_the_first_ones_results(run):
    outcomes = [run(echoing(provider=Clerk(age))) for age in (30, 40, 30)]
    assert [outcome.result.output.age for outcome in outcomes] == [30, 40, 30]
    assert [outcome.from_journal for outcome in outcomes] == [False, False, True]


class Rates:
    def __init__(self, rate):
        self.rate = rate

    def convert(self, amount: float) -> float:
        return amount * self.rate


def test_a_changed_context_object_gives_the_new_value(run):
    model = with_value(float, AfterValidator(lambda usd, info: info.context.convert(usd)))
    for rate in (2, 3):
        agent = scripted({"value": 100}, output_model=model)
        assert run(agent, output_model_context=Rates(rate)).result.output.value == 100 * rate


class Slotted:
    __slots__ = ("rate",)

    def __init__(self, rate):
        self.rate = rate


@dataclass
class Derived:
    percent: InitVar[int]

    def __post_init__(self, percent):
        self.rate = percent / 100


@dataclass
class Metric:
    digits: int = 2


@dataclass
class Imperial:
    digits: int = 2


def circular(rate):
    rates = Rates(rate)
    rates.owner = rates
    return rates


def closure(rate):
    def convert(amount: float) -> float:
        return amount * rate

    return convert


def multiply(amount: float, rate: float) -> float:
    return amount * rate


OBJECTS = {
    "an object": Rates,
    "slots": Slotted,
    "nested": lambda rate: {"all": [Rates(Rates(rate))]},
    "a cycle": circular,
    "a secret": lambda rate: SecretStr(str(rate)),
    "a dataclass's other attributes": Derived,
    "a dataclass's class": lambda rate: Metric() if rate == 2 else Imperial(),
    "a built-in method": lambda rate: {"EUR": rate}.get,
    "a default argument": lambda rate: lambda amount, rate=rate: amount * rate,
}


@pytest.mark.parametrize("option", ["deps", "output_model_context"])
@pytest.mark.parametrize("make", OBJECTS.values(), ids=OBJECTS)
def test_objects_are_compared_by_their_state(run, make, option):
    reused = [run(echoing(), **{option: make(rate)}).from_journal for rate in (2, 3, 2)]
    assert reused == [False, False, True]


TOOLS = {
    "a closure": closure,
    "a partial": lambda rate: functools.partial(multiply, rate=rate),
    "a method": lambda rate: Rates(rate).convert,
    "a cached closure": lambda rate: functools.cache(closure(rate)),
}


@pytest.mark.parametrize("make", TOOLS.values(), ids=TOOLS)
def test_tools_are_compared_by_what_they_have_bound(run, make):
    reused = [run(echoing(tools=[make(rate)])).from_journal for rate in (2, 3, 2)]
    assert reused == [False, False, True]


def test_a_tool_may_close_over_a_variable_that_is_assigned_later(run):
    def last_index(context: RunContext) -> int:
        return outcome.index

    outcome = run(echoing(tools=[last_index]))
    assert outcome.result


OBJECT_JOB = """
import sys
from types import SimpleNamespace
from dripstone import Agent
from dripstone.testing import ScriptedProvider
names = set("abcdefgh")
deps = SimpleNamespace(names=names, lengths={name: len(name) for name in names}, marker=object())
agent = Agent("m", provider=ScriptedProvider("Hello"))
print(next(agent.map(["doc"], journal=sys.argv[1], deps=deps)).from_journal)
"""


def test_equal_objects_match_in_another_process(journal):
    command = [sys.executable, "-c", OBJECT_JOB, journal]
    printed = [
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}, text=True)
        for seed in "12"
    ]
    assert printed == ["False\n", "True\n"]


def test_what_cannot_be_compared_needs_a_journal_key(run):
    agent, deps = echoing(), Rates(threading.Lock())
    with pytest.raises(ConfigurationError, match="compare a lock, which a Rates holds") as caught:
        run(agent, deps=deps)
    assert "journal_key=" in caught.value.remedy
    assert not agent.provider.requests
    assert next(agent.map(["doc"], deps=deps)).result, "with no journal, nothing is compared"
    reused = [run(agent, deps=deps, journal_key=key).from_journal for key in ("v1", "v2", "v1")]
    assert reused == [False, False, True]


def test_an_object_may_state_its_own_journal_key(run):
    @dataclass
    class Database:
        journal_key: str
        session: UUID = field(default_factory=uuid4)
        lock: object = field(default_factory=threading.Lock)

    reused = [run(echoing(), deps=Database(key)).from_journal for key in ("v1", "v2", "v1")]
    assert reused == [False, False, True]


def test_a_list_that_lost_an_item_is_reused_only_with_drop_invalid(run):
    replies = {"items": [ADA, GRACE | {"age": 4}]}, {"items.1.age": {"withdraw": True}}

    def listed(drop_invalid):
        return run(scripted(*replies, drop_invalid=drop_invalid), many=True)

    assert listed(True).result.output == [Person(**ADA)]
    assert isinstance(listed(False).error, InvalidOutputError)
    assert listed(True).from_journal


@pytest.mark.parametrize(
    "damaged",
    [
        "substr(record, 1, 40)",
        "''",
        "'null'",
        "'[]'",
        "'{}'",
        "7",
        "CAST(x'fffe' AS TEXT)",
        "replace(record, '\"usage\":[5', '\"usage\":[null')",
        "replace(record, '\"age\":36', '\"age\":[]')",
    ],
)
def test_only_a_damaged_record_is_asked_for_again(journal, damaged):
    def reused():
        outcomes = list(echoing().map(["a", "b", "c"], journal=journal, concurrency=1))
        assert [outcome.result.output.name for outcome in outcomes] == ["a", "b", "c"]
        return [outcome.from_journal for outcome in outcomes]

    reused()
    edit(journal, f"UPDATE results SET record = {damaged} WHERE rowid = 2")
    assert reused() == [True, False, True]
    assert reused() == [True, True, True]


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_only_its_owner_can_read_a_journal_and_its_side_files(journal):
    before = os.umask(0o022)
    try:
        with echoing().map(["a"] * 100, journal=journal) as batch:
            next(batch)
            modes = {stat.S_IMODE(path.stat().st_mode) for path in journal.parent.iterdir()}
    finally:
        os.umask(before)
    assert modes == {0o600}


@pytest.mark.parametrize("exists", [False, True], ids=["while opening", "while saving"])
async def test_a_locked_journal_is_waited_for_without_blocking_the_event_loop(run, journal, exists):
    if exists:
        await asyncio.to_thread(run, echoing())
    with closing(sqlite3.connect(journal, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        # Only this loop can release the lock, so a batch that blocked it would never go on.
        asyncio.get_running_loop().call_later(0.1, other.execute, "COMMIT")
        (outcome,) = [each async for each in echoing().map(["a"], journal=journal)]
        assert outcome.result
        assert not other.in_transaction
    assert [each.from_journal async for each in echoing().map(["a"], journal=journal)] == [True]


def test_a_journal_that_cannot_be_written_ends_the_batch_after_what_was_paid_for(run, journal):
    run(echoing())
    edit(
        journal,
        "CREATE TRIGGER no_room BEFORE INSERT ON results BEGIN SELECT raise(FAIL, 'full'); END",
    )
    agent, outcomes = echoing(), []
    with pytest.raises(JournalError, match="full"):
        outcomes.extend(agent.map(["slow"] * 100, journal=journal, concurrency=4))
    assert len(outcomes) == len(agent.provider.requests) == 4
    assert all(outcome.result for outcome in outcomes)
