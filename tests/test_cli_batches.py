"""The command line over many documents: no wrong record, no lost file, no paying twice."""

import json
import os
import shutil
import signal
import sqlite3
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from dripstone.providers.vendors import VENDORS
from tests import wires
from tests.command import (
    SPENT_QUOTA,
    document_in,
    echo,
    finish,
    own_journals,
    pairs,
    pairs_in,
    run,
    start,
    workplace,
    write,
)
from tests.server import HANG, Raw, error
from tests.support import ROOT

__all__ = ["run", "workplace"]  # fixtures

FILES = {"in/a.txt": "one", "in/b.txt": "two", "in/c.txt": "three"}
WHOLE = [*FILES.items()]
MODULE = "import pydantic\nclass T(pydantic.BaseModel):\n    text: str\n"
JSON_SCHEMA = json.dumps({"properties": {"text": {"type": "string"}}, "required": ["text"]})


@pytest.fixture(autouse=True)
def documents(workplace):
    write(FILES)
    yield
    sys.modules.pop("kinds", None)


def everything():
    files = (path for path in Path().rglob("*") if "__pycache__" not in path.parts)
    return {str(path): path.read_bytes() for path in files if path.is_file()}


def wait_for(server, requests, process):
    while len(server.requests) < requests and process.poll() is None:
        time.sleep(0.01)


# Wrong records


@pytest.mark.parametrize(("cause", "code"), [("quota", 4), ("budget", 5)])
def test_records_keep_their_sources_when_a_batch_ends_around_a_slow_document(
    run, server, cause, code
):
    files = {f"many/{n:02}": f"text {n}" for n in range(30)}
    write(files)

    def slow_and_invalid():
        while len(server.requests) < 10:
            yield 0.01
        yield 0.3
        yield wires.whole("chat", wires.Turn(["No idea."]))

    def reply(request):
        if cause == "quota" and len(server.requests) > 15:
            return SPENT_QUOTA
        if document_in(request) == "text 3":  # it will need a second request, and be refused that
            return Raw(slow_and_invalid(), 200, {"content-type": "application/json"})
        return echo(request)

    server.play(reply)
    budget = ["--max-total-tokens", "300"] if cause == "budget" else []
    assert run("many", "-o", "out.csv", *budget)[0] == code
    records = dict(pairs_in("out.partial.csv"))
    assert records.items() <= files.items()
    assert "many/03" not in records
    assert "many/04" in records


