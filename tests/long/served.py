"""A ledger, and a model behind the test server that needs every kind of call to get it right."""

import json
import re

from pydantic import BaseModel

from dripstone import Source
from tests import wires
from tests.server import CLOSE, HANG, RESET, Raw, error

MISREAD, AS, SKIPPED = 1031, 8642, 1047
CALLS = ("part", "correction", "skipped rows")
PASSING = ("close", "reset", "cut", "429", "503", "token limit")
"""After one of these, the same model is asked again."""
FAULTS = (*PASSING, "garbage", "stall", "400")


class Row(BaseModel):
    name: str
    amount: int


class Ledger(BaseModel):
    rows: list[Row]


def rows(count=70):
    return [Row(name=f"Payee{at}", amount=1000 + at) for at in range(count)]


def ledger(count=70, part_size=500):
    lines = ["Name | Amount", *(f"{row.name} | {row.amount}" for row in rows(count))]
    return Source(text="\n".join(lines), part_size=part_size)


def rows_of(output):
    return output.rows if isinstance(output, Ledger) else output


def call_of(request):
    words = json.dumps(request.body)
    if re.search(r'"(items|rows)\.\d+\.amount"', words):
        return "correction"
    if "passed over" in words:
        return "skipped rows"
    return "part" if "Payee" in words else "ping"


def is_for_the_fallback(request):
    return "spare" in request.body.get("model", request.path)


def answer(request):
    """It misreads one amount and skips one row, until it is asked about them."""
    words, call = json.dumps(request.body), call_of(request)
    if call == "correction":
        paths = re.findall(r'"((?:items|rows)\.\d+\.amount)"', words)
        data = {path: {"words": str(MISREAD), "value": MISREAD} for path in paths}
    else:
        found = [(name, int(amount)) for name, amount in re.findall(r"(Payee\d+) \| (\d+)", words)]
        if call == "part":
            found = [(name, AS if n == MISREAD else n) for name, n in found if n != SKIPPED]
        items = [{"name": name, "amount": amount} for name, amount in found]
        data = {"rows" if '"rows"' in words else "items": items}
    text = json.dumps(data)
    size = min(len(text) // 4, 200)
    return wires.Turn([text[at : at + size] for at in range(0, len(text), size)])


def spoilt(request, fault, share=0.6):
    """The answer, with the fault after this share of it."""
    turn = answer(request)
    if fault.isdecimal():
        return error(int(fault))
    if fault == "token limit":
        return wires.Turn(turn.text[: int(share * len(turn.text))], ending="length")
    events = wires.events(request.protocol, turn)
    at = int(share * (len(events) - 1))
    endings = {
        "close": [CLOSE],
        "reset": [RESET],
        "cut": [events[at][: len(events[at]) // 2]],
        "garbage": [b"data: {{\n\n", *events[at + 1 :]],
        "stall": [HANG],
    }
    return Raw([*events[:at], *endings[fault]])
