"""What the consumer of a split run sees, which is what it would see of one attempt."""

from typing import Self

from dripstone.attempts import Path
from dripstone.events import Delta, Item, Started
from dripstone.model import RunContext
from dripstone.output.serialise import as_json_text
from dripstone.parsing.expected import Expected
from dripstone.parsing.parser import ParserContext
from dripstone.parsing.values import Json
from dripstone.parts.pieces import Piece
from dripstone.readers.judge import Rules
from dripstone.readers.objects import ObjectReader
from dripstone.readers.reader import ReaderSetup
from dripstone.run.options import RunOptions
from dripstone.run.prepared import PreparedAgent
from dripstone.streams.channel import Channel


class ItemShow:
    def __init__(self, channel: Channel, attempt: int) -> None:
        self._channel, self._attempt, self._count = channel, attempt, 0

    @classmethod
    async def start(cls, channel: Channel, attempt: int) -> Self:
        await channel.put(Started(attempt))
        return cls(channel, attempt)

    async def add(self, items: list[Piece]) -> None:
        first, self._count = self._count, self._count + len(items)
        for index, item in enumerate(items if self._channel.wanted else (), first):
            assert item.accepted is not None
            await self._channel.put(Delta(self._attempt, Item(index, *item.accepted)))


class ObjectShow:
    """A preview grows only at its end. So the first list to have items is shown as it grows, and
    the other values follow once every part has had its say on them."""

    def __init__(self, reader: ObjectReader, channel: Channel) -> None:
        self._reader, self._channel = reader, channel
        self._path: Path | None = None
        self._shown: list[Json] = []

    @classmethod
    async def start(
        cls, channel: Channel, attempt: int, prepared: PreparedAgent, options: RunOptions
    ) -> Self:
        output, limits = prepared.output, prepared.settings.limits
        assert output is not None
        await channel.put(Started(attempt))
        setup = ReaderSetup(
            channel, ParserContext(limits), Rules(output, (), None), options.min_interval
        )
        reader = ObjectReader(setup, output)
        await reader.begin(
            RunContext(None, attempt, limits), Expected(any_object=True, array=True), None
        )
        return cls(reader, channel)

    async def add(self, lists: dict[Path, list[Piece]]) -> None:
        if self._path is None:
            self._path = next((p for p, items in lists.items() if items and len(p) < 2), None)
        for item in (
            lists.get(self._path, ()) if self._path is not None and self._channel.wanted else ()
        ):
            assert self._path is not None
            opening = "".join(f"{{{as_json_text(key)}: " for key in self._path) + "["
            await self._feed((", " if self._shown else opening) + as_json_text(item.data))
            self._shown.append(item.data)

    async def close(self, data: Json) -> None:
        """With the accepted answer. If a correction has changed what was shown, that is reset."""
        path = self._path or ()
        if not self._channel.wanted:
            return
        if (
            self._shown
            and (data.get(path[0]) if path and type(data) is dict else data) == self._shown
        ):
            others = {key: each for key, each in data.items() if key != path[0]} if path else None
            rest = as_json_text(others)[1:] if others else "}" * len(path)
            await self._feed(f"]{', ' * bool(others)}{rest}")
        else:
            await self._reader.show(data)
        self._reader.pause()

    async def _feed(self, text: str) -> None:
        await self._reader.feed((text,), text)
