"""Serves the user's own config files to Hydra, ahead of the built-in ones."""

import re
from pathlib import Path
from typing import Any

import yaml
from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlcore.errors import RlcoreError
from rlcore.keys.tree import Tree, merged, nested

PARTS = ("algo", "env", "network")
GROUPS = (*PARTS, "preset")
PROVIDER = "user"
MAIN = "_main"
MAX_BYTES = 1_000_000
MAX_VALUES = 10_000
_SUFFIXES = (".yaml", ".yml")


class UserFiles(ConfigSource):
    """`folders` hold config groups, and each of `settings_files` is laid over `train.yaml`.

    The config named MAIN is `train.yaml` followed by those files.
    """

    def __init__(self, folders: list[Path], settings_files: list[Path]) -> None:
        super().__init__(PROVIDER, f"{self.scheme()}://")
        self.folders = folders
        self.settings_files = {f"_file{n}": file for n, file in enumerate(settings_files)}

    @staticmethod
    def scheme() -> str:
        return PROVIDER

    def available(self) -> bool:
        return True

    def find(self, config_path: str) -> Path | None:
        name = config_path.removesuffix(".yaml").removesuffix(".yml")
        if name in self.settings_files or name == "train":
            return self.settings_files.get(name)
        return find_file(self.folders, name)

    def is_config(self, config_path: str) -> bool:
        return config_path.removesuffix(".yaml") == MAIN or self.find(config_path) is not None

    def is_group(self, config_path: str) -> bool:
        return any(self._names(folder / config_path) for folder in self.folders)

    def load_config(self, config_path: str) -> ConfigResult:
        file = self.find(config_path)
        if file is None:
            main = OmegaConf.create({"defaults": ["train", *self.settings_files, "_self_"]})
            return ConfigResult("main", MAIN, main, {"package": None})
        keys, package = read_file(file)
        if package is None and config_path.split("/")[0] not in (*PARTS, "hydra"):
            package = "_global_"
        if package == "_global_":
            keys = _with_choices_as_overrides(keys)
        elif isinstance(keys.get("defaults"), list):  # its built-in namesake is underneath anyway
            keys["defaults"] = [entry for entry in keys["defaults"] if entry != file.stem]
        keys = merged(*(nested(str(key), value) for key, value in keys.items()))  # `algo.lr: 1`
        return ConfigResult(PROVIDER, str(file), OmegaConf.create(keys), {"package": package})

    @staticmethod
    def _names(folder: Path) -> list[str]:
        return [file.stem for suffix in _SUFFIXES for file in folder.glob(f"*{suffix}")]

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return sorted(name for folder in self.folders for name in self._names(folder / config_path))


def find_file(folders: list[Path], name: str) -> Path | None:
    """The first `name.yaml` or `name.yml` in any of the folders."""
    for folder in folders:
        found = [file for suffix in _SUFFIXES if (file := folder / (name + suffix)).is_file()]
        if len(found) > 1:
            raise RlcoreError(f"Both {found[0]} and {found[1]} exist: keep one of them.")
        if found:
            return found[0]
    return None


def read_file(file: Path) -> tuple[Tree, str | None]:
    """A file's keys, and the name in its `# @package` line."""
    if file.stat().st_size > MAX_BYTES:
        raise RlcoreError(f"{file} is over {MAX_BYTES:,} bytes, too large for a config file.")
    try:
        _check_shape(file, yaml.compose(file.read_bytes(), yaml.SafeLoader))
        with file.open("rb") as stream:
            keys: Any = OmegaConf.to_container(OmegaConf.load(stream))
        head = yaml.reader.Reader(file.read_bytes()).prefix(512)
    except (yaml.YAMLError, OmegaConfBaseException, OSError, RecursionError) as error:
        raise RlcoreError(f"Cannot read {file}: {_yaml_fault(error)}.") from None
    package = re.search(r"^\W*#\s*@package\s+([\w.]+)", head, re.MULTILINE)
    return keys, package[1] if package else None


def _check_shape(file: Path, root: yaml.Node | None) -> None:
    if root is not None and root.value and not isinstance(root, yaml.MappingNode):
        raise RlcoreError(f"{file} should hold `key: value` lines, with a space after the colon.")
    nodes = [root]
    for node in nodes:  # which grows, so that an alias counts each time that it is used
        if isinstance(node, yaml.MappingNode):
            nodes += [value for _, value in node.value]
        elif isinstance(node, yaml.SequenceNode):
            nodes += node.value
        if len(nodes) > MAX_VALUES:
            raise RlcoreError(f"{file} holds over {MAX_VALUES:,} values, too many for a config.")


def _yaml_fault(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"line {error.problem_mark.line + 1}: {error.problem}"
    if isinstance(error, yaml.reader.ReaderError):
        return f"byte {error.position} is not text in UTF-8"
    return str(error).splitlines()[0]


def _with_choices_as_overrides(keys: Tree) -> Tree:
    """Rewrite every way of choosing an algorithm, env or network as Hydra's `override /algo`.

    `train.yaml` is always underneath, and has made its own choices already.
    """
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
                choices[group] = option
    for group in GROUPS:
        if isinstance(keys.get(group), str):
            choices[group] = keys.pop(group)
    overrides = [{f"override /{group}": option} for group, option in choices.items()]
    return {"defaults": includes + overrides, **keys}
