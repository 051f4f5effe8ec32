import json
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest
from fpdf import FPDF
from PIL import Image as Picture

from dripstone.cli.arguments import parse_arguments
from tests import wires
from tests.command import echo, run, start, workplace, write
from tests.server import HANG, Raw, error
from tests.support import ADA, GRACE

__all__ = ["run", "workplace"]  # fixtures


def pdf(*pages):
    document = FPDF()
    for text in pages:
        document.add_page()
        document.set_font("Helvetica")
        document.cell(text=text) if text else document.image(Picture.new("L", (9, 9)))
    return bytes(document.output())


def test_the_default_model_is_the_embedded_one_even_with_a_key_around(monkeypatch):
    monkeypatch.delenv("DRIPSTONE_MODEL")
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    assert (
        parse_arguments(["extract", "-s", "a"]).model == "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"
    )


def test_one_document_from_stdin_prints_only_the_accepted_json(server):
    server.play({"items": [ADA, GRACE | {"age": "old"}]}, {"items.1.age": 40})
    process = start(
        "-s", "name, age int: in years", "--many", "-p", "Adults.", stdin=subprocess.PIPE
    )
    out, err = process.communicate(f"Ada, {ADA['age']}, and Grace, 40".encode())
    assert (process.returncode, json.loads(out), err) == (0, [ADA, GRACE], b"")
    assert re.search("Adults.*in years", server.requests[0].body["messages"][0]["content"], re.S)


def test_a_folder_of_every_kind_gives_records_with_their_sources(run):
    write({"in/a.txt": "one", "in/.hidden": "x", "in/b.pdf": pdf("two"), "in/sub/c.png": ""})
    Picture.new("L", (9, 9)).save("in/sub/c.png")
    for _ in range(2):
        assert run("in", "-o", "in/out.jsonl")[:2] == (0, "")
    assert [*map(json.loads, Path("in/out.jsonl").read_text().splitlines())] == [
        {"source": "in/a.txt", "text": "one"},
        {"source": "in/b.pdf", "text": "two"},
        {"source": "in/sub/c.png", "text": "image_url"},
    ]
    assert not [*Path("../cache/dripstone").iterdir()]


