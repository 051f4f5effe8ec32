"""Merges a later reply into the draft, so that leaving something out never deletes it (promise 10).

A `Merge` walks the draft beside the reply. The reply may be a whole answer, a part of one, or the
`Edits` of a repair. A value is *editable* if an error named it, or a container around it.

1. A value that is not editable stays as it is, whatever the reply says.
2. An editable value is replaced by the one that the reply gives.
3. If the reply omits it, or gives null or a blank, it is kept and noted in `left_out`. The
   exception is a plain value that an error named itself: there, null is the model's answer.
4. Only `WITHDRAW` deletes. Inside a container that an error named, it removes a member. At a wrong
   value it says that the source has no valid one, so an optional value becomes its default or null,
   and a required one is noted in `stuck`.

An object also becomes editable if the reply moves its wrong value to another key, or makes it
another arm of its union and loses nothing by that. Objects are matched by key. The items of a list
are matched by their values (see `pairing`), since the model may have skipped or reordered some.

If a reply changes nothing by these rules, the corrector merges it again with `literally` set: when
all that the model did was to reorder a list or leave something out, that may be its correction.

A merge only reports what it saw. The corrector judges the result, and decides what to ask about.
"""

from collections.abc import Mapping, Set
from typing import Any

from dripstone.attempts import Path, Repair
from dripstone.corrections import intent
from dripstone.corrections.draft import Draft
from dripstone.corrections.edits import ABSENT, ancestors, droppable_item, is_within
from dripstone.corrections.pairing import fingerprint, pair_items, sure_pairs
from dripstone.output.shapes import Array, Choice, Map, Record, Shape
from dripstone.parsing.values import Json, is_empty, leaves

_REMOVED: Any = object()  # a member that leaves its container
_NO_VALUE: Any = object()  # a wrong value for which the source has no right one


class Edits(dict[str | int, Any]):
    """The reply to a repair, as a tree of the draft's own keys and indexes. It needs no pairing."""

    invented: Set[Path] = frozenset()
    """Items that have no value in the source. One is dropped if withdrawing those values leaves it
    empty, or without a required field."""

    @classmethod
    def of(cls, values: Mapping[Path, Json]) -> Edits:
        edits = cls()
        for path, value in values.items():
            inner = edits
            for step in path[:-1]:
                inner = inner.setdefault(step, cls())
            inner[path[-1]] = value
        return edits


