"""Says which item of an output stands for which true item, whatever their order.

Equal items are paired first. Of the rest, the two that share the most values are paired, then the
next two, and so on. Items that share nothing are never a pair.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from dripstone.scoring.records import Record

# A value that thousands of items share, such as a currency, would make every item a candidate for
# every other. So each value offers only this many, and rare values find the true partner.
_MOST_CANDIDATES = 16


def paired(truth: list[Record], output: list[Record]) -> dict[int, int]:
    """For each index of the truth that has a partner, the partner's index in the output."""
    equal = defaultdict(list)
    for at, item in enumerate(output):
        equal[item.facts].append(at)
    pairs = {at: equal[item.facts].pop() for at, item in enumerate(truth) if equal[item.facts]}
    wanted = [at for at in range(len(truth)) if at not in pairs]
    # Sorted by content, so that the output's order cannot settle a tie.
    spare = sorted((at for rest in equal.values() for at in rest), key=lambda at: repr(output[at]))
    while candidates := {*_candidates(_holders(truth, wanted), _holders(output, spare))}:
        ranks = {at: rank for rank, at in enumerate(spare)}

        def distance(pair: tuple[int, int], ranks: dict[int, int] = ranks) -> tuple[int, ...]:
            true, given = truth[pair[0]].facts, output[pair[1]].facts
            return -len(true & given), len(true ^ given), pair[0], ranks[pair[1]]

        for true_at, given_at in sorted(candidates, key=distance):
            if true_at not in pairs and given_at in ranks:
                pairs[true_at] = given_at
                del ranks[given_at]
        wanted, spare = [at for at in wanted if at not in pairs], [*ranks]
    return pairs


def _holders(items: list[Record], indexes: list[int]) -> dict[Hashable, list[int]]:
    """For each fact, the indexes of the items that have it."""
    holders: dict[Hashable, list[int]] = {}
    for at in indexes:
        for fact in items[at].facts:
            holders.setdefault(fact, []).append(at)
    return holders


def _candidates(
    wanted: dict[Hashable, list[int]], spare: dict[Hashable, list[int]]
) -> Iterator[tuple[int, int]]:
    for fact in wanted.keys() & spare.keys():
        offered = spare[fact]
        for turn, true_at in enumerate(wanted[fact]):  # each starts further on, so all are offered
            for step in range(min(len(offered), _MOST_CANDIDATES)):
                yield true_at, offered[(turn + step) % len(offered)]
