"""The built-in choices and presets of `configs/`."""

import functools

import yaml
from hydra.core.config_store import ConfigStore

from rlcore.keys.defaults import CONFIG_DIR
from rlcore.keys.run import PARTS
from rlcore.keys.tree import Tree, flattened

GROUPS = (*PARTS, "preset")
BLANK = "blank"  # the option with no keys, for a class or a file that builds on no built-in one
# The envs that use their family's folder of presets, wherever their own has no file.
FAMILIES = {
    "mdp": ("cliff_walking", "frozen_lake", "last_hit", "maze", "taxi"),
    "pettingzoo": ("pytorch_game",),
}
ANY_GAME = ("pettingzoo", "pytorch_game")  # the envs whose kind of game has yet to be found


@functools.cache
def options(group: str) -> list[str]:
    """Such as `ppo` for algo, and `lane/ppo` for preset."""
    folder = CONFIG_DIR / group
    names = [file.relative_to(folder).with_suffix("").as_posix() for file in folder.rglob("*.yaml")]
    if group == "preset":
        names += _borrowed_presets()
    return sorted(names)


@functools.cache
def built_in(group: str, name: str) -> Tree:
    """The keys of an option's file. Empty if there is no such option."""
    if group == "preset" and name in _borrowed_presets():
        return {"defaults": [f"/preset/{_borrowed_presets()[name]}"]}
    if name not in options(group):
        return {}
    return yaml.safe_load((CONFIG_DIR / group / f"{name}.yaml").read_bytes()) or {}


def presets_beneath(name: str) -> list[str]:
    """Those that a built-in preset includes, as `maze/ppo` does `mdp/ppo`."""
    entries = built_in("preset", name).get("defaults", [])
    return [entry.removeprefix("/preset/") for entry in entries if entry != "_self_"]


def keys_of_preset(name: str) -> Tree:
    """The values of a built-in preset and of those that it includes, by dotted key."""
    leaves: Tree = {}
    for parent in presets_beneath(name):
        leaves |= keys_of_preset(parent)
    return leaves | flattened(built_in("preset", name))


def owners(part: str, key: str) -> list[str]:
    """The built-in choices that have this key."""
    return [name for name in options(part) if key in built_in(part, name)]


def choice_beneath(part: str, cls: type) -> str | None:
    """The built-in choice whose class is the nearest that `cls` derives from."""
    # Of several choices with one class, the last wins: `gym`, which has no id of its own.
    names = sorted(options(part), key=lambda name: not built_in(part, name).get("id"))
    by_class = {built_in(part, name)["_target_"]: name for name in names}
    for parent in cls.__mro__:
        if name := by_class.get(f"{parent.__module__}.{parent.__qualname__}"):
            return name
    return None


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
