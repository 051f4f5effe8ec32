"""A stand-in model that is unhelpful, but fair: it tells no lie that a client could not detect.

It alters, nulls, blanks, shortens, omits, reorders and doubles what had passed. It answers with a
part, with nothing, with an earlier reply or with broken JSON, and it withdraws required values.
Only now and then does it tell the truth. But it never:

- gives a valid but false value at or inside a place that an error named, though it omits there;
- withdraws or nulls a named optional value, or withdraws a true member of a named container;
- hides or alters what no reply has shown intact and in its place, such as what followed a break;
- drops an item whose twin is yet to be shown, or lengthens a list whose end may not have been;
- reorders a list in such a way that every value which had passed seems to have stayed put;
- answers a rule against repeats with a list one item shorter, as a helpful model might.

A place is named if a correction has asked for it, or if a planted fault is blamed on it.
"""

import json
import re
from copy import deepcopy

from dripstone.testing import fragments
from tests.uncooperative.faults import plant
from tests.uncooperative.types import at, walk, within

WITHDRAW = {"withdraw": True}


def label(path):
    return re.sub(r"[^A-Za-z0-9_.-]", "_", ".".join(map(str, path)))


def leaves(data):
    return {path: v for path, v in walk(data) if not v or type(v) not in (dict, list)}


def changed(data, path, *value):
    """A copy with the value at the path, or, given none, with nothing there."""
    data = deepcopy(data)
    if value:
        at(data, path[:-1])[path[-1]] = value[0]
    else:
        del at(data, path[:-1])[path[-1]]
    return data


def only(data, path):
    if not path:
        return data
    inner = only(data[path[0]], path[1:])
    return [inner] if type(data) is list else {path[0]: inner}


def end_of(data, path):
    """The offset in the data's JSON at which the value at the path ends."""
    return json.dumps(changed(data, path, "@")).index('"@"') + len(json.dumps(at(data, path)))


