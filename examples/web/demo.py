"""The sample, and a scripted answer to it for when there is no model.

Only the replies are scripted. The slip in the first is caught, and the values placed, as for any.
"""

from dripstone import ModelRequest
from dripstone.testing import Reply, ScriptedProvider, fragments

SAMPLE = """\
Fernhill Tools Ltd
Invoice FT-2041
2 January 2027

2 x Oak workbench @ 340.00
12 x Chisel, 18 mm @ 14.50
1,200 x Screws @ 0.05
3 x Sharpening stone @ 31.00

Total due: £1,007.00
Payable within 30 days.
"""
MISREAD = {
    "supplier": "Fernhill Tools Ltd",
    "number": "FT-2041",
    "issued": "2027-01-02",
    "currency": "GBP",
    "lines": [
        {"description": "Oak workbench", "quantity": 2, "price": "340.00"},
        {"description": "Chisel, 18 mm", "quantity": 12, "price": "14.50"},
        {"description": "Screws", "quantity": 200, "price": "0.05"},
        {"description": "Sharpening stone", "quantity": 3, "price": "31.00"},
    ],
    "total": "1007.00",
}
CORRECTION = {"lines.2.quantity": {"words": "1,200", "value": 1200}}


def answer(request: ModelRequest) -> Reply:
    is_first = len(request.messages) == 1
    return Reply(fragments(MISREAD) if is_first else fragments(CORRECTION, 1))


def replay() -> ScriptedProvider:
    return ScriptedProvider(answer, repeat=True, delay=0.03)
