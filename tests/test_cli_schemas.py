"""What `--schema` makes of the shorthand and of JSON Schema files."""

import json
from pathlib import Path

import pytest

from dripstone.cli.schemas import load_schema
from dripstone.errors import ConfigurationError
from dripstone.output.output_type import output_type
from dripstone.output.validation import Invalid
from tests.command import SPENT_QUOTA, run, workplace, write

__all__ = ["run", "workplace"]  # fixtures

TEXT, INTEGER, NUMBER = {"type": "string"}, {"type": "integer"}, {"type": "number"}
DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}


def has(*required, **properties):
    return {"type": "object", "properties": properties, "required": [*required]}


def type_of(schema):
    return output_type(load_schema(schema if isinstance(schema, str) else json.dumps(schema)))


def told(schema):
    return type_of(schema).json_schema


def wrong_paths(schema, answer):
    try:
        type_of(schema).validate(answer, None)
    except Invalid as invalid:
        return [problem.path for problem in invalid.problems]
    return []


@pytest.fixture
def extract(run, server):
    def extract(schema, *replies, options=(), document=None):
        write({"a.txt": document or str(replies), "s.json": json.dumps(schema)})
        server.play(*replies)
        code, out, err = run("a.txt", *options, schema="s.json")
        assert code == 0, err
        return out

    return extract


def test_the_shorthand_of_the_first_release_gives_the_schema_that_journals_are_keyed_by():
    assert told("name, age int: in years, tags str[], born date?, room: double") == {
        "properties": {
            "name": TEXT,
            "age": INTEGER | {"description": "in years"},
            "tags": {"items": TEXT, "type": "array"},
            "born": {"anyOf": [TEXT | {"format": "date"}, {"type": "null"}]},
            "room": TEXT | {"description": "double"},
        },
        "required": ["name", "age", "tags", "born", "room"],
        "title": "Record",
        "type": "object",
    }


@pytest.mark.parametrize(
    ("written", "same"),
    [
        ("a integer", "a int"),
        ("a: integer", "a int"),
        ("a:integer", "a int"),
        ("a: number?", "a float?"),
        ("a Boolean", "a bool"),
        ("a: string[]", "a str[]"),
        ("a text", "a"),
        ("a: int | None", "a int?"),
        ("a: good | bad", "a good|bad"),
        ("a:good|bad?", "a? good|bad"),
        ("a (good|bad)[]", "a good|bad[]"),
        ("a: list[good|bad]", "a good|bad[]"),
        ("a: the name | else the id", "a str: the name | else the id"),
    ],
)
def test_a_type_may_be_written_in_the_usual_ways(written, same):
    assert told(written) == told(same)


def test_a_value_outside_the_choices_is_corrected(run, server):
    write({"a.txt": "one"})
    rest = {"stars": 2, "tags": ["on hold"], "risk": None}
    server.play({"mood": "meh"} | rest, {"mood": "bad"})
    out = run("a.txt", schema="mood good|bad, stars 1|2|3, tags new|on hold[], risk none|high?")[1]
    assert json.loads(out) == {"mood": "bad"} | rest


@pytest.mark.parametrize("schema", ["a good|", "a int|str", "a x[]|y", "a intger"])
def test_an_unclear_type_is_refused(schema):
    with pytest.raises(ConfigurationError, match=r"good\|bad"):
        load_schema(schema)


