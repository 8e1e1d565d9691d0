"""Reads the built-in config files, for code that runs without Hydra."""

from pathlib import Path
from typing import Any

import yaml

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel holds the folder inside the package; a checkout holds it alongside.
CONFIG_DIR = (
    _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
)
DEFAULT_CHOICES = {"algo": "ppo", "env": "lane", "network": "auto"}  # as configs/train.yaml has


def default_keys(group: str, name: str) -> dict[str, Any]:
    """The constructor arguments in `configs/<group>/<name>.yaml`."""
    return constructor_keys(yaml.safe_load((CONFIG_DIR / group / f"{name}.yaml").read_bytes()))


def constructor_keys(node: dict[str, Any]) -> dict[str, Any]:
    """An `algo`, `env` or `network` node without the keys that only identify it."""
    return {key: value for key, value in node.items() if key not in ("name", "_target_")}
