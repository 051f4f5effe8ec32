"""A tool's result reaches the model whole, or is an error."""

import asyncio
import base64
import functools
import io
import itertools
import json
import sqlite3
from collections import deque, namedtuple
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum, StrEnum
from typing import Annotated, Any, TypedDict
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from pydantic import BaseModel, Field, PlainSerializer, SecretStr

from dripstone import (
    Agent,
    Capabilities,
    Document,
    Image,
    LimitError,
    Limits,
    ModelRetry,
    PromptError,
    ProviderError,
    Reset,
    Source,
    Started,
)
from dripstone.protocols.ollama import request_body as ollama_body
from dripstone.providers.local.chat import options_for
from dripstone.providers.local.provider import CAPABILITIES as EMBEDDED
from dripstone.testing import ScriptedProvider, call
from tests.support import ADA, drain, scripted
from tests.test_cli import pdf
from tests.test_protocols import PDF, PNG, check_against_the_sdk
from tests.wires import Turn


def returning(value):
    def look():
        return value

    return look


async def told(tool, capabilities=None, **options):
    """The request that carries the tool's result."""
    model = ScriptedProvider(call("look"), "done", capabilities=capabilities)
    await Agent("test", provider=model, tools=[tool], **options)("go").collect()
    return model.requests[1]


async def result_of(tool, **options):
    return (await told(tool, **options)).messages[-1]


def query(sql):
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    return database.execute(sql)


@dataclass
class Box:
    content: Any


class Account(BaseModel):
    extra: Any
    password: SecretStr = SecretStr("hunter2")
    note: str = Field("private", exclude=True)


Town = namedtuple("Town", "name size")
Size, Colour = Enum("Size", {"BIG": 3}), StrEnum("Colour", "RED")
NOTE = "left with a neighbour " * 9
LOOP = []
LOOP.append(LOOP)

WHOLE = {
    "table": (pd.DataFrame({"n": range(99), "s": NOTE}), [{"n": n, "s": NOTE} for n in range(99)]),
    "index": (pd.DataFrame({"n": [1]}, pd.Index(["a"], name="sku")), [{"sku": "a", "n": 1}]),
    "slice": (pd.DataFrame({"n": [7, 8]})[1:], [{"index": 1, "n": 8}]),
    "same columns": (pd.DataFrame([[1, 2]], columns=["n", "n"]), [[["n", 1], ["n", 2]]]),
    "gaps": (
        pd.DataFrame({"n": pd.array([None, 2**60]), "at": pd.to_datetime([None, "2027-01-02"])}),
        [{"n": None, "at": None}, {"n": 2**60, "at": "2027-01-02 00:00:00"}],
    ),
    "series": (pd.Series([0.1 + 0.2, 2], ["a", "b"]), {"a": 0.1 + 0.2, "b": 2}),
    "array": (np.arange(4000).reshape(2, -1), [[*range(2000)], [*range(2000, 4000)]]),
    "scalars": ([np.int64(1), np.bool_(True), np.str_("a"), np.float64(0.5)], [1, True, "a", 0.5]),
    "times": (np.array(["2027-01-02"], "datetime64[ns]"), ["2027-01-02T00:00:00.000000000"]),
    "records": (np.array([(1, 2.5)], [("n", "i4"), ("x", "f8")]), {"n": [1], "x": [2.5]}),
    "row": (query("select 1 as id, 'a' as name").fetchone(), {"id": 1, "name": "a"}),
    "join": (query("select 1 as id, 2 as id").fetchone(), [["id", 1], ["id", 2]]),
    "named tuple": (Town("Oslo", Size.BIG), {"name": "Oslo", "size": 3}),
    "collections": ([{1}, deque([2]), range(2), {"a": 3}.values()], [[1], [2], [0, 1], [3]]),
    "generator within": ({"all": (Box(n) for n in [1])}, {"all": [{"content": 1}]}),
    "keys": ({date(2027, 1, 2): 1, (1, 2): 2, None: 3}, {"2027-01-02": 1, "[1,2]": 2, "null": 3}),
    "same keys": ({1: "a", "1": "b"}, [[1, "a"], ["1", "b"]]),
    "numbers": (
        [float("nan"), -np.inf, Decimal("1.10"), 10**30],
        ["NaN", "-Infinity", "1.10", 10**30],
    ),
    "text bytes": ([b"caf\xc3\xa9", bytearray(b"a"), Colour.RED], ["café", "a", "red"]),
    "model": (Account(extra=np.arange(2)), {"extra": [0, 1], "password": "**********"}),
    "nothing": (None, None),
}