PERSON = {"$defs": {"P": has(name=TEXT)}}
CONTACT = {"anyOf": [has("email", email=TEXT), has("phone", phone=TEXT)]}
PETS = [
    has("kind", kind={"const": "cat"}, lives=INTEGER),
    has("kind", kind={"const": "dog"}, bark=TEXT),
]
HOME = has(home=has(city=TEXT))
WHOLE = {
    "beside $ref": (
        PERSON | {"$ref": "#/$defs/P", "properties": {"pay": NUMBER}},
        {"name": "A", "pay": 9},
    ),
    "beside $ref in draft 7": (
        DRAFT_7 | {"definitions": PERSON["$defs"], "$ref": "#/definitions/P"} | has(pay=NUMBER),
        {"name": "A", "pay": 9},
    ),
    "anyOf": (has(contact=CONTACT), {"contact": {"email": "a@x.org", "phone": "555"}}),
    "anyOf at the root": (CONTACT, {"email": "a@x.org", "phone": "555"}),
    "anyOf or null": (
        has(c={"anyOf": [*CONTACT["anyOf"], {"type": "null"}]}),
        {"c": {"email": "a", "phone": "5"}},
    ),
    "beside oneOf": (has(id=TEXT) | {"oneOf": CONTACT["anyOf"]}, {"id": "1", "phone": "5"}),
    "another arm's key": (has(pet={"oneOf": PETS}), {"pet": {"kind": "cat", "bark": "no"}}),
    "allOf, deep": (
        {"allOf": [HOME, has(home=has(zip=TEXT))]},
        {"home": {"city": "X", "zip": "1"}},
    ),
    "allOf of items": (
        has(rows={"allOf": [{"items": has(a=TEXT)}, {"items": has(b=TEXT)}]}),
        {"rows": [{"a": "1", "b": "2"}]},
    ),
    "then and else": (
        has(n=INTEGER)
        | {
            "allOf": [
                {"if": has(n={"const": n}), "then": has(**{k: TEXT})} for n, k in enumerate("ab")
            ]
        },
        {"n": 1, "b": "x"},
    ),
    "then, deep": (
        HOME | {"if": {}, "then": has(home=has(zip=TEXT))},
        {"home": {"city": "X", "zip": "1"}},
    ),
    "dependentSchemas": (
        has(a=TEXT) | {"dependentSchemas": {"a": has(b=TEXT)}},
        {"a": "1", "b": "2"},
    ),
    "dependencies": (
        DRAFT_4 | has("a", a=TEXT) | {"dependencies": {"a": ["b"], "b": has("c", c=TEXT)}},
        {"a": "1", "b": "2", "c": "3"},
    ),
    "patternProperties": (
        PERSON | has(a=TEXT) | {"patternProperties": {"^x": {"$ref": "#/$defs/P"}}},
        {"a": "1", "x": {"name": "A"}},
    ),
    "only required": ({"required": ["a"]}, {"a": [1]}),
    "required but undeclared": (has("b", a=TEXT), {"a": "1", "b": 2}),
    "prefixItems": (has(t={"prefixItems": [has(a=TEXT), INTEGER]}), {"t": [{"a": "1"}, 2, "x"]}),
    "items as a tuple": (
        DRAFT_7 | has(t={"items": [has(a=TEXT), INTEGER], "additionalItems": False}),
        {"t": [{"a": "1"}]},
    ),
    "recursion": (
        has(name=TEXT, boss={"$ref": "#", "properties": {"since": INTEGER}}),
        {"name": "A", "boss": {"since": 1, "boss": {"name": "C", "since": 2}}},
    ),
    "recursion under allOf": (
        has(n=INTEGER, next={"allOf": [{"$ref": "#"}]}),
        {"next": {"next": {"n": 1}}},
    ),
    "anchor": (
        {"$defs": {"P": has(name=TEXT) | {"$anchor": "p"}}} | has(who={"$ref": "#p"}),
        {"who": {"name": "A"}},
    ),
}


def keys_in(value):
    if isinstance(value, dict):
        return {*value, *keys_in([*value.values()])}
    return {key for each in value for key in keys_in(each)} if isinstance(value, list) else set()


@pytest.mark.parametrize(("schema", "answer"), WHOLE.values(), ids=WHOLE)
def test_every_declared_property_is_asked_for_and_comes_out(extract, server, schema, answer):
    assert json.loads(extract(schema, answer)) == answer
    (request,) = server.requests
    sent = json.dumps(request.body["response_format"])
    assert [
        key for key in keys_in(answer) if f'"{key}"' not in sent and f"^{key}" not in sent
    ] == []


@pytest.mark.parametrize(
    ("schema", "answer", "paths"),
    [
        (has("a", "b", a=INTEGER), {"a": True}, {("a",), ("b",)}),
        (has(a=NUMBER), {"a": True}, {("a",)}),
        (has(a=NUMBER), {"a": "NaN"}, {("a",)}),
        (has(a={"enum": [1, 2]}), {"a": True}, {("a",)}),
        (has(c=CONTACT), {"c": {"email": 5}}, {("c", "email")}),
        (has(c=CONTACT), {"c": {}}, {("c",)}),
        (has(h={"anyOf": [has(n=INTEGER), {"type": "null"}]}), {"h": {"n": "x"}}, {("h", "n")}),
        (has(a=TEXT) | {"if": has("a"), "then": has("b", b=TEXT)}, {"a": "1"}, {("b",)}),
        (has(a=TEXT) | {"dependentRequired": {"a": ["b"]}}, {"a": "1"}, {("b",)}),
        (has(t={"prefixItems": [TEXT, INTEGER]}), {"t": ["a", "b"]}, {("t", 1)}),
        (DRAFT_4 | has("a", a={"minimum": 1, "exclusiveMinimum": True}), {"a": 1}, {("a",)}),
        (has(a={"multipleOf": 0.01}), {"a": 19.995}, {("a",)}),
    ],
)
def test_what_the_file_rejects_is_an_error_at_that_value(schema, answer, paths):
    assert set(wrong_paths(schema, answer)) == paths