def test_a_pdf_goes_as_it_is_to_a_model_that_reads_them(run, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    write({"scan.pdf": pdf("")})
    assert json.loads(run("scan.pdf", "-m", "openai-chat/m", "--base-url", server.url)[1]) == {
        "text": "file"
    }


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (b"%PDF-1.7 and no more", [], "damaged"),
        (b"PK\x03\x04" + bytes(range(256)), [], "damaged"),
        (bytes(range(256)), [], "not text"),
        (" \n", [], "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_input_is_named_with_its_cause(run, server, content, options, words):
    write({"input": content})
    code, out, err = run("input", *options)
    assert (code, out, server.requests) == (3, "", [])
    assert words in err


@pytest.mark.parametrize(
    ("reply", "options", "code", "words"),
    [
        ("No idea.", [], 1, "--max-iter"),
        (wires.Turn(["{"], ending="length"), [], 1, "Raise --max-tokens"),
        (echo, ["-s", "age intger"], 2, "str, int, float, decimal, bool, date, datetime"),
        (echo, ["-s", "a, a"], 2, "no other field has"),
        (echo, ["-s", "nowhere:Thing"], 2, "No module named"),
        (echo, ["-s", "missing.json"], 2, "No such file"),
        (echo, ["-s", '{"$ref": "other.json"}'], 2, "not in this file"),
        (echo, ["-m", "openai/m"], 2, "OPENAI_API_KEY"),
        (echo, ["-o", "a.txt"], 2, "one of the inputs"),
        (echo, ["-o", "missing/out.csv"], 3, "Cannot write"),
        (error(401, {"error": "\x1b[2Jno"}), [], 4, "\ufffd[2Jno"),
        (Raw([HANG]), ["--timeout", "0.05"], 5, "0.05 seconds. Raise --timeout"),
    ],
)
def test_a_failure_has_its_exit_code_and_leaves_the_output_file(
    run, server, reply, options, code, words
):
    write({"a.txt": "one", "out.json": "mine"})
    server.play(reply)
    status, out, err = run("a.txt", "-o", "out.json", *options)
    assert (status, out, Path("out.json").read_text()) == (code, "", "mine")
    assert words in err
    assert sorted(os.listdir()) == ["a.txt", "out.json"]


@pytest.mark.parametrize("reply", [{"items.1.age": {"withdraw": True}}, {"items": [ADA]}])
def test_an_invalid_item_fails_its_list_or_is_dropped_in_the_open(run, server, reply):
    first = {"items": [ADA, GRACE | {"age": "?"}]}
    Path("a.txt").write_text("Ada is 36. Grace will not say.")
    server.play(lambda request: first if len(request.body["messages"]) < 3 else reply)
    code, out, err = run("a.txt", "--many", "-s", "name, age int")
    assert (code, out) == (1, "")
    assert "1.age" in err

    code, out, err = run("a.txt", "--many", "-s", "name, age int", "--drop-invalid")
    assert (code, json.loads(out)) == (0, [ADA])
    assert 'left out 1: {"name": "Grace"' in err


def test_a_class_in_a_module_is_a_schema(run):
    source = (
        "import pydantic\nclass Loud(pydantic.BaseModel):\n    text: pydantic.constr(to_upper=True)"
    )
    write({"a.txt": "one", "my_models.py": source})
    for schema in ("my_models:Loud", "./my_models.py:Loud"):
        assert json.loads(run("a.txt", schema=schema)[1]) == {"text": "ONE"}


def test_a_json_schema_file_is_told_to_the_model_enforced_and_repaired(run, server):
    node = {
        "allOf": [
            {"properties": {"name": {"type": "string", "description": "Who"}}, "required": ["name"]}
        ],
        "properties": {
            "age": {"type": ["integer", "null"], "minimum": 18},
            "role": {"enum": ["lead", "member"]},
            "team": {"type": "array", "items": {"$ref": "#/definitions/node"}, "maxItems": 2},
        },
    }
    schema = {"$ref": "#/definitions/node", "definitions": {"node": node}}
    write({"a.txt": f"{ADA} leads {GRACE}", "schema.json": json.dumps(schema).encode("utf-16")})
    server.play(ADA | {"role": None, "team": [GRACE | {"age": 4}]}, {"team.0.age": 40})
    assert json.loads(run("a.txt", schema="schema.json")[1]) == ADA | {"team": [GRACE]}
    sent = json.dumps(server.requests[0].body["response_format"])
    assert all(word in sent for word in ('"Who"', '"minimum": 18', '"lead"', '"strict": true'))


def test_an_inline_object_of_a_schema_file_is_repaired_and_not_emptied(run, server):
    home = {"properties": {"street": {"type": "string"}}}
    schema = {"properties": {"name": {"type": "string"}, "home": home}, "required": ["name"]}
    write({"a.txt": "Ada, Strand", "schema.json": json.dumps(schema)})
    fix = {"home": {"street": "Strand"}}
    server.play({"name": "Ada", "home": {"Street": "Strand"}}, fix)
    assert json.loads(run("a.txt", schema="schema.json")[1]) == {"name": "Ada"} | fix


@pytest.mark.parametrize(
    ("arguments", "answer", "shown"),
    [
        (["a"], {"text": "[b]Ada"}, "Ada"),
        (["a", "--many"], {"items": [{"text": "[b]Ada\x1b[9m"}]}, "[b]Ada\ufffd[9m"),
        (["a", "b", "-j", "1"], {"text": "Ada"}, "15 tokens, 0 failed"),
    ],
    ids=["preview", "table", "progress"],
)
def test_a_terminal_is_shown_the_work_and_stdout_is_not(server, arguments, answer, shown):
    write({"a": "one", "b": "two"})
    turn = wires.Turn([json.dumps(answer)])
    server.play(
        lambda r: Raw([0.3, *wires.events("chat", turn)]) if len(server.requests) > 1 else turn
    )
    screen, terminal = pty.openpty()
    process = start(
        "-s",
        "text",
        *arguments,
        "--no-evidence",
        stderr=terminal,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "100"},
    )
    out, _ = process.communicate()
    assert shown in os.read(screen, 65536).decode()
    assert json.loads(out)
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Мария Лопес, 34 года", "cp1251"),
        ("김철수는 34살입니다", "euc-kr"),
        ("山田は34歳", "cp932"),
    ],
)
def test_another_alphabet_is_read_and_its_encoding_named(run, text, encoding):
    write({"a.txt": text.encode(encoding)})
    code, out, err = run("a.txt")
    assert (code, json.loads(out)) == (0, {"text": text})
    assert "guessed" in err
    assert json.loads(run("a.txt", "--encoding", encoding)[1]) == {"text": text}


@pytest.mark.parametrize(
    ("schema", "given", "printed"),
    [
        ("n:int", "7", 7),
        ("n: int?", None, None),
        ("n: list[int]", ["7"], [7]),
        ("n str: int", "7", "7"),
    ],
)
def test_a_type_after_the_colon_is_not_taken_for_a_description(run, server, schema, given, printed):
    write({"a.txt": "7"})
    server.play({"n": given})
    assert json.loads(run("a.txt", schema=schema)[1]) == {"n": printed}


@pytest.mark.parametrize("schema", ["app.Invoice", "models/app.py"])
def test_a_type_without_its_colon_is_not_taken_for_a_field(run, schema):
    code, _, err = run("-", schema=schema)
    assert (code, "billing:Invoice" in err) == (2, True)
