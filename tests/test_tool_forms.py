"""The kinds of callable that can be a tool or a check, and what their context holds."""

from __future__ import annotations

import functools
from typing import Annotated, Optional

import pytest

from dripstone import (
    Agent,
    Capabilities,
    ConfigurationError,
    ModelRequest,
    ModelResponse,
    ProviderContext,
    RunContext,
    Source,
)
from dripstone import RunContext as Renamed
from dripstone.testing import ScriptedProvider, call
from tests.support import ADA, Person, scripted
from tests.test_parts import Model, agent_of, table

Shop = RunContext[dict]
type Aliased = RunContext[dict]


def aliased(context: Shop, sku: str):
    return context.deps[sku]


def keyword_only(sku: str, *, context: Renamed[dict]):
    return context.deps[sku]


def last(sku: str, context: Annotated[Aliased, "the shop"]):
    return context.deps[sku]


def between(sku: str, context: Optional[Shop] = None, /, n: int = 1):  # noqa: UP045
    return context.deps[sku]


def unknown_deps(context: Renamed[OnlyForMypy], sku: str):  # noqa: F821
    return context.deps[sku]


@pytest.mark.parametrize("tool", [aliased, keyword_only, last, between, unknown_deps])
async def test_the_context_is_found_under_any_name_and_in_any_place(tool):
    agent = scripted(call(tool.__name__, sku="clamp"), ADA, tools=[tool])
    result = await agent("go", deps={"clamp": "22.50"}).collect()
    assert result.history[2].text == "22.50"
    assert "context" not in agent.provider.requests[0].tools[0].json_schema["properties"]


class Stock:
    """A warehouse."""

    async def __call__(self, context: Shop, sku: str) -> int:
        """Count what is on the shelf.

        Args:
            sku: Six digits.
        """
        return 3


class Undocumented:
    """Count anyway."""

    def __call__(self):
        return 4


def search(index: str, query: str, limit: int = 1):
    """Search an index."""
    return f"{index} {query} {limit}"


async def test_callable_objects_and_partials_have_their_own_names_and_descriptions():
    named = functools.partial(search, "books", limit=5)
    named.__name__, named.__doc__ = "books", "Search the books."
    wrapped = functools.update_wrapper(functools.partial(search, "films"), search)
    calls = [call("Stock", sku="1"), call("Undocumented")]
    calls += [call("books", query="a"), call("search", query="b")]
    agent = scripted(calls, ADA, tools=[Stock(), Undocumented(), named, wrapped])
    result = await agent("go").collect()

    tools = agent.provider.requests[0].tools
    assert [(each.description, [*each.json_schema["properties"]]) for each in tools] == [
        ("Count what is on the shelf.", ["sku"]),
        ("Count anyway.", []),
        ("Search the books.", ["query"]),
        ("Search an index.", ["query", "limit"]),
    ]
    assert tools[0].json_schema["properties"]["sku"]["description"] == "Six digits."
    assert [each.text for each in result.history[2:6]] == ["3", "4", "books a 5", "films b 1"]


def yields(person):
    yield False


def takes_two(context, person):
    return True


def wants_the_providers(context: ProviderContext):
    return 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"checks": [yields]}, "generator"),
        ({"checks": [takes_two]}, "annotate any other as a RunContext"),
        ({"tools": [wants_the_providers]}, "ProviderContext"),
        ({"tools": [dict]}, "dict"),
    ],
)
def test_what_cannot_work_is_refused_when_the_agent_is_made(options, words):
    with pytest.raises(ConfigurationError, match=words):
        scripted(**options)


def test_one_check_reads_each_prompt_of_a_batch_and_again_from_the_journal(tmp_path):
    seen = []

    def note(person, *, context: Shop):
        seen.append((context.prompt, context.sources, hasattr(context, "emit")))

    source = Source(text="Ada is 36.")
    prompts, agent = ["one", ["two", source]], scripted(ADA, ADA, checks=[note])
    for is_stored in (False, True):
        outcomes = agent.map(prompts, journal=tmp_path / "j", concurrency=1)
        assert [each.from_journal for each in outcomes] == [is_stored] * 2
    assert seen == [("one", (), False), (["two", source], (source,), False)] * 2


async def test_within_a_part_tools_and_checks_see_the_whole_prompt():
    seen = {"tool": [], "check": []}

    def look(context: RunContext):
        seen["tool"].append((context.prompt, context.sources))

    def note(context: RunContext, row):
        seen["check"].append((context.prompt, context.sources))

    def reply(request):
        return {"items": []} if request.messages[-1].answers else call("look")

    source = Source(text=table(40), part_size=400)
    prompt = ["List them.", source]
    await agent_of(Model(), checks=[note]).stream_iterable(prompt).collect()
    await scripted(*[reply] * 99, tools=[look]).stream_iterable(prompt).collect()
    for contexts in seen.values():
        assert len(contexts) > 1
        assert all(each == (prompt, (source,)) for each in contexts)


async def test_a_provider_written_for_the_first_release_still_works():
    class Canned:
        capabilities = Capabilities()

        async def complete(self, request: ModelRequest, context: RunContext) -> ModelResponse:
            assert isinstance(context, RunContext)
            context.progress(1)
            await context.restart()
            await context.emit('{"name": "Ada", ', f'"age": {context.deps}}}')
            return ModelResponse()

    result = await Agent("any", provider=Canned(), output_model=Person)("go", deps=36).collect()
    assert result.output == Person(**ADA)


def test_a_check_reads_the_text_of_a_prompt_in_any_form():
    seen = []

    def note(context: RunContext, value):
        seen.append(context.text)

    agent = Agent("test", provider=ScriptedProvider("ok", repeat=True), checks=[note])
    for prompt in ("Ada", Source(text="Ada"), ["Read:", Source(text="Ada")]):
        agent(prompt).collect_sync()
    assert seen == ["Ada", "Ada", "Read:\n\nAda"]
