"""Presets that follow from an env's observation or its kind of game, known only once it is built.

Until then a config holds the keys of each under `WAITING`, without those that the user has set.
"""

from rlcore.keys.spelling import shown
from rlcore.keys.tree import Tree, flattened

WAITING = "observation_presets"
# Each kind, with the words for it. Its presets are in configs/preset/any_KIND.
OBSERVATION_KINDS = {
    "grid": "observation is a grid or a small image",
    "screen": "observation is a screen",
    "flags": "observation is on/off flags alone",
}
GAME_KINDS = {
    "cooperative": "players are one team",
    "mixed": "best play may be mixed",
    "long": "contest is long, with chance or hidden moves",
    "board": "contest is on a small board",
}
KINDS = OBSERVATION_KINDS | GAME_KINDS


def without_waiting(config: Tree) -> Tree:
    return {key: value for key, value in config.items() if key != WAITING}


def described(keys: Tree) -> str:
    """The keys of one preset, as they would be typed."""
    return " ".join(f"{key}={shown(value)}" for key, value in flattened(keys).items())


def as_comments(config: Tree) -> str:
    """Lines of YAML that say what may still change."""
    return "".join(
        f"# If the {KINDS[kind]}: {described(keys)}\n"
        for kind, keys in config.get(WAITING, {}).items()
    )
