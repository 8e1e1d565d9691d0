"""Names the folders that runs and sweeps write to."""

import itertools
import re
from pathlib import Path

from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from rlcore.config.layers import Layers
from rlcore.errors import RlcoreError
from rlcore.keys.tree import Tree


def slug(text: str, length: int = 60) -> str:
    """Text that can be part of a folder's name, and be typed back with no quotes."""
    return re.sub(r"[^\w.-]+", "-", text).strip("-.")[:length]


def pair_name(configs: list[Tree]) -> str:
    """Such as `ppo_lane`, leaving out whichever of the two differs among the configs."""
    algos = {config["algo"]["name"] for config in configs}
    envs = {_env_name(config["env"]) for config in configs}
    return "_".join(slug(names.pop()) for names in (algos, envs) if len(names) == 1) or "mixed"


def _env_name(env: Tree) -> str:
    return str(env.get("id") or "gym").rpartition(":")[2] if env["name"] == "gym" else env["name"]


def hydra_config(layers: Layers, name: str) -> DictConfig:
    """A copy of Hydra's own settings, as the root of a config."""
    root = OmegaConf.masked_copy(layers.hydra, ["hydra"])
    if root.hydra.job.name == "auto":
        root.hydra.job.name = name
    return root


def folder_setting(root: DictConfig, key: str, config: Tree) -> Path:
    """The value of a key such as `hydra.run.dir`, which may refer to the keys of `config`."""
    root = OmegaConf.masked_copy(root, ["hydra"])
    try:
        with open_dict(root):
            root.merge_with(config)
        return Path(OmegaConf.select(root, key, throw_on_missing=True)).expanduser()
    except OmegaConfBaseException as error:
        raise RlcoreError(f"{key}: {str(error).splitlines()[0]}.") from None


def make_output_folder(root: DictConfig, kind: str, config: Tree) -> Path:
    """Create `hydra.<kind>.dir`. A folder named after the time is never shared with another."""
    folder = folder_setting(root, f"hydra.{kind}.dir", config)
    timed = "${now:" in str(OmegaConf.to_container(root.hydra[kind]))
    try:
        if not timed:
            folder.mkdir(parents=True, exist_ok=True)
            return folder
        return _make_unique(folder)
    except OSError as error:
        raise RlcoreError(f"Cannot create the folder {folder}: {error.strerror}.") from None


def _make_unique(folder: Path) -> Path:
    folder.parent.mkdir(parents=True, exist_ok=True)
    candidate, numbers = folder, itertools.count(2)
    while True:
        try:
            candidate.mkdir()
        except FileExistsError:
            candidate = folder.with_name(f"{folder.name}-{next(numbers)}")
        else:
            return candidate
