"""Replies as models really write them. tests/cases/README.md has the policy."""

import json
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pytest
from pydantic import BaseModel, TypeAdapter, model_validator
from pydantic_core import to_jsonable_python

from dripstone import Delta, InvalidOutputError, TruncatedError
from dripstone.testing import Reply
from tests.cases.models import MODELS, Checklist, Filters, Line, Outline, Score, Verdict
from tests.support import ADA, Person, chunkings, drain, held, outline, scripted

CASES = [
    *map(json.loads, (Path(__file__).parent / "cases/replies.jsonl").read_bytes().splitlines())
]
REJECT = object()


async def check(text, model, expected, *, many=False, finish="stop"):
    """The same outcome under every chunking, watched or not, with no second call."""
    for pieces in chunkings(text):
        for watched in (True, False):
            agent = scripted(Reply(pieces, finish=finish), output_model=model, max_iter=1)
            stream = (agent.stream_iterable if many else agent.stream_partial)("go")
            events, _ = await drain(stream) if watched else ([], None)
            if expected is REJECT:
                with pytest.raises(TruncatedError if finish == "length" else InvalidOutputError):
                    await stream.collect()
                continue
            output = (await stream.collect()).output
            assert to_jsonable_python(output, by_alias=False) == expected
            if watched and many:
                assert (held(events) or []) == output
            elif watched and "Decimal" not in repr(output):
                assert TypeAdapter(model).validate_json(json.dumps(held(events))) == output


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
async def test_each_case_has_its_outcome(case):
    expected, many = case["expect"].get("accept", REJECT), case["mode"] == "items"
    model = MODELS[case["model"]]
    await check(case["reply"], model, expected, many=many, finish=case["finish"])
    if many:
        await check(case["reply"], list[model], expected, finish=case["finish"])


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"


class Named(BaseModel):
    name: str = ""
    friends: dict[str, list[Named]] = {}


YES, NO = '{"approved": true, "reason": "ok"}', '{"approved": false, "reason": "ok"}'


@pytest.mark.parametrize(
    "text",
    [
        f'Format: {{"approved": <bool>, "reason": <string>}}\n{YES}',
        f'Like {{"approved": ...}}, so: {YES}',
        f"Sorry :[ it is in [0, 1) so: {YES}",
        f"<thinking>{NO}</thinking>{YES}",
        f"{NO} No, wait.\n</think>\n{YES}",
        f'Start with {{"approved. Fine.\n</think>\n{YES}',
        f'I need {{"approved": tru... hm\n</think>\n{YES}',
        f'Input was {{"id": 7}}.\n```json\n{YES}\n```\nSee [docs](x) and a < b.',
        f"{json.dumps(Verdict.model_json_schema())}\n{YES}",
        f'{YES}\nOr, reordered: {{"reason": "ok", "approved": true}}',
        f"{{approved: false}} No, that is not JSON.\n{YES}",
        f"{YES}\nThat follows {{approved: bool, reason: str}}, for {{id: 7}}. See [1, 2].",
        f"{YES}\n{json.dumps(Verdict.model_json_schema())}",
        f"{YES}\nPrint it with `{{reason:20s}}`.",
        f"```json\n{json.dumps(YES)}\n```",
        r"""{'approved': True, 'reason': '\x6f\u006b',}""",
    ],
)
async def test_an_unambiguous_answer_is_accepted(text):
    await check(text, Verdict, {"approved": True, "reason": "ok"})


