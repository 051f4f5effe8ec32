"""Tables into the command line and out of it, and an account of every input."""

import csv
import io
import json
import os
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

import openpyxl
import pytest

from dripstone.cli import inputs, main, workbook
from dripstone.sources import source
from tests.command import (
    SPENT_QUOTA,
    document_in,
    echo,
    finish,
    pairs,
    pairs_in,
    run,
    start,
    workplace,
    write,
)

__all__ = ["run", "workplace"]  # fixtures


def texts(out):
    return [record["text"] for record in json.loads(out)]


def rows_of(text, delimiter=","):
    return [*csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)]


def save_workbook(name, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)


def sheets_in(name):
    return {sheet.title: [*map(list, sheet.values)] for sheet in openpyxl.load_workbook(name)}


def listed(output):
    return [row[:2] for row in rows_of(Path(f"{output}.missing.csv").read_text())[1:]]


# Reading tables


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize(
    "table",
    [
        'id,Text\n1,"Zoë, 36"\n2,"José said\n""hi""; €5"\n',
        'Export of March\r\n\r\nid; text ;\r\n1;Zoë, 36;\r\n;;\r\n\r\n2;"José said\r\n""hi""; €5";',
        'text\rid\ttext\r1\tZoë, 36\r2\t"José said\r""hi""; €5"\r',
        '{"text": "Zoë, 36"}\r\n\r\n{"id": 2, "text": "José said\\n\\"hi\\"; €5"}',
        '[\n  {"text": "Zoë, 36"},\n  {"text": "José said\\n\\"hi\\"; €5"}\n]',
    ],
    ids=["clean", "spreadsheet", "tabs", "jsonl", "array"],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(run, table, encoding):
    write({"rows": table.encode(encoding)})
    assert texts(run("rows", "--column", "text")[1]) == ["Zoë, 36", 'José said\n"hi"; €5']


@pytest.mark.parametrize(
    ("table", "column"),
    [
        ('id,"Unit\nprice",text\n1,9.50,Ada\n2,3.00,Grace', "text"),
        ('id;text;"Unit\nprice"\n1;Ada;9,50\n2;Grace;3,00', "text"),
        ('id,"Full\ntext"\n1,Ada\n2,Grace', "full text"),
        ("Kind,text\nBy,Accounts\n\nid,day,text\n1,Mon,Ada\n2,Tue,Grace", "text"),
        ("text,,\nMarch,,\n,,\n,,\n,,\nid,text,day\n1,Ada,\n2,Grace,", "text"),
        (",kind,text\n0,text,Ada\n1,text,Grace", "text"),
        ("id,kind,text\na,text,Ada\nb,text,Grace", "text"),
        ("Columns:,id,text,rating\nid,text,rating\n1,Ada,5\n2,Grace,1", "text"),
        ("Columns:,id,text\nid,text,\n1,Ada,\n2,Grace,", "text"),
    ],
    ids=[
        "wrapped before",
        "wrapped after",
        "wrapped itself",
        "notes",
        "title",
        "name in a row",
        "name as a value",
        "legend",
        "padded legend",
    ],
)
def test_the_header_is_told_from_what_resembles_it(run, table, column):
    write({"rows": table})
    code, out, _ = run("rows", "--column", column)
    assert (code, [record["text"] for record in json.loads(out)]) == (0, ["Ada", "Grace"])


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("a,b\n1,2", "no column 'text'. It begins: a,b"),
        ("text,text\n1,2", "2 columns"),
        ("Of,text,by,me\n\nid,day,text\n1,Mon,Ada", "Rows 1 and 3 could each"),
        ("Sorted by,text\nid,text\n1,Ada", "--header-row"),
        ("text\nAda, 36", "input:1: It has 2 cells"),
        ('id,text\n1,"open\n2,b', "line 2 has broken quotes"),
        ('id,text\n1,"Never, I said\n2,fine\n3,it is 27"\n4,ok', "would merge 3 lines"),
        ("id,text\n", "no rows"),
        ("", "empty"),
        ('{"body": 1}', "Its keys: body"),
        (b"%PDF-1.7", "not CSV, Excel or JSON"),
        (b"PK\x03\x04 and no more", "damaged"),
    ],
)
def test_an_unreadable_table_is_named_with_its_cause(run, server, table, words):
    write({"input": table})
    code, out, err = run("input", "-c", "text")
    assert (code, out, server.requests) == (3, "", [])
    assert words in err


