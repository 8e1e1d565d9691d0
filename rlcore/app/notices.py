"""Makes sure that nothing the user supplied is passed over in silence."""

import sys
from pathlib import Path

from omegaconf import DictConfig

from rlcore.app.config.compose import Composed
from rlcore.app.config.overrides import Axis
from rlcore.app.config.user_files import UserFiles, find_file
from rlcore.distributed import rank_count
from rlcore.errors import RlcoreError
from rlcore.keys.defaults import CONFIG_DIR
from rlcore.keys.run import PARTS


def check_sweep_keys(composed: Composed, axes: list[Axis], is_multirun: bool) -> None:
    if is_multirun and rank_count() > 1:
        raise RlcoreError("torchrun starts one run. For a sweep, use -m with hydra/launcher.")
    for axis in axes:
        if axis.sweep and axis.key.startswith("hydra"):
            raise RlcoreError(f"{axis.key} cannot be swept.")
    if is_multirun or any(axis.key == "hydra.mode" for axis in axes):
        return
    for group in ("hydra/launcher", "hydra/sweeper"):
        choice = composed.cfg.hydra.runtime.choices[group]
        if choice != "basic":
            raise RlcoreError(f"{group}={choice} is only for sweeps: add -m.")
    if composed.plain.sweep_params:
        raise RlcoreError("hydra.sweeper.params describes a sweep: add -m.")


def check_files_are_used(
    files: UserFiles, hydra: DictConfig, choices: list[dict[str, str]]
) -> None:
    """Say which of the user's files were read, and which look as if they were meant to be.

    `choices` are the built-in options of each job that was checked.
    """
    plugins = [f"{group}/{name}" for group, name in hydra.runtime.choices.items() if "/" in group]
    used = [*files.contents, *filter(None, map(files.find, plugins))]
    for folder in files.folders:
        if not any(file.is_relative_to(folder) for file in used):
            _refuse_unused(folder)
    if used:
        print(f"Using {', '.join(map(str, used))}", file=sys.stderr)

    local = Path("configs")
    if local.resolve() in [CONFIG_DIR, *(folder.resolve() for folder in files.folders)]:
        return
    names = ["train"]
    for chosen in choices:
        names += [f"{part}/{chosen[part]}" for part in PARTS]
        names.append("preset/{env}/{algo}".format(**chosen))
    for name in dict.fromkeys(names):
        file = find_file([local], name)
        if file and file not in used:
            advice = "add --config-dir configs if it is for rlcore"
            print(f"Not using {file}: {advice}.", file=sys.stderr)


def _refuse_unused(folder: Path) -> None:
    found = [file for depth in range(3) for file in folder.glob("*/" * depth + "*.y*ml")]
    if not found:
        raise RlcoreError(f"The config folder {folder} holds no YAML file.")
    example = min(found)
    group, _, name = example.relative_to(folder).with_suffix("").as_posix().partition("/")
    choice = f"{group}={name}" if name else f"--config-name {group}"
    raise RlcoreError(f"Nothing in {folder} is used. To use {example}, add {choice}.")
