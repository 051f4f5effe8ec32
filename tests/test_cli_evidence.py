# ruff: noqa: F811
import csv
import io
import json
from pathlib import Path

import openpyxl
import pytest

from dripstone.cli import main
from tests.command import SPENT_QUOTA, run, workplace, write  # noqa: F401

TEXT = "Order =A1 of 5 March 2024: tea 1.234,50 and milk 2,25"
LINES = [{"item": "tea", "price": 1234.5}, {"item": "milk", "price": 2.25}]
LINE = {"properties": {"item": {"type": "string"}, "price": {"type": "number"}}}
ORDER = json.dumps({"properties": {"code": {"type": "string"}, "lines": {"items": LINE}}})


@pytest.fixture
def order(server, run):
    write({"a.txt": TEXT})
    server.play(lambda _: {"code": "=A1", "lines": LINES})
    return lambda *arguments: run("a.txt", "--evidence", *arguments, schema=ORDER)[1]


def texts(evidence):
    return {path: each["text"] for path, each in evidence.items()}


def test_a_single_document_has_its_evidence_under_the_shorthands_names(server, run):
    write({"a.txt": TEXT})
    server.play({"f1": "2024-03-05", "evidence": "tea", "mood": "calm"})
    _, out, _ = run("a.txt", "--evidence", schema="f1 date, evidence, mood inferred")
    evidence = json.loads(out)["_evidence"]
    assert texts(evidence) == {"f1": "5 March 2024", "evidence": "tea"}
    assert evidence["evidence"] == {
        "text": "tea",
        "page": 1,
        "start": 27,
        "end": 30,
        "derived": False,
    }


def test_each_of_many_records_from_a_row_has_its_own(server, run):
    write({"a.jsonl": json.dumps({"text": TEXT})})
    server.play({"items": LINES})
    _, out, _ = run("a.jsonl", "-c", "text", "--many", "--evidence", schema="item, price float")
    assert [texts(record["evidence"]) for record in json.loads(out)] == [
        {"item": "tea", "price": "1.234,50"},
        {"item": "milk", "price": "2,25"},
    ]


def test_an_exploded_row_has_only_its_own_items(order):
    second = json.loads(order("--explode", "lines"))[1]
    assert texts(second["evidence"]) == {"code": "=A1", "lines.item": "milk", "lines.price": "2,25"}


def test_csv_has_columns_beside_each_field_and_no_formula(order):
    (row,) = csv.DictReader(io.StringIO(order("-f", "csv")))
    assert [*row.items()][1:5] == [
        ("code", "'=A1"),
        ("evidence.code.text", "'=A1"),
        ("evidence.code.page", "1"),
        ("evidence.code.derived", "false"),
    ]
    assert json.loads(row["evidence.lines.text"])["1.price"] == "2,25"


def test_a_workbook_has_them_on_every_sheet_as_text(order):
    order("-o", "out.xlsx")
    book = openpyxl.load_workbook("out.xlsx")
    assert (book["records"]["D2"].value, book["records"]["D2"].data_type) == ("=A1", "s")
    header, _, second = book["lines"].values
    assert dict(zip(header, second, strict=True))["evidence.price.text"] == "2,25"


@pytest.mark.parametrize("kind", ["json", "csv", "xlsx"])
def test_evidence_is_not_scored(order, capfd, kind):
    order("-o", f"out.{kind}")
    assert main(["score", f"out.{kind}", f"out.{kind}", "-f", "json"]) == 0
    fields = json.loads(capfd.readouterr().out)["fields"]
    assert [*fields] == ["code", "lines[].item", "lines[].price"]


def test_a_made_up_value_is_refused_with_the_commands_own_remedies(server, run):
    write({"a.txt": TEXT})
    server.play(lambda _: {"text": "coffee"})
    code, out, err = run("a.txt")
    assert (code, out) == (1, "")
    assert "--no-evidence" in err
    assert json.loads(run("a.txt", "--no-evidence")[1]) == {"text": "coffee"}


def test_the_two_flags_exclude_each_other(run, capfd):
    with pytest.raises(SystemExit):
        run("--evidence", "--no-evidence")
    assert "not allowed with" in capfd.readouterr().err


def listed(folder):
    return Path(folder, "review-files/list.js").read_text()


def test_a_review_has_failures_too_and_is_never_an_input(run):
    write({"in/a.txt": "good", "in/b.txt": "bad", "in/index.html": "<p>mine</p>"})
    code, first, err = run("in", "--review", "in/review")
    assert (code, "The review is at in/review/index.html" in err) == (6, True)
    assert '"name":"in/b.txt","failed":1' in listed("in/review")
    assert [record["source"] for record in json.loads(first)] == ["in/a.txt", "in/index.html"]
    assert run("in")[1] == first


@pytest.mark.parametrize("inputs", [["a.txt"], ["a.txt", "b.txt"]])
def test_a_run_that_fails_still_closes_its_review(server, run, inputs):
    write(dict.fromkeys(inputs, "good"))
    server.play(SPENT_QUOTA)
    code, _, err = run(*inputs, "--review", "review")
    assert (code, "The review is at" in err) == (4, True)
    assert listed("review").endswith("finished();\n")


def test_a_review_that_cannot_be_written_is_refused_before_any_call(server, run):
    write({"a.txt": "good"})
    code, _, err = run("a.txt", "--review", "a.txt/review")
    assert (code, server.requests) == (3, [])
    assert "The review cannot be written" in err


def test_derived_values_are_marked_and_counted(server, run):
    write({"a.txt": "Made in the United States"})
    server.play({"country": "US"}, {"country": {"words": "United States", "value": "US"}})
    _, out, err = run("a.txt", "--evidence", schema="country")
    quotation = {"text": "United States", "page": 1, "start": 12, "end": 25, "derived": True}
    assert json.loads(out) == {"country": "US", "evidence": {"country": quotation}}
    assert "1 value was derived" in err


def test_a_journal_gives_the_same_evidence_and_no_unchecked_value(server, run):
    write({"a.txt": "Made in the United States"})
    command = "a.txt", "--journal", "j.db"
    server.play({"text": "Peru"})
    assert run(*command, "--no-evidence")[0] == 0
    server.play({"text": "US"}, {"text": {"words": "United States", "value": "US"}})
    out = run(*command, "--evidence")[1]
    assert texts(json.loads(out)[0]["evidence"]) == {"text": "United States"}
    server.play(SPENT_QUOTA)
    assert run(*command, "--evidence")[1] == out
