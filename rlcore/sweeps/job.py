"""One job of a sweep, in whichever process Hydra's launcher chose: it starts, resumes or skips."""

import contextlib
import gc
import math
import os
import signal
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import env_override
from omegaconf import DictConfig, OmegaConf

from rlcore.errors import RlcoreError
from rlcore.keys.tree import Tree
from rlcore.secrets import redacted, with_secrets_marked
from rlcore.sweeps import workers
from rlcore.sweeps.folder import Job, SweepFolder, write_whole
from rlcore.sweeps.signals import watching_signals
from rlcore.untrusted.imports import as_data, data_in_use

SUBMITIT = ("local", "slurm")  # kinds of launcher


def checked_already(cfg: DictConfig) -> Tree:
    """The config of a job that was planned. Only its secrets are references."""
    config: Any = OmegaConf.to_container(cfg, resolve=True)
    template: Any = OmegaConf.to_container(cfg, resolve=False)
    return with_secrets_marked(config, template)


@dataclass
class JobTask:
    """What Hydra calls for each job. It is made in the sweep's process, and sent to the jobs'."""

    path: Path  # the sweep's folder, which is absolute since a job may change directory
    launcher: str  # its kind
    read_config: Callable[[DictConfig], Tree] = checked_already
    may_resume: bool = True
    gpus: tuple[str, ...] = ()  # for the workers to share out
    untyped: dict[str, set[tuple[str, str]]] = field(default_factory=dict)  # by the job's name
    variables: dict[str, dict[str, str]] = field(default_factory=dict)  # to set, likewise
    sweep_process: int = field(default_factory=os.getpid)
    data: list[Path] = field(default_factory=data_in_use)

    def __call__(self, cfg: DictConfig) -> float:
        """Returns the job's score, or NaN if it was stopped."""
        folder, node = SweepFolder(self.path), HydraConfig.get()
        is_elsewhere = os.getpid() != self.sweep_process
        if self.launcher == "joblib" and is_elsewhere:
            workers.start_worker(self.sweep_process, self.path, self.gpus)
        if folder.stop_file.exists():
            with contextlib.suppress(OSError):
                Path(node.runtime.output_dir).rmdir()
            if self.launcher == "basic":
                raise KeyboardInterrupt  # or else Hydra would go through all that are left
            return math.nan

        name = str(node.sweep.subdir)
        variables: Any = dict(OmegaConf.create(self.variables.get(name, {})))
        with workers.BUSY, as_data(self.path, *self.data), env_override(variables):
            job = Job(name, {}, self.read_config(cfg), untyped=self.untyped.get(name, set()))
            if self.launcher in SUBMITIT:
                _attempt_under_submitit(folder, job)
            elif folder.run(job).holds_run() and not self.may_resume:
                raise RlcoreError(f"{folder.run(job).path} already holds a run.")
            elif _attempt(folder, job, workers.ORPHANED.is_set) == "interrupted":
                folder.stop_file.touch()
        outcome = folder.outcome(job)
        return outcome.summary["eval"]["return_mean"] if outcome.status == "finished" else math.nan


def record_failure(folder: SweepFolder, job: Job, error: BaseException) -> str:
    kind = "" if isinstance(error, RlcoreError) else f"{type(error).__name__}: "
    message = " ".join(redacted(f"{kind}{error}", job.config).split())[:1000]
    with contextlib.suppress(RlcoreError):  # the disk may be what failed
        trace = redacted("".join(traceback.format_exception(error)), job.config)
        write_whole(folder.error_file(job), f"{message}\n\n{trace}")
    return message


def _attempt(folder: SweepFolder, job: Job, signalled: Callable[[], bool]) -> str:
    from rlcore.runs.hooks import Hooks
    from rlcore.runs.start import carry_on_run, train_run

    if folder.is_finished(job):  # a cluster may requeue a job as it ends
        return "finished"
    next_look, stop = 0.0, False

    def interrupt() -> bool:
        nonlocal next_look, stop
        if not stop and time.monotonic() > next_look:  # a shared disk is slow to ask
            next_look, stop = time.monotonic() + 0.25, folder.stop_file.exists()
        return stop or signalled()

    run, hooks = folder.run(job), Hooks(interrupt=interrupt)
    try:
        start = carry_on_run if run.holds_run() else train_run
        return start(job.config, run.path, quiet=True, hooks=hooks, untyped=job.untyped)["status"]
    except KeyboardInterrupt:  # before it had anything to save, or for the second time
        return "interrupted"
    except (Exception, SystemExit) as error:  # a user's env may call sys.exit
        raise RlcoreError(record_failure(folder, job, error)) from None
    finally:
        gc.collect()  # a replay buffer must not outlive its job


def _attempt_under_submitit(folder: SweepFolder, job: Job) -> None:
    """Slurm sends SIGTERM before it kills a job, and submitit's signal before the time limit.

    The run saves on either. After SIGTERM it trains on, so as not to look complete to Slurm.
    """
    requeue = signal.Signals["SIG" + os.environ.get("SUBMITIT_PREEMPT_SIGNAL", "USR2")]
    while not folder.stop_file.exists():
        with watching_signals(signal.SIGINT, signal.SIGTERM, requeue) as received:
            status = _attempt(folder, job, lambda: bool(received() & {signal.SIGTERM, requeue}))
            if status != "interrupted":
                return
            again = requeue in received()
        if again:
            signal.raise_signal(requeue)  # submitit's handler requeues, and exits
