"""Starts one run from a composed config."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rlcore.config.layers import Layers
from rlcore.config.output import hydra_config, make_output_folder, pair_name
from rlcore.errors import RlcoreError
from rlcore.keys.tree import Tree
from rlcore.runs.folder import SWEEP_MANIFEST
from rlcore.runs.training import train_run


def start_run(
    config: Tree, layers: Layers, env_factory: Callable[[], Any] | None = None
) -> tuple[Path, Tree]:
    """Train in `hydra.run.dir`, and return that folder and the run's summary."""
    folder = make_output_folder(hydra_config(layers, pair_name([config])), "run", config)
    if (folder / SWEEP_MANIFEST).exists():
        raise RlcoreError(f"{folder} holds a sweep. Give the run a folder of its own.")
    try:
        return folder, train_run(config, folder, env_factory)
    finally:
        with contextlib.suppress(OSError):
            folder.rmdir()  # succeeds only if the run was refused before it wrote anything
