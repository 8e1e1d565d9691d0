"""Deep reinforcement learning in PyTorch: `rlcore.train(...)` and `rlcore.load(run_dir)`."""

import importlib
from typing import TYPE_CHECKING, Any

from rlcore.errors import RlcoreError

if TYPE_CHECKING:
    from rlcore.api import train
    from rlcore.runs.loading import load
    from rlcore.what_if import play_episode

__all__ = ["RlcoreError", "load", "play_episode", "train"]

# Imported on first use, so that `--help` and config errors need not wait for PyTorch.
_HOMES = {"train": "rlcore.api", "load": "rlcore.runs.loading", "play_episode": "rlcore.what_if"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rlcore' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)
