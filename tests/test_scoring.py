import json
import random
from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel

from dripstone import ConfigurationError
from dripstone.cli import main
from dripstone.scoring import pairing
from dripstone.scoring.judging import score
from dripstone.scoring.scores import FieldScore, ListScore
from tests.command import run, workplace, write  # noqa: F401


@pytest.mark.parametrize(
    ("output", "truth", "kind"),
    [
        (9, "9.00", "right"),
        (9.0, Decimal("9"), "right"),
        ("1,234.50", "1.234,5", "right"),
        (1e-07, "0.0000001", "right"),
        ("1,234", 1234, "wrong"),
        ("$1,234", 1234, "right"),
        ("($1.50)", -1.5, "right"),
        ("1.234,50 €", 1234.5, "right"),
        ("00123", "123", "wrong"),
        ("+4412", 4412, "wrong"),
        (2**70, 2**70 + 1, "wrong"),
        (-9.5, "(9.50)", "right"),
        (-9.5, "\u2212\uff19.5", "right"),
        (-2, "(2)", "wrong"),
        (-9, 9, "wrong"),
        (" Ada\n LOVELACE", "ada lovelace", "right"),
        ("Zoe", "Zoë", "wrong"),
        (True, "TRUE", "right"),
        (True, 1, "wrong"),
        (date(2024, 3, 5), "2024-03-05", "right"),
        ("2024-03-05T10:00:00Z", "2024-03-05 11:00+01:00", "right"),
        (None, "", "right"),
        (float("nan"), None, "right"),
        (None, 0, "missed"),
        (False, None, "filled"),
        ({"city": "Cork"}, None, "filled"),
        (["a"], None, "filled"),
    ],
)
def test_values_compare_by_meaning_but_never_loosely(output, truth, kind):
    assert score({"v": output, "other": 1}, {"v": truth}).fields == {"v": FieldScore(**{kind: 1})}


def test_models_are_scored_at_any_depth():
    class Address(BaseModel):
        city: str

    class Person(BaseModel):
        id: int
        address: Address | None

    output = [Person(id=n, address=Address(city="Cork")) for n in (2, 1)]
    truth = [{"id": "1", "address": {"city": "cork"}}, {"id": "2", "address": None}]
    assert score(output, truth).fields == {"address.city": FieldScore(right=1, filled=1)}


def test_a_document_without_output_misses_even_its_absent_fields():
    truth = [{"source": name, "n": 1, "note": None} for name in "ab"]
    scored = score([{"source": "a", "n": 1}, {"source": "c", "n": 1}], truth)
    assert (scored.without_output, scored.without_truth) == (["b"], ["c"])
    assert scored.total == FieldScore(right=2, missed=2)
    assert score([], truth).total == FieldScore(missed=4)


def test_duplicates_are_counted():
    scored = score({"tags": ["b", "a", "b", "b"]}, {"tags": ["a", "a", "b"]})
    assert scored.lists == {"tags[]": ListScore(right=2, missed=1, extra=2)}
    assert (scored.lists["tags[]"].precision, scored.lists["tags[]"].recall) == (1 / 2, 2 / 3)


@pytest.mark.parametrize("item", ["a", {"n": 1}])
def test_an_item_in_a_truly_empty_list_is_a_mistake(item):
    scored = score({"tags": [item]}, {"tags": []})
    assert (scored.lists["tags[]"], scored.total) == (ListScore(extra=1), FieldScore(filled=1))


def test_thousands_of_items_find_their_partners_among_few_candidates(monkeypatch):
    truth = [{"name": f"n{n}", "unit": "kg", "size": n % 3, "price": n} for n in range(3000)]
    output = [item | {"price": -1} for item in truth]
    random.Random(0).shuffle(output)
    offered, candidates = [], pairing._candidates
    monkeypatch.setattr(
        pairing, "_candidates", lambda *both: (offered.append(p) or p for p in candidates(*both))
    )
    scored = score({"lines": output}, {"lines": truth})
    assert scored.fields["lines[].name"] == FieldScore(right=3000)
    assert scored.fields["lines[].price"] == FieldScore(wrong=3000)
    assert len(offered) < 50 * 3000


def test_the_records_of_one_document_are_a_list_and_a_bare_key_means_none():
    truth = [{"id": 1, "who": "Ada"}, {"id": 1, "who": "Bo"}, {"id": 2}]
    scored = score([{"id": 1, "who": "Bo"}, {"id": 1, "who": "Cy"}], truth)
    assert scored.lists == {"[]": ListScore(right=1, missed=1, extra=1)}
    assert scored.without_output == []


