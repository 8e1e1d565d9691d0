"""Checks all that was typed for `train.py`, and then has Hydra run it or sweep it."""

import argparse
import functools
import itertools
import re
from collections.abc import Callable
from pathlib import Path

import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from rlcore.app.config.compose import APP, Composer, loader
from rlcore.app.config.composition import Composition
from rlcore.app.config.device import check_device
from rlcore.app.config.imports import allow_working_directory
from rlcore.app.config.locations import runs_among
from rlcore.app.config.output import name_job, output_folder, run_folder
from rlcore.app.config.overrides import MAX_JOBS, Axis, Setting, literal, parse_axes, single
from rlcore.app.config.resume import resume_changes
from rlcore.app.config.secrets import hide_in_axis
from rlcore.app.config.sweepers import is_ours, sweep_params
from rlcore.app.hydra_app import run_app
from rlcore.app.notices import check_files_are_used, check_sweep_settings
from rlcore.distributed import is_first_rank
from rlcore.errors import RlcoreError
from rlcore.keys.tree import Tree, nested, value_at
from rlcore.secrets import redacted, secrets, without_secrets
from rlcore.untrusted.imports import as_data
from rlcore.untrusted.places import holds_sweep

Work = Callable[[], str]  # returns `finished`, `failed` or `interrupted`


def prepare(options: argparse.Namespace, command: list[str]) -> Work:
    """Nothing is written until each value has been checked."""
    if options.about_hydra:
        loader()
        return functools.partial(_show_hydra, [*options.overrides, *options.hydra_flags])
    if any(re.match(r"\+*resume=(?!null$)", word) for word in options.overrides):
        return _resume(options)
    allow_working_directory()
    axes = parse_axes(options.overrides, loader())
    command = _without_secrets(command, axes)
    axes = [hide_in_axis(axis) for axis in axes]
    composer = Composer.of(_first_of(axes), options.config_dir, options.config_name)
    first = composer.compose(_first_of(axes))
    multirun = options.multirun or first.cfg.hydra.mode is RunMode.MULTIRUN
    check_sweep_settings(first.cfg.hydra, axes, multirun)
    if multirun:
        typed = [axis.as_typed().argument() for axis in axes]
        every_axis = parse_axes([*sweep_params(first.cfg), *typed], loader())
    else:
        every_axis = axes
        single(axes, "Add -m to sweep over them. ")
    samples = _each_value(composer, every_axis, None if sweep_params(first.cfg) else first)
    configs = [sample.config() for sample in samples]
    if is_first_rank():
        check_files_are_used(composer, samples)

    if options.cfg == "job":
        listed = itertools.islice(itertools.product(*(a.settings for a in every_axis)), MAX_JOBS)
        configs = [composer.compose(list(s)).config() for s in listed] if multirun else configs
        return functools.partial(_show_configs, configs, options.package)
    name = name_job(first, configs)
    if options.cfg or options.info:
        shown = [*composer.arguments([*first.settings, name]), *options.hydra_flags]
        return functools.partial(_show_hydra, shown)
    if first.cfg.hydra.runtime.choices["hydra/launcher"] in ("basic", "joblib", "submitit_local"):
        for device in {config["device"] for config in configs}:
            check_device(device)
    _share_folder_key(first, "sweep" if multirun else "run")
    if multirun:
        return functools.partial(_sweep, composer, axes, [first, *samples], configs, command)
    import rlcore.runs.start  # noqa: F401  (while garbage collection is off)

    return functools.partial(_run, composer, first, configs[0])


def _without_secrets(command: list[str], axes: list[Axis]) -> list[str]:
    for axis in axes:
        for setting in axis.settings:
            if secrets(keys := nested(setting.key, setting.value)):
                command = [redacted(word, keys) for word in command]
    return command


def _first_of(axes: list[Axis]) -> list[Setting]:
    return [axis.settings[0] for axis in axes]


def _each_value(
    composer: Composer, axes: list[Axis], first: Composition | None
) -> list[Composition]:
    """A config for the first values, and one for each other value of each axis."""
    firsts = _first_of(axes)
    samples = [first or composer.compose(firsts)]
    samples[0].config()
    for place, axis in enumerate(axes):
        others = axis.settings[1:]
        for setting in others[-1:] if axis.is_range else others:  # a range's ends stand for it
            samples.append(composer.compose([*firsts[:place], setting, *firsts[place + 1 :]]))
    return samples


