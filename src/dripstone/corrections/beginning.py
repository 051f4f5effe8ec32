"""Completes an answer whose JSON broke off, from a later reply that gives it again.

The values that had closed before the break are kept, and the reply supplies the rest. That is safe
only if the reply really is the whole answer. One that does not repeat the beginning may be a
continuation or an excerpt, with items missing after the break that nobody would notice. So every
difference from the beginning is noted in `departures`, and the corrector accepts the completed
answer only if a validation error at that place explains why the model changed it.
"""

from dripstone.attempts import Path
from dripstone.corrections.edits import ABSENT, value_in
from dripstone.output.shapes import ANYTHING, Shape
from dripstone.parsing.values import Json, Unread, is_empty, leaves, members, spelling


class Completion:
    def __init__(self, beginning: Json, reply: Json, root: Shape) -> None:
        self.departures: list[Path] = []
        """Values of the beginning that the reply leaves out, or changes inside a list."""
        self.falls_short = False
        """Whether the reply lacks even the value that was being written at the break."""
        self.data = self._completed(beginning, reply, root, (), True)

    def _completed(
        self, begun: Json, given: Json, shape: Shape, path: Path, was_open: bool
    ) -> Json:
        """`begun` is a value of the beginning, and `given` is the reply's at the same place.

        `was_open` says that the break fell inside `begun`, so that the reply may add members to it.
        """
        is_missing = given is ABSENT or is_empty(given)
        if type(begun) is Unread:
            if is_missing:
                self.falls_short = True
                self.departures.append(path)
            return given
        if type(begun) not in (dict, list):
            if type(begun) is type(given) is str and given.startswith(f'{begun}"'):
                return given  # the text had closed early, at a quote that was not escaped
            # Outside a list, a text that is worded anew says nothing about what is missing.
            differs = is_missing or (int in map(type, path) and spelling(begun) != spelling(given))
            if differs and not is_empty(begun):
                self.departures.append(path)
            return begun
        if type(given) is not type(begun):
            if was_open and not is_missing and not shape.takes_kind_of(begun):
                return given  # it had begun in the wrong form
            self.falls_short |= was_open and (not begun or Unread in map(type, leaves(begun)))
            self.departures += [path] * (was_open or bool(begun))
            return begun
        container = shape.closest(begun)
        result = begun.copy()
        for count, (step, member) in enumerate(members(begun), 1):
            child, is_last = container.child(step) if container else ANYTHING, count == len(begun)
            if child is None:  # under an unknown key it is a stray, which need not be repeated
                result[step] = _as_written(member)
                continue
            result[step] = self._completed(
                member, value_in(given, (step,)), child, (*path, step), was_open and is_last
            )
        if not was_open:
            return result
        if type(begun) is list:
            return result + given[len(begun) :]
        return result | {key: value for key, value in given.items() if key not in begun}


def _as_written(value: Json) -> Json:
    """The value with any unfinished part of it replaced by as much as had been written."""
    if type(value) is dict:
        return {key: _as_written(member) for key, member in value.items()}
    if type(value) is list:
        return [*map(_as_written, value)]
    return value.start if type(value) is Unread else value
