"""Presets that follow from an env's observation, which is known only once the env is built.

Until then a config holds the keys of each under `WAITING`, without those that the user has set.
"""

from rlcore.keys.spelling import shown
from rlcore.keys.tree import Tree, flattened

WAITING = "observation_presets"
# Each kind of observation, with the words for it. Its presets are in configs/preset/any_KIND.
KINDS = {"grid": "a grid or a small image", "screen": "a screen", "flags": "on/off flags alone"}


def without_waiting(config: Tree) -> Tree:
    return {key: value for key, value in config.items() if key != WAITING}


def described(keys: Tree) -> str:
    """The keys of one preset, as they would be typed."""
    return " ".join(f"{key}={shown(value)}" for key, value in flattened(keys).items())


def as_comments(config: Tree) -> str:
    """Lines of YAML that say what may still change."""
    return "".join(
        f"# If the observation is {KINDS[kind]}: {described(keys)}\n"
        for kind, keys in config.get(WAITING, {}).items()
    )
