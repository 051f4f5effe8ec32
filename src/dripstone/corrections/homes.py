"""Takes strays out of a draft, once the model has put them in their place or given them up.

A stray is a value under a key that the type does not have, such as `"totl": 9`. Its homes are the
fields that it may have been meant for, such as `total`. It stays in the draft, where it causes an
error each time, until a home holds its content or the model has answered for every home.
"""

from collections.abc import Sequence

from dripstone.attempts import Repair
from dripstone.corrections.edits import ABSENT, value_in, with_value
from dripstone.corrections.merge import Merge
from dripstone.output.strays import Stray
from dripstone.parsing.values import Json, leaves, spelling


def without_settled_strays(strays: Sequence[Stray], merge: Merge) -> tuple[Json, list[Repair]]:
    """The merged data without the strays that are settled, and a record of each that was lost."""
    data, withdrawals = merge.data, []
    for stray in strays:
        place = merge.moved(stray.path)
        if place is None or value_in(data, place) is ABSENT:
            continue
        homes = [value_in(merge.data, home) for home in map(merge.moved, stray.homes) if home]
        given = {spelling(leaf) for home in homes if home is not ABSENT for leaf in leaves(home)}
        is_placed = bool(given) and given >= {*map(spelling, leaves(stray.value))}
        if is_placed or _is_given_up(stray, merge, bool(given)):
            data = with_value(data, place, ABSENT)
            if not given:
                withdrawals.append(Repair("withdrawn", stray.path, stray.value, None))
    return data, withdrawals


def _is_given_up(stray: Stray, merge: Merge, homes_are_filled: bool) -> bool:
    parent, key = stray.path[:-1], stray.path[-1]
    if key in merge.restated.get(parent, ()) and not homes_are_filled:
        return False  # the model has only repeated itself
    if stray.homes and merge.answered.issuperset(stray.homes):
        return True
    # A key that resembles no field is given up when the object comes again, whole, without it.
    again = merge.restated.get(parent, {})
    return not stray.is_misnamed and key not in again and again.keys() >= stray.siblings
