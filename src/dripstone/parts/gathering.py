"""Turns the drafts of a source's parts into its items, each once and in order."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass, field

from dripstone.attempts import Path
from dripstone.output.shapes import Shape
from dripstone.parts.asking import Asker, stop
from dripstone.parts.joining import Seam
from dripstone.parts.pieces import Draft, Members, Piece
from dripstone.parts.reading import Reader
from dripstone.parts.recovering import LOOK_BACK, passed_over
from dripstone.sources.stretches import Stretch

_MOST_EMPTY = 3  # parts in a row that gave nothing, whose rows may yet be asked about


@dataclass(slots=True)
class Block:
    """The items of a region that no later part can change, and its part's plain values."""

    region: Stretch
    members: Members
    draft: Draft
    neighbours: dict[Path, list[Piece]] = field(default_factory=dict)
    """For each list to be checked for skipped rows, the items around the region."""
    corrections: list[tuple[int, list[int]]] = field(default_factory=list)
    """For each call that corrected items: its index among the attempts, and where those are."""


type Finish = Callable[[Block], Awaitable[Block]]


class Gatherer:
    """Takes a run's drafts in order, and makes a block of each."""

    def __init__(self, asker: Asker) -> None:
        self._asker = asker
        self._seams: dict[Path, Seam] = {}
        self._earlier: dict[Path, list[Piece]] = {}
        self._start = 0

    def block_of(self, draft: Draft) -> Block:
        part, settled, start = draft.part, draft.settled, self._start
        block = Block(part._replace(start=start), Members(draft.members.plain), draft)
        for path in [*{**self._seams, **draft.members.lists}]:
            seam = self._seams.setdefault(path, Seam(item_shape(self._asker, path)))
            done = seam.add(draft.members.lists.get(path, []), part, settled)
            earlier = [
                each for each in self._earlier.get(path, ()) if each.end >= start - LOOK_BACK
            ]
            block.members.lists[path], self._earlier[path] = done, [*earlier, *done]
            if not draft.is_complete:
                block.neighbours[path] = [*earlier, *seam.pending]
        if settled is None:
            self._start, self._earlier = 0, {}
        elif any(block.members.lists.values()) or part.end - start > _MOST_EMPTY * part.size:
            # What is held back, and what lies after it, belongs to the next block.
            held = (
                i.start for seam in self._seams.values() for i in seam.pending if i.has_own_place
            )
            self._start = max(min(settled, part.end, *held), start)
            block.region = block.region._replace(end=self._start)
        else:  # only the records of a later part can show whether this one had any
            block.neighbours.clear()
        return block


async def blocks_of(
    drafts: AsyncGenerator[Draft], reader: Reader, asker: Asker, finish: Finish | None
) -> AsyncGenerator[Block]:
    """In order. The questions about several blocks, and `finish`, run concurrently."""
    ready: asyncio.Queue[asyncio.Future[Block] | None] = asyncio.Queue(2 * asker.gate.width)
    tasks: deque[asyncio.Future[Block]] = deque()

    async def complete(block: Block) -> Block:
        for path, neighbours in block.neighbours.items() if not asker.failures else ():
            items = block.members.lists[path]
            items += await passed_over(reader, block.region, path, [*neighbours, *items], True)
            items.sort(key=lambda item: item.start)
        return await finish(block) if finish else block

    async def gather() -> None:
        gatherer = Gatherer(asker)
        try:
            async for draft in drafts:
                tasks.append(asyncio.ensure_future(complete(gatherer.block_of(draft))))
                await ready.put(tasks[-1])
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            # It is raised in its turn, after the blocks before it.
            tasks.append(asyncio.get_running_loop().create_future())
            tasks[-1].set_exception(error)
            await ready.put(tasks[-1])
        await ready.put(None)

    gathering = asyncio.create_task(gather())
    try:
        while task := await ready.get():
            block = await task
            tasks.popleft()
            yield block
    finally:
        await stop([gathering, *tasks])
        await drafts.aclose()


def item_shape(asker: Asker, path: Path) -> Shape | None:
    """Of the list at this path, if that can be told without the data."""
    shape: Shape | None = asker.shape
    if asker.options.many:
        return shape
    for step in (*path, 0):
        container = shape and shape.closest([] if step == 0 else {})
        shape = container and container.child(step)
    return shape
