"""Reasoning that a server leaves in the reply's text is never taken for the answer."""

import json

import pytest

from dripstone import Delta, InvalidOutputError, LimitError, Limits, Reset
from tests.support import ADA, GRACE, Person, chunkings, drain, held, scripted

ANSWER, DRAFT = json.dumps(ADA), json.dumps(GRACE)
ANALYSIS, FINAL = "<|channel|>analysis<|message|>", "<|channel|>final<|message|>"
TAGS = ["think", "Thinking", "thought", "thoughts", "reason", "REASONING", "reflection"]
TAGS += ["scratchpad", "REASONING_SCRATCHPAD", "seed:think", "mm:think", "longcat_think"]
BLOCKS = [
    *((f"<{tag}>", f"</{tag}>") for tag in TAGS),
    ("<THINK>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("[think]", "[/think]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel>thought\n", "<channel|>"),
    (ANALYSIS, f"<|end|><|start|>assistant{FINAL}"),
    (ANALYSIS, f"<|start|>assistant{FINAL}"),
    (ANALYSIS, "<|end|><|start|>assistant<|channel|>final <|constrain|>json<|message|>"),
]
each_block = pytest.mark.parametrize(("opener", "closer"), BLOCKS)
REJECTED = object()


async def check(reply, model, expected):
    """The same outcome under every chunking. Returns the events of all of them."""
    seen = []
    for pieces in chunkings(reply):
        events, error = await drain(scripted(pieces, output_model=model, max_iter=1)("go"))
        seen += events
        if expected is REJECTED:
            assert isinstance(error, InvalidOutputError), pieces
            continue
        assert error is None, pieces
        output = events[-1].result.output
        assert held(events) == expected, pieces
        if model is None:
            assert output.text == expected
        else:
            assert output == (Person(**expected) if model is Person else expected)
    return seen


@each_block
async def test_a_draft_in_a_block_is_neither_shown_nor_accepted(opener, closer):
    block = f"{opener}Perhaps {DRAFT} or [1].{closer}"
    events = await check(block + ANSWER, Person, ADA)
    events += await check(block + "[2]", list[int], [2])
    events += await check(block + "42", int, 42)
    events += await check(f"\n{block}\n\nHello", None, "Hello")
    assert not any(isinstance(event, Reset) for event in events)
    await check(block + "I cannot tell.", Person, REJECTED)


@each_block
async def test_items_come_only_from_the_answer(opener, closer):
    for pieces in chunkings(f"{opener}[{DRAFT}]{closer}[{ANSWER}]"):
        events, _ = await drain(scripted(pieces).stream_iterable("go"))
        assert [e.value.value for e in events if isinstance(e, Delta)] == [Person(**ADA)]


@each_block
async def test_a_block_that_never_closes_is_no_answer(opener, closer):
    await check(opener + DRAFT, Person, REJECTED)
    await check(f"{opener}```json\n42\n```", int, REJECTED)
    await check(f"{opener}Hello{closer[:4]}", None, REJECTED)


@each_block
async def test_only_its_own_closer_ends_a_block(opener, closer):
    block = f"{opener}Not </other:think> nor <|END_RESPONSE|> nor <x:thought>. {DRAFT}"
    await check(block, Person, REJECTED)
    await check(block + closer + ANSWER, Person, ADA)
    await check(block + closer + "Hello", None, "Hello")


@pytest.mark.parametrize("closer", sorted({closer for _, closer in BLOCKS}))
async def test_a_closer_with_no_opener_voids_the_json_before_it(closer):
    await check(f"{DRAFT} No.{closer}{ANSWER}", Person, ADA)
    await check(f"{DRAFT}{closer}I cannot tell.", Person, REJECTED)
    await check(f"41? No.{closer}42", int, 42)


@pytest.mark.parametrize("closer", ["</think>", "[/THINK]", "<channel|>", FINAL])
@pytest.mark.parametrize("stray", ["[", "[1, ", "{", '{"a": ', '{"a. Fine.\n'])
async def test_a_stray_bracket_or_quote_does_not_hide_a_closer(stray, closer):
    await check(f"{DRAFT} or {stray}{closer}{ANSWER}", Person, ADA)


async def test_a_stray_bracket_does_not_hide_an_opener():
    await check(f"Sorry :[ [THINK]{DRAFT}", Person, REJECTED)


@each_block
async def test_markers_in_json_strings_are_data(opener, closer):
    for name in (opener, closer, f"{opener}x{closer}"):
        person = {"name": name, "age": 36}
        await check(json.dumps(person, ensure_ascii=False), Person, person)
        await check(json.dumps(name, ensure_ascii=False), str, name)


async def test_a_block_in_a_fenced_or_encoded_string_is_data():
    name = "a <thought>b</thought> c [/THINK] d"
    await check(f'```json\n"{name}"\n```', str, name)
    person = {"name": name, "age": 36}
    await check(json.dumps(json.dumps(person)), Person, person)


@pytest.mark.parametrize(
    ("reply", "model", "expected"),
    [
        ("[true]", list[bool], [True]),
        ("[True, false]", list[bool], [True, False]),
        ('["a"]', list[str], ["a"]),
        ('["think", "[THINK]"]', list[str], ["think", "[THINK]"]),
        ("[[true], []]", list[list[bool]], [[True], []]),
        ("[]", list[int], []),
        ("[]\nOr rather:\n[", list[bool], REJECTED),
        ("[]\nOr rather:\n[t", list[bool], REJECTED),
    ],
)
async def test_a_bare_array_is_not_taken_for_a_marker(reply, model, expected):
    await check(reply, model, expected)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("<|START_THINKING|>Hm<|END_THINKING|><|START_RESPONSE|>", "<|END_RESPONSE|>"),
        ("<|begin_of_thought|><|end_of_thought|>\n<|begin_of_solution|>\n", "<|end_of_solution|>"),
        (f"{ANALYSIS}A<|end|><|start|>assistant{ANALYSIS}B<|end|>{FINAL}", "<|return|>"),
        (f"{ANALYSIS}Hm<|end|>", ""),
        (FINAL, "<|end|>"),
    ],
)
async def test_the_wrapper_around_an_answer_is_dropped(before, after):
    await check(before + ANSWER + after, Person, ADA)
    await check(f'{before}["a"]{after}', list[str], ["a"])
    await check(f"{before}42{after}", int, 42)
    await check(f"{before}a <| b <{after}", None, "a <| b <")


