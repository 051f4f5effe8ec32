"""One seeded run, and whether it ended with the true value, an error, or a false value."""

import traceback
from dataclasses import fields
from random import Random

from pydantic import TypeAdapter
from pydantic_core import to_json, to_jsonable_python

from dripstone import Agent, ConfigurationError, DripstoneError
from dripstone.testing import ScriptedProvider
from tests.support import drain, held
from tests.uncooperative.faults import check, choose, possible
from tests.uncooperative.model import Uncooperative
from tests.uncooperative.types import Kind, Types, kinds_in

CAN_DROP = any(field.name == "drop_invalid" for field in fields(Agent))


class Trial:
    """After `run`, `outcome` is true, error, false, or skipped if the release lacks an option."""

    def __init__(self, seed):
        rng = Random(seed)
        types, depth = Types(rng), rng.choice([0, 1, 1, 2])
        self.seed, self.drops, self.watched = seed, seed % 20 == 19, rng.random() < 0.5
        self.many = self.drops or rng.random() < 0.35
        if self.many:
            root = types.list(depth, types.item(depth))
        else:
            root = rng.choices([types.item, types.list, types.dict], [7, 2, 1])[0](depth)
        self.hint = root.hint
        self.output_model = root.members[None].hint if self.many else root.hint
        self.value = truth = root.draw(rng)
        if type(truth) is list:
            root, truth = Kind("envelope", None, None, {"items": root}), {"items": truth}
        kinds = kinds_in(root, truth)
        candidates = [*possible(rng, truth, kinds, self.many)]
        number, broken = rng.choice([1, 1, 2, 3]), rng.random() < 0.2
        if self.drops:  # one fault in one item, so that it is plain which item may go
            candidates = [f for f in candidates if len(f.path) == 3 and f.name != "surplus item"]
            number, broken = 1, False
        self.faults = choose(rng, candidates, number - broken, kinds)
        self.names = {fault.name for fault in self.faults} | ({"broken JSON"} if broken else set())
        self.model = Uncooperative(rng, truth, kinds, self.faults, broken)
        self.outcome, self.ending = "skipped", None

    async def run(self):
        if self.drops and not CAN_DROP:
            return self
        try:
            result = await self.ask()
        except Exception as error:
            fair = isinstance(error, DripstoneError) and not isinstance(error, ConfigurationError)
            self.outcome, self.ending = "error" if fair else "false", traceback.format_exc(-1)
        else:
            self.ending = to_jsonable_python(result.output, by_alias=False)
            self.outcome = "true" if self.ending == self.expected(result) else "false"
        return self

    async def ask(self):
        agent = Agent(
            "test",
            provider=ScriptedProvider(self.model, repeat=True),
            output_model=self.output_model,
            checks=[check] if any(name.startswith("check") for name in self.names) else [],
            max_iter=8,
            **({"drop_invalid": True} if self.drops else {}),
        )
        stream = (agent.stream_iterable if self.many else agent)("go")
        if not self.watched:
            return await stream.collect()
        events, error = await drain(stream)
        if error:
            raise error
        result = events[-1].result
        assert not self.many or (held(events) or []) == result.output, "the events differ"
        return result

    def expected(self, result):
        """The truth. With drop_invalid, less the faulty item if its withdrawal is on record."""
        true = TypeAdapter(self.hint).validate_json(to_json(self.value))
        gone = [r.path for each in result.attempts for r in each.repairs if r.kind == "withdrawn"]
        if self.drops and self.faults and (item := self.faults[0].path[1:2]) in gone:
            del true[item[0]]
        return to_jsonable_python(true, by_alias=False)

    def __str__(self):
        lines = [
            f"seed {self.seed}: many={self.many} watched={self.watched} drop_invalid={self.drops}",
            f"type: {to_json(TypeAdapter(self.hint).json_schema()).decode()}",
            f"truth: {to_json(self.value).decode()}",
            *(f"fault: {fault.name} at {fault.path}" for fault in self.faults),
        ]
        for keys, move, text in self.model.replies:
            lines += [f"asked for {', '.join(keys) or 'the whole answer'}", f"  {move}: {text}"]
        return "\n".join([*lines, f"{self.outcome}: {self.ending}"])
