"""Has Hydra's basic sweeper and the chosen launcher run jobs that have been planned.

Each job's finished config is written as an option of the config group `job`, and Hydra sweeps that
group. So jobs may differ in any way, and each trains on exactly what was checked.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from rlcore.errors import writing
from rlcore.keys.spelling import literal, spelled
from rlcore.secrets import as_template
from rlcore.sweeps.folder import BATCH_PREFIX, Job, SweepFolder, write_whole
from rlcore.sweeps.job import JobTask, record_failure
from rlcore.sweeps.progress import SweepProgress
from rlcore.sweeps.workers import visible_gpus

REQUEUES_ON_TIMEOUT = 20
# Hydra composes all of a batch before it starts one, and after Ctrl-C each must start to return.
_BATCH_PER_WORKER = 25
_ON_THIS_MACHINE = ("basic", "joblib")


@dataclass
class HydraSetup:
    """The user's choice of Hydra's own keys."""

    multirun: Callable[[JobTask, list[str]], None]  # runs Hydra with these arguments as well
    launcher: str  # its kind, such as `basic`, `joblib`, `local` or `slurm`
    launcher_keys: DictConfig
    typed: set[str]  # the keys that the user set


class Launcher:
    """`samples` are like the jobs to come, of which at most `ready` wait at once."""

    def __init__(
        self, folder: SweepFolder, hydra: HydraSetup, samples: list[Job], ready: int
    ) -> None:
        from joblib import cpu_count  # it heeds affinity masks and container quotas

        self.folder, self.hydra, self.kind = folder, hydra, hydra.launcher
        asked = [job.config["threads"] for job in samples if job.config["threads"] != "auto"]
        self._threads_asked = max(asked, default=1)
        self.workers = 1 if self.kind == "basic" else max(ready, 1)
        if self.kind == "joblib":
            n_jobs = hydra.launcher_keys.n_jobs
            fitting = n_jobs if n_jobs > 0 else cpu_count() // self._threads_asked
            self.workers = max(1, min(self.workers, fitting))
        self._shares_cores = self.kind in ("joblib", "local") and self.workers > 1
        self._threads_each = min(2, max(1, cpu_count() // self.workers))
        devices = {job.config["device"] for job in samples} - {"cpu"}
        shares_gpus = self.kind == "joblib" and self.workers > 1 and devices <= {"auto", "cuda"}
        self._gpus = visible_gpus() if devices and shares_gpus else ()

    def fitted(self, job: Job) -> Job:
        """With `threads: auto` as its share of this machine's cores."""
        if not self._shares_cores or job.config["threads"] != "auto":
            return job
        return replace(job, config=job.config | {"threads": self._threads_each})

    def run(self, jobs: list[Job], progress: SweepProgress) -> None:
        """Run the jobs, and wait for them."""
        for job in jobs:
            self.folder.error_file(job).unlink(missing_ok=True)
        progress.watch(jobs)
        size = self.workers * _BATCH_PER_WORKER if self.kind in _ON_THIS_MACHINE else self.workers
        left = jobs
        while left and not self.folder.stop_file.exists():
            batch, left = left[:size], left[size:]
            error = self._send(batch, min(self.workers, len(batch)))
            unended = [job for job in batch if not self.folder.has_ended(job)]
            if not error or not unended or self.folder.stop_file.exists():
                continue
            if self.kind not in _ON_THIS_MACHINE:
                reason = " ".join(str(error).split())[:500]
                print(f"The launcher gave up: {reason}\nIts jobs may carry on.", file=sys.stderr)
                return
            # Under joblib one dead process ends them all. Alone, a job takes only itself down.
            were_running, waiting = unended[: self.workers], unended[self.workers :]
            left = waiting + left
            for job in were_running:
                error = self._send([job], min(self.workers, 2))  # with one, joblib starts none
                if error and not self.folder.has_ended(job):
                    record_failure(self.folder, job, error)

    def _send(self, jobs: list[Job], processes: int) -> Exception | None:
        """Returns what Hydra raised: the first job's error, or the launcher's.

        A process learns to withstand Ctrl-C with its first job, so none should be left idle.
        """
        path = self.folder.path.resolve()
        with writing(path):
            group = Path(tempfile.mkdtemp(prefix=BATCH_PREFIX, dir=path), "job")
        names = [f"number_{number}" for number in range(len(jobs))]
        for name, job in zip(names, jobs, strict=True):
            write_whole(group / f"{name}.yaml", _as_option(job))
        task = JobTask(path, self.kind, gpus=self._gpus)
        task.untyped = {job.name: job.untyped for job in jobs if job.untyped}
        task.variables = {job.name: _private(job) for job in jobs if _private(job)}
        keys = self._fitted_keys(processes)
        arguments = [f"hydra.launcher.{key}={spelled(v)}" for key, v in keys.items()]
        arguments += [f"+job={','.join(names)}", f"--config-dir={group.parent}", "--multirun"]
        try:
            self.hydra.multirun(task, arguments)
        except Exception as error:
            return error
        finally:
            # A cluster's jobs outlive this process, and read their file again when requeued.
            if self.kind in _ON_THIS_MACHINE or all(map(self.folder.has_ended, jobs)):
                shutil.rmtree(group.parent, ignore_errors=True)
        return None

    def _fitted_keys(self, processes: int) -> dict[str, Any]:
        if self.kind == "joblib":
            return {"n_jobs": processes, "batch_size": "1"}
        if self.kind != "slurm":
            return {}
        keys = self.hydra.launcher_keys
        cpus = keys.cpus_per_task or self._threads_asked
        # From Slurm 22.05, srun does not take that from the job.
        written: Any = OmegaConf.to_container(keys, resolve=False)  # which may read a secret
        setup = [f"export SRUN_CPUS_PER_TASK={cpus}", *(written["setup"] or [])]
        fitted = {"cpus_per_task": cpus, "setup": setup}
        if "hydra.launcher.max_num_timeout" not in self.hydra.typed:  # the plug-in's default is 0
            fitted["max_num_timeout"] = keys.max_num_timeout or REQUEUES_ON_TIMEOUT
        return fitted


def _private(job: Job) -> dict[str, str]:
    """The variables that come from others. Hydra 1.4 would write their values to a file."""
    return {name: text for name, text in job.variables.items() if "${oc." in text}


def _as_option(job: Job) -> str:
    variables = {name: job.variables[name] for name in job.variables.keys() - _private(job).keys()}
    hydra = {"sweep": {"subdir": literal(job.name)}, "job": {"env_set": variables}}
    keys = OmegaConf.create(as_template(job.config) | {"hydra": hydra})
    return "# @package _global_\n" + OmegaConf.to_yaml(keys)
