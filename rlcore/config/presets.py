"""Finds the built-in tuned settings of an env and an algorithm."""

from rlcore.keys.defaults import CONFIG_DIR

# The envs that use their family's folder of presets, wherever their own has no file.
FAMILIES = {"mdp": ("cliff_walking", "frozen_lake", "last_hit", "maze", "taxi")}


def built_in_preset(env: str, algo: str) -> str | None:
    """Its name in the group `preset`, such as `lane/ppo`."""
    for folder in (env, *(family for family, envs in FAMILIES.items() if env in envs)):
        if (CONFIG_DIR / "preset" / folder / f"{algo}.yaml").is_file():
            return f"{folder}/{algo}"
    return None
