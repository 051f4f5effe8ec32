"""The numbered promises, on generated documents and chunkings, with json.loads as the oracle."""

import copy
import json
import random
import sys
from itertools import pairwise
from typing import Any

import pytest
from pydantic import BaseModel

from dripstone import Complete, Delta, InvalidOutputError, Limits, Reset, TruncatedError
from dripstone.parsing.parser import Malformed, Parser, ParserContext
from dripstone.testing import Cut, Reply, call, fragments
from tests.support import chunkings, drain, exactly, held, scripted, shared_files, split

ALPHABET = "ab \"\\/\n\t{}[],:~é東\u2028🧭<>`'"
SEEDS = range(150)


def generate(rng, depth=0):
    match rng.randrange(9 if depth < 4 else 5):
        case 0:
            return rng.choice([True, False, None])
        case 1:
            return rng.randint(-(10 ** rng.randrange(25)), 10**6)
        case 2:
            return rng.uniform(-1, 1) * 10 ** rng.randint(-20, 20)
        case 3 | 4:
            return "".join(
                rng.choices(ALPHABET, k=rng.choice([0, 3, 12, 12, 12, 1100][: 6 - bool(depth > 1)]))
            )
        case 5 | 6:
            return [generate(rng, depth + 1) for _ in range(rng.randrange(5))]
    return generate_object(rng, depth)


def generate_object(rng, depth=0):
    keys = ("".join(rng.choices(ALPHABET, k=rng.randrange(5))) for _ in range(rng.randrange(5)))
    return {key: generate(rng, depth + 1) for key in keys}


def write(value, rng):
    return json.dumps(value, ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, None, 2]))


def grows_into(before, after):
    if isinstance(before, str):
        return isinstance(after, str) and after.startswith(before)
    if type(before) is not type(after) or not isinstance(before, dict | list):
        return exactly(before) == exactly(after)
    if isinstance(before, dict):
        if list(before) != list(after)[: len(before)]:
            return False
        before, after = list(before.values()), list(after.values())
    if not before or len(before) > len(after):
        return not before
    last = len(before) - 1
    return exactly(before[:last]) == exactly(after[:last]) and grows_into(before[last], after[last])


def paths(value, path=()):
    yield path, value
    if isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from paths(child, (*path, step))


@pytest.mark.parametrize("seed", SEEDS)
async def test_previews_only_grow_never_change_and_fold_into_the_answer(seed):
    rng = random.Random(seed)
    enveloped = seed % 3 == 0
    answer = [generate(rng) for _ in range(4)] if enveloped else generate_object(rng)
    text = write({"items": answer, "after": {"n": [1]}} if enveloped else answer, rng)
    agent = scripted(
        split(text, rng),
        output_model=list[Any] if enveloped else dict[str, Any],
        limits=Limits(max_queue=rng.choice([1, 7, 256])),
    )
    events, at_delivery = [], []
    async for event in agent.stream_partial("go"):
        events.append(event)
        if isinstance(event, Delta):
            at_delivery.append(copy.deepcopy((event.value.value, event.value.patch)))

    previews = [event.value for event in events if isinstance(event, Delta)]
    assert [type(event) for event in events if type(event) in (Reset, Complete)] == [Complete]
    assert exactly(events[-1].result.output) == exactly(answer) == exactly(held(events))
    assert [(p.value, p.patch) for p in reversed(previews)] == at_delivery[::-1]
    for before, after in pairwise(previews):
        assert before != after
        assert grows_into(before.value, after.value)
    assert previews[-1].is_done()


