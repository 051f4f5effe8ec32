"""A long job meets every kind of fault, and its command is run again until it ends.

`DRIPSTONE_SEED` picks another night. Run with `-s` to see what it cost.
"""

import os
import random
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from tests import wires
from tests.command import (
    SPENT_QUOTA,
    document_in,
    echo,
    finish,
    own_journals,
    pairs,
    pairs_in,
    start,
    workplace,
    write,
)
from tests.server import RESET, Raw, error

__all__ = ["workplace"]  # a fixture

SEED = int(os.environ.get("DRIPSTONE_SEED", "1"))
DOCUMENTS = {f"in/{n // 100:02}/{n:04}.txt": f"Document {n}" for n in range(2000)}
MISSING = Path("out.csv.missing.csv")
# The faults that end a run, each with the exit code that it must give.
ENDINGS = {"quota": 4, "SIGTERM": 143, "SIGKILL": -signal.SIGKILL, "full disk": 3}
# Those that a run must ride out.
SPELLS = {
    "503": error(503),
    "reset": Raw([RESET], status=None),
    "429": error(429, retry_after_ms="50"),
}


class Night:
    """The provider, and the hand that sends signals. Faults come as documents are paid for."""

    def __init__(self, chance):
        self.paid = Counter()
        self.refused = Counter()
        self.process = None
        self._chance = chance
        self._slow = set(chance.sample([*DOCUMENTS.values()], 20))
        self._spells = dict(zip(chance.sample(range(50, 1950), 3), SPELLS, strict=True))
        self._spell, self._spell_ends = None, 0
        self.plan(None)

    def plan(self, ending):
        self._ending = ending
        self._ends_at = len(self.paid) + self._chance.randrange(100, 350)

    def __call__(self, request):
        if self._ending and len(self.paid) >= self._ends_at:
            if self._ending == "quota":
                return SPENT_QUOTA
            if self._ending.startswith("SIG"):
                self.process.send_signal(signal.Signals[self._ending])
                self._ending = None
        if spell := self._spells.pop(len(self.paid), None):
            self._spell, self._spell_ends = spell, time.monotonic() + 0.4
        if self._spell and (not self.refused[self._spell] or time.monotonic() < self._spell_ends):
            self.refused[self._spell] += 1
            return SPELLS[self._spell]
        # A reply that is begun is paid for, even if nobody is left to read it. One document is
        # always slow just before the end, so that later ones have finished ahead of it.
        text = document_in(request)
        self.paid[text] += 1
        is_slow = text in self._slow or len(self.paid) == self._ends_at - 5
        return slowly(request, 0.3) if is_slow else echo(request)


def slowly(request, seconds):
    turn = wires.Turn([f'{{"text": "{document_in(request)}"}}'])
    if request.streamed:
        return Raw([seconds, *wires.events("chat", turn)])
    return Raw([seconds, wires.whole("chat", turn)], 200, {"content-type": "application/json"})


@pytest.mark.parametrize("output", [("-f", "jsonl"), ("-o", "out.csv")], ids=["stdout", "file"])
def test_a_night_of_faults_gives_no_wrong_record_and_loses_little_paid_work(server, output):
    chance = random.Random(f"{SEED} {output}")
    night = Night(chance)
    server.play(night)
    write(DOCUMENTS)
    endings = chance.sample([*ENDINGS], len(ENDINGS))

    codes = []
    for ending in [*endings, None]:
        night.plan(ending)
        room = chance.randrange(100_000, 1_000_000) if ending == "full disk" else None
        night.process = start("in", "-s", "text", *output, largest_file=room)
        code, out, err = finish(night.process)
        codes.append(code)
        records = pairs(out, "jsonl")
        records += [
            pair for name in Path().glob("out*") if name != MISSING for pair in pairs_in(name)
        ]
        assert [pair for pair in records if DOCUMENTS[pair[0]] != pair[1]] == [], ending
        assert code == ENDINGS.get(ending, 0), err
        assert "Traceback" not in err
        left = {"out.partial.csv", MISSING.name} if ending else {"out.csv"}
        assert set(os.listdir()) <= {"in", *left}

    assert (pairs_in("out.csv") if "-o" in output else records) == [*DOCUMENTS.items()]
    assert own_journals() == []
    assert night.refused.keys() == SPELLS.keys()
    paid_again = night.paid.total() - len(DOCUMENTS)
    print(f"\nSeed {SEED}: exits {codes}, {paid_again} paid twice, {night.refused.total()} refused")
    assert paid_again <= len(DOCUMENTS) * 0.05
