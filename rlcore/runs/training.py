"""Starts a run in a folder, or carries one on."""

import contextlib
from pathlib import Path
from typing import Any

from rlcore.errors import RlcoreError
from rlcore.keys.defaults import constructor_keys
from rlcore.keys.run import CHANGEABLE
from rlcore.runs.build import Config, EnvFactory, env_class
from rlcore.runs.checkpoint import read_checkpoint
from rlcore.runs.folder import RunFolder
from rlcore.runs.imports import as_data
from rlcore.runs.loading import FACTORY_NEEDED
from rlcore.runs.run import Run


def train_run(
    config: Config, run_dir: Path, env_factory: EnvFactory = None, quiet: bool = False
) -> dict[str, Any]:
    """Train until `total_steps` or a signal to stop, and return the contents of summary.json."""
    folder = RunFolder(Path(run_dir))
    _require_unused(folder)
    frozen = env_class(config).frozen_keys(constructor_keys(config["env"]))
    config = config | {"env": config["env"] | frozen}
    # Built before the folder is touched, so that a run that is refused leaves nothing behind.
    with contextlib.closing(Run(config, env_factory)) as run, folder.locked():
        _require_unused(folder)
        return run.train(folder, None, quiet)


def resume_run(
    run_dir: Path, changes: Config, env_factory: EnvFactory = None, quiet: bool = False
) -> dict[str, Any]:
    """As `train_run`, from the folder's last checkpoint. `changes` has keys of `CHANGEABLE`."""
    folder = RunFolder(Path(run_dir))
    config = folder.config() | changes
    with folder.locked(), as_data(folder.path):
        # A run that was killed, or met a full disk, before its first checkpoint starts over.
        saved = None
        if folder.last.exists() or (folder.summary() or {}).get("steps"):
            saved = read_checkpoint(folder.last)
            _require_same_run(folder, config, saved)
            if saved["env_from_factory"] and env_factory is None:
                raise RlcoreError(f"{FACTORY_NEEDED} Use rlcore.train(env=..., resume=...).")
        with contextlib.closing(Run(config, env_factory, folder.path if saved else None)) as run:
            return run.train(folder, saved, quiet)


def _require_unused(folder: RunFolder) -> None:
    if folder.holds_run():
        raise RlcoreError(
            f"{folder.path} already holds a run. Choose another folder, or carry it on with "
            f"resume={folder.path}."
        )


def _require_same_run(folder: RunFolder, config: Config, saved: dict[str, Any]) -> None:
    if "training" not in saved:
        raise RlcoreError(f"{folder.last} holds only an agent, and cannot be resumed.")
    stored = saved["config"]
    for key in sorted((config.keys() | stored.keys()) - set(CHANGEABLE), key=str):
        if config.get(key) != stored.get(key):
            raise RlcoreError(
                f"{key} in {folder.config_file} is not what the checkpoint was trained with, "
                f"which is {stored.get(key)}. Only {', '.join(CHANGEABLE)} can change."
            )
    if config["total_steps"] < min(saved["steps"], stored["total_steps"]):
        raise RlcoreError(
            f"total_steps={config['total_steps']:,} is below the {saved['steps']:,} steps that "
            "the run has taken."
        )
