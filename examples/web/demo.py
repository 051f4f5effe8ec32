"""A stand-in for a model. It reads text laid out like the sample, and first misreads a line."""

import re

from dripstone import ModelRequest
from dripstone.testing import Reply, ScriptedProvider, fragments

SAMPLE = """\
From: Fernhill Tools Ltd
Invoice: FT-2041
Date: 2027-01-02

2 x Oak workbench @ 340.00
12 x Chisel, 18 mm @ 14.50
6 x Bench clamp @ 22.90
3 x Sharpening stone @ 31.00
1 x Delivery to Bristol @ 45.00

Total: GBP 1129.40
Notes: Payable within 30 days. The second workbench ships in February.
"""
FIELDS = {
    "supplier": r"From: (.+)",
    "number": r"Invoice: (.+)",
    "issued": r"Date: (.+)",
    "currency": r"Total: (\w+)",
    "total": r"Total: \w+ (.+)",
    "notes": r"Notes: (.+)",
}


def answer(request: ModelRequest) -> Reply:
    text = request.messages[0].text
    lines = [
        {"description": description, "quantity": int(quantity), "price": price}
        for quantity, description, price in re.findall(r"(\d+) x (.+) @ (\S+)", text)
    ]
    if not lines:
        return Reply(refusal="The demo reads only text that is laid out like its sample.")
    if "every line" not in (request.system or ""):
        found = {name: re.search(pattern, text) for name, pattern in FIELDS.items()}
        return Reply(fragments({name: match[1] for name, match in found.items() if match}, 2))
    slip = max(len(lines) - 2, 0)
    if len(request.messages) > 1:
        return Reply(fragments({f"items.{slip}.quantity": lines[slip]["quantity"]}, 1))
    lines[slip]["quantity"] = 0
    return Reply(fragments({"items": lines}))


def demo_provider() -> ScriptedProvider:
    return ScriptedProvider(answer, repeat=True, delay=0.03)