def test_a_mended_validator_applies_to_what_was_paid_for_before(server, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    write({"kinds.py": MODULE, "in/c.txt": ""})
    command = "in", "-s", "kinds:T"
    assert finish(start(*command))[0] == 6

    loud = "    _loud = pydantic.field_validator('text')(lambda text: text.upper())\n"
    write({"kinds.py": MODULE + loud} | FILES)
    assert [text for _, text in pairs(finish(start(*command))[1])] == ["ONE", "TWO", "THREE"]
    assert len(server.requests) == 3


def test_what_the_shell_writes_into_the_folder_is_not_read_as_a_document():
    with open("in/z.json", "w") as out, open("in/z.log", "w") as log:
        assert finish(start("in", "-s", "text", stdout=out, stderr=log))[0] == 0
    assert pairs_in("in/z.json") == WHOLE


@pytest.mark.parametrize("schema", ["in/kinds.py:T", "in/kinds.json"])
def test_a_schema_in_the_folder_is_not_read_as_a_document(run, monkeypatch, schema):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    write({schema.removesuffix(":T"): MODULE if ":" in schema else JSON_SCHEMA})
    code, out, _ = run("in", schema=schema)
    assert (code, pairs(out)) == (0, WHOLE)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf_8_have_sources_of_their_own(run):
    write({os.fsdecode(b"old/caf\xe8"): "one", os.fsdecode(b"old/caf\xe9"): "two"})
    assert pairs(run("old")[1]) == [(r"old/caf\xe8", "one"), (r"old/caf\xe9", "two")]


# Lost files


@pytest.mark.parametrize("taken", ["out.json", "out.partial.json"])
@pytest.mark.parametrize(
    "what", ["document", "link", "hard link", "linked document", "JSON schema", "Python schema"]
)
def test_the_output_never_replaces_an_input_or_the_schema(run, server, what, taken):
    output, schema = "out.json", "text"
    if what == "document":
        output = "in/out.json"
        write({f"in/{taken}": '{"name": "Ada"}'})
    elif what in ("link", "hard link"):
        (os.symlink if what == "link" else os.link)("in/a.txt", taken)
    elif what == "linked document":
        write({taken: "four"})
        os.symlink(f"../{taken}", "in/d.txt")
    elif what == "JSON schema":
        write({(schema := taken): JSON_SCHEMA})
    else:
        write({"kinds.py": MODULE})
        os.symlink("kinds.py", taken)
        schema = "kinds:T"
    before = everything()
    code, _, err = run("in", "-o", output, schema=schema)
    assert (code, server.requests, everything()) == (2, [], before)
    assert "one of the inputs" in err or "different files" in err


@pytest.mark.parametrize("schema", ["kinds:T", "kinds.py:T"])
def test_the_output_never_replaces_the_schemas_module(run, schema):
    write({"kinds.py": MODULE})
    assert run("in", "-o", "kinds.py", schema=schema)[0] == 2
    assert Path("kinds.py").read_text() == MODULE


@pytest.mark.parametrize(
    "content",
    [
        "source,text\r\ninterview,Ada is 36\r\n",
        '{"source": "inbox/7", "text": "Ada is 36"}\n',
        "source, mouth and length of the Nile",
    ],
)
def test_an_input_that_resembles_our_output_is_not_replaced(run, content):
    write({"in/mine": content})
    assert run("in", "-o", "in/mine")[0] == 2
    assert Path("in/mine").read_bytes() == content.encode()


def test_the_output_never_replaces_the_file_on_stdin():
    with open("in/a.txt") as file:
        assert finish(start("-s", "text", "-o", "in/a.txt", stdin=file))[0] == 2
    assert Path("in/a.txt").read_text() == "one"


def test_another_file_with_the_partial_name_is_not_replaced(run):
    write({"out.partial.csv": "my notes", "in/b.txt": ""})
    code, _, err = run("in", "-o", "out.csv")
    assert (code, Path("out.partial.csv").read_text()) == (2, "my notes")
    assert "out.partial.csv" in err


@pytest.mark.parametrize("kind", ["json", "jsonl", "csv", "tsv", "xlsx"])
@pytest.mark.parametrize("spelling", ["in", "./in/", "in/*"])
def test_our_earlier_output_in_the_folder_is_replaced_and_never_read(run, server, kind, spelling):
    def again():
        inputs = sorted(map(str, Path().glob(spelling))) if "*" in spelling else [spelling]
        return run(*inputs, "-o", f"in/out.{kind}")[0]

    write({"in/b.txt": ""})
    assert run("in", "-o", f"in/out.{kind}")[0] == 6
    write(FILES)
    assert (again(), len(server.requests), again()) == (0, 3, 0)
    assert [text for _, text in pairs_in(f"in/out.{kind}")] == [*FILES.values()]
    assert sorted(os.listdir("in")) == ["a.txt", "b.txt", "c.txt", f"out.{kind}"]


@pytest.mark.parametrize("kind", ["json", "jsonl", "csv", "tsv", "xlsx"])
def test_an_earlier_output_with_no_records_is_ours_too(run, server, kind):
    server.play({"items": []})
    assert [run("in", "--many", "-o", f"in/out.{kind}")[0] for _ in range(2)] == [0, 0]
    assert len(server.requests) == 6


def test_a_first_run_with_failures_writes_only_the_partial_name(run):
    write({"in/b.txt": "bad"})
    code, _, err = run("in", "-o", "out.csv")
    assert (code, sorted(os.listdir())) == (6, ["in", "out.csv.missing.csv", "out.partial.csv"])
    assert pairs_in("out.partial.csv") == [WHOLE[0], WHOLE[2]]
    assert "out.partial.csv" in err


def test_a_run_with_failures_keeps_the_old_file_and_pays_only_for_those_next_time(run, server):
    write({"a.txt": "one", "b.txt": "bad", "out.json": "mine"})
    code, _, err = run("a.txt", "b.txt", "-o", "out.json", "--max-iter", "1")
    assert (code, Path("out.json").read_text()) == (6, "mine")
    assert json.loads(Path("out.partial.json").read_text()) == [{"source": "a.txt", "text": "one"}]
    assert "b.txt: " in err

    write({"b.txt": "two"})
    assert run("a.txt", "b.txt", "-o", "out.json")[0] == 0
    assert len(json.loads(Path("out.json").read_text())) == 2
    assert len(server.requests) == 3


def test_a_pipe_may_be_named_as_the_output():
    assert pairs(finish(start("in", "-s", "text", "-o", "/dev/stdout"))[1]) == WHOLE
    reading, writing = os.pipe()
    code = finish(start("in", "-s", "text", "-o", f"/dev/fd/{writing}", pass_fds=[writing]))[0]
    os.close(writing)
    with open(reading) as pipe:
        assert (code, pairs(pipe.read())) == (0, WHOLE)


def test_the_copy_that_a_killed_run_was_making_is_cleared_away(run):
    write({".out.json.dripstone-123": "[", ".out.json.123": "mine"})
    assert run("in", "-o", "out.json")[0] == 0
    assert sorted(os.listdir()) == [".out.json.123", "in", "out.json"]


# Lost work


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_leaves_no_file_and_the_same_command_resumes(server, number, code):
    server.play(echo, echo, Raw([HANG]), echo)
    command = "in", "-s", "text", "-j", "1", "-o", "out.json"
    process = start(*command)
    wait_for(server, 3, process)
    process.send_signal(number)
    status, _, err = finish(process)
    assert (status, os.listdir()) == (code, ["in"])
    assert "same command again" in err
    assert "Traceback" not in err

    finish(start(*command))
    assert (pairs_in("out.json"), len(server.requests)) == (WHOLE, 4)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("kind", ["json", "jsonl", "csv"])
def test_a_full_disk_behind_stdout_keeps_the_journal(run, server, kind):
    write({"rows": "text\none"})
    command = "rows", "-c", "text", "-f", kind
    with open("/dev/full", "w") as full:
        code, _, err = finish(start(*command, "-s", "text", stdout=full))
    assert code == 3
    assert "Cannot write the output: No space" in err
    assert "will not be paid for twice" in err
    assert (pairs(run(*command)[1], kind), len(server.requests)) == ([("rows:1", "one")], 1)


@pytest.mark.parametrize("name", ["out.json", "out.csv"])
def test_a_full_disk_keeps_the_old_file_and_the_journal(run, server, name):
    # The answers are short and the records long, so that the journal fits and the output does not.
    module = MODULE + "    _long = pydantic.field_validator('text')(lambda text: text * 25_000)\n"
    write({"kinds.py": module, name: "mine"})
    code, _, err = finish(start("in", "-s", "kinds:T", "-o", name, largest_file=200_000))
    assert (code, Path(name).read_text()) == (3, "mine")
    assert f"Cannot write {name}" in err
    assert set(os.listdir()) - {"__pycache__"} == {"in", "kinds.py", name}

    assert run("in", "-o", "elsewhere.json", schema="kinds:T")[0] == 0
    assert (len(pairs_in("elsewhere.json")), len(server.requests)) == (3, 3)


@pytest.mark.parametrize("variable", ["DRIPSTONE_MODEL", "VLLM_BASE_URL"])
def test_commands_that_differ_only_in_their_model_keep_their_own_work(run, server, variable):
    server.play(lambda r: "No idea." if document_in(r) == "three" else echo(r))
    assert run("in")[0] == 6
    server.play({"text": "by the second"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(variable, f"{os.environ[variable]}2")
        assert {text for _, text in pairs(run("in", "--no-evidence")[1])} == {"by the second"}
    server.play(echo)
    assert (pairs(run("in")[1]), len(server.requests)) == (WHOLE, 1)
    assert own_journals() == []


def test_leaving_out_the_file_that_failed_costs_nothing(run, server):
    write({"in/d.txt": ""})
    assert run(*FILES, "in/d.txt", "-o", "out.json")[0] == 6
    assert run(*FILES, "-o", "out.json")[0] == 0
    assert (pairs_in("out.json"), len(server.requests), own_journals()) == (WHOLE, 3, [])


def test_a_command_that_finishes_leaves_the_work_of_one_that_has_not(run, server):
    write({"in/c.txt": "", "other/x": "ten", "other/y": "one"})
    assert (run("in")[0], run("other")[0]) == (6, 0)
    write(FILES)
    server.play(echo)
    assert (pairs(run("in")[1]), len(server.requests), own_journals()) == (WHOLE, 1, [])


def test_tables_that_are_piped_in_keep_their_own_work(server):
    def piped(table):
        write({"table": table})
        with open("table") as file:
            return finish(start("-s", "text", "-c", "text", stdin=file))[0]

    assert [*map(piped, ["text\none\na,b", "text\nten", "text\none\ntwo"])] == [6, 0, 0]
    assert (len(server.requests), own_journals()) == (3, [])


def test_a_command_that_finishes_leaves_the_journal_of_one_that_is_running(run, server):
    server.play(echo, Raw([HANG]), echo)
    process = start("in", "-s", "text", "-j", "1", "-o", "slow.json")
    wait_for(server, 2, process)
    before = own_journals()
    code = run("in", "-o", "quick.json")[0]
    after = own_journals()
    process.terminate()
    finish(process)
    assert (code, after) == (0, before)


def test_a_cache_that_cannot_be_made_says_what_to_do(run, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "in/a.txt")
    code, _, err = run("in")
    assert (code, "--journal" in err) == (3, True)


# A journal of release 0.1.0, whose command line wrote it with `extract in -s text -m vllm/m
# -o out.json --journal kept` over FILES and an empty file.


@pytest.fixture
def default_address(server, monkeypatch):
    """An address that is stated is part of a journal's keys, and the server's port changes."""
    monkeypatch.delenv("VLLM_BASE_URL")
    monkeypatch.setitem(VENDORS, "vllm", replace(VENDORS["vllm"], url=server.url))


def test_a_named_journal_of_release_0_1_0_resumes_with_no_request(run, server, default_address):
    shutil.copy(ROOT / "tests/journals/cli-0.1.0-named.sqlite", "kept")
    assert run("in", "-o", "out.json", "--journal", "kept")[0] == 0
    assert (pairs_in("out.json"), server.requests, Path("kept").exists()) == (WHOLE, [], True)


def test_one_damaged_record_is_asked_for_again(run, server, default_address):
    shutil.copy(ROOT / "tests/journals/cli-0.1.0-named.sqlite", "kept")
    with closing(sqlite3.connect("kept")) as database, database:
        database.execute("UPDATE results SET record = '{' WHERE rowid = 1")
    assert run("in", "-o", "out.json", "--journal", "kept")[0] == 0
    assert (pairs_in("out.json"), len(server.requests)) == (WHOLE, 1)


# Folders, pauses and messages


def test_a_pipe_in_a_folder_is_passed_over_and_named():
    os.mkfifo("in/b.pipe")
    code, out, err = finish(start("in", "-s", "text"))
    assert (code, pairs(out)) == (0, WHOLE)
    assert "in/b.pipe: passed over" in err


def test_a_subfolder_that_cannot_be_read_is_one_failure(run, monkeypatch):
    def listdir(path, usual=os.listdir):
        if path == "in/b":
            raise PermissionError(13, "Permission denied")
        return usual(path)

    os.mkdir("in/b", mode=0)
    if os.access("in/b", os.R_OK):  # root may read anything
        monkeypatch.setattr(os, "listdir", listdir)
    code, out, err = run("in")
    os.rmdir("in/b")
    assert (code, pairs(out)) == (6, WHOLE)
    assert "in/b: It cannot be read" in err


def test_a_link_that_leads_nowhere_is_one_failure(run):
    os.symlink("loop", "in/loop")
    assert (run("in", "-o", "out.json")[0], pairs_in("out.partial.json")) == (6, WHOLE)


def test_a_pause_is_shown_with_its_cause_and_its_end(run, server, quick_retries):
    server.play(echo, *[error(503)] * 4, echo)
    code, out, err = run("in", "-j", "1")
    assert (code, pairs(out)) == (0, WHOLE)
    paused, going_on, _ = err.splitlines()
    assert paused.startswith("Paused, for up to 600 seconds. The provider answered with HTTP 503")
    assert going_on == "Going on."


@pytest.mark.parametrize("inputs", ["in", "in/a.txt"])
@pytest.mark.parametrize("field", ["base_url", "max_tokens"])
def test_a_field_named_like_an_option_keeps_its_name(run, server, field, inputs):
    server.play({field: "many"})
    err = run(inputs, "--max-iter", "1", schema=f"{field} int")[2]
    assert (field in err, field.replace("_", "-") in err) == (True, False)
    assert "--max-iter" in err


@pytest.mark.parametrize(
    ("reply", "options", "may_help"),
    [
        (Raw([HANG]), ["--timeout", "2"], True),
        (error(503), ["--max-outage", "0.01"], True),
        (SPENT_QUOTA, [], False),
        (error(401), [], False),
        (error(400), [], False),
        (wires.Turn(["{"], ending="length"), [], False),
        (echo, ["--max-total-tokens", "20"], False),
        (echo, ["--encoding", "ascii"], False),
    ],
    ids=["timeout", "outage", "quota", "key", "request", "cut off", "budget", "unreadable"],
)
def test_a_rerun_is_advised_only_where_it_can_help(
    run, server, quick_retries, reply, options, may_help
):
    write({"in/c.txt": "trés"})
    server.play(echo, echo, reply)
    code, _, err = run("in", "-j", "1", *options)
    assert (code != 0, "Finished documents are kept" in err) == (True, True)
    assert ("same command again" in err) == may_help
