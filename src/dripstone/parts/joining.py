"""Identity is position: two parts saw the same record if they put it in the same place."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from dripstone.attempts import Path
from dripstone.corrections.edits import value_in, with_value
from dripstone.evidence.texts import overlap
from dripstone.output.shapes import Shape
from dripstone.parsing.values import is_empty, spelling
from dripstone.parts.pieces import Members, Piece, in_order, put_together, taken_apart
from dripstone.sources.span import Span
from dripstone.sources.stretches import Stretch


class Seam:
    """Joins one list across parts. It holds back the items that a later part may see too."""

    def __init__(self, item: Shape | None) -> None:
        self._item, self._reach = item, 0
        self.pending: list[Piece] = []

    def add(self, items: list[Piece], part: Stretch, settled: int | None) -> list[Piece]:
        """The items that are now final. No later part begins before `settled`, if there is one."""
        per_character = len(items) / max(part.size, 1)
        if self.pending and self._reach > part.start:
            _pass_on_headings(self.pending, items, part)
            if _is_the_start_of_one(self.pending[-1], items, part._replace(end=self._reach)):
                self.pending.pop()
            items = _without_repeats(
                self.pending, items, (self._reach - part.start) * per_character
            )
        items, count = joined(self.pending, items, part, self._item), len(items) + len(self.pending)
        self._reach = 0 if settled is None else max(self._reach, part.end)
        if settled is not None:
            # The last always waits, since it may be the first half of a long record.
            unplaced_from = len(items) - 2 * (part.end - settled) * per_character - 1
            is_open = (
                item.end > settled
                or at >= (len(items) - 1 if item.has_own_place else unplaced_from)
                for at, item in enumerate(items)
            )
            count = next((at for at, held in enumerate(is_open) if held), count)
        done, self.pending = items[:count], items[count:]
        return done


def _pass_on_headings(left: list[Piece], right: list[Piece], part: Stretch) -> None:
    """A part is shown the lines before it that look like headings. If the true one does not, its
    rows get an older one. That shows where the earlier part has a later one for the same rows."""
    if not any(span.end <= part.start for each in right[:2] for span in each.spans.values()):
        return
    votes: dict[tuple[Path, Span], list[Piece]] = defaultdict(list)
    for _, at, other in _matches(left, right, part):
        for path, span in right[other].spans.items():
            is_shown_as_heading = span.source is part.source and span.end <= part.start
            is_a_field = path and int not in map(type, path)
            if is_shown_as_heading and is_a_field and path in left[at].spans:
                votes[path, span].append(left[at])
    for (path, stale), voters in votes.items():
        heading, *others = {voter.spans[path] for voter in voters}
        if len(voters) > 1 and not others and stale.end <= heading.start < part.start:
            value = value_in(voters[0].data, path)
            for item in (each for each in right if each.spans.get(path) == stale):
                item.data = with_value(item.data, path, value)
                item.spans = item.spans | {path: heading}


def _is_the_start_of_one(last: Piece, right: list[Piece], shared: Stretch) -> bool:
    """A record that is cut after its first value may be placed on an earlier mention of that. The
    later part has no record there, and its next one begins with that value before the cut."""
    if len(last.spans) != 1:
        return False
    ((path, span),) = last.spans.items()
    following = next((each for each in right if each.end > span.start), None)
    theirs = following.spans.get(path) if following and len(following.spans) > 1 else None
    return bool(
        following
        and theirs
        and shared.start <= span.start < theirs.start < shared.end <= following.end
        and value_in(following.data, path) == value_in(last.data, path)
    )


def _without_repeats(left: list[Piece], right: list[Piece], expected: float) -> list[Piece]:
    """Items with no place of their own can be known only by value: the last few of one part are the
    first few of the next. Where several counts fit, the size of the overlap says which it is."""
    tail, head = ([each for each in side if not each.has_own_place] for side in (left, right))
    fitting = (
        count
        for count in range(1, min(len(tail), len(head)) + 1)
        if all(a.data == b.data for a, b in zip(tail[-count:], head, strict=False))
    )
    repeats = {*head[: min(fitting, key=lambda count: abs(count - expected), default=0)]}
    return [each for each in right if each not in repeats]


def joined(
    left: list[Piece],
    right: list[Piece],
    part: Stretch,
    item: Shape | None,
    keeps_left: bool = False,
) -> list[Piece]:
    """Both lists in order, with each record once. `right` is what `part` gave."""
    if not left:
        return right
    rest, items = dict(enumerate(right)), dict(enumerate(left))
    unmatched = set(items)
    for _, at, other in sorted(_matches(left, right, part)):
        if at in unmatched and other in rest:
            unmatched.remove(at)
            seen = rest.pop(other)
            items[at] = left[at] if keeps_left else _merged(left[at], seen, part, item)
    return sorted([*items.values(), *rest.values()], key=lambda each: each.start)


def _matches(
    left: list[Piece], right: list[Piece], part: Stretch
) -> Iterator[tuple[int, int, int]]:
    """Pairs that may be one record, each after a rank that is lower for a better match."""
    holders = defaultdict(list)
    for at, piece in enumerate(left):
        for place in _places(piece, part) if piece.has_own_place else ():
            holders[place].append(at)
    reach = max(piece.end for piece in left)
    for other, piece in enumerate(right):
        if piece.has_own_place and any(span.start <= reach for span in piece.spans.values()):
            places = _places(piece, part)
            for at in {at for place in places for at in holders.get(place, ())}:
                shared = len(places & _places(left[at], part))
                neighbours = (*right[max(other - 1, 0) : other], *right[other + 1 : other + 2])
                if not (
                    _are_different(left[at], piece, shared, part.start)
                    or _has_its_own_start(piece, left[at], neighbours, part)
                ):
                    yield -shared, at, other
    # The start of a long record may have been shown to the later part as a heading.
    if right and left[-1].has_own_place and right[0].has_own_place:
        shared = len(_places(left[-1]) & _places(right[0]))
        if shared and not _are_different(left[-1], right[0], 0, -1):
            yield 0, len(left) - 1, 0


def _places(piece: Piece, part: Stretch | None = None) -> set[tuple[Path, int]]:
    """Each field with where its value starts and ends: a cut may shorten a text at either end."""
    return {
        (tuple(step for step in path if type(step) is str), edge)
        for path, span in piece.spans.items()
        for edge in (span.start, -span.end)
        if part is None or part.holds(span)
    }


def _are_different(left: Piece, right: Piece, shared: int, start: int) -> bool:
    """Whether what they share is only a heading. A value of `left` from before `start` proves
    nothing, since the later part could not see it, and may have made one up."""
    apart = [
        (value_in(left.data, path), value_in(right.data, path))
        for path, span in left.spans.items()
        if int not in map(type, path) and span.end > start
        if (other := right.spans.get(path)) and not _overlap(span, other)
    ]
    return 2 * len(apart) > shared or any(spelling(a) != spelling(b) for a, b in apart)


def _has_its_own_start(right: Piece, left: Piece, others: Sequence[Piece], part: Stretch) -> bool:
    """Whether a field that `left` has from before the part lies, for `right`, past all of `left`,
    and belongs to no other record. Then it is the next record, with one value placed too early."""
    theirs = {span for each in others for span in each.spans.values()}
    return any(
        span.end <= part.start and own.start >= left.end and own not in theirs
        for path, span in left.spans.items()
        if int not in map(type, path) and (own := right.spans.get(path))
    )


def _overlap(one: Span, other: Span) -> bool:
    return overlap((one.start, one.end), (other.start, other.end))


def _merged(left: Piece, right: Piece, part: Stretch, shape: Shape | None) -> Piece:
    """One record, from two views of it. If either saw all of it, that one is taken as it is."""
    ours, theirs = _places(left), _places(right)
    if theirs <= ours and (left.is_placed or theirs != ours):
        return left
    if ours <= theirs:
        return right
    first, second = taken_apart(left, shape), taken_apart(right, shape)
    middle = abs(min(ours & theirs)[1])

    def merit(value: Piece) -> tuple[bool, bool, int]:
        """A value that is placed, near the record, and not cut short."""
        reach = [max(abs(s.start - middle) - 2 * len(s.text), 0) for s in value.spans.values()]
        return bool(reach), not is_empty(value.data), -min(reach, default=0) + len(str(value.data))

    members = Members(second.plain | first.plain, {})
    for path in first.plain.keys() & second.plain.keys():
        members.plain[path] = max(first.plain[path], second.plain[path], key=merit)
    whole = Stretch.of(part.source)
    for path in first.lists | second.lists:
        inner = [in_order(each.lists.get(path, []), whole) for each in (first, second)]
        members.lists[path] = joined(inner[0], inner[1], part, None)
    piece = put_together(members)
    piece.start, piece.end, piece.has_own_place = left.start, max(left.end, right.end), True
    return piece
