"""Deep reinforcement learning in PyTorch: `rlcore.train(...)` and `rlcore.load(run_dir)`."""

import gc
import importlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlcore.errors import RlcoreError

if TYPE_CHECKING:
    from rlcore.agents.base import Agent
    from rlcore.agents.origin import EnvFactory
    from rlcore.api import train
    from rlcore.app.scoring import Overrides
    from rlcore.runs.loading import SavedRun
    from rlcore.runs.monitor.reading import read_charts
    from rlcore.what_if import Episode

__all__ = ["RlcoreError", "evaluate", "load", "play_episode", "read_charts", "train"]

# Imported on first use, so that `--help` and config errors need not wait for PyTorch.
_HOMES = {"train": "rlcore.api", "read_charts": "rlcore.runs.monitor.reading"}


def load(run: str | Path) -> "Agent":
    """The agent of a run folder's last checkpoint, or of a checkpoint file. It acts on the CPU."""
    return _open(run).agent


def evaluate(
    agent_or_run: "Agent | str | Path",
    episodes: int = 100,
    overrides: "Overrides" = None,
    *,
    env: "EnvFactory | None" = None,
    **keys: Any,
) -> dict[str, Any]:
    """Score an agent, a run folder or a checkpoint as `evaluate.py` does.

        rlcore.evaluate(agent, 500, {"env.opponent": "hard"}, seed=7)["return_mean"]

    Returns the fields of `eval` in summary.json. `overrides` is dotted keys or `key=value` strings,
    and it or `keys` may set `seed`, `greedy`, `max_episode_steps` and the env's keys. `env` is a
    function that makes the env, for a run that was trained on one.
    """
    agent = load(agent_or_run) if isinstance(agent_or_run, str | os.PathLike) else agent_or_run
    from rlcore.app.scoring import score_agent

    return score_agent(agent, {"episodes": episodes, **keys}, overrides, env)


def play_episode(
    run: str | Path, seed: int = 0, greedy: bool | None = None, **env_changes: Any
) -> "Episode":
    """Play the episode that `evaluate.py` films or replays with the same seed and settings.

    `run` is a run folder or a checkpoint, and `env_changes` are keys of `env`: `opponent="hard"`.
    """
    saved = _open(run)
    from rlcore.what_if import Episode

    return Episode(saved, seed, saved.agent.greedy if greedy is None else greedy, env_changes)


def _open(run: str | Path) -> "SavedRun":
    from rlcore.untrusted.imports import as_data

    with as_data(run):  # before PyTorch tries its optional imports
        collecting = gc.isenabled()
        gc.disable()  # imports make little garbage, and searching it is a quarter of their time
        try:
            from rlcore.runs.loading import open_run
        finally:
            if collecting:
                gc.enable()
        return open_run(run)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rlcore' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)
