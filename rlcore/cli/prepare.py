"""Checks all that was typed for `train.py`, and decides on a run, a sweep or a resume."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path

import yaml

from rlcore.cli.notices import check_files_are_used, check_hydra_settings
from rlcore.config.compose import Composer
from rlcore.config.device import check_device
from rlcore.config.imports import allow_working_directory
from rlcore.config.output import hydra_config, pair_name
from rlcore.config.overrides import Setting, parse_axes, single
from rlcore.config.resume import resume_changes
from rlcore.errors import RlcoreError
from rlcore.sweeps.folder import Job, SweepFolder
from rlcore.sweeps.plan import plan_jobs

Axes = list[list[Setting]]
Work = Callable[[], str]  # returns `finished`, `failed` or `interrupted`


def prepare(options: argparse.Namespace, command: list[str]) -> Work:
    """Nothing is written, and PyTorch is not imported, until every job has been checked."""
    composer = Composer(options.config_dir, options.config_name)
    axes = [a for a in parse_axes(options.overrides, composer.loader) if a != [Setting("resume")]]
    if any(axis[0].key == "resume" for axis in axes):
        return _resume(options, axes)

    allow_working_directory()
    hydra = composer.layers([axis[0] for axis in axes]).hydra.hydra
    multirun = options.multirun or (hydra.mode is not None and hydra.mode.name == "MULTIRUN")
    check_hydra_settings(hydra, multirun)
    if multirun:
        from_files = [f"{key}={value}" for key, value in (hydra.sweeper.params or {}).items()]
        axes = parse_axes(from_files + options.overrides, composer.loader)
    else:
        single(axes, "Add -m to sweep over them. ")
    axes = _with_output_folder(axes, "sweep" if multirun else "run")
    jobs = plan_jobs(composer, axes)
    check_files_are_used(composer)
    if options.cfg:
        return lambda: _show(jobs)

    if any(job.config["env"].get("id", "") is None for job in jobs):
        raise RlcoreError("env=gym needs the id of a Gymnasium env, as in env.id=CartPole-v1.")
    if not str(hydra.runtime.choices["hydra/launcher"]).endswith("slurm"):  # GPUs are elsewhere
        for device in {job.config["device"] for job in jobs}:
            check_device(device)
    os.environ.update(hydra.job.env_set)
    layers = composer.layers([axis[0] for axis in axes])
    if not multirun:
        from rlcore.config.single import start_run

        return lambda: start_run(jobs[0].config, layers)[1]["status"]
    from rlcore.sweeps.sweep import run_sweep

    root = hydra_config(layers, pair_name([job.config for job in jobs]))
    return lambda: run_sweep(jobs, root, command)


def _show(jobs: list[Job]) -> str:
    configs = [job.config for job in jobs]
    print(yaml.safe_dump_all(configs, sort_keys=False, allow_unicode=True), end="")
    return "finished"


def _with_output_folder(axes: Axes, kind: str) -> Axes:
    """Either folder key, if it is the only one typed, says where the output goes."""
    right, wrong = f"hydra.{kind}.dir", "hydra.run.dir" if kind == "sweep" else "hydra.sweep.dir"
    if any(axis[0].key == right for axis in axes):
        return axes
    return [[Setting(right, axis[0].value)] if axis[0].key == wrong else axis for axis in axes]


def _resume(options: argparse.Namespace, axes: Axes) -> Work:
    if options.multirun or options.config_name or options.config_dir or options.cfg:
        raise RlcoreError("resume carries on one run with its stored config, and takes no options.")
    settings = {setting.key: setting for setting in single(axes)}
    if not (typed := str(settings.pop("resume").value)):
        raise RlcoreError("resume needs a run folder.")
    run_dir = Path(typed).expanduser()
    if SweepFolder(run_dir).holds_sweep():
        raise RlcoreError(
            f"{run_dir} is a sweep. To carry it on: {SweepFolder(run_dir).command_to_continue()}"
        )
    changes = resume_changes(run_dir, list(settings.values()))
    check_device(changes.get("device", "auto"))
    allow_working_directory()
    from rlcore.runs.training import resume_run

    return lambda: resume_run(run_dir, changes)["status"]
