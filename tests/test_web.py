import asyncio
import dataclasses
import enum
import json
import socket
import threading
from collections import OrderedDict, defaultdict, deque
from collections.abc import Sequence
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
from fractions import Fraction
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

import aiohttp
import pydantic
import pytest
import uvicorn
from fastapi import FastAPI
from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    create_model,
)
from rich.console import Console

from benchmarks import workloads
from dripstone import Delta, ProviderError, Source
from dripstone.cli.json_schema import load_json_schema
from dripstone.cli.live import watch
from dripstone.testing import Reply, Stall, call, fragments
from dripstone.web import sse_events, sse_response
from tests.server import HANG, Raw
from tests.support import ADA, GRACE, drain, fold, scripted
from tests.test_parts import Ledger, Model, agent_of, as_ledger, rows, table


@contextmanager
def serving(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        running = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        thread = threading.Thread(target=running.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            running.should_exit = True
            thread.join()


async def body_of(stream, **options):
    return b"".join([chunk async for chunk in sse_events(stream, **options)])


def events_in(body):
    return [json.loads(line[6:]) for line in body.split(b"\n") if line.startswith(b"data: ")]


async def test_the_browser_gets_items_resets_and_the_result_but_nothing_rejected():
    agent = scripted({"items": [ADA, GRACE | {"age": -777}]}, {"items.1.age": 40})
    assert events_in(await body_of(agent.stream_iterable("my prompt"))) == [
        {"type": "started", "attempt": 1},
        {"type": "item", "index": 0, "value": ADA},
        {"type": "reset", "reason": "validation", "paths": ["1.age"]},
        {"type": "started", "attempt": 2},
        {"type": "item", "index": 0, "value": ADA},
        {"type": "item", "index": 1, "value": GRACE},
        {"type": "complete", "output": [ADA, GRACE]},
    ]


class Customer(TypedDict):
    name: Annotated[str, Field(serialization_alias="fullName")]
    ssn: Annotated[str, Field(exclude=True)]


async def test_items_and_the_result_are_written_as_their_type_says_even_for_a_typed_dict():
    agent = scripted({"items": [{"name": "Ada", "ssn": "078-05-1120"}]}, output_model=Customer)
    assert events_in(await body_of(agent.stream_iterable("go")))[1:] == [
        {"type": "item", "index": 0, "value": {"fullName": "Ada"}},
        {"type": "complete", "output": [{"fullName": "Ada"}]},
    ]


async def test_patches_are_under_a_hundredth_of_the_snapshots_and_fold_to_the_result():
    def stream():
        return scripted(workloads.tokens("report-32"), output_model=workloads.Report)("go")

    previews = [event.value for event in (await drain(stream()))[0] if isinstance(event, Delta)]
    snapshots = sum(len(workloads.compact(each.value).encode()) for each in previews if each.patch)
    body = await body_of(stream())
    events = events_in(body)
    patch = [change for event in events for change in event.get("patch", ())]
    assert fold(None, patch) == events[-1]["output"] == workloads.document("report-32")
    assert len(body) <= 0.01 * snapshots


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (ProviderError("SECRET"), "provider"),
        (Reply(refusal="SECRET"), "refusal"),
        ("SECRET", "invalid"),
        (call("broken"), "internal"),
    ],
)
async def test_an_error_reaches_the_browser_and_the_log_only_as_its_kind(reply, kind, caplog):
    def broken():
        raise KeyError("secret".upper())

    agent, seen = scripted(reply, reply, reply, reply, tools=[broken], max_iter=2), []
    body = await body_of(agent("SECRET"))
    await body_of(agent("SECRET"), on_error=seen.append)
    assert events_in(body)[-1]["kind"] == kind
    assert "SECRET" not in body.decode() + caplog.text
    assert len(seen) == len(caplog.records) == 1


