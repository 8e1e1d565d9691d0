"""Hands jobs to Hydra's launcher, which it first fits to the cores and GPUs that there are."""

import copy
import os
import sys
from typing import Any

from hydra.core.plugins import Plugins
from hydra.core.utils import JobStatus
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf

from rlcore.app.config.overrides import Setting, literal
from rlcore.sweeps.folder import SweepFolder
from rlcore.sweeps.job import record_failure
from rlcore.sweeps.plan import Planned
from rlcore.sweeps.progress import SweepProgress
from rlcore.sweeps.workers import start_worker, visible_gpus

REQUEUES_ON_TIMEOUT = 20
# Hydra cannot withdraw a job, so after Ctrl-C each of a batch must start only to return.
_JOBS_PER_WORKER = 25


class Launcher:
    """`jobs` are samples of those to come, and at most `waiting` of them are ready at once."""

    def __init__(
        self,
        context: HydraContext,
        task: TaskFunction,
        root: DictConfig,
        folder: SweepFolder,
        jobs: list[Planned],
        waiting: int,
    ) -> None:
        from joblib import cpu_count  # it heeds affinity masks and container quotas

        fitted = copy.deepcopy(root)  # Hydra 1.4 wants the jobs' config to stay as it was
        keys, configs = fitted.hydra.launcher, [plan.job.config for plan in jobs]
        self.folder, self.kind = folder, launcher_kind(root)
        OmegaConf.set_readonly(keys, False)
        asked = max((c["threads"] for c in configs if c["threads"] != "auto"), default=1)
        self.workers = 1 if self.kind == "basic" else max(waiting, 1)
        if self.kind == "slurm":
            keys.cpus_per_task = keys.cpus_per_task or asked
            # From Slurm 22.05, srun does not take that from the job.
            keys.setup = [f"export SRUN_CPUS_PER_TASK={keys.cpus_per_task}", *(keys.setup or [])]
            if "max_num_timeout=" not in str(root.hydra.overrides.hydra):  # the plugin's is 0
                keys.max_num_timeout = keys.max_num_timeout or REQUEUES_ON_TIMEOUT
        if self.kind == "joblib":
            fitting = keys.n_jobs if keys.n_jobs > 0 else cpu_count() // asked
            self.workers = keys.n_jobs = max(1, min(self.workers, fitting))
            keys.batch_size = "1"
        self._parallel = self.kind in ("joblib", "local") and self.workers > 1
        self._threads = min(2, max(1, cpu_count() // self.workers))
        plugin: Any = Plugins.instance().instantiate_launcher(context, task, fitted)
        self._plugin = plugin
        plugin.setup(hydra_context=context, task_function=task, config=root)
        if self.kind == "joblib" and self._parallel:
            devices = {config["device"] for config in configs} - {"cpu"}
            gpus = visible_gpus() if devices and devices <= {"auto", "cuda"} else []
            setup = (os.getpid(), folder.path.resolve(), gpus)
            plugin.joblib.update(initializer=start_worker, initargs=setup)

    def fitted(self, plan: Planned) -> Planned:
        """With `threads: auto` as its share of this machine's cores."""
        if not self._parallel or plan.job.config["threads"] != "auto":
            return plan
        return plan.with_job(config=plan.job.config | {"threads": self._threads})

    def run(self, waiting: dict[int, Planned], progress: SweepProgress) -> None:
        """Run jobs, given by their place in the folder's list, and wait for them."""
        for plan in waiting.values():
            self.folder.error_file(plan.job).unlink(missing_ok=True)
        progress.watch([plan.job for plan in waiting.values()])
        size = self.workers * (_JOBS_PER_WORKER if self.kind == "joblib" and self._parallel else 1)
        left = list(waiting)
        while left and not self.folder.stop_file.exists():
            batch, left = left[:size], left[size:]
            if not (error := self._send(batch, waiting)) or self.folder.stop_file.exists():
                continue
            if self.kind not in ("basic", "joblib"):
                reason = " ".join(str(error).split())[:500]
                print(f"The launcher gave up: {reason}\nIts jobs may carry on.", file=sys.stderr)
                return
            # Under joblib one dead process ends them all. Alone, a job takes only itself down.
            batch = [number for number in batch if not self.folder.has_ended(waiting[number].job)]
            left = batch[self.workers :] + left  # jobs start in order
            for number in batch[: self.workers]:
                if error := self._send([number], waiting):
                    record_failure(self.folder, waiting[number].job, error)

    def _send(self, numbers: list[int], plans: dict[int, Planned]) -> Exception | None:
        overrides = [
            [*plan.overrides, Setting("hydra.sweep.subdir", literal(plan.job.name)).argument()]
            for plan in map(plans.__getitem__, numbers)
        ]
        try:
            returns = self._plugin.launch(overrides, initial_job_idx=numbers[0])
            for number, job in zip(numbers, returns or [], strict=False):
                if job.status is JobStatus.FAILED and not self.folder.has_ended(plans[number].job):
                    _ = job.return_value  # raises what the job could not record itself
        except Exception as error:
            return error
        return None


def launcher_kind(root: DictConfig) -> str:
    """Such as `basic`, `joblib`, `local` or `slurm`."""
    return root.hydra.launcher._target_.rpartition(".")[2].removesuffix("Launcher").lower()
