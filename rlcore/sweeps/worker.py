"""Runs one job of a sweep, in whichever process the launcher chose."""

import contextlib
import gc
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlcore.config.imports import allow_working_directory
from rlcore.errors import RlcoreError
from rlcore.sweeps.folder import Job, SweepFolder, write_whole
from rlcore.sweeps.plan import PLACEMENT_KEYS, describe
from rlcore.sweeps.signals import handling, recorded_signals


def attempt(folder: SweepFolder, job: Job, quiet: bool = False) -> str:
    """Start the job or carry it on, and return its status. A failure is recorded, not raised."""
    from rlcore.runs.training import resume_run, train_run

    if folder.outcome(job).status == "finished":  # a cluster may requeue a job as it ends
        return "finished"
    run = folder.run(job)
    folder.error_file(job).unlink(missing_ok=True)
    try:
        if run.holds_run():
            changes = {key: job.config[key] for key in PLACEMENT_KEYS}
            return resume_run(run.path, changes, quiet=quiet)["status"]
        return train_run(job.config, run.path, quiet=quiet)["status"]
    except (Exception, SystemExit) as error:  # a user's env may call sys.exit
        record_failure(folder, job, error)
        return "failed"
    finally:
        gc.collect()  # a replay buffer must not outlive its job


def record_failure(folder: SweepFolder, job: Job, error: BaseException) -> None:
    kind = "" if isinstance(error, RlcoreError) else f"{type(error).__name__}: "
    message = " ".join(f"{kind}{error}".split())[:1000]
    print(f"Job {job.name} failed: {message}", file=sys.stderr, flush=True)
    with contextlib.suppress(RlcoreError):  # the disk may be what failed
        trace = "".join(traceback.format_exception(error))
        write_whole(folder.error_file(job), f"{message}\n\n{trace}")


@dataclass(frozen=True)
class Worker:
    """What a launcher calls in another process, with the number of a job."""

    sweep_dir: Path
    parent: int | None  # the sweep's process, or None if jobs may outlive it, as on a cluster

    def __call__(self, task: Any) -> None:
        allow_working_directory()
        folder = SweepFolder(self.sweep_dir)
        job = folder.read()[1][task.job]
        # Ctrl-C reaches idle workers too, and joblib kills them all if one dies of it.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if self.parent is None:
            self._run_under_submitit(folder, job)
        elif not self._stopping(folder):
            self._run_under_joblib(folder, job)

    def _run_under_joblib(self, folder: SweepFolder, job: Job) -> None:
        """Jobs share one terminal, so each says two lines there, and each line is one write."""
        print(f"Started {describe(job.swept)}\n", end="", flush=True)
        with self._watching(folder):
            status = attempt(folder, job, quiet=True)
        if os.getppid() != self.parent:
            os._exit(1)  # the sweep was killed, and joblib's worker would wait minutes for it
        print(f"{status.capitalize()} {describe(job.swept)}\n", end="", flush=True)

    def _run_under_submitit(self, folder: SweepFolder, job: Job) -> None:
        """Slurm sends SIGTERM before it kills a job, and SIGUSR2 before the time limit.

        The run saves on either. After SIGTERM it trains on, so as not to look complete to Slurm.
        """
        while not self._stopping(folder):
            with recorded_signals() as received, self._watching(folder, signal.SIGUSR2):
                if attempt(folder, job) != "interrupted":
                    return
            if signal.SIGUSR2 in received:
                signal.raise_signal(signal.SIGUSR2)  # submitit's handler requeues, and exits

    def _stopping(self, folder: SweepFolder) -> bool:
        return folder.stop_file.exists() or self.parent not in (None, os.getppid())

    @contextlib.contextmanager
    def _watching(self, folder: SweepFolder, *also_held: int) -> Iterator[None]:
        """Hold back signals that come before the run can save, and pass a stop on as SIGTERM."""
        early: list[int] = []
        done = threading.Event()

        def run_is_listening() -> bool:
            return signal.getsignal(signal.SIGTERM) is not hold

        def hold(number: int, frame: object) -> None:
            if run_is_listening():
                signal.raise_signal(signal.SIGTERM)
            else:
                early.append(number)

        def watch() -> None:
            while not done.wait(0.5):
                if run_is_listening() and (early or self._stopping(folder)):
                    return os.kill(os.getpid(), signal.SIGTERM)

        watcher = threading.Thread(target=watch, daemon=True)
        with handling(hold, signal.SIGTERM, *also_held):
            watcher.start()
            try:
                yield
            finally:
                done.set()
                watcher.join()