@pytest.mark.parametrize(
    ("output", "key", "message"),
    [
        ([{"source": "x"}, {"source": "y"}], None, "No source is in both"),
        ([{"n": 1}, {"n": 2}], None, "do not both have source or id"),
        ([{"source": "a"}], "file", "do not both have file"),
        ([{"source": "a"}, {"n": 2}], None, "Record 2 of the output has no source"),
    ],
)
def test_documents_are_never_matched_by_position(output, key, message):
    with pytest.raises(ConfigurationError, match=message):
        score(output, [{"source": "a", "n": 1}, {"source": "b", "n": 2}], key=key)


def test_two_runs_differ_in_what_is_fixed_broken_and_changed():
    truth = {"a": 1, "b": 2, "c": 3, "d": 4, "tags": ["t"]}
    earlier = score({"a": 0, "b": 2, "c": 0, "d": 0, "tags": ["x", "y", "t"]}, truth)
    now = score({"a": 1, "b": 0, "c": 7, "d": "0.0", "tags": ["t", "y"]}, truth)
    assert [(each.path, each.kind, each.before) for each in now.changes_since(earlier)] == [
        ("a", "fixed", 0),
        ("b", "broken", 2),
        ("c", "changed", 0),
        ("tags.+", "fixed", "x"),
    ]


MODELS = """
from decimal import Decimal
from pydantic import BaseModel
class Line(BaseModel):
    price: Decimal
    tags: list[str]
class Buyer(BaseModel):
    zip: str
class Order(BaseModel):
    note: str
    buyer: Buyer
    lines: list[Line]
"""
LINES = [{"price": 9.5, "tags": ["red", "big"]}, {"price": 12, "tags": []}]
ORDER = {"note": "=SUM(A1)", "buyer": {"zip": "00123"}, "lines": LINES}


@pytest.mark.parametrize("options", [[], ["--explode", "lines"]])
@pytest.mark.parametrize("kind", ["json", "jsonl", "csv", "tsv", "xlsx"])
def test_whatever_extract_writes_can_be_scored(run, server, capfd, kind, options):  # noqa: F811
    text = "=SUM(A1) for 00123: 9.5 red big, and 12"
    truth = [{"source": name} | ORDER for name in ("a.txt", "b.txt")]
    write({"a.txt": text, "b.txt": text, "orders.py": MODELS, "truth.json": json.dumps(truth)})
    server.play(lambda _: ORDER)
    name = f"out.{kind}"
    assert run("a.txt", "b.txt", "-o", name, *options, schema="orders.py:Order")[0] == 0

    assert main(["score", name, "truth.json", "--format", "json"]) == 0
    report = json.loads(capfd.readouterr().out)
    assert (report["mistakes"], report["total"]["right"]) == ([], 12)
    assert report["lists"]["lines[]"]["recall"] == 1


def test_the_report_shows_both_runs(capfd):
    write({"truth.csv": "Checked in May\n\nFile;total\na;9,50\nb;3\n", "old.jsonl": ""})
    write({"new.jsonl": '{"file": "a", "total": 9.5}'})
    assert main(["score", "new.jsonl", "truth.csv", "--key=file", "--against=old.jsonl"]) == 0
    out = capfd.readouterr().out
    assert "With no output: 1 (b)" in out
    assert "0.0% -> 50.0%" in out
    assert '1 fixed, 0 broken, 0 changed\n  fixed: a total: truth "9,50", before null' in out


def test_a_single_document_needs_no_key(capfd):
    write({"out.json": '{\n  "n": 1,\n  "m": 5\n}\n', "truth.csv": "n;m\n1;2\n"})
    assert main(["score", "out.json", "truth.csv"]) == 0
    assert 'wrong: m: truth "2", output 5' in capfd.readouterr().out


def test_a_date_with_two_readings_is_not_guessed(capfd):
    write({"out.json": '{"day": "2024-05-04"}', "truth.csv": "day\n04/05/2024\n"})
    assert main(["score", "out.json", "truth.csv"]) == 0
    out, err = capfd.readouterr()
    assert "wrong: day" in out
    assert "Write the truth's dates as YYYY-MM-DD" in err


@pytest.mark.parametrize("written", ["15,000", "15.000"])
def test_a_number_with_two_readings_is_not_guessed(capfd, written):
    write({"out.json": '{"n": 15000}', "truth.csv": f"n;m\n{written};\n"})
    assert main(["score", "out.json", "truth.csv"]) == 0
    out, err = capfd.readouterr()
    assert "wrong: n" in out
    assert "Write the truth's numbers without thousands separators" in err


@pytest.mark.parametrize(("written", "number"), [("15 000", 15000), ("-1\u202f234.50", -1234.5)])
def test_spaces_between_thousands_are_read(written, number):
    assert score({"n": number}, {"n": written}).total == FieldScore(right=1)


def test_a_row_that_cannot_be_read_stops_the_score(capfd):
    write({"out.jsonl": '{"id": 1}\n{"id": ', "truth.csv": "id,n\n1,2\n"})
    assert main(["score", "out.jsonl", "truth.csv"]) == 3
    assert "out.jsonl:2: It is not JSON" in capfd.readouterr().err
