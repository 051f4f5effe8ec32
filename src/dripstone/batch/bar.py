"""A progress bar on the terminal. It draws nothing when stderr is piped."""

import time

from rich import progress
from rich.console import Console

from dripstone.batch.outcomes import Progress
from dripstone.prices import dollars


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
            status = "Paused until the provider answers" if now.paused else status
            self._bar.update(self._task, completed=now.done, description=status)

    def close(self) -> None:
        if not self._bar.disable:
            self._bar.stop()
