import json

import pytest

from dripstone import ConfigurationError
from dripstone.cli.schemas import load_schema
from dripstone.output.output_type import OutputType

TEXT, MARKED = {"type": "string"}, {"type": "string", "x-evidence": "inferred"}


def loaded(schema):
    return OutputType(load_schema(schema if isinstance(schema, str) else json.dumps(schema)))


@pytest.mark.parametrize(
    ("marked", "plain", "mark"),
    [
        ("a copied", "a", "copied"),
        ("a Inferred: in brief", "a: in brief", "inferred"),
        ("a inferred str[]", "a str[]", "inferred"),
        ("a inferred[]", "a str[]", "inferred"),
        ("a copied?", "a?", "copied"),
        ("a? copied date", "a date?", "copied"),
        ("a copied: int", "a int", "copied"),
        ("a copied | original", "a copied|original", None),
    ],
)
def test_the_shorthand_marks_a_field_and_asks_the_same(marked, plain, mark):
    assert loaded(marked).shape.child("a").mark == mark
    assert loaded(marked).json_schema == loaded(plain).json_schema


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {"a": MARKED}},
        {"properties": {"a": MARKED | {"type": ["string", "integer", "null"]}}},
        {"properties": {"a": MARKED | {"type": "array", "items": TEXT}}},
        {"properties": {"a": MARKED | {"type": "object", "properties": {"b": TEXT}}}},
        {"properties": {"a": {"$ref": "#/$defs/a"}}, "$defs": {"a": MARKED}},
        {
            "properties": {"a": {"$ref": "#/$defs/a", "x-evidence": "inferred"}},
            "$defs": {"a": TEXT},
        },
        {"properties": {"a": {"allOf": [TEXT, MARKED]}}},
        {"properties": {"a": {"anyOf": [MARKED]}}},
        {"properties": {"a": {"oneOf": [MARKED, {"type": "null"}]}}},
        {"allOf": [{"properties": {"a": TEXT}}, {"properties": {"a": MARKED}}]},
        {
            "anyOf": [
                {"properties": {"a": TEXT}, "x-evidence": "inferred"},
                {"properties": {"b": {}}},
            ]
        },
        {"type": "object", "if": {"required": ["b"]}, "then": {"properties": {"a": MARKED}}},
    ],
)
def test_a_json_schema_marks_a_value_and_the_model_is_not_told(schema):
    plain = json.dumps(schema).replace(', "x-evidence": "inferred"', "")
    assert loaded(schema).shape.child("a").mark == "inferred"
    assert loaded(plain).shape.child("a").mark is None
    assert loaded(schema).json_schema == loaded(plain).json_schema


def test_a_whole_schema_can_be_marked_and_a_property_may_have_the_keywords_name():
    shape = loaded({"x-evidence": "copied", "properties": {"x-evidence": TEXT}}).shape
    assert (shape.mark, [*shape.fields]) == ("copied", ["x-evidence"])


@pytest.mark.parametrize("mark", ["quoted", True, None, ["copied"]])
def test_an_unknown_mark_is_refused(mark):
    with pytest.raises(ConfigurationError, match='Make it "copied" or "inferred"'):
        loaded({"properties": {"a": TEXT | {"x-evidence": mark}}})
