"""Finds the user's files, and reads those that hold whatever could be typed."""

import importlib.resources
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rlcore.config.built_in import GROUPS, PARTS, built_in, options
from rlcore.config.reading import read_file
from rlcore.errors import RlcoreError
from rlcore.keys.defaults import CONFIG_DIR
from rlcore.keys.run import HOOKS
from rlcore.keys.tree import Tree, flattened, map_leaves
from rlcore.runs.folder import RunFolder
from rlcore.runs.migrations import migrate_config

GYMNASIUM_ID = re.compile(r":|-v\d+$")


def locate(
    config_dirs: Iterable[Any], searched: list[Any], config_name: Any
) -> tuple[list[Path], list[Path]]:
    """The user's folders of groups and files of settings. `searched` are `hydra.searchpath`s."""
    folders = _users([*(Path(folder).expanduser() for folder in config_dirs), *_searched(searched)])
    files = [file for name in ("run", "train") if (file := find_file(folders, name))]
    if config_name not in (None, "train"):
        files.append(_find_settings(str(config_name), folders))
    for file in (file for file in files if not _is_part_of_run(file)):
        if not (keys := read_file(file)[0]) and file.stem not in ("run", "train"):
            raise RlcoreError(f"{file} holds no settings.")
        folders += _users([file.parent, *_searched([flattened(keys).get("hydra.searchpath", [])])])
    return list(dict.fromkeys(folders)), files


def runs_among(files: Iterable[Path]) -> list[Path]:
    """The runs whose config.yaml is one of these files. No code may come from them."""
    return [file.parent for file in files if _is_part_of_run(file)]


def find_file(folders: Iterable[Path], name: str) -> Path | None:
    """The first `name.yaml` or `name.yml` in any of the folders."""
    for folder in folders:
        files = (folder / f"{name}{suffix}" for suffix in (".yaml", ".yml"))
        if len(found := [file for file in files if file.is_file()]) > 1:
            raise RlcoreError(f"Both {found[0]} and {found[1]} exist: keep one of them.")
        if found:
            return found[0]
    return None


def _find_settings(name: str, folders: list[Path]) -> Path:
    """The file that `--config-name` means."""
    for folder in [*folders, Path()]:
        if (file := folder / Path(name).expanduser()).is_file():
            return file
        if found := find_file([folder], name):
            return found
    searched = ", ".join([*map(str, folders), "the working directory"])
    raise RlcoreError(f"There is no config file {name} in {searched}.")


def _searched(lists: list[Any]) -> list[Path]:
    if not all(isinstance(entries, list) for entries in lists):
        raise RlcoreError("hydra.searchpath should be a list, as in [file://my_configs].")
    return [_search_folder(str(entry)) for entries in lists for entry in entries]


def _users(folders: list[Path]) -> list[Path]:
    for folder in folders:
        if not folder.is_dir():
            raise RlcoreError(f"The config folder {folder} does not exist.")
    return [folder for folder in folders if folder.resolve() != CONFIG_DIR]


def _search_folder(entry: str) -> Path:
    """The folder of an entry of `hydra.searchpath`."""
    if not entry.startswith("pkg://"):
        return Path(entry.removeprefix("file://")).expanduser()
    try:
        return Path(str(importlib.resources.files(entry[6:].replace("/", ".")) / "_")).parent
    except ImportError as error:
        raise RlcoreError(f"Cannot search {entry}: {error}.") from None


def _is_part_of_run(file: Path) -> bool:
    run = RunFolder(file.parent)
    return file == run.config_file and (run.summary_file.exists() or run.last.exists())


def read_settings(file: Path) -> tuple[Tree, str | None]:
    """As `read_file`, with every way of choosing turned into Hydra's `override /algo: dqn`."""
    keys, package = _read_run(file) if _is_part_of_run(file) else read_file(file)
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
    choices |= pop_choices(keys)
    # In a file, Hydra 1.4 takes a choice with a slash for a group of its own.
    if "/" in (env := str(choices.get("env"))) and GYMNASIUM_ID.search(env):
        choices["env"], keys["env"] = "gym", {"id": env, **keys.get("env", {})}
    if "preset" in choices:
        name = "_".join(reversed(str(choices["preset"]).rsplit("/", 1)))
        choices |= {"preset": name, "yours/preset": name}
    overrides = [{f"override /{group}": option} for group, option in choices.items()]
    return {"defaults": includes + overrides, **keys}, package


def pop_choices(keys: Tree) -> dict[str, str]:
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


def literal(value: Any) -> Any:
    """Text in which OmegaConf finds no `${...}`."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value
