"""A real model, served by llama.cpp on loopback. Only shape is asserted."""

import socket
import subprocess
import time
import urllib.request
from contextlib import suppress

import pytest

from dripstone import Agent, InvalidOutputError, Started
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
    """One prompt, asked once. Only what the client answers for is asserted.

    So small a model may skip the tool, or call it until `max_iter`. The first is reported as a
    skip, since it shows nothing about tools.
    """

    def get_age(name: str) -> str:
        """Get a person's age."""
        asked.append(name)
        return f"{name} is 34."

    asked = []
    events, error = await drain(
        make(tools=[get_age])("How old is Maria Lopez? Use the get_age tool.")
    )
    # A ProviderError here would mean that the server refused the tools, or the turn with a result.
    assert error is None or isinstance(error, InvalidOutputError)
    attempts = error.attempts if error else events[-1].result.attempts
    if not any(attempt.tool_calls for attempt in attempts):
        assert not asked
        pytest.skip("the model did not call the tool")

    results = [each for event in events if isinstance(event, Started) for each in event.results]
    assert asked
    assert "reset tool" in outline(events)
    assert sorted(each.text for each in results if not each.is_error) == sorted(
        f"{name} is 34." for name in asked
    )
    assert error or isinstance(events[-1].result.output, Person)
