"""Recognises the folders of runs and sweeps."""

import os
from pathlib import Path
from typing import Any

import yaml

SWEEP_MANIFEST = "sweep.yaml"  # marks a folder whose subfolders are the runs of a sweep


def run_around(path: Path) -> Path | None:
    """The run that a folder is, or that a checkpoint lies in. None for a file on its own."""
    if path.is_dir():
        return path
    parent = Path(os.path.normpath(path.absolute())).parent
    if parent.name == "checkpoints" and not is_users_project(parent.parent):
        return parent.parent
    return parent if holds_run_config(parent) else None


def is_users_project(folder: Path) -> bool:
    """The user works in it, and no run was made there. It may have a checkpoints folder too."""
    return Path.cwd().is_relative_to(folder.resolve()) and not holds_run_config(folder)


def holds_run_config(folder: Path) -> bool:
    try:
        config = yaml.safe_load((folder / "config.yaml").read_bytes())
    except (OSError, yaml.YAMLError):
        return False
    return isinstance(config, dict) and is_run_config(config)


def is_run_config(config: dict[str, Any]) -> bool:
    """Whether it is whole, as a run stores it, and not just a user's few settings."""
    nodes = [config.get(part) for part in ("algo", "env", "network")]
    has_classes = all(isinstance(node, dict) and "_target_" in node for node in nodes)
    return has_classes and {"eval", "log_points", "checkpoint_seconds"} <= config.keys()


def holds_checkpoints(folder: Path) -> bool:
    return any((folder / "checkpoints" / name).exists() for name in ("last.pt", "best.pt"))


def holds_sweep(folder: Path) -> bool:
    """Other tools have a sweep.yaml too, which lists no jobs."""
    manifest = folder / SWEEP_MANIFEST
    return manifest.is_file() and b"\njobs:" in b"\n" + manifest.read_bytes()
