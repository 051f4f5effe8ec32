"""A real model, served by llama.cpp on loopback. Only shape is asserted."""

import socket
import subprocess
import time
import urllib.request
from contextlib import suppress

import pytest
from pydantic import BaseModel, Field

from dripstone import Agent, Delta, InvalidOutputError, ModelRetry, TruncatedError
from tests.support import drain, held, outline, require, shared

ONE = "Extract the name and age as JSON: Maria Lopez is 34."
MANY = 'Maria Lopez is 34. Tom Reed is 41. List them as JSON under the key "items".'


class Person(BaseModel):
    name: str = Field(max_length=40)
    age: int


@pytest.fixture(scope="module")
def llama():
    require(shared("real-model"), "DRIPSTONE_SHARED is not set")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["uv", "run", "-q", "--script", shared("real-model") / "serve"]
    command += ["--port", str(port), "--threads", "2"]
    command.append("--no-cache-prompt")  # with the cache, a reply depends on earlier tests
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while process.poll() is None:
        with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/health", timeout=5):
            break
        time.sleep(0.2)
    assert process.poll() is None, "the llama.cpp server did not start"
    yield f"http://127.0.0.1:{port}/v1"
    process.terminate()
    process.wait()


@pytest.fixture(params=["llamacpp", "chat", "openai", "anthropic"])
def make(request, llama):
    options = {"model": f"{request.param}/smollm2", "base_url": llama, "api_key": "none"}
    if request.param in ("openai", "anthropic"):
        # On these two endpoints llama.cpp ignores the schema, and does not show it either.
        options["capabilities"] = {
            "shows_schema": False,
            "schema_with_tools": False,
            "forced_tool": False,
        }
    options |= {"output_model": Person, "temperature": 0, "max_tokens": 200, "max_iter": 4}
    return lambda **more: Agent(**options | more)


async def test_previews(make):
    events, error = await drain(make()(ONE))
    assert error is None
    assert sum(isinstance(event, Delta) for event in events) > 3
    assert Person(**held(events)) == events[-1].result.output
    assert events[-1].result.usage.output_tokens > 5


async def test_items(make):
    events, error = await drain(make().stream_iterable(MANY))
    assert error is None
    assert held(events) == events[-1].result.output
    assert len(held(events)) >= 1


async def test_a_correction(make):
    def once(person):
        if not rejected:
            rejected.append(person)
            raise ModelRetry("Check the age again.", path=("age",))

    rejected = []
    events, error = await drain(make(checks=[once])(ONE))
    assert error is None
    assert "reset validation" in outline(events)
    assert Person(**held(events)) == events[-1].result.output


async def test_a_tool_round(make):
    def get_age(name: str) -> dict:
        """Get a person's age."""
        asked.append(name)
        return {"name": name, "age": 34}

    # So small a model sometimes skips the tool, or calls it for ever. One wording must work.
    for prompt in (
        "How old is Maria Lopez? Use the get_age tool.",
        "Use get_age once for Tom Reed, then give his name and age.",
        "Call get_age to find the age of Priya Nair.",
        "What is the age of Ada Finch? Look it up with get_age.",
    ):
        asked = []
        events, error = await drain(make(tools=[get_age], max_iter=4)(prompt))
        assert error is None or isinstance(error, InvalidOutputError)
        if asked and not error:
            break
    assert error is None
    assert asked
    assert "reset tool" in outline(events)
    assert isinstance(events[-1].result.output, Person)


async def test_the_token_limit(make):
    with pytest.raises(TruncatedError):
        await make(max_tokens=4)(ONE).collect()
