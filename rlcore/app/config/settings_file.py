"""Turns the keys of a user's file into the overrides that could have been typed instead."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlcore.app.config.built_in import built_in, options
from rlcore.app.config.overrides import Override
from rlcore.app.config.yaml_file import YamlFile, read_yaml
from rlcore.errors import RlcoreError
from rlcore.keys.run import HOOKS, PARTS
from rlcore.keys.spelling import literal
from rlcore.keys.tree import Tree, map_leaves
from rlcore.storage.folder import RunFolder
from rlcore.storage.migrations import migrate_config

_HEADINGS = (*PARTS, "eval", "normalize", "hydra")  # these may have nothing under them
_NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)  # what can be a part of a dotted key


@dataclass
class SettingsFile:
    overrides: list[Override]
    defaults: list[Any]  # Hydra's defaults list
    package: str | None


def read_settings(file: Path, group: str | None = None) -> SettingsFile:
    """The keys of a file of the `group` algo, say, are within `algo` unless it names a package."""
    content = _read_run(file) if is_run_config_file(file) else read_yaml(file)
    keys = content.keys
    defaults = keys.pop("defaults", None) or []
    if not isinstance(defaults, list):
        raise RlcoreError(f"In {file}, defaults should be a list, as in `defaults: [{defaults}]`.")
    package = content.package or group
    prefix = "" if package in (None, "_global_") else f"{package}."
    migrate_config(keys)  # it may be a copy of a run's config

    values: Tree = {}
    for name, written in keys.items():
        for key, value in _by_dotted_key(f"{prefix}{name}", written):
            key = "gamma" if key == "algo.gamma" else key
            if (key, value) == ("gamma", "${gamma}") or (key in _HEADINGS and value in (None, {})):
                continue
            if values.setdefault(key, value) != value:
                raise RlcoreError(f"{file} sets {key} twice, to {values[key]} and to {value}.")
    for part in PARTS:
        if part != group:
            _choose_by_name(values, part)
    overrides = [
        Override(key, value, thousands=content.thousands.get(key.removeprefix(prefix)))
        for key, value in values.items()
    ]
    return SettingsFile(overrides, defaults, content.package)


def is_run_config_file(file: Path) -> bool:
    run = RunFolder(file.parent)
    return file == run.config_file and (run.summary_file.exists() or run.last.exists())


def _read_run(file: Path) -> YamlFile:
    """A run may be a stranger's, so its config can neither reach Hydra nor run code."""
    keys = RunFolder(file.parent).config()
    for key in keys:
        if not _NAME.fullmatch(str(key)) or key in ("hydra", "defaults", "preset"):
            raise RlcoreError(f"{file} is part of a run, and a run's config has no {key}.")
    return YamlFile(map_leaves({key: keys[key] for key in keys if key not in HOOKS}, literal))


def _by_dotted_key(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A dict whose keys could not be typed as a path stays whole."""
    if not isinstance(value, dict) or not value:
        yield key, value
        return
    is_ours = "." not in key or key.startswith("hydra.")  # so that `reward.kill: 1` works in env
    names = [part for name in value for part in (str(name).split(".") if is_ours else [name])]
    if not all(isinstance(name, str) and _NAME.fullmatch(name) for name in names):
        yield key, value
        return
    for name, item in value.items():
        yield from _by_dotted_key(f"{key}.{name}", item)


def _choose_by_name(values: Tree, part: str) -> None:
    """`algo: {name: dqn}` is `algo: dqn`. Beside a class of the user's, a name is only a label."""
    name, target = values.get(f"{part}.name"), values.get(f"{part}._target_")
    if not name or (target and name not in options(part)):
        return
    values[part] = str(values.pop(f"{part}.name"))
    if target == built_in(part, values[part]).get("_target_"):
        values.pop(f"{part}._target_", None)