class Merge:
    def __init__(
        self, draft: Draft, reply: Json, root: Shape, drop_invalid: bool, literally: bool = False
    ) -> None:
        self._invented = reply.invented if type(reply) is Edits else frozenset[Path]()
        self._draft, self._drop_invalid, self._literally = draft, drop_invalid, literally
        self._new_indexes: dict[Path, dict[int, int]] = {}
        # All of these paths are the draft's. `moved` gives their places in `data`.
        self.changes: list[Repair] = []
        """What the reply added, replaced or withdrew."""
        self.left_out: list[Path] = []
        """Values that the reply could have changed but did not repeat. They are kept."""
        self.unclear: list[Path] = []
        """Values that were left out where the reply may have meant to replace them. Each becomes a
        doubt."""
        self.stuck: list[Path] = []
        """Required values for which the model says that the source has no valid one."""
        self.answered: set[Path] = set()
        """The places for which the reply gave a value or a withdrawal, even an unchanged one."""
        self.restated: dict[Path, Json] = {}
        """The objects that the reply gave in full, each as the reply has it."""
        self.provisional: list[Path] = []
        """Where good values were removed or reordered to cure an error around them. If the error
        remains, the corrector discards this merge."""
        data = self._value(draft.data, reply, root, (), False)
        if data is _NO_VALUE and () in draft.misses:
            self.stuck.append(())
        self.data = draft.data if data is _REMOVED or data is _NO_VALUE else data

    def moved(self, path: Path) -> Path | None:
        """Where a place of the draft is in `data`, as list items may move. None if removed."""
        steps = list(path)
        for depth, step in enumerate(path):
            if (indexes := self._new_indexes.get(path[:depth])) is not None:
                if step not in indexes:
                    return None
                steps[depth] = indexes[int(step)]
        return tuple(steps)

    def _value(
        self, old: Json, new: Json, shape: Shape | None, path: Path, is_editable: bool
    ) -> Json:
        """Merge one value. Returns what is to stand there, or `_REMOVED` or `_NO_VALUE`.

        `is_editable` says that an error named a container around this value.
        """
        draft = self._draft
        is_named = path in draft.named
        is_editable = is_editable or is_named
        if shape is None or not (is_editable or path in draft.enclosing):
            return old
        has_members = intent.has_members(old, shape)
        is_bare = old == {} and not is_editable  # an error named only the keys that it lacks
        if intent.is_withdrawal(new, shape):
            return self._withdrawn(old, path, has_members) if is_editable else old
        if type(new) is Edits or (type(new) is type(old) and (has_members or is_bare)):
            if is_editable and not is_empty(new):
                self.answered.add(path)
            if type(old) is list:
                return self._list(old, new, shape, path, is_editable)
            return self._object(old, new, shape, path, is_editable)
        if not is_editable:
            return old
        if path in draft.doubts and new == old:
            self.answered.add(path)
        null_answers = is_named and not has_members and path not in draft.doubts
        if (is_empty(new) and not null_answers) or (has_members and not shape.takes_kind_of(new)):
            return self._omitted(old, path)
        self.answered.add(path)
        return self._replaced(old, intent.without_withdrawals(new, shape), path)

    def _replaced(self, old: Json, new: Json, path: Path) -> Json:
        if old is ABSENT:
            self.changes.append(Repair("added", path, None, new))
        elif repr(old) != repr(new):
            self.changes.append(Repair("replaced", path, old, new))
        return new

    def _omitted(self, old: Json, path: Path) -> Json:
        if old is not ABSENT and not is_empty(old):
            self.left_out.append(path)
        return old

    def _withdrawn(self, old: Json, path: Path, has_members: bool) -> Json:
        """What `WITHDRAW` means here: `_NO_VALUE` at a wrong value, and `_REMOVED` at any other."""
        draft = self._draft
        if path in draft.named and path not in draft.doubts:
            if has_members and type(old) is list and path and type(path[-1]) is str:
                return self._omitted(old, path)  # the error does not reject each of its items
            self.answered.add(path)
            return _NO_VALUE
        if not draft.named.isdisjoint(ancestors(path)):
            self.provisional.append(path)
        self.answered.add(path)
        return _REMOVED

    def _object(self, old: Json, new: Json, shape: Shape, path: Path, is_editable: bool) -> Json:
        """Merge an object key by key. `new` is `Edits`, or the object as the reply gave it."""
        draft, is_whole, moved = self._draft, type(new) is dict, []
        if is_whole:
            self.restated[path] = new
            moved = intent.moved_keys(old, new, shape, path, draft.named)
            is_editable = (
                is_editable or bool(moved) or intent.changes_arm(old, new, shape, path, draft.named)
            )
        # Where the object may change, the reply says which kind it is.
        arm = shape.arm_for(new) if is_editable and is_whole and type(shape) is Choice else None
        record = arm or shape.closest(old | new if is_editable and is_whole else old)
        if record is None:
            return old
        result, first_change, valueless = old.copy(), len(self.changes), []
        first_left_out = len(self.left_out)
        is_foreign = type(record) is Record and record.keys.isdisjoint(old)
        for key in old | new:
            place, child, before = (*path, key), record.child(key), old.get(key, ABSENT)
            if key in moved and key not in new:
                self._record_withdrawal(result.pop(key), place)
                continue
            if child is None or (is_foreign and key in old):
                # A stray is left for `homes` to settle.
                if is_editable and is_whole and place not in draft.stray_paths:
                    self._unknown_key(result, new, record, place)
                continue
            if key not in new:
                if is_editable and is_whole:
                    self._omitted(before, place)
                # A null that was refused, and is now left out, meant the default all along.
                if before is not None or child.takes_null or not is_whole:
                    continue
            after = self._value(before, new.get(key), child, place, is_editable)
            field = record.by_key.get(key) if type(record) is Record else None
            if after is _REMOVED or after is _NO_VALUE:
                is_required = field is not None and field.required
                # What one arm of a union requires, another may do without.
                may_go = after is _REMOVED and (not is_required or type(shape) is Choice)
                may_go |= type(record) is Map and place in draft.misses
                if may_go or (field and not is_required):
                    after = ABSENT
                elif child.takes_null:
                    after = None
                else:
                    valueless += [key] * (after is _NO_VALUE)
                    continue
                self._record_withdrawal(before, place)
            elif after is None and field and not field.required and not child.takes_null:
                after = ABSENT
            if after is ABSENT:
                result.pop(key, None)
            else:
                result[key] = after
        if valueless and path and all(is_empty(result[key]) for key in result.keys() - valueless):
            del self.changes[first_change:]
            return _NO_VALUE  # nothing in it had passed, so the object itself has no valid value
        self.stuck += [(*path, key) for key in valueless]
        if is_editable and is_whole and len(self.changes) > first_change:
            # If this may now be another object, the old one's other values may not belong in it.
            is_swapped = path and type(path[-1]) is int and path[:-1] in draft.named
            may_be_another = moved or is_swapped or intent.may_be_another(old, new)
            self.unclear += [
                place
                for place in self.left_out[first_left_out:]
                if may_be_another or is_empty(new.get(place[len(path)], True))
            ]
        return result

    def _unknown_key(self, result: Json, new: Json, record: Shape, place: Path) -> None:
        """Keep or drop a key that the type does not have, as the reply does.

        It is never dropped if a validator sees the object first, since that may read it.
        """
        key = place[-1]
        if key in new:
            result[key] = new[key]
        elif not record.rewritten:
            self._record_withdrawal(result.pop(key), place)

    def _record_withdrawal(self, before: Json, place: Path) -> None:
        if before is not ABSENT:
            self.changes.append(Repair("withdrawn", place, before, None))

    def _list(self, old: Json, new: Json, shape: Shape, path: Path, is_editable: bool) -> Json:
        """Merge each item with its partner in the reply, and then deal with those that have none.

        Items are held by their indexes in the draft until the end, which is how `moved` is known.
        """
        array = shape.narrow(old)
        if array is None:
            return old
        is_tuple = type(array) is Array and array.fixed
        if is_tuple and type(new) is list and len(new) != len(old):
            is_whole = type(array) is Array and len(new) == len(array.positions)
            return self._replaced(old, new, path) if is_editable and is_whole else old
        pairs, given = self._paired(old, new, path, is_editable, is_tuple)
        first_change, items = len(self.changes), {}
        for at, before in enumerate(old):
            after = before
            if at in given:
                after = self._item(before, given[at], array, (*path, at), is_editable, is_tuple)
            if after is not _REMOVED:
                items[at] = after
        if type(new) is list:
            missing = [at for at in range(len(old)) if at not in pairs]
            paired = set(pairs.values())
            extra = [
                at for at in range(len(new)) if at not in paired and new[at] != intent.WITHDRAW
            ]
            if is_editable:
                items = self._reshaped(items, old, new, array, path, missing, extra)
                # Where the correction lies elsewhere, a new order is mere carelessness.
                is_mended = len(self.changes) > first_change
                is_meant = is_mended or self._literally or path in self._draft.named
                if is_meant and items.keys().isdisjoint(missing):
                    pairs |= {len(old) + n: at for n, at in enumerate(extra)}
                    items = self._reordered(items, pairs, path)
            elif len(missing) == 1 and intent.are_pieces_of(
                old[missing[0]], [new[n] for n in extra]
            ):
                items = self._split(items, missing[0], [new[n] for n in extra], path)
            elif self._drop_invalid and self._literally and not extra:
                self._drop_omitted(items, missing, path)
        self._new_indexes[path] = {at: now for now, at in enumerate(items)}
        return [*items.values()]

    def _paired(
        self, old: Json, new: Json, path: Path, is_editable: bool, by_position: bool
    ) -> tuple[dict[int, int], dict[int, Json]]:
        """Match the items of a list: two mappings from the draft's indexes.

        The first gives the partner's index in the reply. The second gives the partner itself, but
        only where the match is so certain that values may be taken from it.
        """
        draft = self._draft
        if type(new) is Edits:
            return {}, {int(at): value for at, value in new.items()}
        if by_position:
            passed = fingerprint(old, path, draft.named).values.items()
            is_in_order = is_editable or passed <= fingerprint(new).values.items()
            return {at: at for at in range(len(old))}, dict(enumerate(new)) if is_in_order else {}
        places = [(*path, at) for at in range(len(old))]
        known = [
            fingerprint(item, place, draft.named, is_editable or place in draft.named)
            for item, place in zip(old, places, strict=True)
        ]
        changeable = {at for at, each in enumerate(known) if each.is_editable}
        changeable |= {at for at, place in enumerate(places) if place in draft.enclosing}
        pairs = pair_items(old, new, known, changeable, guess=draft.state == "whole")
        return pairs, {at: new[pairs[at]] for at in sure_pairs(pairs, old, new, known)}

    def _item(
        self, old: Json, new: Json, array: Shape, place: Path, is_editable: bool, is_tuple: bool
    ) -> Json:
        """Merge one item. Returns `_REMOVED` if it is to leave the list."""
        shape = array.child(place[-1])
        first_change, first_stuck = len(self.changes), len(self.stuck)
        item = self._value(old, new, shape, place, is_editable)
        if item is _NO_VALUE or (item is _REMOVED and is_tuple):
            if shape and shape.takes_null:
                self._record_withdrawal(old, place)
                return None  # in its place, so that later cells stay in their columns
            if item is _NO_VALUE:
                self.stuck.append(place)
            item = old
        is_stuck = len(self.stuck) > first_stuck
        may_drop = is_stuck and self._drop_invalid
        if place in self._invented:
            may_drop = is_stuck or next(leaves(item), None) is None
        if may_drop and not is_tuple and droppable_item(place) == place:
            del self.stuck[first_stuck:], self.changes[first_change:]
            item = _REMOVED
        if item is _REMOVED:
            self._record_withdrawal(old, place)
        return item

    def _reshaped(
        self,
        items: dict[int, Json],
        old: Json,
        new: Json,
        array: Shape,
        path: Path,
        missing: list[int],
        extra: list[int],
    ) -> dict[int, Json]:
        """The items of an editable list, with those that the reply adds and without those it drops.

        `missing` are the draft's indexes with no partner, and `extra` are the reply's. An added
        item is given an index past the draft's end.
        """
        most = array.inner.get("max_length", len(old))
        # A shorter list counts as a withdrawal if it has the length that the error asked for,
        # or lacks only repeats.
        if len(old) > most:
            is_explicit = len(new) == most
        else:
            is_explicit = self._literally and [*dict.fromkeys(map(repr, old))] == [*map(repr, new)]
        for at in missing:
            if is_explicit and self._draft.state == "whole":
                self._record_withdrawal(items.pop(at), (*path, at))
                self.provisional.append((*path, at))
            else:
                self.left_out.append((*path, at))
        missing = [at for at in missing if at in items]
        added = {
            len(old) + n: self._replaced(
                ABSENT, intent.without_withdrawals(new[at], array.child(at)), (*path, len(old) + n)
            )
            for n, at in enumerate(extra)
        }
        if missing and added:
            # The reply both lacks items and adds some, so it may mean to replace them. In a list of
            # plain values every item is then asked about: the model may answer by the indexes of
            # its own list, and an item that was not asked for would be left in another's place.
            is_plain = not any(type(item) in (dict, list) for item in items.values())
            self.unclear += [(*path, at) for at in (*(items if is_plain else missing), *added)]
        return items | added

    def _split(
        self, items: dict[int, Json], wrong: int, pieces: list[Json], path: Path
    ) -> dict[int, Json]:
        """Replace one wrong item, such as "red, green", by the pieces that the reply gives."""
        if (*path, wrong) not in self._draft.named:
            return items
        self._replaced(items[wrong], pieces, (*path, wrong))
        before = {at: item for at, item in items.items() if at < wrong}
        after = {at: item for at, item in items.items() if at > wrong}
        return before | dict(enumerate(pieces, max(items) + 1)) | after

    def _reordered(
        self, items: dict[int, Json], pairs: dict[int, int], path: Path
    ) -> dict[int, Json]:
        """The items in the order that the reply has them."""
        ordered = dict(sorted(items.items(), key=lambda item: pairs[item[0]]))
        if [*ordered.values()] != [*items.values()]:
            self._replaced([*items.values()], [*ordered.values()], path)
            self.provisional.append(path)
            return ordered
        return items

    def _drop_omitted(self, items: dict[int, Json], missing: list[int], path: Path) -> None:
        """With `drop_invalid`, a model that leaves out a wrong item is taken to give it up."""
        wrong = {droppable_item(p.path) for p in self._draft.problems if is_within(p.path, path)}
        for at in missing:
            if (*path, at) in wrong:
                self._record_withdrawal(items.pop(at), (*path, at))
