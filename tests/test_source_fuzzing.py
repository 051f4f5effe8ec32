"""A short run of each target of stress.source_text, and the least case of each finding."""

from contextlib import suppress
from decimal import Decimal

import pytest

from dripstone import Agent, DripstoneError, Source
from tests.fuzzing import merging, spellings, splitting, values
from tests.fuzzing.values import Answering, holder_of


async def outcomes_of(trial, count, **options):
    outcomes = set()
    for seed in range(count):
        try:
            outcomes.add(await trial(seed, **options))
        except Exception as error:
            error.add_note(f"The seed is {seed}.")
            raise
    return outcomes


async def test_any_value_in_any_text_has_a_sound_span_or_none():
    assert await outcomes_of(values.trial, 200) >= {"placed", "empty"}


async def test_a_documented_spelling_is_found_and_a_near_miss_is_not():
    assert await outcomes_of(spellings.trial, 300) == {"number", "day", "clock", "name"}


async def test_the_parts_of_any_text_cover_it_and_keep_to_their_size():
    assert "split" in await outcomes_of(splitting.trial, 40)


async def test_no_result_has_a_record_twice():
    assert await outcomes_of(merging.trial, 60, with_errors=False) == {"all", "some", "error"}


@pytest.mark.parametrize("seed", [12, 20, 27, 142])
async def test_the_items_of_an_error_are_validated_and_come_once(seed):
    await merging.trial(seed)


async def evidence_for(value, text, kind):
    agent = Agent(
        "test", provider=Answering(lambda _: {"first": value}), output_model=holder_of(kind)
    )
    return (await agent(Source(text=text, checked=False)).collect()).evidence


@pytest.mark.parametrize("value", ["Dvor\u030ca\u0301", "ngstro\u0308m"])
async def test_a_name_is_not_found_inside_a_longer_one_with_combining_accents(value):
    assert not await evidence_for(value, "Dvor\u030ca\u0301k and A\u030angstro\u0308m", str)


@pytest.mark.parametrize("text", ["Due: 40.25-; paid", '"40.25-",x'])
async def test_a_trailing_minus_may_be_followed_by_punctuation(text):
    assert await evidence_for("-40.25", text, Decimal)
    assert not await evidence_for("40.25", text, Decimal)


@pytest.mark.parametrize(
    ("value", "words"), [("1e999", "12"), ("5", "9" * 400)], ids=["value", "words"]
)
async def test_a_number_beyond_a_float_raises_only_our_errors(value, words):
    def answer(request):
        is_correction = request.output_schema.name == "correction"
        return {"first": {"words": words, "value": value} if is_correction else value}

    agent = Agent("test", provider=Answering(answer), output_model=holder_of(Decimal))
    with suppress(DripstoneError):
        await agent(Source(text=f"The sum is {words} today.")).collect()