@pytest.mark.parametrize(("value", "expected"), WHOLE.values(), ids=WHOLE)
async def test_a_result_is_sent_whole(value, expected):
    assert json.loads((await result_of(returning(value))).content) == expected


async def test_nan_and_infinity_are_strings_in_untyped_fields_too():
    class Reading(BaseModel):
        value: Any
        pin: Annotated[Any, PlainSerializer(lambda _: None, when_used="json")] = 1234

    class Masked(TypedDict):
        value: Any
        pin: Annotated[int, Field(exclude=True)]

    def look() -> Masked:
        return {"value": -np.inf, "pin": 1234}

    values = [np.inf, None, {"a": (np.nan,)}, np.array([np.nan]), Reading(value=np.nan)]
    expected = ["Infinity", None, {"a": ["NaN"]}, ["NaN"], {"value": "NaN", "pin": None}]
    sent = await result_of(returning(Reading(value=values)))
    assert json.loads(sent.content) == {"value": expected, "pin": None}
    assert json.loads((await result_of(look)).content) == {"value": "-Infinity"}


@pytest.mark.parametrize("text", ["", "red", Colour.RED, np.str_("red")])
async def test_text_goes_as_plain_text(text):
    content = (await result_of(returning(text))).content
    assert (content, type(content)) == (text, str)


@pytest.mark.parametrize(
    ("value", "named"),
    [
        (object(), "object"),
        ({"deep": [Box(ValueError())]}, "ValueError"),
        (Account(extra=object()), "object"),
        (ElementTree.fromstring("<a b='c'>text</a>"), "Element"),
        (Box, "type"),
        (b"\xff\xfe\x00\x81", "bytes that are not text"),
        (io.BytesIO(PNG), "bytes that are not text"),
        (LOOP, "contains itself"),
    ],
)
async def test_what_cannot_be_sent_whole_is_an_error_that_says_what_to_return(value, named):
    with pytest.raises(PromptError, match=f"look has .*{named}") as caught:
        await result_of(returning(value))
    assert "return text, numbers" in caught.value.remedy.lower()


async def test_generators_run_and_a_cursor_is_read_on_the_thread_that_made_it():
    async def awaited():
        yield "Oslo"
        yield "Bergen"

    def plain():
        yield from ("Oslo", "Bergen")

    def cursor():
        return query("select 'Oslo' as town")

    def doubting():
        yield "Oslo"
        raise ModelRetry("Name a country.")

    tools = [awaited, plain, cursor, doubting]
    agent = scripted([call(tool.__name__) for tool in tools], ADA, tools=tools)
    events, _ = await drain(agent("go"))

    (reset,) = (event for event in events if isinstance(event, Reset))
    first, second = (event for event in events if isinstance(event, Started))
    assert first.results == ()
    assert [each.name for each in reset.reason.calls] == [tool.__name__ for tool in tools]
    assert tuple(each.answers for each in second.results) == reset.reason.calls
    assert [(each.text, each.is_error) for each in second.results] == [
        ('["Oslo","Bergen"]', False),
        ('["Oslo","Bergen"]', False),
        ('[{"town":"Oslo"}]', False),
        ("Name a country.", True),
    ]


async def endless():
    while True:
        yield 1


@pytest.mark.parametrize(
    "make", [lambda: "é" * 51, itertools.count, endless, lambda: Source(text="a" * 101)]
)
async def test_a_result_is_bounded_and_never_cut(make):
    limits = Limits(max_tool_result_bytes=100)
    assert (await result_of(returning("a" * 100), limits=limits)).text == "a" * 100
    with pytest.raises(LimitError, match="max_tool_result_bytes"):
        await result_of(returning(make()), limits=limits)


async def test_media_keep_their_order_in_a_list_and_their_place_in_data():
    image, document = Image(PNG, name="a.png"), Document(PDF, name="b.pdf")
    assert (await result_of(returning(image))).content == (image,)
    assert (await result_of(returning(["a", image, document]))).content == ("a", image, document)
    label = "[attachment 1: a.png]"
    nested = await result_of(returning({"photo": image}))
    assert nested.content == (f'{{"photo":"{label}"}}', label, image)


