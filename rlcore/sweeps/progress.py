"""Shows how far a sweep is: one bar on a terminal, and a line for each job elsewhere."""

import contextlib
import math
import threading
from collections.abc import Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from rlcore.evaluation.table import number
from rlcore.keys.spelling import describe
from rlcore.sweeps.folder import Job, Outcome, SweepFolder
from rlcore.sweeps.metrics import RETURN, metrics


class SweepProgress:
    """It reads the jobs' folders, so it works wherever the jobs run."""

    def __init__(self, folder: SweepFolder, total: int, done: int, quiet: bool) -> None:
        self.folder, self.total, self.done = folder, total, done
        self._console = Console(markup=False, emoji=False, highlight=False, quiet=quiet)
        self._waiting: list[Job] = []
        self._lock = threading.Lock()
        columns = BarColumn(None), TextColumn("{task.description}"), TimeElapsedColumn()
        self._bar = Progress(
            *columns,
            console=self._console,
            auto_refresh=False,
            transient=True,
            expand=True,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("", total=total)

    def watch(self, jobs: list[Job]) -> None:
        with self._lock:
            self._waiting += jobs

    def expect(self, left: int, reason: str) -> None:
        """Correct the total, once it is known how many jobs are left."""
        with self._lock:
            if self.total != self.done + left:
                self.total = self.done + left
                self._bar.update(self._task, total=self.total)
                self._say(f"{reason}, so there are {self.total} jobs in all.")

    @contextlib.contextmanager
    def showing(self) -> Iterator["SweepProgress"]:
        earlier = f", {self.done} finished already" if self.done else ""
        self._say(f"Sweep of {self.total} jobs{earlier}, in {self.folder.path}")
        ended = threading.Event()

        def follow() -> None:
            while not ended.wait(0.5):
                self.update()

        thread = threading.Thread(target=follow, daemon=True)
        with self._bar:
            self.update()
            thread.start()
            try:
                yield self
            finally:
                ended.set()
                thread.join()
                self.update()

    def update(self) -> None:
        """Announce the jobs that have ended."""
        with self._lock:
            partly = 0.0
            for job in [job for job in self._waiting if (self.folder.path / job.name).exists()]:
                ended = self.folder.has_ended(job)  # asked first, so that the outcome is final
                outcome = self.folder.outcome(job)
                if ended:
                    self._waiting.remove(job)
                    self.done += 1
                    self._announce(outcome)
                else:
                    partly += min(outcome.summary.get("steps", 0) / job.config["total_steps"], 1)
        status = f"{self.done} of {self.total} jobs"
        self._bar.update(self._task, completed=self.done + partly, description=status, refresh=True)

    def _announce(self, outcome: Outcome) -> None:
        job = f"{self.done} of {self.total}, {describe(outcome.job.swept) or outcome.job.name}"
        if outcome.error:
            self._say(f"Failed {job}: {outcome.error}")
        elif not self._console.is_terminal:
            score = metrics(outcome).get(RETURN, math.nan)
            self._say(f"Finished {job}: return {number(score)}")

    def _say(self, line: str) -> None:
        self._console.print(line, soft_wrap=True)
