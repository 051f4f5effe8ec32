"""Takes out of previews whatever `visibility` says may not be shown.

A document grows only at its end. So a new value always goes into one of the containers that
enclose the value before it, and more text always extends the newest value. It is enough to keep a
stack of those containers, and to remember whether the newest value was shown.

A hidden key is left out. A hidden item becomes null, so that later items keep their indexes.
"""

from typing import Any

from dripstone.attempts import Path
from dripstone.output.output_type import OutputType
from dripstone.output.preview import Patch
from dripstone.output.visibility import Members, Visibility, visibility_of
from dripstone.parsing.values import Json

_WITHHELD: Any = object()


class _Array:
    """An array that is still open, with the visibility of its items."""

    __slots__ = ("items",)

    def __init__(self, items: list[Visibility]) -> None:
        self.items = items

    def item(self, index: int) -> Visibility:
        return self.items[index] if index < len(self.items) else self.items[-1]


class _Object:
    """An object that is still open. Once its tag is known, only that arm of a union counts."""

    __slots__ = ("members", "tag_key", "tag_value")

    def __init__(self, members: Members) -> None:
        self.members = members
        self.tag_key: str | None = None
        """Set while the newest key is a union's tag. It is whole only once the next key starts."""
        self.tag_value: Json = None

    def member(self, key: str, value: Json) -> Visibility:
        """The visibility of this key's value. Call it for each key, in the order written."""
        if self.tag_key is not None:
            self.members = self.members.given_tag(self.tag_key, self.tag_value)
            self.tag_key = None
        members = self.members
        if key in members.tag_keys:
            self.tag_key, self.tag_value = key, value
        return members.by_key.get(key, members.others)


class Redactor:
    """Redacts the previews of one stream. It has state, so each stream needs its own."""

    def __init__(self, output_type: OutputType) -> None:
        self._root = visibility_of(output_type)
        self._enclosing: list[_Array | _Object] = []  # outermost first, up to one that is hidden
        self._newest_is_shown = False
        self._awaiting_tag: _Object | None = None  # the object whose tag is the newest value

    def value(self, value: Json) -> Json:
        """What may be shown of a preview's `value`, or None."""
        shown = self._redact(value, self._root, 0)
        return None if shown is _WITHHELD else shown

    def patch(self, patch: list[Patch]) -> list[Patch]:
        """What may be shown of a preview's `patch`. It must be given every patch, in order."""
        kept = []
        for change in patch:
            if change["op"] == "append":
                if self._awaiting_tag is not None:
                    self._awaiting_tag.tag_value += change["value"]
                if self._newest_is_shown:
                    kept.append(change)
            elif (shown := self._add(change["path"], change["value"])) is not _WITHHELD:
                kept.append({"op": "add", "path": change["path"], "value": shown})
        return kept

    def shows(self, path: Path) -> bool:
        """Whether a value at this place would be shown, whichever arm of a union it is in."""
        place = self._root
        for step in path:
            if isinstance(step, int) and place.items:
                place = _Array(place.items).item(step)
            elif place.members:
                place = place.members.by_key.get(str(step), place.members.others)
            else:
                return False
        return bool(place.plain_types)  # where anything is shown, null is

    def _add(self, pointer: str, value: Json) -> Json:
        depth = pointer.count("/")
        if depth == 0:
            return self._redact(value, self._root, 0)
        if depth > len(self._enclosing):
            return _WITHHELD  # it is inside a hidden container
        parent, step = self._enclosing[depth - 1], pointer.rpartition("/")[2]
        if isinstance(parent, _Array):
            return self._item(parent, int(step), value, depth)
        key = step.replace("~1", "/").replace("~0", "~") if "~" in step else step
        return self._member(parent, key, value, depth)

    def _item(self, parent: _Array, index: int, value: Json, depth: int) -> Json:
        shown = self._redact(value, parent.item(index), depth)
        return None if shown is _WITHHELD else shown

    def _member(self, parent: _Object, key: str, value: Json, depth: int) -> Json:
        shown = self._redact(value, parent.member(key, value), depth)
        if parent.tag_key is not None and type(value) is str:
            self._awaiting_tag = parent
        return shown

    def _redact(self, value: Json, visibility: Visibility, depth: int) -> Json:
        del self._enclosing[depth:]
        self._awaiting_tag = None
        self._newest_is_shown = type(value) in visibility.plain_types
        if self._newest_is_shown:
            return value
        if type(value) is list and visibility.items:
            array = _Array(visibility.items)
            self._enclosing.append(array)
            return [self._item(array, index, item, depth + 1) for index, item in enumerate(value)]
        if type(value) is dict and visibility.members:
            parent = _Object(visibility.members)
            self._enclosing.append(parent)
            return {
                key: shown
                for key, member in value.items()
                if (shown := self._member(parent, key, member, depth + 1)) is not _WITHHELD
            }
        return _WITHHELD
