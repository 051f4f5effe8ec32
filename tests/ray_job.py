"""Run by test_ray.py, inside a network namespace that has only loopback."""

import json
import os
import signal
import sys
from pathlib import Path

import ray
from pydantic import BaseModel

from dripstone import Agent
from dripstone.ray import extract
from dripstone.testing import ScriptedProvider


class Number(BaseModel):
    n: int


def main(folder):
    def answer(request):
        text = request.messages[0].text
        if text == "150" and not (folder / "killed").exists():
            (folder / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return "No idea." if text == "7" else {"n": int(text)}

    ray.init(
        address="local",
        num_cpus=2,
        include_dashboard=False,
        _node_ip_address="127.0.0.1",
        object_store_memory=200_000_000,
    )
    agent = Agent(
        "m", provider=ScriptedProvider(answer, repeat=True), output_model=Number, max_iter=1
    )
    rows = [{"id": n, "text": None if n == 9 else str(n)} for n in range(300)]
    done = extract(ray.data.from_items(rows, override_num_blocks=6), agent, batch_size=25)
    (folder / "rows.json").write_text(json.dumps(done.take_all()))
    ray.shutdown()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