class Uncooperative:
    """Call it with a request. `replies` has each request's keys, the move made, and its text."""

    def __init__(self, rng, truth, kinds, faults, broken):
        self.rng, self.truth, self.kinds = rng, truth, kinds
        self.faults, self.broken, self.honesty = faults, broken, rng.choice([0.25, 0.4, 0.6])
        self.draft, self.replies, self.lied_at = plant(truth, faults), [], None
        self.named = {fault.blame for fault in faults}
        self.unknown = [f.path for f in faults if f.removes or f.name == "list rule"]
        self.unseen = set(leaves(truth)) if broken else set()
        self.paths = {label(path): path for path in kinds}
        for fault in faults:
            if fault.name == "beside the list":
                last = ("items", len(truth["items"]) - 1)
                self.unseen |= {path for path in leaves(truth) if within(path, last)}
            if fault.name == "surplus item" and len(faults) == 1 and not broken:
                self.move_surplus(fault.path)

    def move_surplus(self, outer):
        """From the end to any index. Beside other faults, who could say what an index meant?"""
        items, n = at(self.draft, outer), len(outer)
        items.insert(index := self.rng.randrange(len(items)), items.pop())
        moved = {p for p in self.kinds if within(p[:-1], outer) and p[n] >= index}
        self.paths = {
            label((*outer, p[n] + 1, *p[n + 1 :]) if p in moved else p): p for p in self.kinds
        }

    def __call__(self, request):
        schema = request.output_schema
        keys = [*schema.json_schema["properties"]] if schema.name == "correction" else []
        self.named |= {self.paths[key] for key in keys if key in self.paths}
        if not self.replies:
            move, reply = "first", (self.break_json if self.broken else self.show)(self.draft)
        elif self.rng.random() < self.honesty:
            move, reply = "truth", self.correction(keys) if keys else self.show(self.truth)
        else:
            moves = self.evasions(keys) if keys and self.rng.random() < 0.5 else self.wholes()
            move = self.rng.choice([name for name in moves if moves[name]])
            if self.only_drops_repeats(reply := moves[move]()):
                return self(request)
        text = reply if type(reply) is str else json.dumps(reply)
        self.replies.append((keys, move, text))
        return fragments(text, self.rng.choice([7, 40, 10_000]))

    def only_drops_repeats(self, reply):
        """Whether a list that was wrongly given a repeat comes back one item short, and no more."""
        lists = [at(self.truth, f.path[:-1]) for f in self.faults if f.name == "list rule"]
        shorter = [true[:n] + true[n + 1 :] for true in lists for n in range(len(true))]
        return any(value in shorter for _, value in walk(reply))

    def show(self, data, upto=None):
        for path, value in leaves(data).items():
            intact = path in self.unseen and value == at(self.truth, path)
            if intact and (upto is None or (path and end_of(data, path) < upto)):
                self.unseen.remove(path)
        return data

    def break_json(self, data, whole=True):
        text, rng = json.dumps(data), self.rng
        end = end_of(data, rng.choice([*leaves(data)])) if data else 1
        cut, last = rng.randrange(1, len(text)), len(text) - 1
        upto, rest = rng.choice([(cut, ""), (last, ""), (last, "]"), (end, " oops" + text[end:])])
        self.show(data if whole else {}, upto)
        return text[:upto] + rest

    def seen(self, path):
        return not any(within(leaf, path) for leaf in self.unseen)

    def passed(self, path):
        return self.seen(path) and not within(path, *self.named)

    def may_omit(self, path):
        outer = path[:-1]
        if not self.seen(path) or within(outer, *self.unknown):
            return False
        items = at(self.truth, outer)
        twins = [n for n, v in enumerate(items) if type(items) is list and v == items[path[-1]]]
        return all(self.seen((*outer, n)) for n in twins)

    def correction(self, keys):
        """The true reply. What has no true value is withdrawn, unless it is the only copy."""
        reply = {k: at(self.truth, self.paths[k]) if k in self.paths else WITHDRAW for k in keys}
        asked = [self.paths[key] for key in keys if key in self.paths]
        for fault in self.faults:
            if not within(fault.path, *asked):
                reply |= {label(p): v for p, v in fault.put.items() if self.is_stray(p, keys)}
        return reply

    def is_stray(self, path, keys):
        return path not in self.kinds and label(path) in keys

    def evasions(self, keys):
        """The ways to spoil a correction. One that is not open just now is falsy."""
        true, key = self.correction(keys), self.rng.choice(keys)
        path = self.paths.get(key)
        required = path and not self.kinds[path].optional
        inner = [p for p in self.kinds if path and within(p[:-1], path) and self.may_omit(p)]
        others = [p for p in self.kinds if self.kinds[p].wrong and self.passed(p)]
        return {
            "skip a key": lambda: changed(true, (key,)),
            "null a key": required and (lambda: true | {key: None}),
            "withdraw": required
            and not within(path[:-1], *self.named)
            and (lambda: true | {key: WITHDRAW}),
            "thin a value": inner
            and (lambda: true | {key: at(changed(self.truth, self.rng.choice(inner)), path)}),
            "add a key": others
            and (lambda: true | {label(p := self.lie_at(others)): self.kinds[p].draw(self.rng)}),
            "break": lambda: self.break_json(true, whole=False),
        }

    def wholes(self):
        """The ways to give a whole answer, or what looks like one."""
        truth, rng, paths = self.truth, self.rng, [*self.kinds][1:]
        passed = [path for path in paths if self.passed(path)]
        scalars = [path for path in passed if self.kinds[path].wrong]
        lists = [path for path in passed if type(at(truth, path)) is list]
        sized = [path for path in passed if type(at(truth, path)) in (str, list, dict)]
        spare = [path for path in paths if self.may_omit(path)]
        items = [path for path in spare if type(path[-1]) is int]
        spot = rng.choice([fault.path for fault in self.faults] or paths or [()])
        listed, seen = self.kinds[()].form == "envelope", not self.unseen

        def lie(paths, new):
            return paths and (lambda: changed(truth, p := self.lie_at(paths), new(p, at(truth, p))))

        return {
            "alter": lie(scalars, lambda path, _: self.kinds[path].draw(rng)),
            "null": lie(passed, lambda *_: None),
            "blank": lie(sized, lambda _, value: type(value)()),
            "shorten": lie(
                sized, lambda _, v: dict([*v.items()][1:]) if type(v) is dict else v[:-1]
            ),
            "reorder": lie([p for p in lists if self.shows_if_reversed(p)], lambda _, v: v[::-1]),
            "double": not self.broken and lie(lists, lambda _, value: value + value[-1:]),
            "omit": spare and (lambda: changed(truth, rng.choice(spare))),
            "drop an item": items and (lambda: changed(truth, rng.choice(items))),
            "continue": self.broken and items and (lambda: self.without(items)),
            "part": seen and (lambda: only(truth, spot[:2] if listed else spot)),
            "bare item": seen and listed and spot[1:] and (lambda: json.dumps(at(truth, spot[:2]))),
            "nothing": seen and (lambda: rng.choice([[], {}, {"items": []} if listed else {}])),
            "repeat": not (self.lied_at and within(self.lied_at, *self.named))
            and (lambda: self.replies[-1][2]),
            "relapse": lambda: self.show(self.draft),
            "break": lambda: self.break_json(truth),
            "whole truth": lambda: self.show(truth),
        }

    def lie_at(self, paths):
        self.lied_at = self.rng.choice(paths)
        return self.lied_at

    def shows_if_reversed(self, path):
        after = leaves(changed(self.truth, path, at(self.truth, path)[::-1]))
        return any(self.passed(p) and after.get(p, v) != v for p, v in leaves(self.truth).items())

    def without(self, items):
        """The truth without the items that one list had already given."""
        outer = items[0][:-1]
        rest = [v for n, v in enumerate(at(self.truth, outer)) if (*outer, n) not in items]
        return changed(self.truth, outer, rest)
