"""Runs a multirun from start to report."""

import shlex
import signal
import sys

from filelock import FileLock, Timeout
from omegaconf import DictConfig

from rlcore.config.output import make_output_folder
from rlcore.errors import RlcoreError
from rlcore.runs.folder import RunFolder
from rlcore.sweeps.folder import Job, SweepFolder
from rlcore.sweeps.launch import launch, launcher_kind, runs_in_this_process, share_cores
from rlcore.sweeps.plan import continuing, describe, named_by_subdir
from rlcore.sweeps.report import write_report
from rlcore.sweeps.signals import handling, recorded_signals
from rlcore.sweeps.worker import attempt


def run_sweep(jobs: list[Job], root: DictConfig, command: list[str]) -> str:
    """Run whichever jobs have not finished, and return `finished`, `failed` or `interrupted`.

    `root` holds Hydra's settings, and `command` is what the user typed.
    """
    launcher_kind(root)
    jobs = named_by_subdir(jobs, root)
    folder = SweepFolder(make_output_folder(root, "sweep", jobs[0].config))
    if RunFolder(folder.path).holds_run():
        raise RlcoreError(f"{folder.path} holds a run. Give the sweep a folder of its own.")
    try:
        lock = FileLock(folder.path / ".lock").acquire(timeout=0)
    except Timeout:
        raise RlcoreError(f"Another process is running the sweep in {folder.path}.") from None
    with lock:
        jobs = continuing(folder, jobs)
        numbers = [n for n, job in enumerate(jobs) if folder.outcome(job).status != "finished"]
        jobs = share_cores(root, jobs, len(numbers))
        folder.write(shlex.join(command), jobs)
        folder.stop_file.unlink(missing_ok=True)
        done = f", {len(jobs) - len(numbers)} finished already" * (len(numbers) < len(jobs))
        print(f"Sweep of {len(jobs)} jobs{done}, in {folder.path}", flush=True)
        try:
            if runs_in_this_process(root):
                _run_in_turn(folder, {n: jobs[n] for n in numbers}, len(jobs))
            elif numbers:
                launch(root, folder, {n: jobs[n] for n in numbers})
        except KeyboardInterrupt:
            print("Interrupted.", file=sys.stderr)
        statuses = {outcome.status for outcome in write_report(folder)}
    if statuses == {"finished"}:
        return "finished"
    print(f"To run the jobs that are left: {folder.command_to_continue()}")
    return "failed" if statuses <= {"finished", "failed"} else "interrupted"


def _run_in_turn(folder: SweepFolder, waiting: dict[int, Job], total: int) -> None:
    with handling(signal.default_int_handler, signal.SIGTERM):
        for number, job in waiting.items():
            print(f"\nJob {number + 1} of {total}: {describe(job.swept)}", flush=True)
            with recorded_signals() as received:
                status = attempt(folder, job)
            # A run that is in its final evaluation finishes in spite of a signal.
            if status == "interrupted" or received & {signal.SIGINT, signal.SIGTERM}:
                return
