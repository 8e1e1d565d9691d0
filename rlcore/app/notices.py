"""Makes sure that nothing the user supplied is passed over in silence."""

import sys
from pathlib import Path

from omegaconf import DictConfig

from rlcore.app.config.built_in import PARTS
from rlcore.app.config.compose import Composer
from rlcore.app.config.composition import Composition
from rlcore.app.config.locations import find_file
from rlcore.app.config.overrides import Axis
from rlcore.distributed import rank_count
from rlcore.errors import RlcoreError
from rlcore.keys.defaults import CONFIG_DIR


def check_sweep_settings(hydra: DictConfig, axes: list[Axis], multirun: bool) -> None:
    if multirun and rank_count() > 1:
        raise RlcoreError("torchrun starts one run. For a sweep, use -m with hydra/launcher.")
    if swept := [axis.key for axis in axes if axis.sweep and axis.key.startswith("hydra")]:
        raise RlcoreError(f"{swept[0]} cannot be swept.")
    if multirun or any(axis.key == "hydra.mode" for axis in axes):
        return
    for group, default in {"hydra/launcher": "basic", "hydra/sweeper": "grid"}.items():
        if (choice := hydra.runtime.choices[group]) != default:
            raise RlcoreError(f"{group}={choice} is only for sweeps: add -m.")
    if hydra.sweeper.params:
        raise RlcoreError("hydra.sweeper.params describes a sweep: add -m.")


def check_files_are_used(composer: Composer, compositions: list[Composition]) -> None:
    """Say which of the user's files were read, and which look as if they were meant to be."""
    used = list(dict.fromkeys(file for found in compositions for file in found.files))
    folders = composer.files.folders
    for folder in folders:
        if not any(file.is_relative_to(folder) for file in used):
            found = [file for depth in range(3) for file in folder.glob("*/" * depth + "*.y*ml")]
            if not found:
                raise RlcoreError(f"The config folder {folder} holds no YAML file.")
            group, _, name = (
                min(found).relative_to(folder).with_suffix("").as_posix().partition("/")
            )
            choice = f"{group}={name}" if name else f"--config-name {group}"
            raise RlcoreError(f"Nothing in {folder} is used. To use {min(found)}, add {choice}.")
    if used:
        print(f"Using {', '.join(map(str, used))}", file=sys.stderr)

    local = Path("configs")
    if local.resolve() in [CONFIG_DIR, *(folder.resolve() for folder in folders)]:
        return
    names = ["train"]
    for bases in (composition.bases for composition in compositions):
        names += [f"{part}/{bases[part]}" for part in PARTS]
        names += ["preset/{env}/{algo}".format(**bases), "preset/{algo}_{env}".format(**bases)]
    for name in dict.fromkeys(names):
        if (file := find_file([local], name)) and file not in used:
            print(
                f"Not using {file}: add --config-dir configs if it is for rlcore.", file=sys.stderr
            )
