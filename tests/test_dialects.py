"""The schemas that are sent, against each vendor's published rules."""

import json
import re
from typing import Annotated, Any, Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field, TypeAdapter, create_model

from dripstone import Agent, Capabilities, ConfigurationError
from dripstone.testing import ScriptedProvider, call
from tests import wires
from tests.cases.models import MODELS, Priority
from tests.cases.schemas import SCHEMAS, Place, Preferences, Review

COMMON = {"type", "properties", "required", "additionalProperties", "items", "anyOf", "$ref"}
COMMON |= {"$defs", "description", "enum", "format", "minItems"}
BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "maxItems"}
KEYWORDS = {
    "openai": COMMON | BOUNDS | {"const", "pattern", "minLength", "maxLength"},
    "compatible": COMMON | BOUNDS | {"const", "pattern"},
    "anthropic": COMMON | {"const", "pattern", "default"},
    "gemini": COMMON | {"minimum", "maximum", "prefixItems"},
}
OPEN = {"dict_of_int", "dict_of_any", "dict_of_models", "extra_allow", "dict_inside_tuple"}
OPEN |= {"any_and_bare_list", "keyed by enum", "keyed by pattern", "any"}
RECURSIVE = {"recursive_root", "recursive_with_description"}
TYPES = SCHEMAS | {
    "scalar": (int, 3),
    "any": (Any, {"value": [1]}),
    "mixed literal": (Literal["a", 1, True, None], True),
    "keyed by enum": (dict[Priority, Place], {"low": {"city": "a", "country": "b"}}),
    "keyed by pattern": (dict[Annotated[str, Field(pattern="^a")], int], {"ab": 1}),
    "variadic tuple": (tuple[Place, ...], [{"city": "a", "country": "b"}]),
    "pattern": (
        MODELS["Ticket"],
        {"status": "open", "priority": "low", "code": "NET-0412", "summary": "x" * 12},
    ),
}


def nodes(node):
    yield node
    children = [*node.get("anyOf", ()), *node.get("prefixItems", ())]
    children += [*node.get("properties", {}).values(), *node.get("$defs", {}).values()]
    for child in [*children, node.get("items"), node.get("additionalProperties")]:
        if isinstance(child, dict):
            yield from nodes(child)


def follows_the_rules(schema, dialect, strict):
    jsonschema.Draft202012Validator.check_schema(schema)
    assert schema["type"] == "object"
    for node in nodes(schema):
        assert node.keys() <= KEYWORDS[dialect]
        assert "$ref" not in node or node.keys() == {"$ref"}
        assert "$ref" not in node or node["$ref"].removeprefix("#/$defs/") in schema["$defs"]
        assert "(?" not in node.get("pattern", "").replace("(?:", "")
        assert dialect != "compatible" or "\\d" not in node.get("pattern", "")
        assert dialect == "anthropic" or node.get("format") != "uri"
        if dialect in ("anthropic", "gemini"):
            assert node.get("minItems", 0) <= 1
        if dialect == "anthropic":
            assert not ("anyOf" in node and node.keys() & {"type", "properties"})
        if dialect == "gemini":
            assert all(type(value) in (str, int, float) for value in node.get("enum", ()))
        if strict:
            assert node.keys() & {"type", "anyOf", "$ref"}
            assert node.get("type") != "array" or "items" in node
        if strict and node.get("type") == "object":
            assert node["additionalProperties"] is False
            assert dialect == "anthropic" or node["required"] == list(node["properties"])
    for name, definition in schema.get("$defs", {}).items() if dialect == "gemini" else ():
        for field in definition.get("required", ()):
            assert f'/{name}"' not in json.dumps(definition["properties"][field])


