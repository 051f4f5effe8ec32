import asyncio
import dataclasses
import pickle
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel

import dripstone
from dripstone import (
    Agent,
    Capabilities,
    ConfigurationError,
    Delta,
    InvalidOutputError,
    LimitError,
    Limits,
    Message,
    ModelResponse,
    ModelRetry,
    ProviderError,
    RefusalError,
    TruncatedError,
    Usage,
)
from dripstone.testing import Reply, call
from tests.support import ADA, GRACE, Person, drain, held, outline, scripted


def test_every_public_name_can_be_imported():
    lazy = [name for names in dripstone._MODULES.values() for name in names.split()]
    assert sorted(lazy) == sorted(dripstone.__all__)
    assert all(getattr(dripstone, name) for name in lazy)


async def test_the_output_is_validated_and_its_descriptions_reach_the_model():
    agent = scripted(ADA)
    result = await agent(prompt="go").collect()
    assert (result.output, result.usage.total, agent.return_model) == (Person(**ADA), 15, Person)
    assert "In whole years" in str(agent.provider.requests[0].output_schema.json_schema)


async def test_without_a_type_the_output_is_a_message_and_text_streams():
    agent = scripted(["Hel", "lo {"], output_model=None)
    events, _ = await drain(agent("go"))
    assert [e.value.value for e in events if isinstance(e, Delta)] == ["Hel", "Hello {"]
    assert (events[-1].result.output.text, agent.return_model) == ("Hello {", Message)


@pytest.mark.parametrize("emitted", ["", '{"name": "A', '{"name": "Someone else'])
async def test_a_provider_may_emit_all_some_or_none_of_its_text(emitted):
    class Provider:
        capabilities = Capabilities()

        async def complete(self, request, context):
            assert request.model == "any/thing"
            await context.emit(emitted)
            return ModelResponse('{"name": "Ada", "age": 36}')

    events, _ = await drain(Agent("any/thing", provider=Provider(), output_model=Person)("go"))
    assert held(events) == ADA
    assert events[-1].result.usage == Usage(unreported=True)


@pytest.mark.parametrize("many", [False, True])
async def test_the_validation_context_reaches_validators_and_a_call_may_override_it(many):
    class Tagged(BaseModel):
        name: Annotated[str, AfterValidator(lambda name, info: f"{name}:{info.context}")]

    reply = {"items": [ADA]} if many else ADA
    agent = scripted(reply, reply, output_model=Tagged, output_model_context="agent")
    start = agent.stream_iterable if many else agent.stream_partial
    assert "Ada:agent" in repr((await start("go").collect()).output)
    assert "Ada:call" in repr((await start("go", output_model_context="call").collect()).output)


async def test_running_out_of_calls_raises_with_every_attempt():
    young = {"name": "Ada", "age": 3}
    events, error = await drain(scripted(young, "no", young, max_iter=3)("go"))
    assert isinstance(error, InvalidOutputError)
    assert "age: Input should be greater than or equal to 18" in str(error)
    assert [attempt.number for attempt in error.attempts] == [1, 2, 3]
    assert error.usage == Usage(15, 30)
    assert outline(events)[-1] == "reset validation"
    assert pickle.loads(pickle.dumps(error)).attempts == error.attempts


async def test_history_is_continued_and_never_changed():
    agent = scripted("no", ADA, GRACE)
    history = [Message("user", "Hi"), Message("assistant", "Hello")]
    first = await agent("one", history=history).collect()
    second = await agent("two", history=first.history).collect()
    assert len(history) == 2
    assert second.history[:-2] == first.history
    assert [message.role for message in first.history] == ["user", "assistant"] * 3
    assert list(agent.provider.requests[2].messages) == second.history[:-1]


async def test_checks_plain_and_async_can_ask_for_a_correction():
    def not_ada(person):
        if person.name == "Ada":
            raise ModelRetry("Not Ada")

    async def record(context: dripstone.RunContext, person):
        context.deps.append(person.name)

    seen, agent = [], scripted(ADA, GRACE, checks=[not_ada, record])
    assert (await agent("go", deps=seen).collect()).output.name == "Grace"
    assert seen == ["Grace"]
    assert "Not Ada" in agent.provider.requests[1].messages[-1].text


