"""Finds the user's config folders and files, and follows their defaults lists."""

import contextlib
import importlib.resources
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rlcore.app.config.built_in import GROUPS
from rlcore.app.config.overrides import Override
from rlcore.app.config.settings_file import SettingsFile, is_run_config_file, read_settings
from rlcore.errors import RlcoreError
from rlcore.keys.defaults import CONFIG_DIR
from rlcore.keys.run import PARTS

SEARCH_PATH = "hydra.searchpath"


class UserFiles:
    """Each file is read once, so that all jobs of a sweep see the same contents."""

    def __init__(self, folders: Iterable[Path] = ()) -> None:
        self.folders: list[Path] = []  # of config groups
        self.settings: list[Path] = []  # files that apply to every run, lowest first
        self.contents: dict[Path, SettingsFile] = {}  # of those that have been used
        self._being_followed: list[Path] = []
        for folder in folders:
            self._add_folder(folder)

    @classmethod
    def named_by(
        cls, typed: list[Override], config_dirs: Iterable[Any] = (), config_name: Any = None
    ) -> "UserFiles":
        """Those of `--config-dir`, `--config-name` and a typed `hydra.searchpath`."""
        files = cls([*(Path(folder).expanduser() for folder in config_dirs), *_searched(typed)])
        files.settings = [file for name in ("run", "train") if (file := files.find(name))]
        if config_name not in (None, "train"):
            file = files._find_settings(str(config_name))
            if not (files.read(file).overrides or files.read(file).defaults):
                raise RlcoreError(f"{file} holds no settings.")
            files.settings.append(file)
        for file in files.settings:
            if not is_run_config_file(file):
                for folder in (file.parent, *_searched(files.read(file).overrides)):
                    files._add_folder(folder)
        return files

    @property
    def runs(self) -> list[Path]:
        """The runs whose config.yaml is among the settings."""
        return [file.parent for file in self.settings if is_run_config_file(file)]

    def find(self, name: str) -> Path | None:
        """The file of a name such as `algo/mine`."""
        return find_file(self.folders, name)

    def options(self, group: str) -> list[str]:
        files = (file for folder in self.folders for file in (folder / group).glob("*.y*ml"))
        return sorted(file.stem for file in files)

    def read(self, file: Path, group: str | None = None) -> SettingsFile:
        if file not in self.contents:
            self.contents[file] = read_settings(file, group if group in PARTS else None)
        return self.contents[file]

    def overrides_of(self, file: Path, group: str | None = None) -> list[Override]:
        """All that a file says, in the order of its defaults list.

        Where a file of one of our groups includes another, as `defaults: [lane]` does, that stands
        as an override of the group, for the caller to follow.
        """
        content = self.read(file, group)
        entries = list(content.defaults)
        if "_self_" not in entries:
            entries.append("_self_")
        overrides = []
        with self.following(file):
            for entry in entries:
                if entry == "_self_":
                    overrides += [o for o in content.overrides if o.key != SEARCH_PATH]
                elif isinstance(entry, dict):
                    for head, option in entry.items():
                        overrides += self._chosen(str(head), option)
                else:
                    overrides += self._included(str(entry), group)
        return overrides

    @contextlib.contextmanager
    def following(self, file: Path) -> Iterator[None]:
        """For as long as the files that this one includes are being read."""
        if file in self._being_followed:
            raise RlcoreError("The defaults lists of your files name each other.")
        self._being_followed.append(file)
        try:
            yield
        finally:
            self._being_followed.pop()

    def _chosen(self, head: str, option: Any) -> list[Override]:
        """For an entry such as `override /algo: dqn` or `experiment: long`."""
        group = head.split()[-1].lstrip("/")
        is_optional = head.startswith("optional ")
        if group in GROUPS or group.startswith("hydra/"):
            return [] if is_optional else [Override(group, option)]
        if option is None or (is_optional and not self.find(f"{group}/{option}")):
            return []
        return self._included(f"/{group}/{option}", None)

    def _included(self, entry: str, group: str | None) -> list[Override]:
        """For an entry such as `lane` or `/preset/lane/ppo`."""
        path = entry.partition("@")[0].removesuffix(".yaml")
        path = path[1:] if path.startswith("/") else f"{group or ''}/{path}".lstrip("/")
        if path in ("run", "train"):  # every run has these
            return []
        group, _, name = path.partition("/")
        if group in GROUPS and name:
            return [Override(group, name)]
        file = self.find(path)
        if not file:
            raise RlcoreError(f"A defaults list names {path}, which is no config file.")
        return self.overrides_of(file, path.rpartition("/")[0])

    def _add_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            raise RlcoreError(f"The config folder {folder} does not exist.")
        if folder.resolve() != CONFIG_DIR and folder not in self.folders:
            self.folders.append(folder)

    def _find_settings(self, name: str) -> Path:
        for folder in [*self.folders, Path()]:
            file = folder / Path(name).expanduser()
            if found := file if file.is_file() else find_file([folder], name):
                return found
        searched = ", ".join([*map(str, self.folders), "the working directory"])
        raise RlcoreError(f"There is no config file {name} in {searched}.")


def find_file(folders: Iterable[Path], name: str) -> Path | None:
    """The first `name.yaml` or `name.yml` in any of the folders."""
    for folder in folders:
        candidates = (folder / f"{name}{suffix}" for suffix in (".yaml", ".yml"))
        found = [file for file in candidates if file.is_file()]
        if len(found) > 1:
            raise RlcoreError(f"Both {found[0]} and {found[1]} exist: keep one of them.")
        if found:
            return found[0]
    return None


def folder_of(entry: str) -> Path:
    """The folder of an entry of Hydra's search path."""
    if not entry.startswith("pkg://"):
        return Path(entry.removeprefix("file://")).expanduser()
    try:
        package = importlib.resources.files(entry.removeprefix("pkg://").replace("/", "."))
    except ImportError as error:
        raise RlcoreError(f"Cannot search {entry}: {error}.") from None
    return Path(str(package / "_")).parent  # a namespace package is a path only through a child


def _searched(overrides: list[Override]) -> list[Path]:
    entries: Any = next((o.value for o in overrides if o.key == SEARCH_PATH), [])
    if not isinstance(entries, list):
        raise RlcoreError(f"{SEARCH_PATH} should be a list, as in [file://my_configs].")
    return [folder_of(str(entry)) for entry in entries]
