"""Brings what an earlier release stored up to the present format, one part to a module."""

import importlib
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from rlcore.storage.migrations.seats import config_from_5, is_two_player_pettingzoo
from rlcore.untrusted.places import is_run_config

# In the order in which they apply.
_PARTS = ("runs", "envs", "games", "seats", "learning", "agents")


def migrate_config(config: dict[str, Any]) -> None:
    """Change a run's config in place. Its keys tell its format. Leave any other config alone."""
    if not is_run_config(config):
        return
    if "precision" not in config:  # before format 5
        config |= {"precision": "float32", "profile": False}
    if is_two_player_pettingzoo(config):
        config_from_5(config)
    if "init" not in config:
        for part in _parts():
            if migrate := getattr(part, "config_from_1", None):
                migrate(config)


def migrate_summary(summary: dict[str, Any]) -> dict[str, Any]:
    """Before format 8, a run looked for no findings and did not divide its time."""
    return summary if "findings" in summary else summary | {"findings": [], "time": None}


def migrate_checkpoint(saved: dict[str, Any], version: int) -> None:
    """Change a checkpoint of that format to the next, in place. Only a `last.pt` has `training`."""
    migrate_config(saved["config"])
    for part in _parts():
        if migrate := getattr(part, f"checkpoint_from_{version}", None):
            migrate(saved)


def complete_checkpoint(saved: Mapping[str, Any], fresh: Callable[[], dict[str, Any]]) -> None:
    """Fill in what an old format left out, from the `fresh` state of the algorithm that resumes."""
    if saved["format"] < 4:
        from rlcore.storage.migrations.learning import complete

        complete(saved, fresh())


def _parts() -> list[ModuleType]:
    """Imported only for an old run, since some need PyTorch."""
    return [importlib.import_module(f"{__name__}.{name}") for name in _PARTS]