async def test_media_results_are_what_the_sdk_would_send(server, protocol):
    def age():
        return 36

    look = returning(["before", Image(PNG), "", Document(PDF), Source(text="after")])
    turn = Turn(calls=[("look", ["{}"]), ("age", ["{}"])])
    agent = server.agent(protocol, turn, ADA, tools=[look, age])
    await agent("Again", history=(await agent("go").collect()).history).collect()

    marks = ["before", *(base64.b64encode(data).decode() for data in (PNG, PDF)), "after"]
    for request in server.requests[1:]:
        check_against_the_sdk(request)
        places = [json.dumps(request.body).index(mark) for mark in marks]
        assert places == sorted(places)
    body = server.requests[1].body
    if protocol == "chat":
        assert [each["role"] for each in body["messages"][-3:]] == ["tool", "tool", "user"]
    if protocol == "gemini":
        results, media = (
            {key for p in each["parts"] for key in p} for each in body["contents"][-2:]
        )
        assert (results, media) == ({"functionResponse"}, {"text", "inlineData"})


async def test_mistral_is_sent_no_user_turn_right_after_a_result(server):
    turn = Turn(calls=[("look", ["{}"])])
    await server.agent("mistral/m", turn, ADA, tools=[returning(Image(PNG))])("go").collect()
    roles = [each["role"] for each in server.requests[1].body["messages"]]
    assert roles[-3:] == ["tool", "assistant", "user"]


async def test_ollama_gets_an_image_in_a_user_turn_and_a_document_as_text():
    can = Capabilities(documents=False)
    request = await told(returning([Image(PNG), Document(pdf("Total 770"))]), can)
    result, media = ollama_body(request, can)["messages"][-2:]
    assert (result["role"], media["role"], media["images"]) == ("tool", "user", [Image(PNG).base64])
    assert "Total 770" in media["content"]


async def test_a_model_without_media_gets_a_documents_text_and_an_image_is_an_error():
    embedded = {"capabilities": EMBEDDED}
    agent = {"tools": [returning(Document(pdf("Total 770")))], "capabilities": {"tools": True}}
    model = ScriptedProvider(call("look"), "done", call("look"), **embedded)
    await Agent("test", provider=model, **agent)("go").collect()
    assert "Total 770" in options_for(model.requests[1])["messages"][-1]["content"]
    with pytest.raises(PromptError, match="takes no images"):
        await Agent("test", provider=model, **agent | {"tools": [returning(Image(PNG))]})(
            "go"
        ).collect()


async def test_a_fallback_that_cannot_see_a_tools_image_is_passed_over():
    blind = ScriptedProvider(ADA, capabilities=Capabilities(images=False))
    seeing = ScriptedProvider(ADA)
    fallback = [Agent("blind", provider=blind), Agent("seeing", provider=seeing)]
    down = ProviderError("Down.", status=503)
    await scripted(call("look"), down, tools=[returning(Image(PNG))], fallback=fallback)(
        "go"
    ).collect()
    assert (len(blind.requests), len(seeing.requests)) == (0, 1)


def test_a_media_result_comes_back_from_the_journal(tmp_path):
    def look():
        return ["See:", Image(PNG, name="a.png"), Document("https://example.org/b.pdf")]

    agent = scripted(call("look"), ADA, tools=[look])
    (first,), (again,) = (agent.map(["go"], journal=tmp_path / "j") for _ in range(2))
    assert again.from_journal
    assert again.result.history == first.result.history
    assert again.result.history[2].parts[1].name == "a.png"


@dataclass
class Account:
    name: str
    password: Annotated[str, Field(exclude=True)]
    card: Annotated[str, PlainSerializer(lambda _: "****")]


class AccountRow(TypedDict):
    name: str
    password: Annotated[str, Field(exclude=True)]


def given_by(tool):
    provider = ScriptedProvider(call(tool.__name__), "ok")
    Agent("test", provider=provider, tools=[tool])("Go").collect_sync()
    return json.loads(provider.requests[1].messages[-1].text)


def test_what_a_results_type_excludes_or_masks_is_not_sent():
    def account():
        return {"found": [Account("Ada", "hunter2", "4111")]}

    def rows() -> list[AccountRow]:
        return [{"name": "Ada", "password": "hunter2"}]

    assert given_by(account) == {"found": [{"name": "Ada", "card": "****"}]}
    assert given_by(rows) == [{"name": "Ada"}]


def test_a_tables_labels_and_gaps_are_kept():
    def sales():
        table = pd.DataFrame({"store": [0, 1], "year": [7, 7], "sales": [3, 4]})
        return table.groupby(["store", "year"]).sales.sum(), pd.DataFrame({"name": ["a", None]})

    assert given_by(sales) == [
        [{"store": 0, "year": 7, "sales": 3}, {"store": 1, "year": 7, "sales": 4}],
        [{"name": "a"}, {"name": None}],
    ]


def test_a_blocking_wrapper_of_an_async_tool_runs_on_a_thread():
    async def seven():
        return 7

    assert given_by(functools.wraps(seven)(lambda: asyncio.run(seven()))) == 7
