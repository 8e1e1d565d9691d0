"""Deep reinforcement learning in PyTorch: `rlcore.train(...)` and `rlcore.load(run_dir)`."""

import gc
import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlcore.errors import RlcoreError

if TYPE_CHECKING:
    from rlcore.agents.base import Agent
    from rlcore.api import train
    from rlcore.runs.monitor.reading import read_charts
    from rlcore.what_if import play_episode

__all__ = ["RlcoreError", "load", "play_episode", "read_charts", "train"]

# Imported on first use, so that `--help` and config errors need not wait for PyTorch.
_HOMES = {
    "train": "rlcore.api",
    "read_charts": "rlcore.runs.monitor.reading",
    "play_episode": "rlcore.what_if",
}


def load(run: str | Path) -> "Agent":
    """The agent of a run folder's last checkpoint, or of a checkpoint file. It acts on the CPU."""
    from rlcore.imports.guard import as_data

    with as_data(run):  # before PyTorch tries its optional imports
        collecting = gc.isenabled()
        gc.disable()  # imports make little garbage, and searching it is a quarter of their time
        try:
            from rlcore.runs.loading import open_run
        finally:
            if collecting:
                gc.enable()
        return open_run(run).agent


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rlcore' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)
