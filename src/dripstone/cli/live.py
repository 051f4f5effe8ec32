"""Shows one document's answer on the terminal while it forms, and clears it at the end."""

import json
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.highlighter import JSONHighlighter
from rich.live import Live
from rich.table import Table
from rich.text import Text

from dripstone.cli.exits import printable
from dripstone.events import Delta, Item, Reset
from dripstone.output.output_type import OutputType
from dripstone.output.redact import Redactor
from dripstone.output.serialise import as_json_data
from dripstone.streams.stream import Stream

_STATUSES = {"validation": "Correcting the answer", "connection": "Reconnecting"}


class View:
    """It is drawn on a timer, so a preview is read only when it is about to be seen."""

    def __init__(self, console: Console, output_type: OutputType) -> None:
        self._console = console
        self._output_type = output_type
        self.status = "Reading the answer"
        self.preview: Any = None
        self.items: list[Any] = []

    def __rich__(self) -> RenderableType:
        room, preview = max(self._console.height - 6, 1), self.preview
        body: RenderableType = Text()
        if self.items:
            body = _table([as_json_data(item, self._output_type) for item in self.items[-room:]])
        elif preview is not None:
            shown = Redactor(self._output_type).value(preview.value)
            lines = (
                [] if shown is None else json.dumps(shown, indent=2, ensure_ascii=False).split("\n")
            )
            body = JSONHighlighter()(printable("\n".join(lines[-room:])))
        return Group(body, Text(f"{self.status}…", style="dim"))


def watch(stream: Stream[Any, Any], console: Console) -> None:
    assert stream._output_type is not None  # the command always has a schema
    view = View(console, stream._output_type)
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
            if isinstance(event, Delta):
                live.start(refresh=True)  # no sooner, as a download may be drawing its own bar
    finally:
        live.stop()


def _table(items: list[Any]) -> Table:
    rows = [item if isinstance(item, dict) else {"value": item} for item in items]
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
