"""Snapshots of a growing document that cost nothing until they are read.

A document only ever grows at its end. So the place of the newest value (a `Slot`, linked to the
slots of the containers around it) and that value's state (the tip) fix the whole document as it
was: everything before is closed and can be shared, and only the enclosing containers need
copying, cut back to the length that they had.
"""

from typing import Any, Final

from dripstone.parsing.values import Json

# Plain tuples, because one of each is made for nearly every token, and a named tuple takes ten
# times as long to make. The constants name their parts.
type Slot = tuple[Any, int, str | None, Slot | None, int]
CONTAINER: Final = 0
LENGTH: Final = 1
"""Of the container, with this value in it."""
NAME: Final = 2
"""The value's key, or None in a list."""
PARENT: Final = 3
"""The slot of the container."""
SERIAL: Final = 4
"""Its place among all slots of the document."""

type Mark = tuple[Slot, Any, bool, int]
SLOT: Final = 0
TIP: Final = 1
"""The value. While open: the text so far, a `LongText`, or the class of an empty container."""
CLOSED: Final = 2
SLOT_COUNT: Final = 3

LONG = 1024  # up to here, copying a string for each fragment is cheaper than keeping pieces


class _Pieces:
    __slots__ = ("joined", "pieces")

    def __init__(self, text: str) -> None:
        self.pieces = [text]
        self.joined = 1, text


class LongText:
    """A long string as it stood at one moment. Adding to it does not copy it."""

    __slots__ = ("_count", "_length", "_shared")

    def __init__(self, shared: _Pieces, length: int) -> None:
        self._shared = shared
        self._count = len(shared.pieces)
        self._length = length

    def __add__(self, piece: str) -> LongText:
        self._shared.pieces.append(piece)
        return LongText(self._shared, self._length + len(piece))

    def __len__(self) -> int:
        return self._length

    def __str__(self) -> str:
        shared = self._shared
        count, text = shared.joined
        if count >= self._count:
            return text[: self._length]
        text += "".join(shared.pieces[count : self._count])
        shared.joined = self._count, text
        return text

    def since(self, earlier: str | LongText) -> str:
        if isinstance(earlier, str):
            return str(self)[len(earlier) :]
        return "".join(self._shared.pieces[earlier._count : self._count])


def extend(text: str | LongText, piece: str) -> str | LongText:
    text += piece
    if type(text) is str and len(text) > LONG:
        return LongText(_Pieces(text), len(text))
    return text


def closed_mark(value: Json) -> Mark:
    """The mark of a document that is already whole."""
    return ([value], 1, None, None, 0), value, True, 1


def value_at(mark: Mark, top: Slot) -> Json:
    """The value in `top`, which is the mark's slot or encloses it, as it was at the mark."""
    slot: Any
    slot, value, closed, _ = mark
    if not closed and type(value) is not str:
        value = str(value) if type(value) is LongText else value()
    while slot is not top:
        container, count, key, slot, _ = slot
        if key is None:
            copy = container[:count]
            copy[-1] = value
        else:
            copy = container.copy()  # atomic, unlike iteration: another thread may be parsing
            while len(copy) > count:
                copy.popitem()
            copy[key] = value
        value = copy
    return value


def step_of(slot: Slot) -> str | int:
    return slot[LENGTH] - 1 if slot[NAME] is None else slot[NAME]


def path_of(slot: Any, top: Slot) -> list[str | int]:
    steps = []
    while slot is not top:
        steps.append(step_of(slot))
        slot = slot[PARENT]
    return steps[::-1]


def open_slots(mark: Mark) -> list[Slot]:
    """The slots whose values had not closed, innermost first."""
    slots = []
    slot = mark[SLOT][PARENT] if mark[CLOSED] else mark[SLOT]
    while slot is not None:
        slots.append(slot)
        slot = slot[PARENT]
    return slots
