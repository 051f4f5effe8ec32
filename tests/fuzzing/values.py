"""Any value, and any quotation for it, in any text: a result with sound spans, or our own error."""

import json
import random
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache

from pydantic import create_model

from dripstone import Agent, Capabilities, DripstoneError, ModelResponse, Source
from tests.fuzzing.texts import cutting_from, hostile, value_of

KINDS = (str, int, float, Decimal, date, time, datetime)


class Answering:
    """Gives whatever `answer` makes of a request."""

    capabilities = Capabilities()

    def __init__(self, answer):
        self._answer = answer

    async def complete(self, request, context):
        return ModelResponse(json.dumps(self._answer(request)))


@cache
def holder_of(kind):
    return create_model("Holder", first=(kind | None, None), second=(kind | None, None))


def require_sound(evidence):
    for path, span in evidence.items():
        assert 0 <= span.start < span.end <= len(span.source.text), (path, span.start, span.end)
        assert span.text == span.source.text[span.start : span.end], path


async def trial(seed):
    rng = random.Random(f"values {seed}")
    kind, text = rng.choice(KINDS), hostile(rng, rng.choice([3, 12, 60]))

    def answer(request):
        answers = {}
        for name, form in request.output_schema.json_schema["properties"].items():
            answers[name] = value_of(rng, kind, text)
            if '"words"' in json.dumps(form):
                words = text if rng.random() < 0.2 else cutting_from(rng, text)
                answers[name] = {"words": words, "value": answers[name]}
        return answers

    agent = Agent("test", provider=Answering(answer), output_model=holder_of(kind))
    try:
        result = await agent(Source(text=text)).collect()
    except DripstoneError:
        return "error"
    require_sound(result.evidence)
    return "placed" if result.evidence else "empty"