@pytest.mark.parametrize(
    ("text", "model"),
    [
        (f'{YES} Actually: {{"approved": false}}', Verdict),
        (f'{YES}\n{{"approved": false, "rea', Verdict),
        (f'{YES}\n{{"approved": nope}}', Verdict),
        (f'{YES}\nCorrection: {{approved: false, reason: "ok"}}', Verdict),
        (f"{YES}\nCorrection: {{\u201capproved\u201d: false}}", Verdict),
        (f'{YES}\nCorrection:\n{{ // fixed\n  "approved": false}}', Verdict),
        (f'{YES}\nOr rather: {{"result": {NO}}}', Verdict),
        ("[1, 2]\nOops, I meant [1, 2, 3].", list[int]),
        ('{"items": ["a"]}\nI missed one, so ["a", "b"] is right.', list[str]),
        ("[1, 2]\nCorrection:\n[1, 2, 3", list[int]),
        ('["a"]\nCorrection:\n["a" "b"]', list[str]),
        ('{"items": ["a"], "more": ["b"]}', list[str]),
        ('{"items": [], "tags": ["a"]}', list[str]),
        (json.dumps(json.dumps({"items": [], "people": [ADA]})), list[Person]),
        ('[]\nWait, there is one, ["a"], sorry.', list[str]),
        ('{"items": [{"nom": "Ada"}]}', list[Cat | Dog]),
        ('{"name": "answer", "arguments": {"name": "Ada"}}', Named),
        ('{"type": "function", "name": "answer", "parameters": {"name": "Ada"}}', Named),
        ('{"friends": {"ada": [{"nom": "Ada"}]}}', Named),
        (f"{YES}</think>", Verdict),
        (f"[{YES}]", Verdict),
        ('{"approved": true, "reason": "ok", "approved": 1}', Verdict),
        ('{"query": "a"}, "limit": 5}', Filters),
        ('{"query": "a" // and more\n}', Filters),
        ("I cannot fill {} in.", Filters),
        ('{ // a tree\n "heading": "A", "children": [{"heading": "B"}]}', Outline),
        ('{heading: "A", child: {"heading": "B"}', Outline),
        ('{"tree": oops, "child": {"heading": "B"}}', Outline),
        ('{"heading": "A", "children": [{"heading": "B", "heading": "C"}]}', Outline),
        ("According to [1], I cannot tell.", list[int]),
        ('{"value": 1e999}', float),
        ('{"value": "NaN"}', float),
        ('{"value": -Infinity}', float),
        ('{"value": 007}', int),
        ("42 or 43", int),
        ('{"value": 1.00000000000000000001}', int),
    ],
)
async def test_whatever_needs_a_guess_is_rejected(text, model):
    await check(text, model, REJECT)


A, B = '{"sku": "A", "qty": 1}', '{"sku": "B", "qty": 2}'


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n{B}\n... and 12 more",
        f"{A}\nCorrection: {B}",
        f'{A}\n{{"SKU": "C"}}\n{B}',
        f'{{"SKU": "C"}}\n{A}',
        f'{A}\n{{"sku": "B", "q',
        f'{A}\n{{"items": [{B}]}}',
        f"[{A}]\n[{B}]",
        f"[ // rows\n{A},\n{B}",
        f'{{"rows": [{A}]}}',
        f'{{"items": [{A}], "items": [{B}]}}',
        f'{{"items": [{A}], "more_items": [{B}]}}',
        f'{{"items": [{A}], "last": {B}}}',
        f'{{"items": [{A}], {B[1:]}',
        f'{{"items": [{A}]}}\nAlso {{sku: "B", qty: 2}}',
        f'{{"items": {A}}}',
        '{"items": null}',
        "{}",
    ],
)
async def test_a_list_that_may_have_lost_a_row_is_rejected(text):
    await check(text, Line, REJECT, many=True)


@pytest.mark.parametrize(
    ("text", "model", "many"),
    [
        (f"{A}\n{B}\n", Line, True),
        ("12", int, False),
        (f"Maybe {YES} but first I should", Verdict, False),
    ],
)
async def test_the_token_limit_rejects_an_answer_that_may_have_gone_on(text, model, many):
    await check(text, model, REJECT, many=many, finish="length")


@pytest.mark.parametrize(
    ("text", "model", "expected"),
    [
        ("42", int, 42),
        ('{"value": 42}', int, 42),
        ("Sure:\n```json\ntrue\n```", bool, True),
        ('"a [1] {b} </think>"', str, "a [1] {b} </think>"),
        ('{"value": null}', Person | None, None),
        (json.dumps(ADA), Person | None, ADA),
        ("From [1]:\n[2, 3]", list[int], [2, 3]),
        ("[2, 3]\nSee [1], and [2, 3] is in [0, 9).", list[int], [2, 3]),
        ('["a"]\nSee [1, 2].', list[str], ["a"]),
        (json.dumps({"items": [ADA], "name": "All", "notes": ["x"]}), list[Person], [ADA]),
        ('{"friends": {"a": [{}]}}', Named, Named(friends={"a": [Named()]}).model_dump()),
        ('{"items": [], "notes": ["none found"]}', list[Person], []),
        ("None found: []", list[Person], []),
        ('{"value": 3}', dict[str, int], {"value": 3}),
        ('{"value": 3}', Any, {"value": 3}),
        ("{}", Filters, {"query": None, "tags": [], "limit": 20}),
        ("1.5", Score, 1.5),
    ],
)
async def test_any_root_is_read_bare_or_in_its_envelope(text, model, expected):
    await check(text, model, expected)