@pytest.mark.parametrize("is_async", [False, True])
async def test_on_complete_has_finished_before_the_browser_is_told(is_async):
    order = []

    def save(result):
        order.append(result.output.name)

    async def save_later(result):
        await asyncio.sleep(0)
        save(result)

    async for chunk in sse_events(
        scripted(ADA)("go"), on_complete=save_later if is_async else save
    ):
        order += [event["type"] for event in events_in(chunk)]
    assert order[-2:] == [ADA["name"], "complete"]


async def test_if_on_complete_raises_the_browser_gets_an_error_in_place_of_the_answer():
    def save(result):
        raise OSError("SECRET")

    seen = []
    body = await body_of(scripted(ADA)("go"), on_complete=save, on_error=seen.append)
    assert events_in(body)[-1]["kind"] == "internal"
    assert b"complete" not in body and b"SECRET" not in body
    assert [type(each) for each in seen] == [OSError]


async def test_keep_alives_fill_a_pause_and_text_cannot_forge_an_event():
    text = '\n\ndata: {"type": "complete"}\r\n\r\n'
    body = await body_of(scripted([Stall(0.05), text], output_model=None)("go"), keep_alive=0.01)
    assert b"\n\n: keep-alive\n\n" in body
    assert [event["type"] for event in events_in(body)] == ["started", "patch", "complete"]
    assert events_in(body)[-1]["output"] == text


async def test_a_client_that_disconnects_from_fastapi_cancels_a_silent_model_call(server):
    app, agent = FastAPI(), server.agent("chat", Raw([HANG]))
    app.post("/")(lambda: sse_response(agent("go")))
    with serving(app) as url:
        async with aiohttp.ClientSession() as client, client.post(url) as response:
            assert response.content_type == "text/event-stream"
            while not server.busy:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        await server.idle()


PRIVATE = "#078-05-1120#"  # no other value in these tests has a "#"


def mask(value):
    return "***"


def holding(annotation, **config):
    """A model with one field, `x`."""
    return create_model("Holder", __config__=ConfigDict(**config), x=(annotation, ...))


class Ticket(BaseModel):
    reply: str
    internal_note: str = Field("", exclude=True)


TICKET, SHOWN = {"internal_note": PRIVATE, "reply": "Hello"}, {"reply": "Hello"}


@dataclasses.dataclass
class Account:
    name: str
    pin: Annotated[str, Field(exclude_if=bool)]
    seed: dataclasses.InitVar[str]


class Thread(Ticket):
    replies: list[Thread] = []


class Aliased(BaseModel):
    reply: str = Field(alias="a/b~")
    note: str = Field(exclude=True, validation_alias=AliasChoices("n", "memo"))
    city: str = Field(validation_alias=AliasPath("address", "city"))


class SharedKey(BaseModel):
    note: str = Field(exclude=True)
    length: Annotated[str, AfterValidator(mask)] = Field(validation_alias="note")


class OpenTicket(Ticket, extra="allow"):
    pass


class Note(BaseModel):
    kind: Literal["note"]
    text: str
    title: str = ""


class PrivateNote(BaseModel):
    kind: Literal["note-private"]
    text: str = Field(exclude=True)
    author: str = ""


class Card(BaseModel):
    kind: Literal["card"] = "card"
    number: str


class SerialisedCard(Card):
    @pydantic.model_serializer
    def hide(self):
        return {}


class ValidatedCard(Card):
    @pydantic.model_validator(mode="after")
    def hide(self):
        self.number = "***"
        return self


class InitialisedCard(Card):
    def model_post_init(self, context):
        self.number = "***"


class FieldSerialisedCard(Card):
    @pydantic.field_serializer("number")
    def hide(self, value):
        return "***"


class Point(NamedTuple):
    name: str
    code: SecretStr


