"""What surrounds any sweep's jobs: the folder's lock and manifest, Ctrl-C, and the report."""

import contextlib
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from omegaconf import DictConfig

from rlcore.errors import RlcoreError
from rlcore.keys.tree import Tree
from rlcore.storage.folder import RunFolder, require_inside
from rlcore.sweeps.differences import differences
from rlcore.sweeps.folder import BATCH_PREFIX, Job, Manifest, SweepFolder
from rlcore.sweeps.job import JobTask
from rlcore.sweeps.report import write_report
from rlcore.sweeps.signals import handling
from rlcore.sweeps.workers import stop_workers
from rlcore.untrusted.imports import add_data


class Sweep:
    """`command` is what the user typed, without its secrets."""

    def __init__(self, path: Path, command: list[str], launcher: str, quiet: bool) -> None:
        self.folder = SweepFolder(path)
        self.command, self.launcher, self.quiet = command, launcher, quiet
        self.before = Manifest([])  # what the folder held

    def run(self, run_jobs: Callable[[], None]) -> str:
        """Returns `finished`, `failed` or `interrupted`."""
        status = self._run(run_jobs)
        if status != "finished" and self.folder.holds_sweep():
            print(f"To run the jobs that are left: {self.folder.command_to_continue()}")
        return status

    def run_for_plug_in(
        self, multirun: Callable[[JobTask], None], read_config: Callable[[DictConfig], Tree]
    ) -> str:
        """As `run`, where another's sweeper chooses the jobs. They are listed afterwards."""
        path = self.folder.path
        if self.folder.holds_sweep():
            raise RlcoreError(f"{path} holds a sweep, which this sweeper cannot carry on.")

        def run_jobs() -> None:
            try:
                multirun(JobTask(path.resolve(), self.launcher, read_config, may_resume=False))
            finally:
                if jobs := _jobs_found(path):
                    self.save(jobs)

        return self._run(run_jobs)

    def save(self, jobs: list[Job], search: dict[str, str] | None = None) -> None:
        if len({self.folder.run(job).path for job in jobs}) < len(jobs):
            raise RlcoreError("hydra.sweep.subdir must give each job a folder of its own.")
        self.folder.write(replace(self.before, command=self.command, jobs=jobs, search=search))

    def _run(self, run_jobs: Callable[[], None]) -> str:
        folder = self.folder
        add_data(folder.path)
        require_inside(folder.path)
        with self._locked():
            if folder.holds_sweep():
                self.before = folder.read()
            folder.stop_file.unlink(missing_ok=True)
            try:
                with handling(self._stop, signal.SIGINT, signal.SIGTERM):
                    run_jobs()
            except KeyboardInterrupt:
                folder.stop_file.touch()
            if self.launcher == "joblib":
                stop_workers()
            outcomes = write_report(folder, self.quiet) if folder.holds_sweep() else []
            if folder.stop_file.exists():
                return "interrupted"
            if any(outcome.status != "finished" for outcome in outcomes):
                return "failed"
            for leftover in folder.path.glob(f"{BATCH_PREFIX}*"):  # of a command that was killed
                shutil.rmtree(leftover, ignore_errors=True)
        return "finished"

    def _stop(self, *_: Any) -> None:
        self.folder.stop_file.touch()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        print("\nSaving and stopping every job. Ctrl-C again not to wait.", file=sys.stderr)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        folder, file = self.folder, self.folder.path / ".lock"
        try:
            lock = FileLock(file).acquire(timeout=0)
        except Timeout:
            raise RlcoreError(f"Another process is running the sweep in {folder.path}.") from None
        try:
            with lock:
                yield
        finally:
            if not folder.holds_sweep():  # it was refused
                for leftover in (file, folder.stop_file):
                    leftover.unlink(missing_ok=True)


def _jobs_found(path: Path) -> list[Job]:
    """The runs that another's sweeper made, each with the keys in which it differs."""
    runs = [RunFolder(file.parent) for file in sorted(path.rglob("summary.json"))]
    configs = {run.path.relative_to(path).as_posix(): run.config() for run in runs}
    swept = differences(list(configs.values()))
    return [Job(name, keys, configs[name]) for name, keys in zip(configs, swept, strict=True)]
