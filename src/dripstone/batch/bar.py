"""A progress bar on the terminal. It draws nothing when stderr is piped."""

import time

from rich import progress
from rich.console import Console

from dripstone.batch.outcomes import Progress
from dripstone.prices import dollars


def page_reached(done: float, total: int) -> str:
    """A text with no pages of its own counts as one, so it gets a percentage."""
    return f"{int(done * 100)}%" if total == 1 else f"page {min(int(done) + 1, total)} of {total}"


class Bar:
    def __init__(self, total: int | None, console: Console | None = None) -> None:
        console = console or Console(stderr=True)
        self._bar = progress.Progress(
            progress.BarColumn(bar_width=24),
            progress.MofNCompleteColumn(),
            progress.TextColumn("{task.description}"),
            progress.TimeRemainingColumn(),
            console=console,
            disable=not console.is_terminal,
            redirect_stdout=False,
            transient=True,
        )
        self._task = self._bar.add_task("", total=total)
        self._began = time.monotonic()
        self._bar.start()

    def __call__(self, now: Progress) -> None:
        if not self._bar.disable:
            rate = (now.done - now.from_journal) / max(time.monotonic() - self._began, 0.001)
            cost = f"{dollars(amount)}, " if (amount := now.usage.cost) else ""
            status = f"{rate:.1f}/s, {now.usage.total:,} tokens, {cost}{now.failed} failed"
            status = f"{page_reached(*now.pages)}, {status}" if now.pages[1] else status
            status = "Paused until the provider answers" if now.paused else status
            self._bar.update(self._task, completed=now.done, description=status)

    def close(self) -> None:
        if not self._bar.disable:
            self._bar.stop()