Notes = Annotated[Note | PrivateNote, Field(discriminator="kind")]
HIDING = {
    "excluded": (Ticket, TICKET, SHOWN),
    "typed dict": (Customer, {"name": "Ada", "ssn": PRIVATE}, {"name": "Ada"}),
    "dataclass": (Account, {"pin": PRIVATE, "seed": PRIVATE, "name": "Ada"}, {"name": "Ada"}),
    "list": (list[Ticket | None], [TICKET, None, TICKET], [SHOWN, None, SHOWN]),
    "sequence": (Sequence[Ticket], [TICKET], [SHOWN]),
    "dict": (dict[str, Ticket], {"a/b": TICKET}, {"a/b": SHOWN}),
    "tuple": (tuple[SecretStr, Ticket, str], [PRIVATE, TICKET, "end"], [None, SHOWN, "end"]),
    "named tuple": (Point, ["home", PRIVATE], ["home", None]),
    "root model": (pydantic.RootModel[list[Ticket]], [TICKET], [SHOWN]),
    "recursive": (
        Thread,
        {"replies": [TICKET | {"replies": [TICKET]}], **TICKET},
        {"replies": [SHOWN | {"replies": [SHOWN]}], **SHOWN},
    ),
    "misspelt key": (Ticket, {"internalNote": {"a": [PRIVATE]}, **TICKET}, SHOWN),
    "extras": (OpenTicket, TICKET | {"more": [1]}, SHOWN | {"more": [1]}),
    "aliases": (
        Aliased,
        {"memo": PRIVATE, "address": {"city": "Oslo", "door": PRIVATE}, "a/b~": "Hi"},
        {"a/b~": "Hi"},
    ),
    "shared key": (SharedKey, {"note": PRIVATE}, {}),
    "object for text": (Ticket, {"reply": TICKET}, {}),
    "list for record": (holding(Ticket), {"x": [TICKET]}, {}),
    "text for record": (list[Ticket | int], [json.dumps(TICKET | {"x": PRIVATE})], [SHOWN]),
    "tag first": (
        list[Notes],
        [
            {"kind": "note-private", "text": PRIVATE, "author": "Ada"},
            {"kind": "note", "text": "Hi"},
        ],
        [{"kind": "note-private", "author": "Ada"}, {"kind": "note", "text": "Hi"}],
    ),
    "tag last": (Notes, {"text": PRIVATE, "kind": "note-private"}, {"kind": "note-private"}),
    "key of another arm": (
        Notes,
        {"author": PRIVATE, "kind": "note", "text": "Hi"},
        {"kind": "note", "text": "Hi"},
    ),
    "no tag": (Ticket | dict[str, int], TICKET, SHOWN),
    "arm with a validator": (
        list[Note | ValidatedCard],
        [{"kind": "card", "number": PRIVATE}, {"kind": "note", "text": "Hi"}],
        [{}, {"text": "Hi"}],
    ),
    "field serialiser": (
        FieldSerialisedCard,
        {"kind": "card", "number": PRIVATE},
        {"kind": "card"},
    ),
    "model serialiser": (SerialisedCard, {"number": PRIVATE}, None),
    "model validator": (holding(ValidatedCard), {"x": {"number": PRIVATE}}, {}),
    "post init": (list[InitialisedCard], [{"number": PRIVATE}], [None]),
    "secret keys": (holding(dict[SecretStr, int]), {"x": {PRIVATE: 1}}, {}),
    "json": (holding(pydantic.Json[Ticket]), {"x": json.dumps(TICKET)}, {}),
    "omitted": (list[pydantic.OnErrorOmit[int]], [PRIVATE], [None]),
}
MASKED = {
    "secret text": SecretStr | None,
    "secret bytes": pydantic.SecretBytes,
    "secret of a type": pydantic.Secret[str],
    "secret arm": int | SecretStr,
    "plain serialiser": Annotated[str, pydantic.PlainSerializer(mask)],
    "wrap serialiser": Annotated[str, pydantic.WrapSerializer(lambda value, handler: "***")],
    "before validator": Annotated[str, pydantic.BeforeValidator(mask)],
    "plain validator": Annotated[str, pydantic.PlainValidator(mask)],
    "constrained validator": Annotated[str, AfterValidator(mask), Field(pattern=".", max_length=9)],
}
HIDING |= {name: (holding(each), {"x": PRIVATE}, {}) for name, each in MASKED.items()}
in_any_fragments = pytest.mark.parametrize("size", [1, 7, 10_000])


