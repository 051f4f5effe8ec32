import importlib.util
import json
import os
import shutil
import subprocess
import sys

from tests.support import ROOT, require

ISOLATED = [
    "unshare",
    "--net",
    "--map-root-user",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]


def test_every_row_comes_back_when_a_worker_is_killed(tmp_path):
    require(importlib.util.find_spec("ray"), "the extra `ray` is not installed")
    can_isolate = shutil.which("unshare") and not subprocess.call([*ISOLATED, "true"])
    require(can_isolate, "no network namespace can be made")
    command = [*ISOLATED, sys.executable, ROOT / "tests/ray_job.py", tmp_path]
    subprocess.run(
        command, env=os.environ | {"RAY_USAGE_STATS_ENABLED": "0"}, check=True, timeout=600
    )

    rows = sorted(json.loads((tmp_path / "rows.json").read_text()), key=lambda row: row["id"])
    assert (tmp_path / "killed").exists()
    assert [row["id"] for row in rows] == list(range(300))
    assert {row["id"]: row["error"].partition(":")[0] for row in rows if row["error"]} == {
        7: "InvalidOutputError",
        9: "PromptError",
    }
    assert all(json.loads(row["output"]) == {"n": row["id"]} for row in rows if not row["error"])
    assert rows[0]["usage"] == {"input_tokens": 5, "output_tokens": 10, "unreported": False}
