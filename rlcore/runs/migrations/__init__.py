"""Brings what an earlier release stored up to the present format, one part to a module."""

import importlib
from types import ModuleType
from typing import Any

from rlcore.imports.places import is_run_config

_PARTS = ("runs", "envs", "games", "learning")  # in the order in which they apply


def migrate_config(config: dict[str, Any]) -> None:
    """Change a run's config of format 1, which has no `init`, in place. Leave any other alone."""
    if is_run_config(config) and "init" not in config:
        for part in _parts():
            part.config_from_1(config)


def migrate_checkpoint(saved: dict[str, Any]) -> None:
    """Change a checkpoint of format 1 in place. Only a `last.pt` has `training`."""
    migrate_config(saved["config"])
    for part in _parts():
        part.checkpoint_from_1(saved)


def _parts() -> list[ModuleType]:
    """Imported only for an old run, since some need PyTorch."""
    return [importlib.import_module(f"{__name__}.{name}") for name in _PARTS]
