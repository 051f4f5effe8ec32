"""A real Ollama on loopback, from conda-forge, with a small model imported from a file."""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest
from pydantic import BaseModel

from dripstone import Agent, Delta, TruncatedError
from dripstone.errors import PromptTooLongError
from tests.support import drain, held, require, shared

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "real-model"
ONE = "Extract the name and age as JSON: Maria Lopez is 34."


class Person(BaseModel):
    name: str
    age: int


def installed_ollama():
    prefix = CACHE / "ollama"
    if not (prefix / ".complete").exists():
        require(shutil.which("micromamba"), "micromamba is not installed")
        shutil.rmtree(prefix, ignore_errors=True)  # left by an interrupted install
        create = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge"]
        subprocess.run([*create, "ollama=*=cpu*"], check=True)
        (prefix / ".complete").touch()
    return prefix / "bin" / "ollama"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    require(shared("real-model"), "DRIPSTONE_SHARED is not set")
    serve = ["uv", "run", "-q", "--script", shared("real-model") / "serve"]
    subprocess.run([*serve, "--size", "135M", "--prepare"], check=True)
    program, home = installed_ollama(), tmp_path_factory.mktemp("ollama")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        host = f"127.0.0.1:{probe.getsockname()[1]}"
    variables = {"HOME": str(home), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}
    quietly = {"env": variables, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    weights = CACHE / "SmolLM2-135M-Instruct-Q8_0.gguf"
    (home / "Modelfile").write_text(f"FROM {weights}\nPARAMETER num_thread 1\n")
    process = subprocess.Popen([program, "serve"], **quietly)
    try:
        while subprocess.run([program, "list"], check=False, **quietly).returncode:
            assert process.poll() is None, "Ollama did not start"
            time.sleep(0.2)
        subprocess.run([program, "create", "smol"], cwd=home, check=True, **quietly)
        yield f"http://{host}/v1"
    finally:
        process.terminate()
        process.wait()


def agent_at(address, vendor="ollama", **options):
    options = {"temperature": 0, "max_tokens": 100, "output_model": Person} | options
    return Agent(f"{vendor}/smol", base_url=address, **options)


@pytest.mark.parametrize("vendor", ["ollama", "chat"])
async def test_an_answer_streams_and_a_prompt_past_the_context_is_refused(address, vendor):
    agent = agent_at(address, vendor, model_params={"seed": 1, "top_p": 0.9})
    events, error = await drain(agent(ONE))
    assert error is None
    assert sum(isinstance(event, Delta) for event in events) > 3
    assert Person(**held(events)) == events[-1].result.output
    assert events[-1].result.usage.output_tokens > 5
    # It has few words, so only the server can tell that it is past the model's 8,192 tokens.
    with pytest.raises(PromptTooLongError, match="exceeds the context length"):
        await agent(ONE + " 1234567890" * 1000).collect()


async def test_a_reply_that_fills_the_context_stops_there(address):
    options = {"output_model": None, "max_tokens": 400}
    numbers = {"type": "array", "items": {"type": "integer"}, "minItems": 200}
    agent = agent_at(address, model_params={"num_ctx": 128, "format": numbers}, **options)
    with pytest.raises(TruncatedError) as caught:
        await agent("Count.").collect()
    assert caught.value.usage.total < 135
