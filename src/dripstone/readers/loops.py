"""Notices that a model has begun to repeat a list's items, as it would until its token limit."""

from collections import Counter
from typing import TYPE_CHECKING

from dripstone.output.shapes import Shape
from dripstone.parsing.values import Json

if TYPE_CHECKING:
    from dripstone.evidence.examiner import Examiner

MOST_REPEATS = 6  # items in a row


class LoopWatch:
    """An item is a repeat if the source does not hold it as often as the model has given it.

    A small model may change one value each time round, such as a date. For such a model, an item is
    a repeat too if it has a value that the source lacks, and its others are used up. A large model
    may rightly write such items, for "twelve monthly payments of 50".
    """

    def __init__(self, examiner: Examiner, item: Shape, is_small_model: bool) -> None:
        self._examiner, self._item = examiner, item
        self._is_small_model = is_small_model and examiner.is_strict
        self._given: Counter[object] = Counter()  # whole items, and single values
        self._items: list[Json] = []
        self._repeats = 0  # among the latest items
        self.before_the_loop: list[Json] | None = None
        """Once the model is in a loop, the items that it gave until then."""

    def see(self, item: Json) -> None:
        self._given[written := repr(item)] += 1
        times, is_repeat = self._given[written], False
        if times > 1 or self._is_small_model:
            there = self._examiner.occurrences(item, self._item)
            found = {value: count for value, count in there.items() if count}
            # Equal records may share a heading, so it takes most of their values to say no.
            is_repeat = 2 * sum(count < times for count in found.values()) > len(found)
            if self._is_small_model:
                self._given.update(found.keys())
                are_used_up = all(self._given[value] > count for value, count in found.items())
                is_made_up = len(there) > max(len(found), 2 if found else 0)
                is_repeat |= are_used_up and is_made_up
        self._items.append(item)
        self._repeats = self._repeats + 1 if is_repeat else 0
        if self._repeats == MOST_REPEATS and self.before_the_loop is None:
            self.before_the_loop = self._items[:-MOST_REPEATS]