def test_header_row_settles_which_row_is_the_header(run):
    write({"t.csv": "Of,text,by,me\n\nid,day,text\n1,Mon,Ada"})
    assert pairs(run("t.csv", "-c", "text", "--header-row", "3")[1]) == [("t.csv:1", "Ada")]


@pytest.mark.parametrize("last", ['it is 27"', "it is big"])
def test_a_stray_quote_between_tabs_is_text_and_merges_no_rows(run, last):
    cells = ['"Never again, I said', "fine", last, '"Great" value']
    write({"t.tsv": "id\ttext\n" + "".join(f"{n}\t{cell}\n" for n, cell in enumerate(cells))})
    code, out, _ = run("t.tsv", "-c", "text")
    assert (code, texts(out)) == (0, cells)


def test_a_cell_of_many_lines_is_one_cell_if_it_is_prose_or_is_vouched_for(run):
    write({"prose": 'id,text\n1,"Hello\nwell, bye"', "rows": 'id,text\n1,"a\n2,b"'})
    assert texts(run("prose", "-c", "text")[1]) == ["Hello\nwell, bye"]
    assert texts(run("rows", "-c", "text", "--trust-quotes")[1]) == ["a\n2,b"]


def test_with_one_column_a_cell_of_many_lines_is_pointed_out(run):
    write({"t": 'text\n"a\nb"\n"c\nd"'})
    _, out, err = run("t", "-c", "text")
    assert (texts(out), err.count("one cell, first at line 2")) == (["a\nb", "c\nd"], 1)


def test_the_rows_above_a_broken_quote_are_kept(run):
    write({"t.csv": 'id,text\n1,"Great" value\n2,"cut sho'})
    code, out, _ = run("t.csv", "-c", "text")
    assert (code, texts(out)) == (6, ['"Great" value'])


def test_an_unquoted_comma_does_not_cut_the_text_even_before_an_empty_cell(run):
    write({"t.csv": "id,text,label\n1,Good,\n2,Looks fine, but it broke in a day,\n"})
    code, out, err = run("t.csv", "-c", "text")
    assert (code, texts(out)) == (6, ["Good"])
    assert "t.csv:2: It has 4 cells, and the header has 3" in err


def test_a_delimiter_at_the_end_of_every_row_is_no_cell(run):
    write({"t.csv": "id,text\n1,Ada,\n2,Grace,\n"})
    assert texts(run("t.csv", "-c", "text")[1]) == ["Ada", "Grace"]


@pytest.mark.parametrize(
    "table", ['text\na\n""\nc\n', "text\na\n\nc\n\n", '{"text": "a"}\n\n{"text": "c"}']
)
def test_blank_rows_are_counted(run, table):
    write({"t": table})
    assert pairs(run("t", "-c", "text")[1]) == [("t:1", "a"), ("t:3", "c")]


def test_comments_fences_and_commas_around_json_lines_are_no_rows(run):
    write({"t": '```jsonl\n// March\n{"text": "a"},\n# April\n{"text": "b"}\n```'})
    code, out, _ = run("t", "-c", "text")
    assert (code, pairs(out)) == (0, [("t:3", "a"), ("t:5", "b")])


def test_several_columns_are_labelled_and_one_is_not(run):
    write({"t.csv": "id,Title,Body\n1,Late, It came on Friday\n"})
    assert texts(run("t.csv", "-c", "body")[1]) == ["It came on Friday"]
    both = run("t.csv", "-c", "title", "-c", "body")[1]
    assert texts(both) == ["Title: Late\n\nBody: It came on Friday"]