@pytest.mark.parametrize("seed", SEEDS)
async def test_what_is_done_stays_done_and_has_its_final_value(seed):
    rng = random.Random(seed)
    answer = generate_object(rng)
    events, _ = await drain(scripted(split(write(answer, rng), rng), output_model=Any)("go"))

    previews, done = [event.value for event in events if isinstance(event, Delta)], set()
    for preview in previews[:: 1 + len(previews) // 40] + previews[-1:]:
        shown = dict(paths(preview.value))
        now = {path for path, _ in paths(answer) if preview.is_done(*path)}
        assert done <= now
        assert all(exactly(shown[path]) == exactly(v) for path, v in paths(answer) if path in now)
        assert preview.partial == preview.value
        done = now
    assert done == set(dict(paths(answer)))


@pytest.mark.parametrize("seed", range(40))
async def test_each_fragment_gives_the_preview_that_the_text_so_far_gives(seed):
    rng = random.Random(seed)
    pieces = split(write(generate_object(rng, 2), rng), rng)

    async def previews(chunks):
        agent = scripted(Reply(chunks, finish="length"), output_model=dict[str, Any])
        return [e.value for e in (await drain(agent("go")))[0] if isinstance(e, Delta)]

    expected = []
    for count in range(1, len(pieces) + 1):
        latest = (await previews(["".join(pieces[:count])]))[-1]
        expected += [latest] * (expected[-1:] != [latest])
    assert await previews(pieces) == expected


@pytest.mark.parametrize("seed", SEEDS)
async def test_items_come_once_each_through_resets_of_every_kind(seed):
    rng, seen = random.Random(seed), []

    class Row(BaseModel):
        data: Any

        def model_post_init(self, context):
            seen.append(self.data)

    def lookup() -> str:
        return "found"

    rows = [{"data": generate(rng, 2)} for _ in range(rng.randrange(8))]
    text = write({"items": rows}, rng)
    detours = [
        [*split(text[: len(text) // 2], rng), Cut()],
        [*split(text, rng), call("lookup")],
        split(text[:-1], rng),
    ]
    earlier = rng.sample(detours, rng.randrange(4))
    agent = scripted(
        *earlier, lambda _: seen.clear() or split(text, rng), output_model=Row, tools=[lookup]
    )
    events, error = await drain(agent.stream_iterable("go"))

    assert error is None
    assert (held(events) or []) == events[-1].result.output
    assert exactly(seen) == exactly([row["data"] for row in rows])


@pytest.mark.parametrize("seed", range(25))
async def test_a_reply_cut_anywhere_is_never_accepted(seed):
    rng = random.Random(seed)
    text = write({"items": [generate_object(rng, 3) for _ in range(3)]}, rng)
    for end in range(len(text)):
        finish, error = rng.choice([("length", TruncatedError), ("stop", InvalidOutputError)])
        agent = scripted(Reply(split(text[:end], rng), finish=finish), output_model=Any, max_iter=1)
        with pytest.raises(error):
            await rng.choice([agent.stream_partial, agent.stream_iterable])("go").collect()


@pytest.mark.parametrize("path", shared_files("json-suite", "y_*.json"))
def test_the_json_test_suite_parses_under_any_chunking(path):
    text = path.read_text("utf-8")
    for pieces in chunkings(text + " "):
        parser = Parser(ParserContext(Limits()))
        try:
            for piece in pieces:
                if not parser.done:
                    parser.feed(piece)
        except Malformed:
            assert path.stem == "y_object_duplicated_key"
        else:
            assert path.stem != "y_object_duplicated_key"
            assert parser.done
            assert exactly(parser.value) == exactly(json.loads(text))


@pytest.mark.parametrize(
    "reply",
    [
        lambda n: fragments({"items": [{"a": "xyz", "b": [1, 2]}] * n}),
        lambda n: fragments({"items": ["word " * 4 * n]}),
        lambda n: fragments({"items": [{f"key{at}": at for at in range(n)}]}),
        lambda n: ["{" * 9 * n + "[x] " * n + '{"a{"b' * n + '\n```\n{"items": []}'],
        lambda n: [repr({"items": [{"a": "xyz", "b": [1, None]}] * n})],
    ],
    ids=["items", "string", "wide", "hostile", "python"],
)
async def test_the_number_of_steps_grows_with_the_reply(reply):
    async def steps(size):
        count = 0

        def tally(*_):
            nonlocal count
            count += 1

        stream = scripted(reply(size), output_model=list[Any], max_iter=1)("go")
        sys.setprofile(tally)
        try:
            events, _ = await drain(stream)
            assert all(e.value.patch is not None for e in events if isinstance(e, Delta))
        finally:
            sys.setprofile(None)
        return count

    assert await steps(2000) < 11 * await steps(200)
