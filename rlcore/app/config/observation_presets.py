"""Leaves in a config what each kind of observation would change, for its run to choose from."""

from rlcore.app.config.built_in import keys_of_preset
from rlcore.keys.observation_presets import WAITING
from rlcore.keys.tree import Tree, assign, flattened


def with_presets_waiting(config: Tree, given: Tree, algo: str, kinds: list[str]) -> Tree:
    """`given` are the user's keys, and `algo` is the built-in choice that the run builds on.

    A key that `config` lacks is one for which the user's class has no use, or a default of its own.
    """
    present = flattened(config)
    users = tuple(f"{key}." for key in flattened(given))
    waiting: Tree = {}
    for kind in kinds:
        for key, value in keys_of_preset(f"any_{kind}/{algo}").items():
            is_users = any(own.startswith(f"{key}.") for own in users)  # as in `network.hidden.0`
            if key in present and present[key] != value and not is_users:
                assign(waiting, f"{kind}.{key}", value)
                if key == "gamma" and "algo.gamma" in present:  # a class that takes it as a key
                    assign(waiting, f"{kind}.algo.gamma", value)
    return config | {WAITING: waiting} if waiting else config
