"""JSON data that keeps the places of its values, while it is taken apart and put together."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dripstone.attempts import Path
from dripstone.output.shapes import Array, Shape
from dripstone.parsing.values import Json, is_empty
from dripstone.results import Evidence
from dripstone.sources.span import Span
from dripstone.sources.stretches import Stretch


@dataclass(slots=True, eq=False)
class Piece:
    """A whole answer, an item or a plain value."""

    data: Json
    spans: dict[Path, Span] = field(default_factory=dict)
    """By JSON paths within `data`."""
    is_placed: bool = False
    """Whether every value that needs a place has one."""
    start: int = 0
    """For an item: where it is, which orders it in its list."""
    end: int = 0
    """Where the last of its own values ends."""
    has_own_place: bool = False
    """Whether any of its places is not a heading that other items have too."""
    accepted: tuple[Any, Evidence] | None = None
    """Its output and evidence, once it has passed validation and the checks."""
    refused: Sequence[Span] = ()
    """For an item: where those of its values stand that are another item's."""


@dataclass(slots=True)
class Members:
    """A piece taken apart: its outermost lists, and the plain values outside them."""

    plain: dict[Path, Piece] = field(default_factory=dict)
    lists: dict[Path, list[Piece]] = field(default_factory=dict)


@dataclass(slots=True)
class Draft:
    """What the model found in a part, with places, but not validated."""

    part: Stretch
    members: Members
    settled: int | None = None
    """No later part of the source begins before this. None if there is none."""
    is_complete: bool = False
    """Whether it has been asked already about the rows that it skipped."""


def taken_apart(piece: Piece, shape: Shape | None) -> Members:
    members = Members()

    def visit(data: Json, shape: Shape | None, path: Path) -> None:
        container = shape.closest(data) if shape and type(data) in (dict, list) else None
        if type(data) is dict and data:
            for key, member in data.items():
                visit(member, container and container.child(key), (*path, key))
        elif type(data) is list and not (type(container) is Array and container.fixed):
            members.lists[path] = [Piece(item) for item in data]
        else:
            members.plain[path] = Piece(data)

    visit(piece.data, shape, ())
    for path, span in piece.spans.items():
        for depth in range(len(path) + 1):
            if plain := members.plain.get(path[:depth]):
                plain.spans[path[depth:]] = span
                break
            if items := members.lists.get(path[:depth]):
                items[int(path[depth])].spans[path[depth + 1 :]] = span
                break
    return members


def put_together(members: Members) -> Piece:
    root: dict[str | int, Json] = {}
    spans: dict[Path, Span] = {}
    lists = {path: as_list(items) for path, items in members.lists.items()}
    for path, piece in (*members.plain.items(), *lists.items()):
        *outer, last = ("", *path)
        parent = root
        for step in outer:
            if type(parent.get(step)) is not dict:
                parent[step] = {}
            parent = parent[step]
        # One part may give null for an object or a list, of which another gives the members.
        if not (is_empty(piece.data) and parent.get(last) is not None):
            parent[last] = piece.data
            spans |= {(*path, *inner): span for inner, span in piece.spans.items()}
    return Piece(root.get("", {}), spans)


def as_list(items: Sequence[Piece]) -> Piece:
    spans = {(at, *path): s for at, item in enumerate(items) for path, s in item.spans.items()}
    return Piece([item.data for item in items], spans)


def by_item(spans: Mapping[Path, Span], count: int) -> list[dict[Path, Span]]:
    """A list's spans, for each of its items."""
    items: list[dict[Path, Span]] = [{} for _ in range(count)]
    for path, span in spans.items():
        items[int(path[0])][path[1:]] = span
    return items


def own_spans(items: Iterable[Iterable[Span]]) -> list[list[Span]]:
    """For each item, those that no other has. A heading's value is in many."""
    lists = [[*spans] for spans in items]
    uses = Counter(start for spans in lists for start in {span.start for span in spans})
    return [[span for span in spans if uses[span.start] == 1] for spans in lists]


def in_order(items: list[Piece], part: Stretch) -> list[Piece]:
    """With their `start` and `end` set. An item with no place stays behind the one before it."""
    last = part.start
    for item, own in zip(items, own_spans(i.spans.values() for i in items), strict=True):
        inside = [span for span in own or item.spans.values() if part.holds(span)]
        # The middle one, since a value at either extreme may be a chance match.
        starts = sorted(span.start for span in inside) or [last]
        item.start = last = starts[len(starts) // 2]
        item.end = max((span.end for span in inside), default=last)
        item.has_own_place = bool(own and inside)
    return sorted(items, key=lambda item: item.start)
