"""Reads a file that holds whatever could be typed, as `--config-name` and presets do."""

import re
from pathlib import Path

from rlcore.app.config.built_in import GROUPS, PARTS, built_in, options
from rlcore.app.config.locations import is_run_config_file
from rlcore.app.config.overrides import literal
from rlcore.app.config.reading import read_file
from rlcore.errors import RlcoreError
from rlcore.keys.run import HOOKS
from rlcore.keys.tree import Tree, map_leaves
from rlcore.storage.folder import RunFolder
from rlcore.storage.migrations import migrate_config

GYMNASIUM_ID = re.compile(r":|-v\d+$")


def read_settings(file: Path) -> tuple[Tree, str | None]:
    """As `read_file`, with every way of choosing turned into Hydra's `override /algo: dqn`."""
    keys, package = _read_run(file) if is_run_config_file(file) else read_file(file)
    if package not in (None, "_global_") or not isinstance(keys.get("defaults") or [], list):
        return keys, package
    migrate_config(keys)
    for heading in ("eval", "normalize", "hydra"):
        if keys.get(heading) is None:  # it may have nothing under it
            keys.pop(heading, None)
    includes, choices = [], {}
    for entry in keys.pop("defaults", None) or []:
        if not isinstance(entry, dict):
            includes += [] if entry in ("train", "/train", "train.yaml") else [entry]
            continue
        for head, option in entry.items():
            group = head.split()[-1].lstrip("/")
            if group not in GROUPS and not group.startswith("hydra/"):
                includes.append({head: option})
            elif not head.startswith("optional "):
                choices[group] = "none" if group == "preset" and option is None else option
    if isinstance(keys.get("hydra"), dict):
        keys["hydra"].pop("searchpath", None)  # its folders are among the user's already
    choices |= _pop_choices(keys)
    # In a file, Hydra 1.4 takes a choice with a slash for a group of its own.
    if "/" in (env := str(choices.get("env"))) and GYMNASIUM_ID.search(env):
        choices["env"], keys["env"] = "gym", {"id": env, **keys.get("env", {})}
    if "preset" in choices:
        name = "_".join(reversed(str(choices["preset"]).rsplit("/", 1)))
        choices |= {"preset": name, "yours/preset": name}
    overrides = [{f"override /{group}": option} for group, option in choices.items()]
    return {"defaults": includes + overrides, **keys}, package


def _pop_choices(keys: Tree) -> dict[str, str]:
    """Take out what chooses a file, as `algo: dqn` and `algo: {name: dqn}` do."""
    choices = {key: keys.pop(key) for key in list(keys) if key.startswith("hydra/")}
    if "preset" in keys:
        choices["preset"] = str(keys.pop("preset") or "none")
    for part in PARTS:
        node = keys.pop(part, None)
        if isinstance(node, str):
            choices[part] = node
        elif isinstance(node, dict):
            keys[part] = node = dict(node)
            name, target = node.get("name"), node.get("_target_")
            if name and (not target or name in options(part)):  # otherwise it is only a label
                choices[part] = str(node.pop("name"))
                if target == built_in(part, choices[part]).get("_target_"):
                    node.pop("_target_", None)
        elif node is not None:
            raise RlcoreError(f"{part} should be a name or a group of keys, not {node}.")
    return choices


def _read_run(file: Path) -> tuple[Tree, None]:
    """A run may be a stranger's, so its config can neither reach Hydra nor run code."""
    keys = RunFolder(file.parent).config()
    if foreign := [key for key in keys if re.match("hydra|defaults|preset", str(key))]:
        raise RlcoreError(f"{file} is part of a run, and a run's config has no {foreign[0]}.")
    return map_leaves({key: keys[key] for key in keys if key not in HOOKS}, literal), None
