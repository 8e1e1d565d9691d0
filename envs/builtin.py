"""Builds a built-in env from its config file, without Hydra."""

import pkgutil
from typing import Any

import yaml

from rlcore.config.schemas import built_in_schema
from rlcore.config.tree import merged
from rlcore.settings.defaults import CONFIG_DIR, constructor_keys
from rlcore.settings.validation import validated


def env_keys(config_name: str, /, **changes: Any) -> dict[str, Any]:
    """The keys of `configs/env/<config_name>.yaml` with `changes` merged in, and checked."""
    node = _node(config_name)
    schema = built_in_schema(node["_target_"])
    assert schema is not None
    return validated(schema.settings, merged(constructor_keys(node), changes))


def make_env(config_name: str, num_envs: int, /, **changes: Any) -> Any:
    """The batched env of that config file, such as `make_env("lane", 64, opponent="hard")`."""
    target = pkgutil.resolve_name(_node(config_name)["_target_"])
    return target(num_envs, **env_keys(config_name, **changes))


def _node(config_name: str) -> dict[str, Any]:
    return yaml.safe_load((CONFIG_DIR / "env" / f"{config_name}.yaml").read_bytes())