def test_a_workbook_is_read_as_it_is_shown(run):
    save_workbook("t.xlsx", One=[["March"], [], ["zip", "text"], ["00501", "a"], [], [7, "c", "!"]])
    assert json.loads(run("t.xlsx", "-c", "text")[1]) == [
        {"source": "t.xlsx:1", "zip": "00501", "column_3": "", "text": "a"},
        {"source": "t.xlsx:3", "zip": "7", "column_3": "!", "text": "c"},
    ]


def test_every_sheet_is_read_or_listed(run):
    save_workbook("t.xlsx", Notes=[["By Ada"]], May=[["text"], ["a"]], June=[["text"], ["b"]], X=[])
    for _ in range(2):  # the second time, its output is among the inputs
        assert run(*sorted(os.listdir()), "-c", "text", "-o", "out.csv")[0] == 0
    assert pairs_in("out.csv") == [("t.xlsx:May:1", "a"), ("t.xlsx:June:1", "b")]
    assert listed("out.csv") == [["t.xlsx:Notes", "passed over"]]


# Columns


def test_a_rows_own_columns_are_kept_unchanged_and_nothing_collides(run, server):
    write({"t.csv": "source,zip,zip,phone,mood,text,,\nweb,00501, 7 ,+44 20,bad,Fine,note,\n"})
    server.play({"mood": "good"})
    header = [
        "_source",
        "source",
        "zip",
        "zip_3",
        "phone",
        "input_mood",
        "text",
        "column_7",
        "mood",
    ]
    row = ["t.csv:1", "web", "00501", " 7 ", "+44 20", "bad", "Fine", "note", "good"]
    command = "t.csv", "-c", "text", "-s", "mood inferred"
    assert rows_of(run(*command, "-f", "csv")[1]) == [header, row]
    assert rows_of(run(*command, "-f", "tsv")[1], "\t") == [header, row]
    assert json.loads(run(*command)[1]) == [dict(zip(header, row, strict=True))]
    run(*command, "-o", "out.xlsx")
    assert sheets_in("out.xlsx") == {"records": [header, row]}


def test_the_text_is_kept_beside_a_field_of_its_name_that_differs(run, server):
    write({"t.csv": "text\nteh cat"})
    server.play({"text": "the cat"})
    assert json.loads(run("t.csv", "-c", "text", "--no-evidence")[1]) == [
        {"source": "t.csv:1", "input_text": "teh cat", "text": "the cat"}
    ]


def test_values_from_json_keep_their_types_and_digits_and_become_no_formula(run):
    write({"t": '{"text": "a", "n": [1], "x": 0.12345678901234567890, "f": "=1", "h": "\\ud83d"}'})
    (record,) = json.loads(run("t", "-c", "text")[1])
    assert [record[key] for key in "nxfh"] == [[1], "0.12345678901234567890", "=1", "\ud83d"]
    assert "'=1" in rows_of(run("t", "-c", "text", "-f", "csv")[1])[1]


def test_an_optional_field_named_source_never_gets_the_files_name(run, server):
    fields = {name: {"type": "string"} for name in ("quote", "source", "year")}
    write(
        {
            "a.txt": "q1; q2, says Reuters",
            "s.json": json.dumps({"properties": fields, "required": ["quote"]}),
        }
    )
    server.play({"items": [{"quote": "q1"}, {"quote": "q2", "source": "Reuters"}]})
    assert rows_of(run("a.txt", "--many", "-f", "csv", schema="s.json")[1]) == [
        ["_source", "quote", "source", "year"],
        ["a.txt", "q1", "", ""],
        ["a.txt", "q2", "Reuters", ""],
    ]


def test_a_cell_that_starts_like_a_formula_stays_text(run, server):
    cells = ["=1+1", "+44 20", "-a", "@x", " =1", "\t1", "-5.10", "a=b", 'x\r\n\u2028,"y']
    server.play({"items": [{"=h": cell, "source": -1, "tags": ["a"]} for cell in cells]})
    write({"=a.txt": "one"})
    out = run(
        "=a.txt", "--many", "--no-evidence", "-f", "csv", schema="=h, source int, tags str[]?"
    )[1]
    header, *rows = csv.reader(io.StringIO(out, newline=""))
    assert header == ["_source", "'=h", "source", "tags"]
    assert [row[1] for row in rows] == [f"'{cell}" for cell in cells[:6]] + cells[6:]
    assert rows[0] == ["'=a.txt", "'=1+1", "-1", '["a"]']


