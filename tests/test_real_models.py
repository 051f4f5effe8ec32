"""A real model, served by llama.cpp on loopback. Only shape is asserted."""

import socket
import subprocess
import time
import urllib.request
from contextlib import suppress

import pytest

from dripstone import Agent, InvalidOutputError
from tests.real_model import AnyRealModel, Person
from tests.support import drain, outline, require, shared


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


class TestLlamaCpp(AnyRealModel):
    pass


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