def _share_folder_key(composition: Composition, kind: str) -> None:
    """Either folder key, if it is the only one typed, says where the output goes."""
    typed = {setting.key: setting.value for setting in composition.settings}
    other = "hydra.run.dir" if kind == "sweep" else "hydra.sweep.dir"
    if other in typed and f"hydra.{kind}.dir" not in typed:
        composition.cfg.hydra[kind].dir = typed[other]


def _placed(composition: Composition, kind: str, folder: Path) -> list[Setting]:
    return [
        Setting("hydra.job.name", composition.cfg.hydra.job.name),
        Setting(f"hydra.{kind}.dir", literal(str(folder))),
    ]


def _run(composer: Composer, composition: Composition, config: Tree) -> str:
    from rlcore.runs.start import carry_on_run, train_run

    summary = {}
    with (
        as_data(*runs_among(composition.files)),
        run_folder(composition, config) as (folder, has_begun),
    ):

        def task(cfg: DictConfig) -> Tree:
            job = HydraConfig.get()
            here = Path(job.runtime.output_dir) if job.job.chdir else folder
            start = carry_on_run if has_begun else train_run
            summary.update(start(composition.config(cfg), here))
            return summary

        settings = [
            *composition.settings,
            *_placed(composition, "run", folder),
            *composition.environment(),
        ]
        if not is_first_rank():
            settings.append(Setting("hydra.output_subdir"))
            callbacks = composition.cfg.hydra.callbacks
            settings += [Setting(f"hydra.callbacks.{name}", prefix="~") for name in callbacks]
        run_app(APP, task, composer.arguments(settings))
    return summary["status"]


def _sweep(
    composer: Composer,
    axes: list[Axis],
    samples: list[Composition],
    configs: list[Tree],
    command: list[str],
) -> str:
    from rlcore.sweeps.job import run_job
    from rlcore.sweeps.sweep import run_sweep, settings_for_sweeper

    # Hydra checks the keys against one config, and another job's may have more of them.
    settings = composer.forced([axis.as_typed() for axis in axes])
    settings += settings_for_sweeper(samples)
    with output_folder(samples[0], "sweep", configs[0]) as folder:
        arguments = composer.arguments([*settings, *_placed(samples[0], "sweep", folder)])
        multirun = functools.partial(run_app, APP, run_job, [*arguments, "--multirun"])
        ours = is_ours(samples[0].cfg.hydra.sweeper)
        return run_sweep(folder, command, ours, configs[0]["quiet"], multirun)


def _show_configs(configs: list[Tree], package: str | None) -> str:
    """As Hydra would, but with the values that validation leaves."""
    try:
        path = package.split(".") if package and package != "_global_" else []
        shown = [value_at(without_secrets(config), path) for config in configs]
    except (KeyError, TypeError):
        raise RlcoreError(f"There is no key {package} to show.") from None
    text = yaml.safe_dump_all(shown, sort_keys=False, allow_unicode=True)
    print(text.removesuffix("...\n"), end="")
    return "finished"


def _show_hydra(arguments: list[str]) -> str:
    run_app(APP, print, arguments)
    return "finished"


def _resume(options: argparse.Namespace) -> Work:
    """A stored config is data, so Hydra never sees it."""
    if options.multirun or options.config_name or options.config_dir or options.hydra_flags:
        raise RlcoreError("resume carries on one run with its stored config, and takes no options.")
    settings = {setting.key: setting for setting in single(parse_axes(options.overrides))}
    if not (typed := str(settings.pop("resume").value)):
        raise RlcoreError("resume needs a run folder.")
    if holds_sweep(run_dir := Path(typed).expanduser()):
        from rlcore.sweeps.folder import SweepFolder

        command = SweepFolder(run_dir).command_to_continue()
        raise RlcoreError(f"{run_dir} is a sweep. To carry it on: {command}")
    changes = resume_changes(run_dir, list(settings.values()))
    check_device(changes.get("device", "auto"))
    allow_working_directory()
    from rlcore.runs.start import resume_run

    return lambda: resume_run(run_dir, changes)["status"]
