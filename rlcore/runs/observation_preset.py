"""Gives a new run the preset that suits its env's observation."""

from gymnasium import Space

from rlcore.keys.observation_presets import KINDS, WAITING, described, without_waiting
from rlcore.keys.tree import Tree, merged
from rlcore.spaces.kinds import kind_of


def with_observation_preset(config: Tree, observations: Space) -> tuple[Tree, list[str]]:
    """The config as the run stores it, and a note for the log if any key has changed."""
    kind = kind_of(observations)
    keys = config.get(WAITING, {}).get(kind)
    config = without_waiting(config)
    if not kind or not keys:
        return config, []
    changed = merged({key: config[key] for key in keys}, keys)
    return config | changed, [f"The observation is {KINDS[kind]}, so: {described(keys)}"]
