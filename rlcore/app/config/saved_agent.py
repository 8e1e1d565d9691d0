"""Gives a run with `init` the defaults that let it begin as its saved agent."""

from pathlib import Path

from rlcore.keys.tree import Tree, merged
from rlcore.storage.folder import RunFolder
from rlcore.untrusted.imports import add_data


def for_saved_agent(config: Tree, given: Tree, chose_network: bool) -> tuple[Tree, Tree]:
    """The config and the user's keys, with the saved run's values in place of the built-in ones.

    Presets differ in their networks, so the same keys would often not make the same one.
    """
    path = Path(str(config["init"])).expanduser()
    folder = RunFolder.around(path)
    if folder and folder.config_file.exists() and path.exists():
        saved = folder.config()
    else:
        add_data(path)  # before PyTorch tries its optional imports
        from rlcore.runs.loading import checkpoint_at, read_run

        saved = read_run(checkpoint_at(path), None)["config"]
    own_class = chose_network or "_target_" in given.get("network", {})
    inherited = ["normalize"] if own_class else ["normalize", "network"]
    for key in inherited:
        if isinstance(saved.get(key), dict) and isinstance(config[key], dict):
            kept = {name: config[key][name] for name in config[key].keys() & given.get(key, {})}
            node = {key: merged(saved[key], kept)}
            config, given = config | node, given | node
    return _without_early_exploration(config, given), given


def _without_early_exploration(config: Tree, given: Tree) -> Tree:
    """A trained agent explores as it would at the end of a run, unless the user asks for more."""
    algo = config["algo"]
    if not isinstance(algo, dict) or "epsilon_start" in given.get("algo", {}):
        return config
    if {"epsilon_start", "epsilon_end"} <= algo.keys():
        return config | {"algo": algo | {"epsilon_start": algo["epsilon_end"]}}
    return config
