"""Helpers and fixtures for tests of the command line."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

from dripstone.cli import main
from tests.server import error

SPENT_QUOTA = error(429, {"error": {"code": "insufficient_quota", "message": "No credit"}})


def document_in(request):
    content = next(m for m in request.body["messages"] if m["role"] == "user")["content"]
    return content.partition("\n\n")[2] if isinstance(content, str) else content[1]["type"]


def echo(request):
    text = document_in(request)
    return "No idea." if text == "bad" else {"text": text}


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.fixture(autouse=True)
def workplace(server, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("DRIPSTONE_MODEL", "vllm/m")
    monkeypatch.setenv("VLLM_BASE_URL", server.url)
    server.play(echo)


@pytest.fixture
def run(capfd):
    def run(*arguments, schema="text"):
        return main(["extract", "--schema", schema, *arguments]), *capfd.readouterr()

    return run


def start(*arguments, largest_file=None, **options):
    """`largest_file`, in bytes, stands in for a full disk: no file can grow beyond it."""
    command = [sys.executable, "-m", "dripstone", "extract", *arguments]
    if largest_file is not None:
        command = ["sh", "-c", f'ulimit -f {largest_file // 512} && exec "$@"', "sh", *command]
    return subprocess.Popen(
        command, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    )


def finish(process):
    """Its exit code, stdout and stderr. One that hangs is killed, and fails the test."""
    with process:
        try:
            out, err = process.communicate(timeout=120)
        finally:
            process.kill()
    return process.returncode, (out or b"").decode(), (err or b"").decode()


def pairs(text, kind="json"):
    """The source and the text of each record."""
    if kind in ("csv", "tsv"):
        records = csv.DictReader(io.StringIO(text), delimiter="," if kind == "csv" else "\t")
    else:
        records = json.loads(text) if kind == "json" else map(json.loads, text.splitlines())
    return [(record["source"], record["text"]) for record in records]


def pairs_in(name):
    if Path(name).suffix == ".xlsx":
        return [*openpyxl.load_workbook(name).active.values][1:]
    return pairs(Path(name).read_text(), Path(name).suffix[1:])


def own_journals():
    return sorted(Path("../cache/dripstone").glob("*"))
