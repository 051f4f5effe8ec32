"""Makes one object of several views of it: of a source's parts, or of the mentions of one thing."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable

from dripstone.attempts import Path, clip, dotted
from dripstone.corrections.sites import site_at
from dripstone.errors import InvalidOutputError
from dripstone.evidence.claims import kind_of, words_of
from dripstone.evidence.texts import identity_of
from dripstone.parsing.values import Json, is_empty, spelling
from dripstone.parts.asking import Asker
from dripstone.parts.cutting import around
from dripstone.parts.pieces import Members, Piece, put_together, taken_apart
from dripstone.parts.reading import Reader
from dripstone.sources.stretches import Stretch, united

_MOST_SHOWN = 12  # values of one field: the first, the last and the most often given
_MARGIN = 80


def meaning(value: Json) -> str:
    """Equal for two spellings of one value."""
    is_words = type(value) is str and any(map(str.isalpha, value))
    return identity_of(value) if is_words else spelling(value)


class Views:
    def __init__(self, asker: Asker, reader: Reader) -> None:
        self._asker, self._reader = asker, reader
        self.lists: dict[Path, list[Piece]] = {}
        self._values: dict[Path, dict[str, list[Piece]]] = defaultdict(dict)
        self._blanks: dict[Path, Piece] = {}
        self._origins: dict[Piece, Stretch] = {}
        self._has_repeats: set[Path] = set()
        self._names_things_once: set[Path] = set()

    def add(self, members: Members, where: Stretch, as_given: Members | None = None) -> None:
        """`as_given` is the same before its lists were joined to those of other parts."""
        for path, items in members.lists.items():
            self.lists.setdefault(path, []).extend(items)
        for path, items in (as_given or members).lists.items():
            if names := [item for item in items if type(item.data) is str]:
                self._note_how_it_lists(path, names, where)
        for path, value in members.plain.items():
            if is_empty(value.data):
                self._blanks.setdefault(path, value)
            else:
                self._values[path].setdefault(meaning(value.data), []).append(value)
                self._origins[value] = where

    def _note_how_it_lists(self, path: Path, names: list[Piece], where: Stretch) -> None:
        """A model gives a contract's parties or a text's topics once, however often they occur."""
        if len({meaning(each.data) for each in names}) < len(names):
            self._has_repeats.add(path)
        elif path not in self._names_things_once:
            text, spans = where.text, (each.spans.get(()) for each in names)
            if any(span is None or text.count(span.text) > 1 for span in spans):
                self._names_things_once.add(path)

    async def as_one(self) -> Piece:
        """Values that agree are taken, and all conflicts are settled by one call."""
        plain = {path: _best(next(iter(each.values()))) for path, each in self._values.items()}
        distinct = self._names_things_once - self._has_repeats
        lists = {
            p: each_name_once(items) if p in distinct else items for p, items in self.lists.items()
        }
        first = put_together(Members(plain, lists)).data
        conflicts = {}
        for path in plain:
            rivals = self._rivals(path, first)
            plain[path] = rivals[0]
            if len(rivals) > 1:
                conflicts[path] = rivals
        if conflicts:
            plain |= await self._settled(conflicts, first)
        whole = put_together(Members(self._blanks | plain, lists))
        for path in self._blanks.keys() - plain.keys():
            # A part may give null for any field. Where the type has no null, that is no value.
            site = site_at(path, whole.data, self._asker.shape)
            if site and site.before is None and path and not site.shape.takes_null:
                del site.parent[path[-1]]
        return whole

    def _rivals(self, path: Path, data: Json) -> list[Piece]:
        groups = [*self._values[path].values()]
        site = site_at(path, data, self._asker.shape)
        if site is None:  # a key that the type does not know, which validation sees to
            return [_best(groups[0])]
        # A part that lacks a value may make one up. That is no rival to one that has a place.
        placed = [group for group in groups if _best(group).spans]
        if placed:
            groups = [g for g in groups if g in placed or not kind_of(g[0].data, site.shape)]
        if len(groups) > _MOST_SHOWN:
            third = _MOST_SHOWN // 3
            middle = sorted(groups[third:-third], key=len, reverse=True)[:third]
            groups = [*groups[:third], *middle, *groups[-third:]]
        return [*map(_best, groups)]

    async def _settled(self, conflicts: dict[Path, list[Piece]], data: Json) -> dict[Path, Piece]:
        passages = united(
            passage
            for path, rivals in conflicts.items()
            for each in rivals
            for passage in self._passages_of(each, path, len(rivals) * len(conflicts))
        )
        listed = "\n".join(
            f"- {dotted(path) or 'the answer'}: {_listed(rivals)}"
            for path, rivals in conflicts.items()
        )
        note = (
            f"The parts of a long document disagree:\n{listed}\nFrom these passages, give one "
            "answer with just those values, as they are true of the whole."
        )
        members = (await self._reader.read_once(passages, note)).members
        if self._asker.options.many:
            items = members.lists.get((), [])
            members = taken_apart(items[0], self._asker.shape) if len(items) == 1 else Members()
        settled = {}
        for path, rivals in conflicts.items():
            chosen, site = members.plain.get(path), site_at(path, data, self._asker.shape)
            if chosen is None or (is_empty(chosen.data) and not (site and site.shape.takes_null)):
                raise InvalidOutputError(
                    f"The document gives {_listed(rivals)} for {dotted(path) or 'the answer'}, and "
                    "the model has not chosen.",
                    "say in the field's description which is meant",
                    "make it a list",
                )
            same = (each for each in rivals if meaning(each.data) == meaning(chosen.data))
            settled[path] = next(same, chosen)
        return settled

    def _passages_of(self, value: Piece, path: Path, count: int) -> list[Stretch]:
        """For a choice or a boolean, which has no place: where its part speaks of the field, or
        else as much of that part as leaves room for `count` of them."""
        if spans := value.spans.values():
            return [around(Stretch.of_span(span), _MARGIN) for span in spans]
        part = self._origins[value]
        words = [word for word in words_of(dotted(path)) if len(word) > 3]
        found = re.finditer("|".join(words) or "(?!)", part.text, re.IGNORECASE)
        mentions = [
            part._replace(start=part.start + f.start(), end=part.start + f.end()) for f in found
        ]
        if mentions:
            return [around(each, _MARGIN) for each in (*mentions[:2], *mentions[-2:])]
        half = min(self._reader.size // (2 * count), part.size)
        return [part._replace(end=part.start + half), part._replace(start=part.end - half)]


def _best(equals: list[Piece]) -> Piece:
    return next((each for each in equals if each.spans), equals[0])


def _listed(rivals: Iterable[Piece]) -> str:
    return " or ".join(clip(json.dumps(each.data, ensure_ascii=False), 600) for each in rivals)


def each_name_once(items: list[Piece]) -> list[Piece]:
    firsts = {meaning(each.data): each for each in reversed(items) if type(each.data) is str}
    return [i for i in items if type(i.data) is not str or firsts[meaning(i.data)] is i]
