"""Tells which item of a later reply's list stands for which item of the draft's.

Indexes do not tell, since a model may leave items out or reorder them. Items are known by their
values. Where that leaves any doubt they stay unpaired, and the model is asked again: to take a
neighbour's value would be silently wrong.

Pairs are made in three passes: equal items; then items that share more values with each other
than with any third; and last by position, if that is the only way left to line them up.
"""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass

from dripstone.attempts import Path
from dripstone.parsing.values import Json, is_empty, members, spelling

MOST_HOLDERS = 50  # a value that more items share tells nothing, and would make this quadratic


@dataclass(frozen=True)
class Fingerprint:
    """The plain values by which an item is recognised, each under its path within the item."""

    values: dict[Path, str]
    is_editable: bool
    """Whether an error named the item as a whole, so that any of its values may change."""

    @property
    def loose(self) -> set[tuple[Path, str]]:
        """The values without indexes in their paths, so that inner lists may be in any order."""
        return {
            (tuple(s for s in at if type(s) is str), value) for at, value in self.values.items()
        }

    def contradicts(self, other: Fingerprint) -> bool:
        """Whether the two have different values under one key, outside any inner list."""
        return any(
            other.values.get(at, value) != value and int not in map(type, at)
            for at, value in self.values.items()
        )

    def resembles(self, other: Fingerprint) -> bool:
        """Whether they share at least half of the values of the smaller one."""
        mine, theirs = self.loose, other.loose
        return 2 * len(mine & theirs) >= min(len(mine), len(theirs))

    def may_become(self, other: Fingerprint) -> bool:
        """Whether `other` could be this item after a correction."""
        return self.resembles(other) if self.is_editable else not self.contradicts(other)


def fingerprint(
    item: Json, path: Path = (), wrong: Container[Path] = (), is_editable: bool = False
) -> Fingerprint:
    """Values at the `wrong` places inside the item, which is at `path`, are left out."""

    def values(value: Json, at: Path) -> Iterator[tuple[Path, str]]:
        for step, member in members(value):
            if (*path, *at, step) not in wrong:
                yield from values(member, (*at, step))
        if type(value) not in (dict, list) and not is_empty(value):
            yield at, spelling(value)

    is_all_wrong = path in wrong and type(item) not in (dict, list)
    return Fingerprint({} if is_all_wrong else dict(values(item, ())), is_editable)


def pair_items(
    old: list[Json],
    new: list[Json],
    known: list[Fingerprint],
    changeable: Container[int],
    guess: bool,
) -> dict[int, int]:
    """For each index of `old` that has a partner, the partner's index in `new`.

    `known` are the fingerprints of `old` without its wrong values. The `changeable` items, which
    have an error, may be paired by position alone. Without `guess`, that needs at least one other
    pair to show that the two are the same list.
    """
    theirs = [*map(fingerprint, new)]
    pairs = _equal([*map(fingerprint, old)], theirs)
    pairs |= _likeliest(known, theirs, pairs)
    unpaired = [at for at in range(len(old)) if at not in pairs]
    spare = sorted(set(range(len(new))) - set(pairs.values()))
    # Position counts only if every other item is accounted for, and has not moved past these.
    in_place = unpaired == spare and all(at == other for at, other in pairs.items())
    lines_up = in_place or len(unpaired) == len(spare) == 1
    if lines_up and (guess or pairs) and all(at in changeable for at in unpaired):
        pairs |= dict(zip(unpaired, spare, strict=True))
    return pairs


def sure_pairs(
    pairs: dict[int, int], old: list[Json], new: list[Json], known: list[Fingerprint]
) -> Iterator[int]:
    """The indexes of `old` whose partners are so certain that values may be taken from them."""
    is_shuffled = any(at != other and old[at] == new[other] for at, other in pairs.items())
    for at, other in pairs.items():
        own = known[at]
        has_moved = at != other and len(old) == len(new)
        if has_moved and (not is_shuffled or own.may_become(fingerprint(new[at]))):
            continue  # it may as well be the one that stands in its old place
        if own.is_editable or not own.contradicts(fingerprint(new[other])):
            yield at


def _equal(old: list[Fingerprint], new: list[Fingerprint]) -> dict[int, int]:
    """Pair the items whose values are all equal. Among duplicates, the order is kept."""
    pairs = {}
    if len(old) == len(new):
        pairs = {at: at for at in range(len(old)) if old[at] == new[at]}
    waiting = defaultdict(list)
    for at, each in enumerate(old):
        if at not in pairs:
            waiting[frozenset(each.values.items())].append(at)
    in_place, last = set(pairs), -1
    for other, each in enumerate(new):
        if other in in_place:
            last = other
        elif equals := waiting.get(frozenset(each.values.items())):
            last = equals.pop(bisect(equals, last) % len(equals))
            pairs[last] = other
    return pairs


def _likeliest(
    old: list[Fingerprint], new: list[Fingerprint], taken: dict[int, int]
) -> dict[int, int]:
    """The pairs in which each has more in common with the other than with any third."""
    holders = defaultdict(list)
    for at in set(range(len(new))) - set(taken.values()):
        for value in new[at].loose:
            holders[value].append(at)
    of_old: dict[int, Counter[int]] = defaultdict(Counter)
    of_new: dict[int, Counter[int]] = defaultdict(Counter)
    for at, each in enumerate(old):
        for value in each.loose if at not in taken else ():
            for other in holders[value] if len(holders[value]) <= MOST_HOLDERS else ():
                of_old[at][other] += 1
                of_new[other][at] += 1
    return {
        at: best
        for at, scores in of_old.items()
        if (best := _winner(scores)) is not None
        and _winner(of_new[best]) == at
        and old[at].resembles(new[best])
    }


def _winner(scores: Counter[int]) -> int | None:
    """The index with the highest score, or None for a tie."""
    (first, score), *second = scores.most_common(2)
    return None if second and second[0][1] == score else first