def test_a_value_inside_a_union_is_corrected(extract):
    right = {"name": "A", "pet": {"kind": "cat", "lives": 9}}
    wrong = right | {"pet": {"kind": "cat", "lives": "many"}}
    assert json.loads(extract(has(name=TEXT, pet={"oneOf": PETS}), wrong, right)) == right


def test_a_certain_meaning_costs_no_call(extract):
    schema = has(a=INTEGER, b=INTEGER, c=NUMBER)
    out = extract(schema, {"a": "7", "b": 7.0, "c": "1.5", "remark": "Done"})
    assert "".join(out.split()) == '{"a":7,"b":7,"c":1.5}'


@pytest.mark.parametrize("draft", [{}, DRAFT_4, DRAFT_7])
@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("date", "2024-02-29", "2023-02-29"),
        ("date-time", "2024-02-29T10:00:00Z", "next Tuesday"),
        ("time", "10:00:00+01:00", "25:00:00Z"),
        ("duration", "P1DT2H", "PT"),
        ("email", "o'hara+x@mail.example.org", "ada @ work"),
        ("hostname", "a-b.example.org", "a_b..org"),
        ("uri", "https://example.org/a?b", "example.org"),
        ("iri", "https://example.org/é", "é é"),
        ("uuid", "123e4567-e89b-12d3-a456-426614174000", "123"),
        ("ipv4", "192.0.2.1", "192.0.2.256"),
        ("ipv6", "2001:db8::1", "2001:::1"),
        ("json-pointer", "/a/0", "a"),
        ("uri-template", "/a/{b}", "/a/{b"),
    ],
)
def test_formats_are_checked_under_every_draft(draft, name, good, bad):
    schema = draft | has("a", a=TEXT | {"format": name})
    assert [wrong_paths(schema, {"a": each}) for each in (good, bad)] == [[], [("a",)]]


def test_a_wrong_format_is_corrected(extract):
    right = {"at": "2024-03-05T09:00:00Z"}
    schema = has("at", at=TEXT | {"format": "date-time"})
    assert json.loads(extract(schema, {"at": "next Tuesday"}, right)) == right


@pytest.mark.parametrize("digits", ["19.990", "0.07", "12345678901234567890.12", "1e400"])
def test_a_number_is_checked_with_all_its_digits(extract, server, digits):
    extract(has(a=NUMBER | {"multipleOf": 0.01, "minimum": 0.07}), f'{{"a": {digits}}}')
    assert len(server.requests) == 1


@pytest.mark.parametrize("options", [(), ("-f", "jsonl"), ("-f", "csv"), ("--many",)])
@pytest.mark.parametrize("digits", ["19.990", "1.123456789012345678", "1e400"])
def test_a_number_is_written_with_its_digits(extract, options, digits):
    reply = f'{{"a": {digits}, "free": [{digits}]}}'
    reply = f"[{reply}]" if "--many" in options else reply
    out = extract(has(a=NUMBER, free={}), reply, options=options)
    assert (out.count(digits), f'"{digits}"' in out) == (2, False)


def test_digits_outlast_a_repair_and_the_journal(extract):
    schema, options = has(a=NUMBER, b=NUMBER), ("--journal", "j.db", "-o", "out.jsonl")
    first = '{"a": 12345678901234567890.120, "b": "some"}'
    for replies in ([first, '{"b": 19.990}'], [SPENT_QUOTA]):
        extract(schema, *replies, options=options, document="12345678901234567890.12 at 19.99")
        assert '"a": 12345678901234567890.120, "b": 19.990' in Path("out.jsonl").read_text()


@pytest.mark.parametrize(
    ("pointer", "words"), [("#", "leads back to itself"), ("other.json", "not in this file")]
)
def test_a_reference_that_leads_nowhere_is_refused(pointer, words):
    with pytest.raises(ConfigurationError, match=words):
        type_of({"$ref": pointer})
