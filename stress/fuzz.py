"""Coverage-guided fuzzing: python -m stress.fuzz parser|finder|sse|events -max_total_time=60

It needs atheris. Each target checks that the outcome does not depend on the chunking, and that
only the expected errors are raised. The parser is also checked against `json.loads`.
"""

import json
import random
import sys
import tempfile
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["dripstone"]):
    from dripstone import DripstoneError, LimitError, Limits, ModelRequest
    from dripstone.parsing.expected import Expected
    from dripstone.parsing.finder import Finder
    from dripstone.parsing.parser import Malformed, Parser, ParserContext
    from dripstone.parsing.verdict import Unreadable, verdict
    from dripstone.protocols import anthropic, chat, gemini, responses
    from dripstone.protocols.sse import EventDecoder

from tests import wires
from tests.support import ROOT, split

LIMITS = Limits(max_depth=8, max_number_length=30, max_whitespace=12, max_line_bytes=2000)
WIRES = {"chat": chat, "responses": responses, "messages": anthropic, "gemini": gemini}
EXPECTED = [
    Expected(keys=frozenset({"name", "approved", "title", "heading", "query"})),
    Expected(array=True, envelope="items", item_keys=frozenset({"sku", "name", "items"})),
    Expected(text=True, envelope="value"),
    Expected(any_object=True, array=True, text=True),
]


def the_same_however_split(read, data):
    whole = read([data])
    for pieces in (
        split(data, random.Random(len(data))),
        [data[at : at + 1] for at in range(len(data))],
    ):
        assert read(pieces) == whole, (data, whole, read(pieces))
    return whole


def parser(data):
    def read(pieces):
        parser, length = Parser(ParserContext(LIMITS)), 0
        try:
            for piece in pieces:
                length += parser.feed(piece)
                if parser.done:
                    return json.dumps(parser.value), length
        except (Malformed, LimitError) as error:
            return type(error)
        return None

    text = data.decode(errors="ignore") + " "
    outcome = the_same_however_split(read, text)
    try:
        valid = json.dumps(json.loads(text), allow_nan=False, ensure_ascii=False).encode()
    except ValueError, RecursionError:
        return
    if isinstance(outcome, tuple):
        assert json.loads(outcome[0]) == json.loads(valid), text
    else:  # a limit, a repeated key, or an exponent that is out of range
        assert outcome is LimitError or text.count(":") > 1 or "e" in text.lower(), text


def finder(data):
    text = data.decode(errors="ignore")

    def read(pieces):
        finder = Finder(EXPECTED[len(data) % 4], ParserContext(LIMITS))
        try:
            for piece in pieces:
                finder.feed(piece)
                finder.items()
            return json.dumps(verdict(finder, text, cut=len(data) % 7 == 0))
        except (Unreadable, LimitError) as error:
            return type(error)

    the_same_however_split(read, text)


def sse(data):
    def read(pieces):
        decoder = EventDecoder(LIMITS)
        return [event for piece in pieces for event in decoder.feed(piece)]

    the_same_however_split(read, data)


def events(data):
    def read(wire, pieces):
        decoder = wire.WIRE.decoder(ModelRequest(model="m", messages=()), LIMITS)
        try:
            for piece in pieces:
                decoder.feed(piece)
            response = decoder.close()
        except DripstoneError:
            return None
        calls = [(call.name, call.arguments) for call in response.tool_calls]
        return response.text, response.finish, response.usage, calls

    for wire in WIRES.values():
        the_same_however_split(partial(read, wire), data)


def seeds(target):
    if target == "sse":
        return [b": hi\r\nevent: a\r\ndata: {\r\ndata:}\r\n\r\n", b'error: 1\n\n{\n "a"}\r\r']
    if target == "events":
        turn = wires.Turn(["é"], [("f", ["{}"])], "Hm")
        return [b"".join(wires.events(protocol, turn)) for protocol in WIRES]
    cases = (ROOT / "tests/cases/replies.jsonl").read_bytes().splitlines()
    return [json.loads(case)["reply"].encode() + b" " * pad for case in cases for pad in range(4)]


if __name__ == "__main__":
    target, *options = sys.argv[1:]
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds(target)):
            Path(corpus, str(number)).write_bytes(seed)
        longest = f"-max_len={1900 if target == 'events' else 300}"
        atheris.Setup([sys.argv[0], corpus, longest, *options], globals()[target])
        atheris.Fuzz()
