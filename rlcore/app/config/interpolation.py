"""An OmegaConf config as plain data, before or after each `${...}` is replaced by its value."""

from collections.abc import Container
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlcore.errors import RlcoreError
from rlcore.keys.tree import Tree


def template_of(cfg: DictConfig) -> Any:
    """With each `${...}` as it was written."""
    return OmegaConf.to_container(cfg, resolve=False)


def resolved(cfg: DictConfig, only: Container[str] | None = None) -> Tree:
    """Without Hydra's own node."""
    tree = {}
    try:
        for key in cfg:
            if key == "hydra" or (only is not None and key not in only):
                continue
            value = cfg[key]
            if OmegaConf.is_config(value):
                value = OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
            tree[str(key)] = value
    except OmegaConfBaseException as error:
        reason = str(error).splitlines()[0]
        if reason.startswith("Missing mandatory"):
            raise RlcoreError(f"{error.full_key} needs a value.") from None
        raise RlcoreError(f"{error.full_key}: {reason}.") from None
    return tree
