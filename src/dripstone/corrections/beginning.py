"""Completes an answer whose JSON broke, from a later reply that gives it again.

What had closed before the break is kept, and the reply supplies the rest. A reply that does not
repeat that beginning may be only a continuation or a part, and nothing then says that it holds all
that followed the break. So each of its `departures` has to be explained by an error.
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
        """Whether it lacks even the value that was being written at the break."""
        self.data = self._completed(beginning, reply, root, (), True)

    def _completed(
        self, begun: Json, given: Json, shape: Shape, path: Path, was_open: bool
    ) -> Json:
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
    if type(value) is dict:
        return {key: _as_written(member) for key, member in value.items()}
    if type(value) is list:
        return [*map(_as_written, value)]
    return value.start if type(value) is Unread else value
