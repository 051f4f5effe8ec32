import importlib.util
import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace
from typing import Annotated, TypedDict

import pytest
from pydantic import Field

from dripstone.ray import extract
from tests.support import ROOT, require, scripted
from tests.test_parts import Model, agent_of, rows, table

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
    counts = {"input_tokens": 5, "output_tokens": 10, "unreported": False, "cost": None}
    assert counts.items() <= rows[0]["usage"].items()


class Customer(TypedDict):
    name: Annotated[str, Field(serialization_alias="fullName")]
    ssn: Annotated[str, Field(exclude=True)]


@pytest.mark.parametrize(
    ("output_model", "many", "reply", "written"),
    [
        (Customer, False, {"name": "Ada", "ssn": "078"}, '{"fullName":"Ada"}'),
        (Customer, True, {"items": [{"name": "Ada", "ssn": "078"}]}, '[{"fullName":"Ada"}]'),
        (None, False, "Plain text", "Plain text"),
    ],
)
def test_the_output_column_is_written_as_its_type_says(output_model, many, reply, written):
    require(importlib.util.find_spec("pyarrow"), "the extra `ray` is not installed")
    import pyarrow

    dataset = SimpleNamespace(map_batches=lambda stage, **_: stage(pyarrow.table({"text": ["go"]})))
    table = extract(dataset, scripted(reply, output_model=output_model), many=many)
    assert table["output"].to_pylist() == [written]


@pytest.mark.parametrize("cell", ["Ada, 078", b"Ada, 078"])
def test_the_evidence_column_has_the_outputs_keys_and_nothing_that_is_excluded(cell):
    require(importlib.util.find_spec("pyarrow"), "the extra `ray` is not installed")
    import pyarrow

    rows = pyarrow.table({"text": [cell, None]})
    dataset = SimpleNamespace(map_batches=lambda stage, **_: stage(rows))
    agent = scripted({"items": [{"name": "Ada", "ssn": "078"}]}, output_model=Customer)
    found, failed = extract(dataset, agent, many=True, evidence=True)["evidence"].to_pylist()
    quotation = {"text": "Ada", "page": 1, "start": 0, "end": 3, "derived": False}
    assert (json.loads(found), failed) == ({"0.fullName": quotation}, None)


@pytest.mark.parametrize(
    ("as_cell", "options", "times"),
    [(str.encode, {}, 2), (str, {"evidence": True}, 2), (str, {"merge_on": "name"}, 1)],
)
def test_a_long_source_is_split_in_the_stage(as_cell, options, times):
    require(importlib.util.find_spec("pyarrow"), "the extra `ray` is not installed")
    import pyarrow

    cells = pyarrow.table({"text": [as_cell(f"{table(1500)}\n\n{table(1500)}")]})
    dataset, model = SimpleNamespace(map_batches=lambda stage, **_: stage(cells)), Model()
    (output,) = extract(dataset, agent_of(model), many=True, **options)["output"].to_pylist()
    assert json.loads(output) == rows(1500) * times and len(model.requests) > 1
