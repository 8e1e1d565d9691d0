"""Builds a built-in env from its config file, without Hydra."""

import pkgutil
from typing import Any

import yaml

import rlcore
from rlcore.games import Game
from rlcore.keys.constructors import from_constructor
from rlcore.keys.defaults import CONFIG_DIR, constructor_keys
from rlcore.keys.tree import merged
from rlcore.keys.validation import validated


def env_keys(config_name: str, /, **changes: Any) -> dict[str, Any]:
    """The keys of `configs/env/<config_name>.yaml` with `changes` merged in, and checked."""
    node = _node(config_name)
    schema = from_constructor(pkgutil.resolve_name(node["_target_"]), 1)
    keys = merged(constructor_keys(node), changes)
    checked = validated(schema.settings, keys)
    return {key: checked[key] for key in keys}


def make_env(config_name: str, num_envs: int, /, **changes: Any) -> Any:
    """The batched env of that config file, such as `make_env("lane", 64, opponent="hard")`."""
    target = pkgutil.resolve_name(_node(config_name)["_target_"])
    keys = env_keys(config_name, **changes)
    path = target.saved_opponent(keys) if issubclass(target, Game) else None
    if path:
        keys["opponent"] = rlcore.load(path)
    return target(num_envs, **keys)


def _node(config_name: str) -> dict[str, Any]:
    return yaml.safe_load((CONFIG_DIR / "env" / f"{config_name}.yaml").read_bytes())
