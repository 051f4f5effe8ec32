"""One generated document on one stand-in, and how the result differs from the truth."""

import random
from collections import Counter
from datetime import date
from difflib import SequenceMatcher
from typing import NamedTuple

from pydantic import BaseModel

from dripstone import Agent, Delta, DripstoneError, Reset, Source
from tests.long.documents import KINDS, generate
from tests.long.model import StandIn
from tests.long.reading import GAP, READERS

INSTRUCTIONS = "List every payment."
ENTRIES = ("stream", "object", "map")


class Payment(BaseModel):
    payer: str
    payee: str
    paid_on: date
    amount: float
    branch: str | None = None


class LoosePayment(BaseModel):
    """Half of a record is valid too."""

    payer: str | None = None
    payee: str | None = None
    paid_on: date | None = None
    amount: float | None = None
    branch: str | None = None


class Ledger(BaseModel):
    title: str | None = None
    payments: list[Payment]


class LooseLedger(BaseModel):
    title: str | None = None
    payments: list[LoosePayment]


class Fault(NamedTuple):
    kind: str
    detail: str


class Trial:
    """`overrides` are the stand-in's settings, in place of those that the seed gives."""

    def __init__(self, seed, *, kind=None, most_records=150, part_size=None, **overrides):
        rng = random.Random(f"trial {seed}")
        self.seed = seed
        self.document = generate(seed, kind or KINDS[seed % 3], rng.randint(20, most_records))
        self.entry = rng.choice(ENTRIES)
        self.is_loose = rng.random() < 0.5
        self.part_size = part_size or rng.choice([None, None, rng.randint(600, 3000)])
        settings = {
            "window": rng.randint(800, 3000),
            "cap": rng.randint(300, 1500),
            "gives_fragments": rng.random() < 0.5,
        }
        self.model = StandIn(read=READERS[self.document.kind], seed=seed, **settings | overrides)
        self.faults = []

    async def run(self):
        try:
            payments, evidence = await self._extract()
        except DripstoneError as error:
            self.faults.append(Fault("error", f"{type(error).__name__}: {error}"))
        else:
            self._compare([payment.model_dump() for payment in payments], evidence)
        return self

    def count(self, kind):
        return sum(fault.kind == kind for fault in self.faults)

    def needless_calls(self):
        """Those that show nothing of the document but what answered calls have shown."""
        answered, needless = [], []
        for call in self.model.calls:
            stretches = [self._own_lines(stretch) for stretch in call.prompt.split(GAP)]
            if all(any(stretch in earlier for earlier in answered) for stretch in stretches):
                needless.append(call)
            if call.finish == "stop":
                answered += stretches
        return needless

    def _own_lines(self, text):
        return "\n".join(line for line in text.splitlines() if line and line in self.document.text)

    async def _extract(self):
        """The payments, and their evidence by index and field."""
        prompt = [INSTRUCTIONS, Source(text=self.document.text, part_size=self.part_size)]
        if self.entry == "object":
            result = await self._agent(LooseLedger if self.is_loose else Ledger)(prompt).collect()
            if result.output.title != self.document.title:
                self.faults.append(Fault("changed", f"the title is {result.output.title!r}"))
            nested = {at[1:]: span for at, span in result.evidence.items() if at[0] == "payments"}
            return result.output.payments, nested
        agent = self._agent(LoosePayment if self.is_loose else Payment)
        if self.entry == "map":
            [outcome] = [outcome async for outcome in agent.map([prompt], many=True)]
            if outcome.error:
                raise outcome.error
            return outcome.result.output, outcome.result.evidence
        items = []
        async for event in agent.stream_iterable(prompt):
            match event:
                case Delta(value=item):
                    items.append(item)
                case Reset():
                    items.clear()
        if [item.index for item in items] != [*range(len(items))]:
            self.faults.append(Fault("disordered", "the items' indexes do not count up from 0"))
        evidence = {(item.index, *at): span for item in items for at, span in item.evidence.items()}
        return [item.value for item in items], evidence

    def _agent(self, output_model):
        return Agent("test", provider=self.model, output_model=output_model)

    def _compare(self, payments, evidence):
        records = self.document.records
        true, given = [_key(record.values) for record in records], [*map(_key, payments)]
        if true == given:
            for index, record in enumerate(records):
                self._check_evidence(index, record, evidence)
            return
        lacking, surplus = Counter(true) - Counter(given), Counter(given) - Counter(true)
        if not surplus and not _is_subsequence(given, true):
            self.faults.append(Fault("disordered", "the records are not in the text's order"))
        edits = SequenceMatcher(None, true, given, autojunk=False).get_opcodes()
        for edit, start, end, given_start, given_end in edits:
            if edit == "equal":
                continue
            for at in range(start, end):
                if lacking[true[at]] > 0:
                    lacking[true[at]] -= 1
                    self.faults.append(Fault("lost", self._quoted(at)))
            for at in range(given_start, given_end):
                if surplus[given[at]] > 0:
                    surplus[given[at]] -= 1
                    kind = "doubled" if given[at] in true else "changed"
                    self.faults.append(Fault(kind, f"item {at}: {payments[at]}"))

    def _check_evidence(self, index, record, evidence):
        for name, value in record.values.items():
            span = evidence.get((index, name))
            place = record.heading if name == "branch" else record.place
            if value is not None and not (span and span.start in place and span.end - 1 in place):
                detail = f"the {name} of {self._quoted(index)} has {span!r}"
                self.faults.append(Fault("misplaced", detail))

    def _quoted(self, index):
        place = self.document.records[index].place
        words = self.document.text[place.start : place.stop]
        return f"record {index} at {place.start}:{place.stop}, {words!r}"

    def __str__(self):
        model = self.model
        return "\n".join(
            [
                f"Seed {self.seed}: {len(self.document.records)} records as {self.document.kind} "
                f"{self.document.traits}, by {self.entry}, loose={self.is_loose}, "
                f"part_size={self.part_size}, window={model.window}, cap={model.cap}, "
                f"fragments={model.gives_fragments}, {len(model.calls)} calls",
                *(f"  {kind}: {detail}" for kind, detail in self.faults[:8]),
            ]
        )


def without_limits(seed, **settings):
    """A trial whose parts all fit, so that any further call is the library's own choice."""
    part_size = random.Random(seed).randint(1000, 3000)
    return Trial(
        seed, part_size=part_size, window=None, cap=None, gives_fragments=False, **settings
    )


def _key(values):
    return tuple(values[name] for name in Payment.model_fields)


def _is_subsequence(some, whole):
    rest = iter(whole)
    return all(each in rest for each in some)
