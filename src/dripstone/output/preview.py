"""The answer so far. A preview is a pair of marks; its views are made when they are read."""

from typing import Any, Literal, TypedDict

import msgspec

from dripstone.output.partial import json_path, view
from dripstone.output.shapes import Shape
from dripstone.parsing.marks import (
    CONTAINER,
    PARENT,
    SERIAL,
    SLOT,
    SLOT_COUNT,
    TIP,
    LongText,
    Mark,
    Slot,
    open_slots,
    path_of,
    step_of,
    value_at,
)
from dripstone.parsing.parser import ParserContext
from dripstone.parsing.values import Json


class Patch(TypedDict):
    op: Literal["add", "append"]
    path: str
    value: Any


class PreviewBase:
    """What the previews between two resets have in common."""

    __slots__ = ("parsing", "shape", "slots", "top")

    def __init__(self, slots: list[Slot], top: Slot, shape: Shape, parsing: ParserContext) -> None:
        self.slots = slots
        self.top = top
        """The slot of the answer itself, which may be inside an envelope."""
        self.shape = shape
        self.parsing = parsing


# One is made for every token, and msgspec makes it several times faster than Python would.
class Preview(msgspec.Struct, eq=False, gc=False):
    """Part of an answer that has not been validated. It never changes.

    Previews share the values that have closed, so copy `value` before you modify it.
    """

    _source: PreviewBase
    _mark: Mark
    _before: Mark | None

    @property
    def value(self) -> Any:
        """The JSON so far."""
        return value_at(self._mark, self._source.top)

    @property
    def partial(self) -> Any:
        """A read-only view with the type's attribute names. What has not arrived is None."""
        return view(self.value, self._source.shape, self._open_path(), self._source.parsing)

    def is_done(self, *path: str | int) -> bool:
        """Whether the value at this path, in JSON keys or attribute names, has closed."""
        steps = json_path(self.value, self._source.shape, path)
        still_open = self._open_path()
        return steps is not None and (still_open is None or still_open[: len(steps)] != steps)

    @property
    def patch(self) -> list[Patch]:
        """What changed since the last preview. It is empty if a value only closed."""
        mark, before, top = self._mark, self._before, self._source.top
        if before is None:
            return [{"op": "add", "path": "", "value": self.value}]
        patch: list[Patch] = []
        slot, tip, closed, known = before
        if not closed and not isinstance(tip, type):
            now = mark[TIP] if mark[SLOT] is slot else _value_in(slot)
            if len(now) > len(tip):
                more = now.since(tip) if type(now) is LongText else now[len(tip) :]
                patch.append({"op": "append", "path": _pointer(slot, top), "value": more})
        if mark[SLOT_COUNT] > known:
            growing = {each[SERIAL] for each in open_slots(mark)}
            for slot in self._source.slots[known : mark[SLOT_COUNT]]:
                assert slot[PARENT] is not None
                if slot[PARENT][SERIAL] < top[SERIAL]:
                    break  # a key of the envelope that follows the answer
                if slot[PARENT][SERIAL] < known:  # what is inside a new value comes with that value
                    value = value_at(mark, slot) if slot[SERIAL] in growing else _value_in(slot)
                    patch.append({"op": "add", "path": _pointer(slot, top), "value": value})
        return patch

    def _open_path(self) -> list[str | int] | None:
        """The path of the innermost value that is open, or None if the answer has closed."""
        slot, _, closed, _ = self._mark
        if closed and slot is self._source.top:
            return None
        return path_of(slot[PARENT] if closed else slot, self._source.top)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Preview) and (
            (self.value, self._open_path()) == (other.value, other._open_path())
        )

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __repr__(self) -> str:
        return f"Preview({self.value!r})"


def _value_in(slot: Slot) -> Json:
    return slot[CONTAINER][step_of(slot)]


def _pointer(slot: Slot, top: Slot) -> str:
    return "".join(
        [f"/{str(step).replace('~', '~0').replace('/', '~1')}" for step in path_of(slot, top)]
    )