async def test_a_row_is_not_taken_for_the_envelope_that_it_resembles():
    row = {"items": ["tent"], "name": "camp"}
    await check(json.dumps(row), Checklist, [row], many=True)


async def test_a_schema_is_not_data_even_if_it_shares_a_key_with_the_model():
    class Page(BaseModel):
        title: str = ""
        words: int = 0

    await check(json.dumps(Page.model_json_schema()), Page, REJECT)
    await check(json.dumps({"items": [Page.model_json_schema()]}), Page, REJECT, many=True)


async def test_a_validator_that_renames_keys_gets_to_see_them():
    class Renamed(BaseModel):
        name: str

        @model_validator(mode="before")
        @classmethod
        def rename(cls, data):
            return {"name": data["nom"]}

    await check('{"nom": "Ada"}', Renamed, {"name": "Ada"})


async def test_a_type_that_keeps_unknown_keys_or_is_a_tool_call_gets_them():
    class Open(BaseModel, extra="allow"):
        known: int = 0

    class Action(BaseModel):
        name: str
        arguments: Open

    action = {"name": "go", "arguments": {"to": "Rome"}}
    await check(json.dumps(action), Action, action | {"arguments": {"known": 0, "to": "Rome"}})


class Pair(NamedTuple):
    label: str
    amount: Decimal


class Ledger(BaseModel):
    plain: Decimal
    maybe: Decimal | None
    either: int | Decimal
    listed: list[Decimal]
    keyed: dict[str, Decimal]
    pair: Pair
    ratio: float


@pytest.mark.parametrize("digits", ["90071992547409931.07", "1.10", "0.1000000000000000000001"])
async def test_a_decimal_keeps_every_digit_wherever_it_is(digits):
    text = '{"plain":N,"maybe":N,"either":N,"listed":[N],"keyed":{"k":N},"pair":["a",N],"ratio":N}'
    expected = json.loads(text.replace("N", f'"{digits}"')) | {"ratio": float(digits)}
    await check(text.replace("N", digits), Ledger, expected)
    await check(f"[{text.replace('N', digits)}]", Ledger, [expected], many=True)


@pytest.mark.parametrize("lead", ["```json\n", "Here [1] it is: ", '<think>{"name": "x"}</think>'])
async def test_previews_and_items_stream_from_a_wrapped_answer(lead):
    events, _ = await drain(scripted([lead, '{"name": "A', 'da", "age": 36}'])("go"))
    assert [e.value.value for e in events if isinstance(e, Delta)] == [{"name": "A"}, ADA]

    cut = Reply([lead, '{"items": [', json.dumps(ADA), ', {"na'], finish="length")
    events, error = await drain(scripted(cut).stream_iterable("go"))
    assert outline(events) == ["started 1", "item 0"]
    assert error.items == [Person(**ADA)]


async def test_a_draft_that_was_shown_is_withdrawn_within_the_call():
    events, _ = await drain(scripted([NO, "\n</think>", YES], output_model=Verdict)("go"))
    assert outline(events) == ["started 1", "previews", "reset abandoned", "previews", "complete"]


@pytest.mark.parametrize(
    ("text", "answer"),
    [("<think>hm </th</think>\n\nHi", "Hi"), (" <this> <think>", " <this> <think>"), ("<t", "<t")],
)
async def test_text_leaves_out_only_a_leading_thought(text, answer):
    for pieces in chunkings(text):
        events, _ = await drain(scripted(pieces, output_model=None)("go"))
        assert held(events) == events[-1].result.output.text == answer


async def test_a_whole_number_written_as_a_float_keeps_every_digit():
    result = await scripted('{"value": 9007199254740993.0}', output_model=int)("go").collect()
    assert result.output == 9007199254740993
