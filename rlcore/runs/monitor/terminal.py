"""The progress bar and the log file."""

import time
from pathlib import Path

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, TextColumn

from rlcore.errors import writing

SECONDS_BETWEEN_LINES = 5


class Terminal:
    """Shows a bar on a terminal and plain lines elsewhere. The log always gets the plain lines."""

    def __init__(self, log_file: Path | None, quiet: bool) -> None:
        self._console = Console(
            markup=False, highlight=False, emoji=False, soft_wrap=True, quiet=quiet
        )
        self._log_file = log_file
        self._plain = Console(markup=False, emoji=False, soft_wrap=True, color_system=None)
        self._bar: Progress | None = None
        self._last_line = time.monotonic()

    def say(self, message: RenderableType) -> None:
        self._console.print(message)
        self.log(message)

    def log(self, message: RenderableType) -> None:
        if self._log_file is None:
            return
        with self._plain.capture() as text:
            self._plain.print(message)
        with writing(self._log_file), self._log_file.open("ab") as log:
            log.write(text.get().encode(errors="replace"))

    def progress(self, steps: int, total: int, speed: float, score: str) -> None:
        minutes, seconds = divmod(round(max(total - steps, 0) / speed), 60)
        status = (
            f"{steps:,} / {total:,} steps  {speed:,.0f}/s  {minutes}:{seconds:02} left  {score}"
        )
        console = self._console
        interactive = (console.is_terminal or console.is_jupyter) and not console.quiet
        if interactive:
            if self._bar is None:
                columns = BarColumn(None), TextColumn("{task.description}", markup=False)
                self._bar = Progress(
                    *columns, console=self._console, auto_refresh=False, transient=True, expand=True
                )
                self._bar.add_task(status, total=total)
                self._bar.start()
            self._bar.update(
                self._bar.task_ids[0], completed=steps, description=status, refresh=True
            )
        if steps >= total or time.monotonic() - self._last_line >= SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            (self.log if interactive else self.say)(status.rstrip())

    def end_progress(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None
