"""Whatever a model makes of each part, no record comes twice from one place."""

import json
import random
import re
from collections import Counter
from zlib import crc32

from pydantic import BaseModel, create_model

from dripstone import Agent, Capabilities, ModelResponse, Source
from tests.fuzzing.values import require_sound
from tests.support import drain, held

LAYOUTS = ("{} | {}\n", "Name: {}\nAmount: {}\n\n", "We paid {} a sum of {}. ")
_RECORD = re.compile(r"(Payee\d+)(?:\D{1,12}(5\d{3}))?|(5\d{3})")


class Row(BaseModel):
    name: str
    amount: int


class LooseRow(BaseModel):
    name: str | None = None
    amount: int | None = None


LEDGERS = {row: create_model("Ledger", rows=list[row]) for row in (Row, LooseRow)}


def _looping(rng, items):
    end = rng.randint(0, len(items))
    return items[:end] + items[max(end - rng.randint(1, 3), 0) : end] * 12


HABITS = {
    "shuffles": lambda rng, items: rng.sample(items, len(items)),
    "repeats": lambda rng, items: [i for i in items for _ in range(rng.choice([1, 1, 1, 2]))],
    "starts again": lambda rng, items: items + items[: rng.randint(0, len(items))],
    "loops": _looping,
    "gives fragments": lambda rng, items: [
        item | {rng.choice([*item]): None} if rng.random() < 0.15 else item for item in items
    ],
    "skips": lambda rng, items: [item for item in items if rng.random() < 0.8],
    "gives nothing": lambda rng, items: [],
    "is cut off": lambda rng, items: items,
}


class Erratic:
    """Reads what it is shown, and then follows one of its habits in some of its replies."""

    capabilities = Capabilities()

    def __init__(self, seed, habits, share):
        self._seed, self._habits, self._share, self._shown = seed, habits, share, Counter()
        self.calls = []

    async def complete(self, request, context):
        prompt, schema = request.messages[0].text, request.output_schema
        self._shown[prompt] += 1
        assert self._shown.total() < 2000, "the calls do not end"
        rng = random.Random(f"{self._seed} {crc32(prompt.encode())} {self._shown[prompt]}")
        habit = rng.choice(self._habits) if rng.random() < self._share else None
        items = [
            {"name": name or None, "amount": int(amount or alone) if amount or alone else None}
            for name, amount, alone in _RECORD.findall(prompt)
        ]
        answer = dict.fromkeys(
            schema.json_schema["properties"], HABITS[habit](rng, items) if habit else items
        )
        if schema.name == "correction":
            answer = {
                path: {"withdraw": True} if '"withdraw"' in json.dumps(form) else None
                for path, form in schema.json_schema["properties"].items()
            }
        text, is_cut = json.dumps(answer), habit in ("loops", "is cut off")
        text = text[: rng.randrange(len(text) // 2, len(text))] if is_cut else text
        self.calls.append((prompt, text))
        return ModelResponse(text, finish="length" if is_cut else "stop")


async def trial(seed, with_errors=True):
    """`with_errors` holds the items that an error carries to the same rule."""
    rng = random.Random(f"merging {seed}")
    records = [(f"Payee{at}", 5000 + at) for at in range(rng.randint(5, 60))]
    layout, row = rng.choice(LAYOUTS), rng.choice([Row, LooseRow])
    text = "".join(layout.format(*record) for record in records)
    source = Source(text=text, part_size=rng.choice([None, 300, 450, 700]))
    habits, many = rng.sample([*HABITS], rng.randint(1, 3)), rng.random() < 0.6
    model = Erratic(seed, habits, rng.choice([0.2, 0.5, 1]))
    agent = Agent("test", provider=model, output_model=row if many else LEDGERS[row])
    events, error = await drain((agent.stream_iterable if many else agent)(source))
    about = f"{habits}, {row.__name__}, {many=}, {layout!r}, {len(model.calls)} calls"

    shown = held(events)
    if error:
        if with_errors:
            assert all(type(each) is row for each in error.items), f"not validated: {about}"
            _require_each_once(error.items, f"in the error's items: {about}")
        return "error"
    result = events[-1].result
    rows = result.output if many else result.output.rows
    require_sound(result.evidence)
    _require_each_once(rows, f"in the result: {about}")
    assert not many or (shown or []) == rows, f"other items were shown: {about}"
    given = [(each.name, each.amount) for each in rows]
    assert {each for each in given if all(each)} <= {*records}, f"a false record: {about}"
    return "all" if given == records else "some"


def _require_each_once(rows, where):
    """No two records of the text are equal, nor do they share a value."""
    counts = Counter((row.name, row.amount) for row in rows if row.name or row.amount)
    twice = [record for record, count in counts.items() if count > 1]
    assert not twice, f"{twice[0]} is twice {where}"
