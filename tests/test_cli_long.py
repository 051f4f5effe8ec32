"""Long documents on the command line: pages, progress, resuming and the dry run."""

# ruff: noqa: F811
import io
import json
import re
import time
from pathlib import Path

import pytest
from rich.console import Console

from dripstone import Source
from dripstone.batch.bar import page_reached
from dripstone.cli import main
from dripstone.cli.live import watch
from tests.command import SPENT_QUOTA, finish, own_journals, run, start, workplace, write  # noqa: F401
from tests.server import error
from tests.test_cli import pdf
from tests.test_parts import Ledger, Model, agent_of, as_items, as_ledger, rows, table

SCHEMA = "name, amount int"
IN_PARTS = "--many", "--part-size", "400"


def prompt_of(request):
    return next(m for m in request.body["messages"] if m["role"] == "user")["content"]


def reads(request):
    return as_items(prompt_of(request))


def but_at_row_50(reply):
    return lambda request: reply if "Payee50 " in prompt_of(request) else reads(request)


@pytest.fixture
def extract(run, server):
    write({"long.txt": table(100)})
    server.play(reads)
    return lambda *arguments: run(*arguments, schema=SCHEMA)


@pytest.mark.parametrize(("pages", "text"), [("2", "2"), ("4-, 1-2,2", "1245"), ("1-5", "12345")])
def test_pages_are_selected(capfd, pages, text):
    write({"a.pdf": pdf(*"12345")})
    assert main(["read", "a.pdf", "--pages", pages]) == 0
    assert capfd.readouterr().out.split() == [*text]


@pytest.mark.parametrize(
    "options",
    [
        *([f"--pages={each}"] for each in ("", "0", "3-1", "-3", "1,,2", "x", "1-999999999")),
        ["--pages", "1-" + "9" * 5000],
        ["--pages", "1", "--column", "text"],
        ["--part-size", "199"],
        ["--merge-on", "text"],
    ],
)
def test_wrong_options_are_refused_at_once(run, capfd, options):
    with pytest.raises(SystemExit, match="2"):
        run("absent.txt", *options)
    assert options[0].partition("=")[0] in capfd.readouterr().err.splitlines()[-1]


def test_only_one_of_many_documents_may_end_within_the_range(run):
    write({"a.pdf": pdf("one", "two", "", "four"), "b.pdf": pdf("only")})
    code, _, err = run("a.pdf", "--pages", "2-9")
    assert code == 3 and "a.pdf: --pages names page 9, but its last is 4." in err
    code, out, err = run("a.pdf", "b.pdf", "--pages", "2-9", "--skip-scanned-pages")
    assert code == 6 and json.loads(out) == [{"source": "a.pdf", "text": "two\n\nfour"}]
    assert "1 scanned pages" in err and "b.pdf: --pages names page 9" in err


@pytest.mark.parametrize("inputs", [["twice.txt"], ["twice.txt", "--journal", "kept"]])
def test_records_are_merged_on_a_field(extract, inputs):
    write({"twice.txt": f"{table(30)}\n\n{table(30)}"})
    code, out, _ = extract(*inputs, *IN_PARTS, "--merge-on", "name")
    assert code == 0 and [each["name"] for each in json.loads(out)] == [r["name"] for r in rows(30)]


def test_a_failed_part_leaves_the_other_items_and_only_it_is_paid_for_again(extract, server):
    server.play(but_at_row_50("No idea."))
    code, out, err = extract("long.txt", *IN_PARTS, "-o", "out.json")
    kept = json.loads(Path("out.partial.json").read_text())
    assert (code, out) == (1, "") and not Path("out.json").exists() and 60 < len(kept) < 100
    assert re.search(r"long.txt, lines \d+ to \d+: ", err) and f"{len(kept)} valid items" in err
    assert "Finished parts are kept in" in err

    server.play(reads)
    assert extract("long.txt", *IN_PARTS, "-o", "out.json")[0] == 0
    assert json.loads(Path("out.json").read_text()) == [
        {"source": "long.txt"} | r for r in rows(100)
    ]
    asked = {row["name"] for each in server.requests for row in reads(each)["items"]}
    assert "Payee50" in asked and asked < {f"Payee{at}" for at in range(30, 70)}
    assert not own_journals() and not Path("out.partial.json").exists()


@pytest.mark.parametrize("first", [[], ["-o", "other.csv"], ["long.txt"]])
def test_a_later_command_takes_over_the_parts_and_prints_bare_json(extract, server, first):
    server.play(reads, reads, SPENT_QUOTA)
    code, _, err = extract("long.txt", *first, *IN_PARTS, "-j", "1")
    assert code == 4 and "parts are kept in" in err

    server.play(reads)
    assert extract("long.txt", *IN_PARTS) == (0, json.dumps(rows(100), indent=2) + "\n", "")
    assert not any("Payee5 " in prompt_of(each) for each in server.requests)
    assert not own_journals()


def refusing_the_whole(reply):
    too_long = error(400, {"error": {"code": "context_length_exceeded", "message": "Too long"}})
    return lambda request: too_long if len(reads(request)["items"]) == 100 else reply(request)


def test_a_document_that_is_split_after_a_failure_resumes_from_its_parts(extract, server):
    server.play(
        refusing_the_whole(lambda r: SPENT_QUOTA if "Payee99 " in prompt_of(r) else reads(r))
    )
    code, _, err = extract("long.txt", "--many", "-j", "1")
    assert code == 4 and "parts are kept in" in err

    server.play(reads)
    assert extract("long.txt", "--many") == (0, json.dumps(rows(100), indent=2) + "\n", "")
    assert not any("Payee5 " in prompt_of(each) for each in server.requests)
    assert not own_journals()