def sent_by(dialect, model, reply, mode="tool", **options):
    provider = ScriptedProvider(reply, capabilities=Capabilities(dialect=dialect))
    agent = Agent("m", provider=provider, output_model=model, output_mode=mode, **options)
    output, (request,) = agent("go").collect_sync().output, provider.requests
    return request.output_schema or request.tools[-1], output


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("dialect", KEYWORDS)
def test_each_type_is_sent_within_the_rules_and_its_example_round_trips(name, dialect):
    model, example = TYPES[name]
    adapter, written = TypeAdapter(model), {}

    def obedient(request):
        schema = request.tools[-1].json_schema
        envelope = schema.get("required") if schema.get("required") in (["items"], ["value"]) else 0
        written.update({envelope[0]: example} if envelope else example)
        written.update({key: None for key in schema.get("required", ()) if key not in written})
        return call("final_answer", **written)

    sent, output = sent_by(dialect, model, obedient)
    loose = name in OPEN or dialect == "gemini" or (dialect == "anthropic" and name in RECURSIVE)
    assert sent.strict is not loose
    follows_the_rules(sent.json_schema, dialect, sent.strict)
    jsonschema.validate(written, sent.json_schema)
    assert output == adapter.validate_json(json.dumps(example))


@pytest.mark.parametrize("name", SCHEMAS)
def test_each_type_works_on_each_protocol_as_it_is(server, protocol, name):
    model, example = SCHEMAS[name]
    output = (
        server.agent(protocol, json.dumps(example), output_model=model)("go").collect_sync().output
    )
    assert output == TypeAdapter(model).validate_json(json.dumps(example))
    for schema_name in re.findall(
        r'"name": "([^"]*)", "schema"', json.dumps(server.requests[0].body)
    ):
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", schema_name)


def test_a_constraint_that_cannot_be_sent_is_described_and_still_enforced(server):
    good = SCHEMAS["bounds"][1]
    agent = server.agent("messages", good | {"stars": 9}, {"stars": 4}, output_model=Review)
    assert agent("go").collect_sync().output.stars == 4
    stars = server.requests[0].body["output_config"]["format"]["schema"]["properties"]["stars"]
    assert stars == {"type": "integer", "description": "maximum: 5\nminimum: 1"}


def test_null_leaves_a_field_to_its_default_only_where_the_schema_said_so(server):
    nulls = dict.fromkeys(Preferences.model_fields)
    assert sent_by("openai", Preferences, nulls, "native")[1] == Preferences()
    agent = server.agent("messages", nulls, wires.Turn(["{}"]), output_model=Preferences)
    assert len(agent("go").collect_sync().attempts) == 2


def deep(levels):
    return create_model(f"Level{levels}", inner=(deep(levels - 1) if levels > 1 else int, None))


@pytest.mark.parametrize(
    ("dialect", "within", "beyond"),
    [
        (
            "anthropic",
            *(
                create_model("M", **{f"f{i}": (int | None, None) for i in range(n)})
                for n in (16, 17)
            ),
        ),
        (
            "anthropic",
            *(create_model("M", **{f"f{i}": (int, 0) for i in range(n)}) for n in (24, 25)),
        ),
        ("openai", *(create_model("M", f=(Literal[tuple(range(n))], 0)) for n in (1000, 1001))),
        ("openai", deep(10), deep(11)),
    ],
)
def test_a_schema_past_a_size_limit_is_sent_without_strict_mode(dialect, within, beyond):
    assert sent_by(dialect, within, call("final_answer"))[0].strict
    assert not sent_by(dialect, beyond, call("final_answer"))[0].strict


def test_forcing_a_mode_that_cannot_hold_the_type_is_refused():
    with pytest.raises(ConfigurationError, match="cannot express"):
        Agent("anthropic/m", output_model=dict[str, int], output_mode="native")


def test_definitions_are_inlined_for_models_that_do_not_see_them(server):
    class Visit(BaseModel):
        to: Place = Field(description="Where")

    agent = server.agent(
        "groq/openai/gpt-oss-20b",
        {"to": {"city": "a", "country": "b"}},
        output_model=Visit,
        output_mode="tool",
    )
    agent("go").collect_sync()
    parameters = server.requests[0].body["tools"][0]["function"]["parameters"]
    assert "$defs" not in parameters
    assert list(parameters["properties"]["to"]["properties"]) == ["city", "country"]
