"""Hydra sweepers that check each job before it starts, and that carry on where they stopped."""

import itertools
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

from rlcore.app.config.overrides import MAX_JOBS
from rlcore.app.config.sweepers import PACKAGE
from rlcore.errors import RlcoreError
from rlcore.secrets import without_secrets
from rlcore.sweeps.continuing import continuing
from rlcore.sweeps.folder import Manifest, SweepFolder
from rlcore.sweeps.launch import Launcher
from rlcore.sweeps.plan import Planned, Planner, describe
from rlcore.sweeps.progress import SweepProgress


class FolderSweeper(Sweeper):
    """Keeps its jobs in the manifest of `hydra.sweep.dir`."""

    command: list[str]  # as the user typed it; set by whoever registers the sweeper

    def __init__(self, **keys: Any) -> None:
        """The keys are read from the config, where their `${...}` are still unresolved."""

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        self.context, self.task, self.root = hydra_context, task_function, config
        self.folder = SweepFolder(Path(config.hydra.sweep.dir))
        self.before = self.folder.read() if self.folder.holds_sweep() else Manifest([])

    def make_launcher(self, plans: list[Planned], waiting: int) -> Launcher:
        return Launcher(self.context, self.task, self.root, self.folder, plans, waiting)

    def save(self, plans: list[Planned], search: dict[str, str] | None = None) -> None:
        jobs = [plan.job for plan in plans]
        if len({self.folder.run(job).path for job in jobs}) < len(jobs):
            raise RlcoreError("hydra.sweep.subdir must give each job a folder of its own.")
        self.folder.write(replace(self.before, command=self.command, jobs=jobs, search=search))

    def unfinished(self, plans: list[Planned]) -> list[int]:
        return [n for n, p in enumerate(plans) if self.folder.outcome(p.job).status != "finished"]


class GridSweeper(FolderSweeper):
    """Every combination of the values, as Hydra's basic sweeper takes them."""

    __module__ = PACKAGE

    def sweep(self, arguments: list[str]) -> None:
        planner = Planner(self.root, arguments)
        axes = [axis for axis in planner.axes if len(axis.settings) > 1]
        if intervals := [axis for axis in axes if axis.is_interval]:
            raise RlcoreError(
                f"{intervals[0].key}={intervals[0].text} is searched by hydra/sweeper=optuna. "
                "Add that, or list the values."
            )
        if (count := math.prod(len(axis.settings) for axis in axes)) > MAX_JOBS:
            raise RlcoreError(f"That is {count:,} jobs or more, and a sweep may have {MAX_JOBS:,}.")
        if self.before.search:
            raise RlcoreError(f"{self.folder.path} holds a search: add hydra/sweeper=optuna.")
        by_config: dict[str, Planned] = {}
        for number, values in enumerate(itertools.product(*(axis.settings for axis in axes))):
            plan = planner.plan(values, number)
            if by_config.setdefault(repr(without_secrets(plan.job.config)), plan) is not plan:
                raise RlcoreError(f"The sweep has the job {describe(plan.job.swept)} twice.")

        plans = continuing(self.folder, self.before, self.command, list(by_config.values()))
        numbers = self.unfinished(plans)
        launcher = self.make_launcher(plans, len(numbers))
        self.save(plans := [launcher.fitted(plan) for plan in plans])
        quiet = plans[0].job.config["quiet"]
        progress = SweepProgress(self.folder, len(plans), len(plans) - len(numbers), quiet)
        with progress.showing():
            launcher.run({number: plans[number] for number in numbers}, progress)
