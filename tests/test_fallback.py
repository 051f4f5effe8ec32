"""`fallback=`: further models, for a provider that is down and for corrections."""

import json
import pickle

import pytest

from dripstone import Agent, InvalidOutputError, Limits, ModelResponse, ProviderError, Usage
from dripstone.model import Capabilities
from dripstone.testing import Cut, ScriptedProvider, Stall, call
from tests.server import KEY, error
from tests.support import ADA, GRACE, Person, asked, drain, held, outline, scripted

DOWN = ProviderError("Overloaded", status=503, retryable=True)
pytestmark = pytest.mark.usefixtures("quick_retries")


def strong(*replies, **options):
    return Agent("strong", provider=ScriptedProvider(*replies, repeat=True), **options)


class Counting:
    """Reports a token for each four characters of its reply."""

    capabilities = Capabilities()

    def __init__(self, reply):
        self._reply = reply

    async def complete(self, request, context):
        text = json.dumps(self._reply(request))
        return ModelResponse(text, Usage(1, len(text) // 4))


async def test_a_cheap_model_does_the_bulk_and_the_fallback_only_what_it_cannot_mend():
    people = [{"name": f"Person {n}", "age": 20 + n} for n in range(200)]
    first = {"items": [each | {"age": 1} if each["age"] == 170 else each for each in people]}
    cheap = Counting(lambda request: first if len(request.messages) == 1 else {"items.150.age": 2})
    better = Agent("strong", provider=Counting(lambda _: {"items.150.age": 170}))
    agent = Agent("cheap", provider=cheap, output_model=Person, fallback=[better])
    events, _ = await drain(agent.stream_iterable("go"))

    result = events[-1].result
    assert held(events) == result.output == [Person(**each) for each in people]
    assert [attempt.model for attempt in result.attempts] == ["cheap", "cheap", "strong"]
    assert result.attempts[-1].usage.output_tokens < 0.02 * result.usage.output_tokens


@pytest.mark.parametrize("drop_invalid", [False, True])
async def test_a_value_that_one_model_gives_up_goes_to_the_next(drop_invalid):
    better = strong({"items.1.age": 40})
    replies = {"items": [ADA, GRACE | {"age": 4}]}, {"items.1.age": {"withdraw": True}}
    agent = scripted(*replies, fallback=better, drop_invalid=drop_invalid)
    assert (await agent.stream_iterable("go").collect()).output[1] == Person(**GRACE)
    assert asked(better, 0) == ["items.1.age"]


async def test_the_last_model_has_the_last_word():
    giving_up = {"items.1.age": {"withdraw": True}}
    agent = scripted({"items": [ADA, GRACE | {"age": 4}]}, giving_up, fallback=strong(giving_up))
    with pytest.raises(InvalidOutputError) as caught:
        await agent.stream_iterable("go").collect()
    assert caught.value.items == [Person(**ADA)]


async def test_a_model_that_never_gives_json_hands_over_after_its_second_try():
    result = await scripted("No.", "No.", fallback=strong(ADA))("go").collect()
    assert [attempt.model for attempt in result.attempts] == ["test", "test", "strong"]


@pytest.mark.parametrize(
    ("replies", "before"),
    [
        ([DOWN] * 4, []),
        ([ProviderError("No credit", status=402, permanent=True)], []),
        ([['{"name": "A', Cut()], DOWN, DOWN, DOWN], ["started 1", "previews", "reset connection"]),
        ([['{"name": "A', Stall()]], ["started 1", "previews", "reset connection"]),
    ],
    ids=["down", "out of quota", "cut", "stalled"],
)
async def test_a_provider_that_stays_down_hands_over_the_run(replies, before):
    agent = scripted(
        *replies, fallback=[strong(DOWN), strong(ADA)], limits=Limits(stall_timeout=0.05)
    )
    events, _ = await drain(agent("go"))
    assert outline(events) == [*before, f"started {1 + bool(before)}", "previews", "complete"]
    assert events[-1].result.attempts[-1].model == "strong"


async def test_kept_items_are_shown_once_when_a_repair_changes_hands():
    replies = {"items": [ADA, GRACE | {"age": 4}]}, *[DOWN] * 4
    events, _ = await drain(
        scripted(*replies, fallback=strong({"items.1.age": 40})).stream_iterable("go")
    )
    assert held(events) == [Person(**ADA), Person(**GRACE)]


async def test_a_wrong_key_is_not_covered_up():
    better = strong(ADA)
    with pytest.raises(ProviderError, match="key"):
        await scripted(ProviderError("Bad key", status=401), fallback=better)("go").collect()
    assert not better.provider.requests


async def test_the_output_tools_calls_become_text_for_a_model_without_it():
    wrong = call("final_answer", name="Ada", age=3)
    better = strong({"age": 36})
    await scripted(wrong, wrong, output_mode="tool", fallback=better)("go").collect()
    assert {each.role for each in better.provider.requests[0].messages} == {"user", "assistant"}


async def test_a_key_goes_to_its_own_vendors_models_and_no_other(server, monkeypatch):
    monkeypatch.setenv("VLLM_BASE_URL", server.url)
    agent = server.agent(
        "openai-chat/small",
        lambda request: ADA if request.body["model"] == "own" else error(503),
        fallback=["openai-chat/large", "vllm/own"],
    )
    result = await pickle.loads(pickle.dumps(agent))("go").collect()
    keys = {each.body["model"]: each.headers.get("authorization") for each in server.requests}
    assert keys == {"small": f"Bearer {KEY}", "large": f"Bearer {KEY}", "own": None}
    assert result.attempts[0].model == "vllm/own"


def test_a_batch_goes_on_with_its_fallback_while_the_first_provider_is_down():
    first = ScriptedProvider(DOWN, repeat=True)
    agent = Agent("cheap", provider=first, output_model=Person, fallback=strong(ADA))
    assert all(outcome.result for outcome in agent.map(["a"] * 200, max_outage=1))
    assert len(first.requests) < 100


async def test_a_bad_key_that_is_refused_with_a_400_is_not_handed_over(server):
    refusal = error(400, {"error": {"message": "Incorrect API key provided."}})
    with pytest.raises(ProviderError, match="API key"):
        await server.agent("chat", refusal, fallback=[strong(ADA)])("go").collect()


def test_a_journal_keeps_a_fallbacks_answer_only_while_the_agent_has_that_fallback(tmp_path):
    def answer(*replies, **options):
        batch = scripted(*replies, **options).map(["a"], journal=tmp_path / "j", journal_key="v1")
        (outcome,) = batch
        return outcome.result.output.name, outcome.from_journal

    assert answer(*[DOWN] * 9, fallback=[strong(GRACE)]) == ("Grace", False)
    assert answer(ADA, fallback=[strong(GRACE)]) == ("Grace", True)
    assert answer(ADA) == ("Ada", False)
    assert answer(ADA, fallback=[strong(GRACE)]) == ("Ada", True)
