"""One agent from threads, loops and forks, in a process that must exit without a word."""

import subprocess
import sys

import pytest

from tests.server import HANG, Raw
from tests.support import ADA

START = """
import asyncio, os, sys
from dripstone import Agent
agent = Agent("chat/m", base_url=sys.argv[1], output_model=dict)
def blocking():
    assert agent("go").collect_sync().output["name"] == "Ada"
async def awaited():
    assert [event async for event in agent("go")][-1].result.output["name"] == "Ada"
"""
PROGRAMS = {
    "threads": """
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(16) as pool:
    list(pool.map(lambda n: blocking() if n % 2 else asyncio.run(awaited()), range(200)))
""",
    "repeated asyncio.run": """
for _ in range(3):
    asyncio.run(awaited())
before = len(os.listdir("/dev/fd"))
for _ in range(30):
    asyncio.run(awaited())
assert len(os.listdir("/dev/fd")) == before
""",
    "fork": """
import warnings
warnings.filterwarnings("ignore", ".*multi-threaded")  # Python's own, about any fork with threads
blocking()
if (child := os.fork()) == 0:
    blocking()
    asyncio.run(awaited())
    sys.exit()
assert os.waitpid(child, 0)[1] == 0
blocking()
""",
    "a notebook's running loop": """
async def cell():
    blocking()
    await awaited()
    assert len(list(agent.map(["a", "b"]))) == 2
asyncio.run(cell())
""",
    "uvloop": """
import uvloop
for _ in range(3):
    uvloop.run(awaited())
""",
    "streams left open": """
blocking()
kept, batch = agent("hang"), agent.map(["go", "hang"])
next(kept), next(batch)
async def leave():
    global also_kept
    await anext(also_kept := agent("hang"))
    await asyncio.sleep(0.05)
asyncio.run(leave())
""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_works_and_exits_silently(server, name):
    server.play(
        lambda request: Raw([HANG]) if request.body["messages"][-1]["content"] == "hang" else ADA
    )
    command = [sys.executable, "-X", "dev", "-W", "error", "-c", START + PROGRAMS[name], server.url]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    # In development mode asyncio reports any step that takes a tenth of a second on a busy machine.
    said = [line for line in done.stderr.splitlines() if not line.startswith("Executing <")]
    assert (done.returncode, done.stdout, said) == (0, "", [])


def test_importing_the_agent_loads_nothing_heavy():
    check = "import sys; from dripstone import Agent\n"
    check += "print({'asyncio', 'aiohttp', 'pydantic'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
