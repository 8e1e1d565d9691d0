"""Finds the keys in which runs differ, where no sweep has listed them."""

from rlcore.keys.run import PARTS
from rlcore.keys.tree import Tree, differing_keys, flattened


def differences(configs: list[Tree]) -> list[Tree]:
    """Each config's values of those keys. The choices come first, as in `algo=ppo`.

    A key that only some algorithms have counts if it differs among those, and the rest omit it.
    """
    leaves = [_leaves(config) for config in configs]
    found: list[Tree] = [{} for _ in configs]
    for key in sorted(differing_keys(leaves), key=lambda key: key not in PARTS):
        part = key.partition(".")[0]
        choices = [repr(flat.get(part)) if part in PARTS else "" for flat in leaves]
        takers = {choice for choice, flat in zip(choices, leaves, strict=True) if key in flat}
        values = {i: flat.get(key) for i, flat in enumerate(leaves) if choices[i] in takers}
        distinct = len(set(map(repr, values.values())))
        # Each choice has a class of its own, which tells nothing more.
        if distinct > (len(takers) if key == f"{part}._target_" else 1):
            for index, value in values.items():
                found[index][key] = value
    return found


def _leaves(config: Tree) -> Tree:
    """With each part's name under the key that chooses it. An empty group of keys is no value."""
    names = {f"{part}.name": part for part in PARTS}
    return {names.get(key, key): value for key, value in flattened(config).items() if value != {}}
