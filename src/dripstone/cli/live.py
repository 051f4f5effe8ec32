"""Shows one document's answer on the terminal while it forms, and clears it at the end."""

import json
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.highlighter import JSONHighlighter
from rich.live import Live
from rich.table import Table
from rich.text import Text

from dripstone.batch.bar import page_reached
from dripstone.cli.columns import as_fields
from dripstone.cli.exits import printable
from dripstone.events import Delta, Item, Reset
from dripstone.output.redact import Redactor
from dripstone.output.serialise import as_json_data
from dripstone.streams.stream import Stream

_STATUSES = {"validation": "Correcting the answer", "connection": "Reconnecting"}
_MOST_ITEMS = 200  # of one list in a preview. Each takes a line, so more would not fit a screen.


class View:
    """The answer so far, as Rich draws it. That is on a timer, so most previews are never read."""

    def __init__(self, console: Console, stream: Stream[Any, Any]) -> None:
        assert stream._output_type is not None  # the command always has a schema
        self._console, self._output_type, self._run = console, stream._output_type, stream._producer
        self.status = "Reading the answer"
        self.preview: Any = None
        self.items: list[Any] = []

    @property
    def pages(self) -> tuple[float, int] | None:
        """How many pages are done, and how many there are. None unless the source is split."""
        return getattr(self._run, "pages", None)

    def __rich__(self) -> RenderableType:
        room, preview = max(self._console.height - 6, 1), self.preview
        body: RenderableType = Text()
        if self.items:
            body = _table([as_json_data(item, self._output_type) for item in self.items[-room:]])
        elif preview is not None:
            shown = Redactor(self._output_type).value(_ending(preview.value))
            lines = (
                [] if shown is None else json.dumps(shown, indent=2, ensure_ascii=False).split("\n")
            )
            body = JSONHighlighter()(printable("\n".join(lines[-room:])))
        reached = f", {page_reached(*pages)}" if (pages := self.pages) else ""
        return Group(body, Text(f"{self.status}{reached}…", style="dim"))


def watch(stream: Stream[Any, Any], console: Console, is_split: bool = False) -> None:
    view = View(console, stream)
    live = Live(view, console=console, transient=True, refresh_per_second=12, redirect_stdout=False)
    try:
        for event in stream:
            match event:
                case Delta(value=Item(value=value)):
                    view.items.append(value)
                case Delta(value=preview):
                    view.preview = preview
                case Reset(reason=reason):
                    view.preview, view.items = None, []
                    view.status = _STATUSES.get(reason.kind, view.status)
            # Drawing waits for the first output, since a model's download may be drawing its own
            # bar. A split source starts at once, as its first part is slow to come.
            if isinstance(event, Delta) or is_split or view.pages:
                live.start(refresh=True)
    finally:
        live.stop()


def _ending(value: Any) -> Any:
    """A preview with only the end of each long list, so that drawing does not slow as it grows."""
    if isinstance(value, dict):
        return {key: _ending(each) for key, each in value.items()}
    return [*map(_ending, value[-_MOST_ITEMS:])] if isinstance(value, list) else value


def _table(items: list[Any]) -> Table:
    rows = [*map(as_fields, items)]
    columns = dict.fromkeys(key for row in rows for key in row)
    table = Table()
    for column in columns:
        table.add_column(_text(column), no_wrap=True, max_width=40)
    for row in rows:
        table.add_row(*(_text(row.get(column)) for column in columns))
    return table


def _text(value: Any) -> Text:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return Text(printable(text).replace("\n", " "))
