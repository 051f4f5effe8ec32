"""Whatever the text, its parts cover it, move forward and keep to their size."""

import random
from itertools import pairwise

from pydantic import BaseModel

from dripstone import Agent, PromptError, Source
from dripstone.parts.cutting import parts_of
from dripstone.sources.source import SMALLEST_PART
from dripstone.sources.stretches import Stretch
from tests.fuzzing.texts import hostile
from tests.fuzzing.values import Answering


class Name(BaseModel):
    name: str


async def trial(seed):
    rng = random.Random(f"splitting {seed}")
    runs = (hostile(rng, rng.choice([1, 3, 40]))[:300] for _ in range(rng.randint(1, 6)))
    text = "".join(run * rng.choice([1, 1, 1500 // len(run)]) for run in runs)
    size = SMALLEST_PART + rng.choice([0, 1, rng.randrange(300), rng.randrange(3000)])
    source, prompts = Source(text=text, part_size=size), []

    def answer(request):
        prompts.append(request.messages[0].text)
        return {"items": []}

    agent = Agent("test", provider=Answering(answer), output_model=Name)
    try:
        await agent.stream_iterable(source).collect()
    except PromptError:
        assert not any(map(str.isalnum, text)), "a source with words was refused"
        return "blank"

    whole = Stretch(source, 0, len(source.text))
    for overlaps in (False, True):
        parts = parts_of(whole, size, overlaps)
        assert (parts[0].start, parts[-1].end) == (0, whole.end)
        assert all(0 < part.size <= size for part in parts)
        assert len(parts) <= 1 + 6 * whole.size / size, f"{len(parts)} parts"
        for one, following in pairwise(parts):
            assert one.start < following.start and one.end < following.end, "no progress"
            assert following.start < one.end if overlaps else following.start == one.end
    for part in parts:
        assert any(part.text.strip() in each for each in prompts), f"{part[1:]} was never sent"
    return "split" if len(parts) > 1 else "whole"
