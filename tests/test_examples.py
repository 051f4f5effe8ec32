import json
import os
import re
import shlex
import socket
import subprocess
import sys
from contextlib import contextmanager
from urllib.request import Request, urlopen

import pytest

from dripstone import InvalidOutputError
from examples import structured
from tests.support import ROOT
from tests.test_web import events_in
from tests.wires import Turn


def run(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def test_the_readmes_first_command_gives_a_record_with_its_evidence(server, tmp_path):
    """On a stand-in. `.ci/installs` runs it on a real model."""
    readme = (ROOT / "README.md").read_text("utf-8").replace("\\\n", "")
    arguments = shlex.split(re.search(r"bin/dripstone (extract .*)", readme)[1])
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    copied = {"supplier": "Fernhill Tools", "invoice_number": "FT-2041", "bill_to": "Harlow"}
    server.play(answer := copied | {"issued": "2027-01-15", "total": "3259.00"})
    command = [sys.executable, "-m", "dripstone", *arguments, "-m", "vllm/m"]
    printed = subprocess.check_output([*command, "--base-url", server.url], cwd=tmp_path)

    record = json.loads(printed)
    quotes = {name: each["text"] for name, each in record.pop("evidence").items()}
    assert record == answer
    assert quotes == copied | {"issued": "15 January 2027", "total": "3,259.00"}
    assert (tmp_path / "review/index.html").is_file()


def test_the_offline_example_prints_its_previews_and_results():
    assert run("structured.py") == [
        "Preview: {'name': 'Ad'}",
        "Preview: {'name': 'Ada', 'age': 36}",
        "Accepted: Ada (36)",
        "Person: Ada (36)",
        "Person: Grace (40)",
        "Observed tokens: 15",
    ]


async def test_with_grace_at_seventeen_the_list_resets_and_then_fails(capsys):
    with pytest.raises(InvalidOutputError):
        await structured.main(grace_age=17)
    printed = capsys.readouterr().out
    assert "Reset: 1.age: Input should be greater than or equal to 18" in printed
    assert "Person:" not in printed


def test_the_recipe_example_takes_any_model_string(server):
    flour = {"name": "flour", "amount": 200, "unit": "g"}
    server.play({"title": "Crêpes", "ingredients": [flour], "total_time": 20, "steps": ["Mix."]})
    lines = run("recipe.py", "vllm/m", "--base-url", server.url)
    assert lines == ["Crêpes (20 minutes)", "", "- 200 g flour", "", "1. Mix."]


@contextmanager
def chat_server(folder, model_url):
    """A process of its own, which is killed at the end. Yields a function that takes a turn."""
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    settings = {"OPENAI_BASE_URL": model_url, "OPENAI_API_KEY": "none", "PYTHONPATH": paths}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, descriptor = listener.getsockname()[1], listener.fileno()
        command = [sys.executable, "-m", "uvicorn", "examples.chat:app", "--fd", str(descriptor)]
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | settings, pass_fds=[descriptor]
        )

    def say(chat, text):
        body, headers = json.dumps({"text": text}).encode(), {"content-type": "application/json"}
        with urlopen(Request(f"http://127.0.0.1:{port}/chats/{chat}", body, headers)) as reply:
            return events_in(reply.read())

    try:
        yield say
    finally:
        process.kill()
        process.wait()


def test_the_chat_example_shows_its_tool_calls_and_remembers_across_a_restart(server, tmp_path):
    asking = Turn(calls=[("price_of", ['{"product": "clamp"}'])], thought="Hm")
    one, two = {"reply": "One clamp.", "total": "22.50"}, {"reply": "Two.", "total": "45.00"}
    server.play(asking, one, two)
    with chat_server(tmp_path, server.url) as say:
        first = say("ada", "What does a clamp cost?")
    with chat_server(tmp_path, server.url) as say:
        second = say("ada", "And two?")
        say("grace", "Hello")

    assert first[1]["calls"] == [{"name": "price_of", "arguments": '{"product": "clamp"}'}]
    assert first[2]["results"] == [{"name": "price_of", "failed": False, "result": '"22.50"'}]
    assert (first[-1]["output"], second[-1]["output"]) == (one, two)
    _, before, after, other = (request.body["input"] for request in server.requests)
    assert after[: len(before)] == before
    assert "sealed" in json.dumps(after)
    assert (after[-1]["content"], len(other)) == ("And two?", 1)
    assert len((ROOT / "examples/chat.py").read_text("utf-8").splitlines()) < 60