def test_a_rows_negative_numbers_are_no_formulas(run):
    numbers = ["-1,234.50", "-5%", "-$5.00", "-1.234,50 €", "-1 234 kr", "-.5", "-1e-5", "-"]
    formulas = ["-1+2", "-A1", "-$A$1", "-1-cmd|' /C calc'!A0", "-SUM(1,2)", "-1 A1", "-5%*B2"]
    save_workbook("t.xlsx", one=[["text", "own"], *(["a", each] for each in numbers + formulas)])
    header, *rows = rows_of(run("t.xlsx", "-c", "text", "-f", "csv")[1])
    assert [row[header.index("own")] for row in rows] == numbers + [f"'{f}" for f in formulas]


INVOICES = """
import datetime, decimal, pydantic
class Line(pydantic.BaseModel):
    item: str
    price: decimal.Decimal
    tags: list[str] = []
class Address(pydantic.BaseModel):
    city: str
class Invoice(pydantic.BaseModel):
    day: datetime.date = pydantic.Field(validation_alias="issued")
    lines: list[Line]
    to: Address | None = None
    secret: str = pydantic.Field("", exclude=True)
"""


@pytest.fixture
def invoices(server, run):
    write({"a": "full", "b": "bare", "table_models.py": INVOICES})
    lines = [{"item": "tea", "price": "4.50"}, {"item": "pot", "price": "20", "tags": ["red"]}]
    answers = {"full": {"lines": lines, "to": {"city": "Oslo"}}, "bare": {"lines": []}}
    server.play(lambda request: {"issued": "2027-01-02"} | answers[document_in(request)])
    return lambda *options: run(
        "a", "b", "--no-evidence", *options, schema="table_models.py:Invoice"
    )


def test_explode_gives_a_row_for_each_item_and_keeps_a_record_with_none(invoices):
    assert rows_of(invoices("--explode", "lines", "-f", "csv")[1]) == [
        ["source", "day", "lines.item", "lines.price", "lines.tags", "to"],
        ["a", "2027-01-02", "tea", "4.50", "[]", '{"city": "Oslo"}'],
        ["a", "2027-01-02", "pot", "20", '["red"]', '{"city": "Oslo"}'],
        ["b", "2027-01-02", "", "", "", ""],
    ]


def test_explode_takes_a_list_of_plain_values(run, server):
    write({"a": "x and y"})
    server.play({"tags": ["x", "y"]})
    out = run("a", "--explode", "tags", schema="tags str[]")[1]
    assert json.loads(out) == [{"source": "a", "tags": "x"}, {"source": "a", "tags": "y"}]


@pytest.mark.parametrize(
    ("options", "words"),
    [(["--explode", "day"], "its lists: lines"), (["-o", "out.xls"], "cannot write a .xls")],
)
def test_what_cannot_be_written_is_refused_before_any_call(invoices, server, options, words):
    code, _, err = invoices(*options)
    assert (code, words in err, server.requests) == (2, True, [])


def test_format_says_what_to_write_under_any_name(run):
    write({"a": "one"})
    assert run("a", "-o", "out.txt", "-f", "tsv")[0] == 0
    assert Path("out.txt").read_text() == "source\ttext\na\tone\n"


# Workbooks


def test_nested_lists_get_sheets_of_their_own(invoices):
    assert invoices("-o", "out.xlsx")[0] == 0
    day = datetime(2027, 1, 2)
    assert sheets_in("out.xlsx") == {
        "records": [
            ["source", "record", "day", "to.city"],
            ["a", 1, day, "Oslo"],
            ["b", 2, day, None],
        ],
        "lines": [
            ["source", "parent_record", "record", "item", "price"],
            ["a", 1, 1, "tea", 4.5],
            ["a", 1, 2, "pot", 20],
        ],
        "lines.tags": [["source", "parent_record", "value"], ["a", 2, "red"]],
    }
    assert openpyxl.load_workbook("out.xlsx")["lines"]["E2"].number_format == "0.00"


