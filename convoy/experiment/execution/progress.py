"""A progress bar, shown only in a terminal or notebook, and only after a delay."""

import time

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

DISPLAY_DELAY_SECONDS = 1.0
REFRESH_INTERVAL_SECONDS = 0.25


class ProgressBar:
    def __init__(self, run_count: int, completed_count: int) -> None:
        console = Console(stderr=True)
        self._progress = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("runs,"),
            TimeRemainingColumn(),
            TextColumn("remaining{task.description}"),
            console=console,
            auto_refresh=False,
            transient=True,
            speed_estimate_period=300,
        )
        self._is_enabled = console.is_terminal or console.is_jupyter
        self._task = self._progress.add_task("", total=run_count, completed=completed_count)
        self._next_refresh_time = time.monotonic() + DISPLAY_DELAY_SECONDS

    def update_counts(self, completed_count: int, failed_count: int) -> None:
        if self._is_enabled and time.monotonic() >= self._next_refresh_time:
            self._next_refresh_time = time.monotonic() + REFRESH_INTERVAL_SECONDS
            self._progress.start()
            description = f", {failed_count:,} failed" if failed_count else ""
            self._progress.update(
                self._task, completed=completed_count, description=description, refresh=True
            )

    def close(self) -> None:
        if self._progress.live.is_started:
            self._progress.stop()