@pytest.mark.parametrize(
    "reasoning",
    ["musing</think>", "Hm.\n</think>\n\n", "Is `</think>` it?[/THINK]", "好。</seed:think>"],
)
async def test_text_leaves_out_reasoning_that_the_template_opened(reasoning):
    await check(f"{reasoning}Hello", None, "Hello")
    await check(f"{reasoning}Use </think>.", None, "Use </think>.")
    result = await scripted(f"{reasoning}Hello", output_model=None)("go").collect()
    assert (result.output.text, result.attempts[0].text) == ("Hello", f"{reasoning}Hello")


async def test_a_closer_after_a_whole_block_is_part_of_the_text():
    await check("<think>a</think>b</think>c", None, "b</think>c")


async def test_text_leaves_out_every_block_in_front_of_it():
    await check("<think>a</think>\n[THINK]b[/THINK] <think>c</think>\nHello", None, "Hello")
    await check("<think>a</think>\n<thought>b", None, REJECTED)
    await check("<think>a</think> <tho", None, "<tho")
    await check("</mm:think>\nHello", None, "Hello")


@pytest.mark.parametrize(
    "text",
    [
        "Models write <think>this</think> first.",
        "End the block with </think>, then answer.",
        "Close it with `a</think>b`.",
        "Like so\n```\nHm\n\n</think>\nHi\n```",
        "Like so\n\n    Hm\n    </think>\n    Hi",
        'It is "</think>" or (</think>).',
        "The tag is:\n</think>\nUse it.",
        "Two tags\n</think> ends it",
        "Use\n<think>\na\n</think>\nb",
        "请用</think>结束",
        "It ends in\n</think>",
        "Magistral opens with [THINK]",
        " [Thin] ice",
        "[1] is the source.",
        "<thinker>Rodin</thinker>",
        "<|end|> closes a turn, as in Hi<|end|>",
        "[",
        "<|channel|>fin",
    ],
)
async def test_text_that_mentions_a_marker_stays_whole(text):
    await check(text, None, text)
    await check(f"<think>Hm</think>{text}", None, text.lstrip())


async def test_whitespace_between_blocks_is_bounded():
    for pieces in chunkings(f"<think>a</think>{' ' * 21}<think>b</think>Hello"):
        agent = scripted(pieces, output_model=None, limits=Limits(max_whitespace=20))
        assert isinstance((await drain(agent("go")))[1], LimitError)
