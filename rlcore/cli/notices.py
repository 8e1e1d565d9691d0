"""Makes sure that nothing the user supplied is passed over in silence."""

import sys
from pathlib import Path

from omegaconf import DictConfig

from rlcore.config.compose import Composer
from rlcore.config.files import find_file
from rlcore.errors import RlcoreError
from rlcore.keys.defaults import CONFIG_DIR


def check_hydra_settings(hydra: DictConfig, multirun: bool) -> None:
    launcher = hydra.runtime.choices["hydra/launcher"]
    if launcher != "basic" and not multirun:
        raise RlcoreError(f"hydra/launcher={launcher} launches only sweeps: add -m.")
    if not hydra.sweeper._target_.endswith(".BasicSweeper"):
        raise RlcoreError(
            "Only Hydra's basic sweeper, which tries every combination, is supported."
        )
    if hydra.sweeper.params and not multirun:
        raise RlcoreError("hydra.sweeper.params describes a sweep: add -m.")
    for key, value in {"job.chdir": hydra.job.chdir, "callbacks": hydra.callbacks}.items():
        if value:
            raise RlcoreError(f"hydra.{key} is not supported.")


def check_files_are_used(composer: Composer) -> None:
    """Say which of the user's files were read, and which look as if they were meant to be."""
    composed = composer.compositions()
    used = list(dict.fromkeys(file for layers in composed for file in layers.user_files))
    for folder in composer.config_dirs:
        if not any(file.is_relative_to(folder) for file in used):
            found = sorted([*folder.glob("*.y*ml"), *folder.glob("*/*.y*ml")])
            if not found:
                raise RlcoreError(f"The config folder {folder} holds no YAML file.")
            group, name = found[0].parent, found[0].stem
            choice = f"--config-name {name}" if group == folder else f"{group.name}={name}"
            raise RlcoreError(f"Nothing in {folder} is used. To use {found[0]}, add {choice}.")
    if used:
        print(f"Using {', '.join(map(str, used))}", file=sys.stderr)

    local = Path("configs")
    if local.resolve() in [CONFIG_DIR, *(folder.resolve() for folder in composer.config_dirs)]:
        return
    for name in dict.fromkeys(name for layers in composed for name in layers.built_in_files):
        if (file := find_file([local], name)) and file not in used:
            print(
                f"Not using {file}: add --config-dir configs if it is for rlcore.", file=sys.stderr
            )
