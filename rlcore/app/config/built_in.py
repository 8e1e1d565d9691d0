"""The built-in choices and presets of `configs/`."""

import functools

from hydra.core.config_store import ConfigStore

from rlcore.app.config.reading import read_file
from rlcore.keys.defaults import CONFIG_DIR
from rlcore.keys.tree import Tree

PARTS = ("algo", "env", "network")
GROUPS = (*PARTS, "preset")
# The envs that use their family's folder of presets, wherever their own has no file.
FAMILIES = {"mdp": ("cliff_walking", "frozen_lake", "last_hit", "maze", "taxi")}


@functools.cache
def options(group: str) -> list[str]:
    """Such as `ppo` for algo, and `lane/ppo` for preset."""
    folder = CONFIG_DIR / group
    files = [file.relative_to(folder).with_suffix("").as_posix() for file in folder.rglob("*.yaml")]
    return sorted([*files, *(_borrowed_presets() if group == "preset" else ())])


@functools.cache
def built_in(group: str, name: str) -> Tree:
    """The keys of an option's file. Empty if there is no such option."""
    if group == "preset" and name in _borrowed_presets():
        return {"defaults": [f"/preset/{_borrowed_presets()[name]}"]}
    return read_file(CONFIG_DIR / group / f"{name}.yaml")[0] if name in options(group) else {}


@functools.cache
def register_families() -> None:
    """Tell Hydra that `preset=maze/a2c` is `preset=mdp/a2c`."""
    for name in _borrowed_presets():
        env, algo = name.split("/")
        ConfigStore.instance().store(algo, built_in("preset", name), f"preset/{env}", "_global_")


@functools.cache
def _borrowed_presets() -> dict[str, str]:
    return {
        f"{env}/{file.stem}": f"{family}/{file.stem}"
        for family, envs in FAMILIES.items()
        for file in (CONFIG_DIR / "preset" / family).glob("*.yaml")
        for env in envs
        if not (CONFIG_DIR / "preset" / env / file.name).exists()
    }