@pytest.mark.parametrize(
    ("reply", "kind", "words"),
    [
        (Reply('{"name": "A', finish="length"), TruncatedError, "Raise max_tokens"),
        (Reply(call("f"), finish="length"), TruncatedError, "cut off"),
        (Reply('{"name": "Ada", "age": 36}', refusal="I will not"), RefusalError, "I will not"),
        (['{"name": "Ada", "age": 36}', ProviderError("it broke")], ProviderError, "it broke"),
    ],
)
@pytest.mark.parametrize("output_model", [Person, None])
async def test_each_bad_ending_has_its_own_error(reply, kind, words, output_model):
    with pytest.raises(kind, match=words) as caught:
        await scripted(reply, output_model=output_model)("go").collect()
    assert len(caught.value.attempts) == 1
    assert vars(pickle.loads(pickle.dumps(caught.value))) == vars(caught.value)


@pytest.mark.parametrize(
    ("limit", "value", "text"),
    [
        ("max_output_bytes", 100, '{"items": ["' + "é" * 60 + '"]}'),
        ("max_depth", 5, '{"items": [[[[[1]]]]]}' + " " * 50),
        ("max_items", 3, '{"items": [1, 2, 3, 4]}'),
        ("max_number_length", 9, '{"items": [1234567890]}' + " " * 50),
        ("max_whitespace", 30, '{"items": [' + " " * 31 + "]}" + " " * 20),
        ("max_whitespace", 30, "Well" + "\n" * 31 + '{"items": []}'),
        ("max_total_tokens", 14, '{"items": []}'),
    ],
)
@pytest.mark.parametrize("size", [1, 1000])
async def test_a_limit_is_named_and_one_more_is_enough(limit, value, text, size):
    def run(value):
        pieces = [text[at : at + size] for at in range(0, len(text), size)]
        agent = scripted(pieces, output_model=object, limits=Limits(**{limit: value}))
        return agent.stream_iterable("go").collect()

    with pytest.raises(LimitError, match=limit) as caught:
        await run(value)
    assert caught.value.limit == limit
    assert isinstance((await run(value + (40 if "bytes" in limit else 1))).output, list)


async def test_the_token_budget_covers_all_calls_even_unreported_ones():
    silent = Reply("no " * 20, usage=None)
    for reply in ("no", silent):
        with pytest.raises(LimitError, match="max_total_tokens") as caught:
            await scripted(*[reply] * 9, limits=Limits(max_total_tokens=30))("go").collect()
        assert len(caught.value.attempts) == 2


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Agent("gpt-4o"), "provider/model"),
        (lambda: Agent("opneai/gpt-4o"), "openai, openai-chat"),
        (lambda: Agent("openai/m", max_iter=0), "max_iter"),
        (lambda: Agent("openai/m", output_mode="json"), "output_mode"),
        (lambda: Agent("openai/m", capabilities={"tool": False}), "not a capability"),
        (lambda: Agent("openai/m", output_model=asyncio.Lock), "Pydantic can validate"),
        (lambda: Agent("openai/m", tools=[lambda: 1]), "cannot name a tool"),
        (lambda: Agent("openai/m", tools=print), "list of functions"),
        (lambda: Agent("local/m", tools=[held]), "cannot call tools"),
        (lambda: Agent("m", provider=object()), "capabilities"),
        (lambda: Agent("openai/m").stream_iterable("go"), "output_model"),
        (lambda: Agent("openai/m")(""), "empty"),
        (lambda: Agent("openai/m")(b"go"), "not bytes"),
        (lambda: Agent("openai/m")("go", history=[{"role": "user"}]), "result.history"),
        (lambda: Agent("openai/m")("go", timeout=-1), "timeout"),
        (lambda: Limits(max_depth=500), "at most"),
    ],
)
def test_a_mistake_is_named_before_any_request(make, words):
    with pytest.raises(ConfigurationError, match=words):
        make()


def test_an_agent_is_immutable_and_refuses_a_misspelt_option():
    with pytest.raises(TypeError, match="max_iters"):
        Agent("openai/m", max_iters=3)
    with pytest.raises(dataclasses.FrozenInstanceError):
        Agent("openai/m").max_iter = 3


def test_an_agent_that_has_run_can_be_pickled(server):
    agent = server.agent("chat", ADA)
    first = agent("go").collect_sync()
    again = pickle.loads(pickle.dumps(agent))(
        "go", history=pickle.loads(pickle.dumps(first)).history
    )
    assert again.collect_sync().output == first.output


async def test_a_check_that_returns_false_rejects_the_answer():
    def is_ada(person):
        """Only Ada is expected."""
        return person.name == "Ada"

    result = await scripted(GRACE, ADA, checks=[is_ada])("go").collect()
    assert result.output == Person(**ADA)
    assert "is_ada. Only Ada is expected." in result.history[2].text


def test_a_string_is_not_an_output_model():
    with pytest.raises(ConfigurationError, match="takes a type"):
        scripted(output_model="name, age int")