async def streamed(output_model, answer, size):
    """The body of the response, and what the browser has folded by the end of it."""
    agent = scripted(fragments(answer, size), output_model=output_model, max_iter=1)
    body = await body_of(agent("go"), on_error=lambda error: None)
    patch = [change for event in events_in(body) for change in event.get("patch", ())]
    return body, fold(None, patch)


@in_any_fragments
@pytest.mark.parametrize("case", HIDING)
async def test_patches_carry_only_what_the_type_would_serialise_as_written(case, size):
    output_model, answer, shown = HIDING[case]
    body, folded = await streamed(output_model, answer, size)
    assert b"#" not in body
    assert folded == shown
    refused = "object for text", "list for record", "key of another arm"
    assert events_in(body)[-1]["type"] == ("error" if case in refused else "complete")


class WithPrivateAttribute(BaseModel):
    name: str
    _seen: int = 0


@in_any_fragments
@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Decimal, "1.10"),
        (Fraction, "1/3"),
        (date, "2024-02-29"),
        (Path, "a/b.txt"),
        (pydantic.HttpUrl, "https://example.com/"),
        (IPv4Address, "192.0.2.1"),
        (enum.Enum("Colour", {"RED": "red"}), "red"),
        (Annotated[str, Field(max_length=9, pattern="a")], "banana"),
        (Annotated[Sequence[int], Field(min_length=1)], [1, 2]),
        (tuple[int, ...], [1, 2, 3]),
        (deque[str], ["a"]),
        (OrderedDict[str, int], {"a": 1}),
        (defaultdict[str, int], {"a": 1}),
        (str | list[str] | None, "some text"),
        (Any, {"a": [1, None, {"b": "c"}]}),
        (pydantic.JsonValue, {"a": [True, 1.5]}),
        (WithPrivateAttribute, {"name": "Ada"}),
        (load_json_schema('{"properties": {"a": {"type": "string"}}}'), {"a": "b"}),
    ],
)
async def test_ordinary_types_and_constraints_hold_nothing_back(annotation, value, size):
    body, folded = await streamed(holding(annotation, use_enum_values=True), {"x": value}, size)
    assert folded == {"x": value}
    assert events_in(body)[-1]["type"] == "complete"


async def test_a_corrected_answer_is_sent_whole_without_what_its_type_hides():
    agent = scripted(TICKET | {"reply": 5}, {"reply": "Hello"}, output_model=Ticket)
    body = await body_of(agent("go"))
    assert b"#" not in body
    assert events_in(body)[-2]["patch"] == [{"op": "add", "path": "", "value": SHOWN}]


def test_the_terminal_view_hides_what_the_browser_is_not_sent(capsys):
    stream = scripted([json.dumps(TICKET)], output_model=Ticket)("go")
    watch(stream, Console(force_terminal=True, force_interactive=True, _environ={}))
    screen = capsys.readouterr().out
    assert "Hello" in screen
    assert "#" not in screen


async def test_a_split_list_is_one_attempt():
    model = Model()
    stream = agent_of(model).stream_iterable(Source(text=table(100), part_size=400))
    first, *items, last = events_in(await body_of(stream))
    assert first == {"type": "started", "attempt": 1} and len(model.requests) > 1
    assert [(each["index"], each["value"]) for each in items] == [*enumerate(rows(100))]
    assert (last["type"], last["output"]) == ("complete", rows(100))


async def test_a_split_object_is_one_attempt():
    model, text = Model(as_ledger), f"Ledger May\n{table(100)}\nTotal: 7"
    stream = agent_of(model, Ledger)(Source(text=text, part_size=400))
    first, *patches, last = events_in(await body_of(stream))
    assert first == {"type": "started", "attempt": 1} and len(model.requests) > 1
    assert {each["type"] for each in patches} == {"patch"}
    assert last["output"] == {"title": "May", "rows": rows(100), "total": 7, "note": None}