def test_sheets_get_names_that_excel_takes(run, server):
    names = ["records", "History", "a/b", "x" * 40, "y" + "x" * 40]
    write({"a": "one"})
    server.play({name: [] for name in names})
    run("a", "-o", "out.xlsx", schema=", ".join(f"{name} str[]" for name in names))
    titles = ["records", "records 2", "History 2", "a_b", "x" * 31, "x" * 29 + " 2"]
    assert [*sheets_in("out.xlsx")] == titles


@pytest.mark.parametrize(
    ("kind", "values", "cell_type"),
    [
        ("str", ["=1+1", "{=A1}", "00501", "1e5", "2027-01-02", "<r>&</r>", "http://a.b"], "s"),
        ("int", [12345678901234567890, 10**15], "s"),
        ("decimal", ["0.1234567890123456789", "12345678901234.56"], "s"),
        ("float", [0.30000000000000004], "s"),
        ("date", ["1815-12-10"], "s"),
        ("int", [0, -7, 10**15 - 1], "n"),
        ("float", [0.1, 1e-07], "n"),
    ],
)
def test_a_workbook_mangles_no_value(run, server, kind, values, cell_type):
    write({"a": "\n".join(["Values:", *map(str, values)])})
    server.play({"items": [{"v": value} for value in values]})
    assert run("a", "--many", "-o", "out.xlsx", schema=f"v {kind}")[0] == 0
    cells = openpyxl.load_workbook("out.xlsx").active["B"][1:]
    assert [(str(c.value), c.data_type) for c in cells] == [(str(v), cell_type) for v in values]


@pytest.mark.parametrize(
    ("text", "most_rows"), [("😀" * 16_384, 9), ("short", 2)], ids=["cell", "rows"]
)
def test_excels_limits_are_errors_and_cost_no_paid_work(run, server, monkeypatch, text, most_rows):
    monkeypatch.setattr(workbook, "MAX_ROWS", most_rows)
    write({"a": "one", "b": text})
    code, _, err = run("a", "b", "-o", "out.xlsx")
    assert (code, sorted(os.listdir()), "Excel holds" in err) == (3, ["a", "b"], True)
    assert (run("a", "b", "-o", "out.csv")[0], len(server.requests)) == (0, 2)


@pytest.mark.parametrize("taken", ["out.xlsx", "out.partial.xlsx"])
def test_a_users_workbook_is_not_replaced(run, server, taken):
    save_workbook(taken, Sheet=[["source", "text"], ["interview", "Ada"]])
    before = Path(taken).read_bytes()
    assert run(".", "-c", "text", "-o", "out.xlsx")[0] == 2
    assert (Path(taken).read_bytes(), server.requests) == (before, [])


def test_a_workbook_may_be_piped():
    write({"a": "one"})
    with open("../out.xlsx", "wb") as file:
        assert finish(start("a", "-s", "text", "-f", "xlsx", stdout=file))[0] == 0
    assert sheets_in("../out.xlsx") == {"records": [["source", "text"], ["a", "one"]]}


# Every input is accounted for


def test_inputs_without_records_are_in_the_summary_and_in_a_file(run, server):
    write({"in/a": "Ada", "in/b": "nobody", "in/c": "", "in/.d": "x", "in/.DS_Store": "x"})
    server.play(lambda r: {"items": [] if document_in(r) == "nobody" else [echo(r)]})
    code, _, err = run("in", "--many", "-o", "in/out.csv")
    expected = [["in/.d", "passed over"], ["in/b", "no records"], ["in/c", "failed"]]
    assert (code, listed("in/out.csv")) == (6, expected)
    assert all(f"1 {status}: {name}" in err for name, status in expected)
    assert "in/c: It is empty." in err
    assert "in/c: in/c" not in err


