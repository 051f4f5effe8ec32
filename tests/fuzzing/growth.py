"""Monotonous texts, on which a careless pattern or loop takes quadratic time."""

import json
from contextlib import suppress
from datetime import date, datetime

from pydantic import BaseModel

from dripstone import Agent, DripstoneError, Source
from tests.fuzzing.values import Answering

UNITS = (
    *(
        "1",
        "0",
        ",",
        " ",
        "-",
        ".",
        "\n",
        "a",
        '"',
        "(",
        "|",
        "\t",
        "\u0301",
        "万",
        "\u0663",
        " \n",
    ),
    *("1,", "1.", "1 ", "1-", "1/", "1:", "111,", "111 ", "1'", "a-", "a.", "a ", "a,", "1万"),
    *("one ", "hundred ", "one and ", "million ", "March ", "2024-03-05 ", "14:30 ", "7\n"),
    *("Ann ", "Ann | 7\n", "Ann\n\n", "a|b\n"),
)
ROWS = [{"name": name, "amount": 7} for name in ("Ann", "Bob", "Cy", "Di", "Ed")]
SOUGHT = {"text": "a", "code": "1-1", "number": 111, "day": "2024-03-05"}
SOUGHT |= {"moment": "2024-03-05T14:30:00", "absent": 41.5, "passage": "a" * 70 + "b"}


class Row(BaseModel):
    name: str
    amount: int


class Values(BaseModel):
    text: str | None
    code: str | None
    number: int | None
    day: date | None
    moment: datetime | None
    absent: float | None
    passage: str | None


async def searched(unit, size):
    """Values of each kind are looked for, and the missing ones are backed by a long quotation."""
    text = unit * (size // len(unit))

    def answer(request):
        return {
            name: {"words": text[:200], "value": SOUGHT.get(name)}
            if '"words"' in json.dumps(form)
            else SOUGHT.get(name)
            for name, form in request.output_schema.json_schema["properties"].items()
        }

    agent = Agent("test", provider=Answering(answer), output_model=Values)
    with suppress(DripstoneError):
        await agent(Source(text=f"x {text} x", part_size=2 * size)).collect()


async def listed(unit, size, part_size=None):
    """The text follows a table, so that it is looked at for skipped rows."""
    table = "".join(f"{row['name']} | {row['amount']}\n" for row in ROWS)

    def answer(request):
        return {"items": ROWS if table in request.messages[0].text else []}

    agent = Agent("test", provider=Answering(answer), output_model=Row)
    source = Source(text=f"{table}{unit * (size // len(unit))}x", part_size=part_size or 2 * size)
    with suppress(DripstoneError):
        await agent.stream_iterable(source).collect()


async def split(unit, size):
    await listed(unit, size, part_size=10_000)


USES = (searched, listed, split)
