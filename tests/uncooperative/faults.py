"""What is wrong with the first answer. Each fault is one that a client is able to notice."""

from copy import deepcopy
from dataclasses import dataclass

from pydantic.alias_generators import to_camel
from pydantic_core import to_jsonable_python

from dripstone import ModelRetry
from tests.uncooperative.types import at, walk, within

EMPTY = (None, "", [], {})


@dataclass
class Fault:
    name: str
    path: tuple  # the place in the truth that it spoils
    blame: tuple  # the place that an error about it has to name
    put: dict  # the values that it writes, by path
    removes: bool = False  # whether it also takes away the value at `path`

    def clashes(self, other):
        mine, theirs = [self.path, *self.put], [other.path, *other.put]
        return any(within(a, b) or within(b, a) for a in mine for b in theirs)


def check(output):
    for path, value in walk(to_jsonable_python(output, by_alias=False)):
        if value in ("TBD", "N/A"):
            raise ModelRetry("Give the real name", path=path if value == "TBD" else ())


def possible(rng, truth, kinds, many):
    for path, value in [*walk(truth)][1:]:
        kind, outer, key = kinds[path], path[:-1], path[-1]
        blame = outer if kind.form == "tag" else path
        if kind.wrong:
            in_union = any(kinds[path[:n]].form == "union" for n in range(len(path)))
            name = "other arm" if in_union else "invalid leaf"
            yield Fault(name, path, blame, {path: rng.choice(kind.wrong)})
        if kind.form == "text":
            yield Fault("check with a path", path, path, {path: "TBD"})
            yield Fault("check without a path", path, path[:2] if many else (), {path: "N/A"})
        if key == "high":
            yield Fault("cross-field", path, outer, {path: 0})
        if kind.form in ("capped", "distinct") and value:
            extra = rng.choice(value) if kind.form == "distinct" else kind.members[None].draw(rng)
            yield Fault("surplus item", path, path, {path: [*value, extra]})
        if kinds[outer].form == "distinct" and key:
            yield Fault("list rule", path, outer, {path: at(truth, outer)[key - 1]})
        if path == ("items",) and len(value) > 1 and type(last := value[-1]) is dict:
            spilt = {(name,): each for name, each in last.items()}
            stray = rng.choice([spilt, {("more",): [last]}])
            if any(each not in EMPTY for each in last.values()):
                yield Fault("beside the list", path, path, {path: value[:-1], **stray})
        if kinds[outer].form in ("record", "union"):
            if not kind.optional and not (kinds[outer].form == "union" and kind.form == "text"):
                yield Fault("missing", path, blame, {}, removes=True)
            if value not in EMPTY:
                spelt = rng.choice([s for s in (to_camel(key), key.upper()) if s != key])
                yield Fault("misspelt key", path, blame, {(*outer, spelt): value}, removes=True)
                for near in [outer[:-1], *((*outer, k) for k in at(truth, outer) if k != key)]:
                    is_record = kinds[near].form == "record" and at(truth, near)
                    if is_record and key not in kinds[near].members:
                        yield Fault("wrong depth", path, blame, {(*near, key): value}, removes=True)


def choose(rng, candidates, number, kinds):
    """Faults that do not touch one another, with each name as likely as the next."""
    faults = []
    while candidates and len(faults) < number:
        name = rng.choice(sorted({fault.name for fault in candidates}))
        faults.append(fault := rng.choice([f for f in candidates if f.name == name]))
        candidates = [f for f in candidates if not f.clashes(fault)]
        # Until an untagged union's arm is known, nothing in it has passed.
        outers = (fault.blame[:n] for n in range(len(fault.blame)))
        fault.blame = next((path for path in outers if kinds[path].form == "union"), fault.blame)
    return faults


def plant(truth, faults):
    draft = deepcopy(truth)
    for fault in faults:
        if fault.removes:
            del at(draft, fault.path[:-1])[fault.path[-1]]
        for path, value in fault.put.items():
            at(draft, path[:-1])[path[-1]] = deepcopy(value)
    return draft
