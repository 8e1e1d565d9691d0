"""`train.py -m`: plans the jobs for a grid or a search, or leaves them to another sweeper."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from rlcore.app.config.built_in import GROUPS, options
from rlcore.app.config.compose import APP, Composed
from rlcore.app.config.interpolation import template_of
from rlcore.app.config.overrides import Override, parse_overrides
from rlcore.app.config.shorthands import PlainOverrides
from rlcore.app.config.validate import validate
from rlcore.app.folders import output_folder
from rlcore.app.hydra_main import hydra_main
from rlcore.app.planner import Planner
from rlcore.errors import RlcoreError
from rlcore.keys.run import PARTS
from rlcore.keys.search import MAX_JOBS, SearchKeys
from rlcore.keys.spelling import literal
from rlcore.keys.tree import Tree
from rlcore.sweeps.grid import run_grid
from rlcore.sweeps.launch import HydraSetup
from rlcore.sweeps.sweep import Sweep

# Hydra's keys that a planned job has settled, or that chose the jobs.
_SETTLED = r"hydra([./]sweeper|\.sweep\.(dir|subdir)|\.run\.dir|\.job\.(name|env_set|env_copy))"


def run_multirun(
    planner: Planner, samples: list[Composed], config: Tree, command: list[str]
) -> str:
    """Returns `finished`, `failed` or `interrupted`. `config` is that of the first job."""
    hydra = planner.first.cfg.hydra
    with output_folder(planner.first, "sweep", config) as folder:
        hydra.sweep.dir = literal(str(folder))
        sweep = Sweep(folder, command, _launcher_kind(hydra), config["quiet"])
        if hydra.runtime.choices["hydra/sweeper"] == "optuna":
            return sweep.run(functools.partial(_search, sweep, planner))
        if hydra.sweeper._target_.endswith(".BasicSweeper"):
            return sweep.run(functools.partial(_grid, sweep, planner))
        arguments = _for_other_sweeper(planner, samples)
        read = functools.partial(_config_of_job, planner.files.runs)
        multirun = functools.partial(hydra_main, APP, arguments=arguments)
        return sweep.run_for_plug_in(multirun, read)


def _grid(sweep: Sweep, planner: Planner) -> None:
    for axis in planner.swept:
        if axis.is_interval:
            raise RlcoreError(
                f"{axis.key}={axis.text} is searched by hydra/sweeper=optuna. "
                "Add that, or list the values."
            )
    count = math.prod(len(axis.values) for axis in planner.swept)
    if count > MAX_JOBS:
        raise RlcoreError(f"That is {count:,} jobs or more, and a sweep may have {MAX_JOBS:,}.")
    path, combinations = sweep.folder.path, planner.combinations()
    jobs = [planner.job(path, values, number) for number, values in enumerate(combinations)]
    run_grid(sweep, jobs, _hydra_setup(planner.first))


def _search(sweep: Sweep, planner: Planner) -> None:
    from rlcore.sweeps.search import Search  # these need Optuna
    from rlcore.sweeps.study import Range

    keys = OmegaConf.to_object(planner.first.cfg.hydra.sweeper)
    assert isinstance(keys, SearchKeys)
    ranges = {}
    for axis in planner.swept:
        step, tags = getattr(axis.sweep, "step", None), getattr(axis.sweep, "tags", ())
        ranges[axis.key] = Range(axis.text, axis.values, axis.is_range, step, "log" in tags)
    plan = functools.partial(planner.job, sweep.folder.path)
    Search(sweep, keys, ranges, plan, _hydra_setup(planner.first)).run()


def _hydra_setup(first: Composed) -> HydraSetup:
    arguments = [*first.hydra_arguments(leaving_out=_SETTLED), *_placement(first)]
    typed = {override.key for override in first.plain.keys}

    def multirun(task: Callable[[DictConfig], Any], more: list[str]) -> None:
        hydra_main("hydra_settings", task, [*arguments, *more])

    return HydraSetup(multirun, _launcher_kind(first.cfg.hydra), first.cfg.hydra.launcher, typed)


def _placement(first: Composed) -> list[str]:
    hydra = template_of(first.cfg.hydra)
    values = {"hydra.job.name": hydra["job"]["name"], "hydra.sweep.dir": hydra["sweep"]["dir"]}
    return [Override(key, value).argument() for key, value in values.items()]


def _launcher_kind(hydra: DictConfig) -> str:
    """Such as `basic`, `joblib`, `local` or `slurm`."""
    return hydra.launcher._target_.rpartition(".")[2].removesuffix("Launcher").lower()


def _for_other_sweeper(planner: Planner, samples: list[Composed]) -> list[str]:
    """It takes the swept keys as typed, so their values may change no other override."""
    for override in samples[0].plain.keys:
        if not override.can_be_typed:
            raise RlcoreError(f"{override.key} has a key that Hydra cannot give this sweeper.")
    swept = {axis.key: axis for axis in planner.swept}

    def unswept(sample: Composed) -> list[str]:
        return [a for a in sample.arguments() if a.lstrip("+").partition("=")[0] not in swept]

    are_plain = all(set(swept[g].values) <= set(options(g)) for g in GROUPS if g in swept)
    if not are_plain or any(unswept(sample) != unswept(samples[0]) for sample in samples):
        raise RlcoreError(
            "This sweeper can sweep only plain values and built-in names that keep one preset. "
            "Type a preset, and use no shorthand among the values."
        )
    sweeps = [replace(a.as_typed(), prefix="" if a.key in GROUPS else "++") for a in planner.swept]
    arguments = [override.argument() for override in sweeps]
    return [*unswept(samples[0]), *arguments, *_placement(planner.first), "--multirun"]


def _config_of_job(runs: list[Path], cfg: DictConfig) -> Tree:
    """Validate a job that another sweeper chose. All that the user set is among its overrides."""
    hydra: Any = HydraConfig.get()
    overrides = parse_overrides(template_of(hydra.overrides.task))
    choices = {part: hydra.runtime.choices[part] for part in PARTS}
    plain = PlainOverrides(choices, [o for o in overrides if o.key not in GROUPS])
    return validate(cfg, plain, runs, hydra.job)