def test_a_document_that_is_split_after_a_failure_needs_no_cache(extract, server):
    write({"../cache": "a file, where the folder should be"})
    server.play(refusing_the_whole(reads))
    assert extract("long.txt", "--many") == (0, json.dumps(rows(100), indent=2) + "\n", "")


def test_one_short_text_loads_no_heavy_library_and_makes_no_journal(monkeypatch):
    write({"a.txt": "Café"})
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    code, out, err = finish(start("a.txt", "-s", "text"))
    loaded = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    heavy = {"rich", "xlsxwriter", "jsonschema", "lxml", "pypdfium2", "PIL", "babel"}
    assert (code, json.loads(out)) == (0, {"text": "Café"}) and "pydantic" in loaded
    assert not loaded & {*heavy, "dripstone.review", "dripstone.scoring"}
    assert not Path("../cache").exists()


def test_the_parts_of_a_lone_document_keep_to_a_cap_on_the_rate(extract, server):
    times = []
    server.play(lambda request: times.append(time.monotonic()) or reads(request))
    code, out, _ = extract("long.txt", *IN_PARTS, "--requests-per-minute", "200")
    assert (code, json.loads(out)) == (0, rows(100)) and len(times) > 3
    assert times[-1] - times[0] > 0.3 * (len(times) - 2)


@pytest.mark.parametrize("options", [("--many",), IN_PARTS], ids=["whole", "in parts"])
def test_a_lone_document_waits_out_an_outage_for_as_long_as_it_is_told(
    extract, server, quick_retries, options
):
    server.play(*[error(503)] * 8, reads)
    code, out, err = extract("long.txt", *options, "-j", "1", "--max-outage", "30")
    assert (code, json.loads(out)) == (0, rows(100))
    assert "Paused, for up to 30 seconds" in err
    server.play(error(503))
    code, _, err = extract("long.txt", *options, "--max-outage", "0.01")
    assert code != 0 and "has been failing for 0 seconds" in err


def test_a_command_for_other_pages_leaves_the_journal_alone(extract, server):
    write({"a.pdf": pdf(*(f"Payee{at} | {1000 + at} {'and so on ' * 5}" for at in range(40, 60)))})
    server.play(but_at_row_50("No idea."))
    assert extract("a.pdf", *IN_PARTS)[0] == 1
    journals = own_journals()
    assert extract("a.pdf", *IN_PARTS, "--pages", "1-9")[0] == 0
    assert own_journals() == journals != []


def test_a_batch_in_which_all_failed_tells_of_its_parts(extract, server):
    server.play(but_at_row_50("No idea."))
    code, _, err = extract("long.txt", "long.txt", *IN_PARTS)
    assert code == 1 and "parts are kept in" in err


def test_a_run_that_finished_no_part_leaves_no_journal(extract, server):
    server.play(SPENT_QUOTA)
    code, _, err = extract("long.txt", *IN_PARTS)
    assert code == 4 and "kept" not in err and not own_journals()


def test_a_dry_run_counts_what_the_run_sends_and_touches_nothing(extract, server):
    write({"empty.txt": ""})
    outputs = "-o", "out.json", "--review", "review", "--journal", "kept", "-f", "json"
    code, out, _ = extract("long.txt", "empty.txt", *IN_PARTS, *outputs, "--dry-run")
    plan = json.loads(out)
    assert code == 6 and [each["source"] for each in plan["unreadable"]] == ["empty.txt"]
    assert sorted(map(str, Path().iterdir())) == ["empty.txt", "long.txt"]
    assert plan["cost"] is None and not server.requests and not own_journals()

    extract("long.txt", *IN_PARTS)
    sent = sum(len(m["content"]) for each in server.requests for m in each.body["messages"])
    assert plan["parts"] == len(server.requests) and sent / 4 < plan["input_tokens"] < sent / 2


@pytest.mark.parametrize(("model", "cost"), [("openai/gpt-4o", "$0.0"), ("local/a/b", "unknown")])
def test_a_dry_run_needs_no_key_and_no_weights(extract, model, cost):
    write({"scan.pdf": pdf("one", "")})
    code, out, _ = extract("long.txt", "scan.pdf", "-m", model, "--dry-run")
    assert code == 0 and f"cost with {model}: {cost}" in out and "assumes" in out


def test_progress_is_a_page_or_a_percentage():
    reached = [page_reached(*each) for each in ((0, 65), (11.4, 65), (65, 65), (0.257, 1))]
    assert reached == ["page 1 of 65", "page 12 of 65", "page 65 of 65", "25%"]


def test_the_bar_shows_the_page(extract, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    shown = []
    monkeypatch.setattr("rich.progress.Progress.update", lambda *_, **now: shown.append(now))
    assert extract("long.txt", "--journal", "kept", *IN_PARTS)[0] == 0
    assert any(each["description"].startswith("100%, ") for each in shown)


def test_the_live_view_shows_a_split_source_that_has_no_items():
    screen, source = io.StringIO(), Source(text=table(100), part_size=400)
    stream = agent_of(Model(lambda _: {"items": []})).stream_iterable(source)
    watch(stream, Console(file=screen, force_terminal=True, _environ={}), is_split=True)
    assert "Reading the answer, 100%" in screen.getvalue()


def test_the_live_view_shows_the_end_of_a_long_object():
    screen, source = io.StringIO(), Source(text=f"Ledger May\n{table(3000)}\nTotal: 7")
    stream = agent_of(Model(as_ledger), Ledger)(source)
    watch(stream, Console(file=screen, force_terminal=True, _environ={}))
    assert "Payee2999" in screen.getvalue()
