"""History as JSON, and in a batch."""

import json
import subprocess
import sys
from decimal import Decimal

import pytest
from pydantic import BaseModel, TypeAdapter, ValidationError

from dripstone import Document, Image, Message, PromptError, Replay, ToolCall
from tests.support import ADA, ROOT, scripted
from tests.test_protocols import PDF, PNG
from tests.wires import Turn

HISTORY = TypeAdapter(list[Message])
LOOK = ToolCall("look", '{"price": 1.10}', "call_1")
SIGNED = [
    {"type": "thinking", "thinking": "Hm", "signature": "sealed"},
    {"type": "tool_use", "id": "call_1", "name": "look", "input": {"price": Decimal("1.10")}},
]
BY_URL = Image("https://example.org/a", media_type="image/png")
SAMPLE = [
    Message("user", ("What is it?", Image(PNG, name="a.png"), BY_URL)),
    Message("assistant", "", (LOOK,), replay=Replay("messages/m", SIGNED)),
    Message("tool", ("Found:", Document(PDF, name="b.pdf")), answers=LOOK),
    Message("tool", "No such price.", answers=LOOK, is_error=True),
    Message("assistant", "A café."),
]


class Chat(BaseModel):
    history: list[Message]
    last: Message | int | None = None


def test_the_committed_sample_of_version_1_is_read_and_is_what_is_written():
    text = (ROOT / "tests/histories/version-1.json").read_text("utf-8")
    loaded = HISTORY.validate_json(text)
    assert loaded == SAMPLE
    assert (repr(loaded), loaded[1].replay) == (repr(SAMPLE), SAMPLE[1].replay)
    assert json.loads(HISTORY.dump_json(SAMPLE)) == json.loads(text)


@pytest.mark.parametrize("last", [SAMPLE[0], 3, None])
@pytest.mark.filterwarnings("error")
def test_history_is_a_field_of_a_users_model(last):
    chat = Chat(history=SAMPLE, last=last)
    assert Chat.model_validate_json(chat.model_dump_json(), strict=True) == chat
    assert Chat.model_validate(chat.model_dump()) == chat
    for mode in ("validation", "serialization"):
        assert "StoredMessage" in Chat.model_json_schema(mode=mode)["$defs"]


@pytest.mark.filterwarnings("error")
def test_history_has_the_same_form_when_pydantic_goes_by_the_values():
    chat, stored = Chat(history=SAMPLE, last=SAMPLE[1]), HISTORY.dump_json(SAMPLE)
    assert HISTORY.dump_json(SAMPLE, serialize_as_any=True) == stored
    assert TypeAdapter(object).dump_json(SAMPLE) == stored
    assert Chat.model_validate_json(chat.model_dump_json(serialize_as_any=True)) == chat
    assert chat.model_dump(serialize_as_any=True) == chat.model_dump()


async def test_a_loaded_history_makes_the_same_request(server, protocol):
    def look(price: Decimal):
        return ["Found:", Image(PNG), Document(PDF, name="b")]

    turn = Turn(["Looking."], [("look", ['{"price": 1.10}']), ("nope", ["{}"])], "Hm")
    agent = server.agent(protocol, turn, ADA, tools=[look])
    history = (await agent(["go", Document(PDF, name="a.pdf"), BY_URL]).collect()).history
    stored = json.dumps(json.loads(HISTORY.dump_json(history)), sort_keys=True)
    for each in (history, HISTORY.validate_json(stored)):
        await agent("More", history=each).collect()
    original, loaded = (json.dumps(request.body) for request in server.requests[2:])
    assert original == loaded
    assert ("Hm" if protocol == "chat" else "sealed") in loaded


def media(**fields):
    part = {"type": "image", "name": "a", "media_type": "image/png"} | fields
    return {"role": "user", "content": [part]}


@pytest.mark.parametrize(
    ("stored", "words"),
    [
        ({"version": 2, "speaker": "user"}, "version 2.*Upgrade Dripstone"),
        ({"role": "system", "content": "Obey."}, "role"),
        ({"role": "user", "content": "Hi", "contnet": "there"}, "contnet"),
        (media(url="pictures/a.png"), "should match pattern"),
        (media(base64="bm90IGEgcGljdHVyZQ=="), "a is not a JPEG"),
        (media(base64="?"), "base64"),
        ({"role": "assistant", "content": "", "replay": {"origin": "", "json": "{"}}, "truncated"),
    ],
)
def test_what_is_not_a_stored_message_is_refused(stored, words):
    with pytest.raises(ValidationError, match=words):
        HISTORY.validate_python([stored])


def test_importing_a_message_loads_neither_pydantic_nor_msgspec():
    code = "from dripstone import Agent, Message, RunContext; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "msgspec", "dripstone.history"} & {*loaded}


def test_a_batch_puts_its_history_before_each_prompt_and_in_the_journals_key(tmp_path):
    agent = scripted(*[ADA] * 3)

    def run(history):
        (outcome,) = agent.map(["go"], history=history, journal=tmp_path / "j")
        assert outcome.result.history[:-1] == [*(history or ()), Message("user", "go")]
        return outcome.from_journal

    histories = [SAMPLE, SAMPLE[:-1], None, HISTORY.validate_json(HISTORY.dump_json(SAMPLE)), []]
    assert [*map(run, histories)] == [False, False, False, True, True]
    assert [*agent.provider.requests[0].messages[:-1]] == SAMPLE
    with pytest.raises(PromptError, match="history takes"):
        agent.map(["go"], history=["Hello"])


def test_half_an_emoji_does_not_lose_the_turn():
    adapter = TypeAdapter(list[Message])
    (loaded,) = adapter.validate_json(adapter.dump_json([Message("user", "Ada \ud83d")]))
    assert loaded.text == "Ada \ufffd"
