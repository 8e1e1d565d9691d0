"""Sends jobs to other processes, through Hydra's joblib or submitit launcher."""

import os
import signal
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf, open_dict

from rlcore.errors import RlcoreError
from rlcore.sweeps.folder import Job, SweepFolder
from rlcore.sweeps.signals import handling
from rlcore.sweeps.worker import Worker, record_failure

REQUEUES_ON_TIMEOUT = 20


def launcher_kind(root: DictConfig) -> str:
    """`basic`, `joblib`, `local` or `slurm`."""
    name = root.hydra.launcher._target_.rpartition(".")[2]
    if (kind := name.removesuffix("Launcher").lower()) not in ("basic", "joblib", "local", "slurm"):
        raise RlcoreError(f"{name} is not supported: use hydra/launcher=joblib or submitit_slurm.")
    return kind


def share_cores(root: DictConfig, jobs: list[Job], waiting: int) -> list[Job]:
    """Fit the launcher's processes, and the jobs' `threads: auto`, to the cores that there are."""
    launcher, kind = root.hydra.launcher, launcher_kind(root)
    asked = max(
        (job.config["threads"] for job in jobs if job.config["threads"] != "auto"), default=1
    )
    if kind == "slurm":
        launcher.cpus_per_task = launcher.cpus_per_task or asked
        if "max_num_timeout=" not in str(root.hydra.overrides.hydra):  # the plugin's default is 0
            launcher.max_num_timeout = launcher.max_num_timeout or REQUEUES_ON_TIMEOUT
    if kind in ("basic", "slurm"):
        return jobs
    from joblib import cpu_count  # it heeds affinity masks and container quotas

    workers = max(waiting, 1)  # submitit's local executor starts every job at once
    if kind == "joblib":
        fitting = launcher.n_jobs if launcher.n_jobs > 0 else cpu_count() // asked
        workers = launcher.n_jobs = max(1, min(workers, fitting))
        launcher.batch_size = "1"
    if workers == 1:
        return jobs
    share = {"threads": min(2, max(1, cpu_count() // workers))}
    return [
        replace(j, config=j.config | share) if j.config["threads"] == "auto" else j for j in jobs
    ]


def runs_in_this_process(root: DictConfig) -> bool:
    kind = launcher_kind(root)
    return kind == "basic" or (kind == "joblib" and root.hydra.launcher.n_jobs == 1)


def launch(root: DictConfig, folder: SweepFolder, waiting: dict[int, Job]) -> None:
    """Run jobs, given by their place in the folder's list, and wait for them."""
    kind = launcher_kind(root)
    root.hydra.sweep.dir = str(folder.path.resolve())
    worker = Worker(folder.path.resolve(), os.getpid() if kind == "joblib" else None)
    loader: Any = _JobLoader()
    launcher = Plugins.instance().instantiate_launcher(
        HydraContext(config_loader=loader, callbacks=Callbacks()), worker, root
    )

    def send(numbers: list[int]) -> Exception | None:
        try:
            launcher.launch([[str(n), waiting[n].name] for n in numbers], initial_job_idx=0)
        except Exception as error:
            return error
        return None

    def stop(*_: Any) -> None:
        folder.stop_file.touch()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        print("\nSaving and stopping every job. Ctrl-C again not to wait.", file=sys.stderr)

    with handling(stop, signal.SIGINT, signal.SIGTERM):
        if kind == "joblib":
            _outlive_dead_workers(send, folder, waiting, root.hydra.launcher.n_jobs)
        elif (error := send(list(waiting))) and not folder.stop_file.exists():
            print(
                f"The launcher gave up: {' '.join(str(error).split())[:500]}\n"
                f"Jobs already submitted carry on. Their logs are in {folder.path / '.submitit'}.",
                file=sys.stderr,
            )


def _outlive_dead_workers(
    send: Callable[[list[int]], Exception | None],
    folder: SweepFolder,
    waiting: dict[int, Job],
    workers: int,
) -> None:
    """Under joblib one dead process ends them all. Alone, a job can take only itself down."""
    left = list(waiting)
    while left and not folder.stop_file.exists() and send(left):
        left = [n for n in left if folder.outcome(waiting[n]).status not in ("finished", "failed")]
        suspects, left = left[:workers], left[workers:]  # jobs start in order
        for number in suspects:
            if not folder.stop_file.exists() and (error := send([number])):
                record_failure(folder, waiting[number], error)


class _JobLoader:
    """Stands in for Hydra's config loader: jobs were composed before the sweep began."""

    def load_sweep_config(self, root: DictConfig, arguments: list[str]) -> DictConfig:
        number, name = arguments
        config = OmegaConf.masked_copy(root, ["hydra"])
        with open_dict(config):
            config.job, config.hydra.sweep.subdir = int(number), name
        return config
