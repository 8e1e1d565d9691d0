"""Gives a new run the preset that suits its kind of game, or else its env's observation."""

from rlcore.interfaces import BatchEnv
from rlcore.keys.observation_presets import KINDS, WAITING, described, without_waiting
from rlcore.keys.tree import Tree, merged
from rlcore.spaces.kinds import kind_of


def with_observation_preset(config: Tree, env: BatchEnv) -> tuple[Tree, list[str]]:
    """The config as the run stores it, and a note for the log if any key has changed."""
    waiting, config = config.get(WAITING), without_waiting(config)
    if not waiting:
        return config, []
    kinds = env.kind_of_task(), kind_of(env.observation_space)
    kind = next((kind for kind in kinds if kind in waiting), None)
    if not kind:
        return config, []
    keys = waiting[kind]
    changed = merged({key: config[key] for key in keys}, keys)
    return config | changed, [f"The {KINDS[kind]}, so: {described(keys)}"]
