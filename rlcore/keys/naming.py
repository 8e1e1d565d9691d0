"""Names a run or a sweep after its algorithm and env."""

import re

from rlcore.keys.defaults import CONFIG_DIR, default_keys
from rlcore.keys.spelling import slug
from rlcore.keys.tree import Tree


def pair_name(configs: list[Tree]) -> str:
    """Such as `ppo_lane`, leaving out whichever of the two differs among the configs."""
    algos = {config["algo"]["name"] for config in configs}
    envs = {(config["env"]["name"], str(config["env"].get("id") or "")) for config in configs}
    env_names = {_env_name(name, env_id) for name, env_id in envs}
    shared = [slug(names.pop()) for names in (algos, env_names) if len(names) == 1]
    return "_".join(shared) or "mixed"


def _env_name(name: str, env_id: str) -> str:
    """A choice that takes any env, as `gym` does, is named after its id."""
    is_built_in = name in [file.stem for file in (CONFIG_DIR / "env").glob("*.yaml")]
    if env_id and is_built_in and default_keys("env", name).get("id", "") is None:
        return re.split(r"[:.]", env_id)[-1]
    return name
