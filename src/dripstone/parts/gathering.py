"""Turns the drafts of a source's parts into its items, each once and in order."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from dripstone.attempts import Path
from dripstone.output.shapes import Shape
from dripstone.parts.asking import Asker, stop
from dripstone.parts.joining import Seam, joined
from dripstone.parts.pieces import Members, Piece
from dripstone.parts.reading import Draft, Reader
from dripstone.parts.skipped import skipped_in
from dripstone.sources.stretches import Stretch

PASSED_OVER = "These lines of a longer document may have been passed over."


@dataclass(slots=True)
class Block:
    """The items of a region that no later part can change, and its part's plain values."""

    region: Stretch
    members: Members
    corrections: list[tuple[int, list[int]]] = field(default_factory=list)
    """For each call that corrected items: its index among the attempts, and where those are."""


Finish: TypeAlias = Callable[[Block], Awaitable[Block]]


async def blocks_of(
    drafts: AsyncGenerator[Draft, None], reader: Reader, asker: Asker, finish: Finish | None
) -> AsyncGenerator[Block, None]:
    """In order. The questions about several blocks, and `finish`, run concurrently."""
    seams: dict[Path, Seam] = {}
    earlier: dict[Path, list[Piece]] = {}
    ready: asyncio.Queue[asyncio.Future[Block] | None] = asyncio.Queue(2 * asker.gate.width)
    tasks: deque[asyncio.Future[Block]] = deque()

    async def complete(block: Block, around: dict[Path, list[Piece]] | None) -> Block:
        for path, items in block.members.lists.items():
            if around is not None and not asker.failures:
                known = [*around[path], *items]
                found = await passed_over(reader, block.region, path, known, with_tail=True)
                items[:] = sorted([*items, *found], key=lambda item: item.start)
        return await finish(block) if finish else block

    async def gather() -> None:
        start = 0
        async for draft in drafts:
            part, members, around = draft.part, Members(draft.members.plain), {}
            for path in [*{**seams, **draft.members.lists}]:
                seam = seams.setdefault(path, Seam(item_shape(asker, path)))
                done = seam.add(draft.members.lists.get(path, []), part, draft.settled)
                around[path] = [*earlier.get(path, ())[-_NEIGHBOURS:], *seam.pending]
                members.lists[path], earlier[path] = (
                    done,
                    [*earlier.get(path, ())[-_NEIGHBOURS:], *done],
                )
            # What is held back, and what lies after it, belongs to the next block.
            held = (seam.pending[0].start for seam in seams.values() if seam.pending)
            end = (
                part.end
                if draft.settled is None
                else max(min(draft.settled, part.end, *held), start)
            )
            region, start = part._replace(start=start, end=end), 0 if draft.settled is None else end
            if draft.settled is None:
                earlier.clear()
            completing = complete(Block(region, members), None if draft.is_complete else around)
            tasks.append(asyncio.ensure_future(completing))
            await ready.put(tasks[-1])

    async def gather_and_close() -> None:
        try:
            await gather()
        except Exception as error:  # it is raised in its turn, after the blocks before it
            tasks.append(asyncio.get_running_loop().create_future())
            tasks[-1].set_exception(error)
            await ready.put(tasks[-1])
        await ready.put(None)

    gatherer = asyncio.create_task(gather_and_close())
    try:
        while task := await ready.get():
            block = await task
            tasks.popleft()
            yield block
    finally:
        await stop([gatherer, *tasks])
        await drafts.aclose()


_LOOK_BACK = 2000  # characters
_NEIGHBOURS = 20  # items before a block, whose lines may reach into it


async def passed_over(
    reader: Reader,
    region: Stretch,
    path: Path,
    known: list[Piece],
    with_tail: bool,
) -> list[Piece]:
    """The items that one question about the region's unclaimed rows adds to those `known`."""
    # The items before the region show what its rows look like, even if it has none of its own.
    earliest = min((item.start for item in known if item.spans), default=region.start)
    wider = region._replace(start=max(min(earliest, region.start), region.start - _LOOK_BACK))
    rows = skipped_in(wider, [item.spans.values() for item in known], with_tail, region.start)
    if not rows:
        return []
    items = known
    for draft in await reader.read(rows, PASSED_OVER):
        # An item with no place cannot be told from one that is known.
        found = [item for item in draft.members.lists.get(path, ()) if item.spans]
        items = joined(items, found, draft.part, None, keeps_left=True)
    was_known = set(known)
    return [item for item in items if item not in was_known]


def item_shape(asker: Asker, path: Path) -> Shape | None:
    """Of the list at this path, if that can be told without the data."""
    shape: Shape | None = asker.shape
    if asker.options.many:
        return shape
    for step in (*path, 0):
        container = shape and shape.closest([] if step == 0 else {})
        shape = container and container.child(step)
    return shape
