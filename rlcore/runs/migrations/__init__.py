"""Brings what an earlier release stored up to the present format, one part to a module."""

from rlcore.interfaces import State
from rlcore.runs.migrations import envs, games, learning, runs

# In the order in which they apply.
_PARTS = (runs, envs, games, learning)


def migrate_config(config: State) -> None:
    """Change a config of format 1 in place."""
    for part in _PARTS:
        part.config_from_1(config)


def migrate_checkpoint(saved: State) -> None:
    """Change a checkpoint of format 1 in place. Only a `last.pt` has `training`."""
    migrate_config(saved["config"])
    for part in _PARTS:
        part.checkpoint_from_1(saved)
