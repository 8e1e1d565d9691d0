"""Checks all that was typed for `train.py`, and says what is to be done."""

import functools
import itertools
import re
from collections.abc import Callable
from pathlib import Path

import yaml
from hydra.types import RunMode

from rlcore.app.command import Arguments
from rlcore.app.config.compose import APP, Composed, compose, loader
from rlcore.app.config.overrides import (
    Axis,
    first_values,
    parse_axes,
    parse_overrides,
    refuse_sweeps,
)
from rlcore.app.config.resume import resume_changes
from rlcore.app.config.user_files import UserFiles
from rlcore.app.device import check_device
from rlcore.app.folders import name_job
from rlcore.app.hydra_main import hydra_main
from rlcore.app.notices import check_files_are_used, check_sweep_keys
from rlcore.app.planner import Planner
from rlcore.app.single_run import run_single
from rlcore.app.working_directory import allow_working_directory
from rlcore.distributed import is_first_rank
from rlcore.errors import RlcoreError
from rlcore.keys.observation_presets import as_comments, without_waiting
from rlcore.keys.search import MAX_JOBS
from rlcore.keys.spelling import spelled
from rlcore.keys.tree import Tree, nested, value_at
from rlcore.secrets import redacted, secrets, without_secrets
from rlcore.sweeps.folder import SweepFolder

Work = Callable[[], str]  # returns `finished`, `failed` or `interrupted`
_LOCAL_LAUNCHERS = ("basic", "joblib", "submitit_local")


def prepare(options: Arguments, command: list[str]) -> Work:
    """Nothing is written until each value has been checked."""
    if set(options.other_flags) - {"--resolve"}:  # such as --hydra-help
        return functools.partial(_ask_hydra, [*options.overrides, *options.hydra_flags])
    if any(re.match(r"\+*resume=(?!null$)", word) for word in options.overrides):
        return _prepare_resume(options)
    allow_working_directory()
    axes = parse_axes(options.overrides, loader())
    command = _without_secrets(command, axes)
    files = UserFiles.named_by(first_values(axes), options.config_dir, options.config_name)
    first = compose(first_values(axes), files)
    is_multirun = options.multirun or first.cfg.hydra.mode is RunMode.MULTIRUN
    check_sweep_keys(first, axes, is_multirun)

    if is_multirun:
        planner = Planner(first, axes)
        first = planner.first
        samples, configs = planner.samples()
    else:
        refuse_sweeps(axes, "Add -m to sweep over them. ")
        samples, configs = [first], [first.config()]
    if is_first_rank():
        check_files_are_used(files, first.cfg.hydra, [sample.plain.choices for sample in samples])

    if options.cfg == "job":
        if is_multirun:
            listed = itertools.islice(planner.combinations(), MAX_JOBS)
            configs = [planner.compose(values).config() for values in listed]
        return functools.partial(_show_configs, configs, options.package)
    name = name_job(first, configs)
    if options.cfg or options.info:
        named = [*first.arguments(), f"hydra.job.name={spelled(name)}"]
        return functools.partial(_ask_hydra, [*named, *options.hydra_flags])
    if first.cfg.hydra.runtime.choices["hydra/launcher"] in _LOCAL_LAUNCHERS:
        for device in {config["device"] for config in configs}:
            check_device(device)
    if is_multirun:
        from rlcore.app.multirun import run_multirun

        _share_folder_key(first, "sweep", "run")
        return functools.partial(run_multirun, planner, samples, configs[0], command)
    _share_folder_key(first, "run", "sweep")
    import rlcore.runs.start  # noqa: F401  (while garbage collection is off)

    return functools.partial(run_single, first, configs[0])


def _prepare_resume(options: Arguments) -> Work:
    """A stored config is data, so Hydra never sees it."""
    if options.multirun or options.config_name or options.config_dir or options.hydra_flags:
        raise RlcoreError("resume carries on one run with its stored config, and takes no options.")
    overrides = {override.key: override for override in parse_overrides(options.overrides)}
    typed = str(overrides.pop("resume").value)
    if not typed:
        raise RlcoreError("resume needs a run folder.")
    run_dir = Path(typed).expanduser()
    if SweepFolder(run_dir).holds_sweep():
        command = SweepFolder(run_dir).command_to_continue()
        raise RlcoreError(f"{run_dir} is a sweep. To carry it on: {command}")
    changes = resume_changes(run_dir, list(overrides.values()))
    check_device(changes.get("device", "auto"))
    allow_working_directory()
    from rlcore.runs.start import resume_run

    return lambda: resume_run(run_dir, changes)["status"]


def _without_secrets(command: list[str], axes: list[Axis]) -> list[str]:
    for axis in axes:
        for value in axis.values:
            keys = nested(axis.key, value)
            if secrets(keys):
                command = [redacted(word, keys) for word in command]
    return command


def _share_folder_key(composed: Composed, kind: str, other: str) -> None:
    """Either folder key, if it is the only one given, says where the output goes."""
    given = {override.key: override.value for override in composed.plain.keys}
    if f"hydra.{other}.dir" in given and f"hydra.{kind}.dir" not in given:
        composed.cfg.hydra[kind].dir = given[f"hydra.{other}.dir"]


def _show_configs(configs: list[Tree], package: str | None) -> str:
    """As Hydra would, but with the values that validation leaves."""
    path = package.split(".") if package and package != "_global_" else []
    try:
        shown = [value_at(without_secrets(without_waiting(config)), path) for config in configs]
    except (KeyError, TypeError):
        raise RlcoreError(f"There is no key {package} to show.") from None
    text = yaml.safe_dump_all(shown, sort_keys=False, allow_unicode=True)
    print(text.removesuffix("...\n"), end="")
    if not path:
        print(as_comments(configs[0]), end="")
    return "finished"


def _ask_hydra(arguments: list[str]) -> str:
    """For a flag with which Hydra prints something, and runs no job."""
    loader()  # which registers our options
    hydra_main(APP, print, arguments)
    return "finished"