def test_a_document_with_no_records_is_named_even_with_no_output_file(run, server):
    write({"a.txt": "one"})
    server.play({"items": []})
    assert run("a.txt", "--many") == (0, "[]\n", "a.txt: no records.\n")


def test_rows_with_nothing_to_read_are_listed_and_are_no_failure(run):
    write({"t.csv": "id,text\n1,Ada\nid,text\n2,\n"})
    assert run("t.csv", "-c", "text", "-o", "out.csv")[0] == 0
    assert listed("out.csv") == [["t.csv:2", "passed over"], ["t.csv:3", "passed over"]]


def test_when_a_batch_ends_early_each_input_is_in_one_file_or_the_other(run, server):
    files = {f"in/{n:02}": "text" for n in range(30)}
    write(files)
    server.play(echo, echo, SPENT_QUOTA)
    code, _, err = run("in", "-j", "1", "-o", "out.csv")
    assert (code, "not reached: in/" in err) == (4, True)
    assert sorted(row[0] for row in [*pairs_in("out.partial.csv"), *listed("out.csv")]) == [*files]


def test_the_list_is_never_read_as_a_document_and_goes_when_nothing_is_missing(run):
    write({"in/a": "one", "in/b": "bad", "in/c": ""})
    run("in/b", "in/c", "-o", "in/out.csv")
    assert len(listed("in/out.csv")) == 2
    write({"in/b": "two", "in/c": "three"})
    assert texts(run("in")[1]) == ["one", "two", "three"]
    assert run("in", "-o", "in/out.csv")[0] == 0
    assert sorted(os.listdir("in")) == ["a", "b", "c", "out.csv"]


def test_the_list_never_replaces_a_users_file(run, server):
    write({"a": "one", "b": "", "out.csv.missing.csv": "mine"})
    assert (run("a", "b", "-o", "out.csv")[0], server.requests) == (2, [])
    assert Path("out.csv.missing.csv").read_text() == "mine"


# The other commands and options


def test_version(capfd):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capfd.readouterr().out == f"dripstone {version('dripstone')}\n"


def test_temperature_reaches_the_model(run, server):
    write({"a": "one"})
    run("a", "--temperature", "0")
    assert server.requests[0].body["temperature"] == 0


def test_read_prints_what_the_model_would_get(run, capfd):
    write({"a.txt": " Мария\r\n34".encode("cp1251")})
    assert main(["read", "a.txt", "--encoding", "cp1251"]) == 0
    printed = capfd.readouterr().out
    assert printed == json.loads(run("a.txt", "--encoding", "cp1251")[1])["text"] + "\n"


def test_read_names_each_of_several_files_and_goes_on_after_a_bad_one(capfd):
    write({"a": "one", "b": "{\\rtf1", "c": "three"})
    assert main(["read", "a", "b", "c"]) == 6
    out, err = capfd.readouterr()
    assert out == "==> a <==\none\n\n==> c <==\nthree\n"
    assert err.startswith("b: It is Rich Text")


@pytest.mark.parametrize(
    "command",
    ["read t.xlsx", *(f"extract -s text t.xlsx {more}" for more in ("", "--journal j", "-c text"))],
)
def test_notes_on_a_file_reach_stderr_once(capfd, command):
    save_workbook("t.xlsx", Shown=[["text"], ["a"]], Old=[["text"], ["b"]])
    book = openpyxl.load_workbook("t.xlsx")
    book["Old"].sheet_state = "hidden"
    book.save("t.xlsx")
    assert main(command.split()) == 0
    assert capfd.readouterr().err.count("t.xlsx: The hidden sheet Old") == 1


def test_stdin_is_bounded_unless_it_is_a_table(run, monkeypatch):
    for module in (inputs, source):
        monkeypatch.setattr(module, "MAX_FILE_BYTES", 10)
    write({"t": "text\n" + "long " * 10})
    with open("t") as file:
        monkeypatch.setattr("sys.stdin", file)
        code, _, err = run()
        assert (code, "stdin: It is over" in err) == (3, True)
        file.seek(0)
        assert run("-c", "text")[0] == 0
