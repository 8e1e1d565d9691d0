"""Finds the user's config folders and files."""

import importlib.resources
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rlcore.app.config.reading import read_file
from rlcore.errors import RlcoreError
from rlcore.keys.defaults import CONFIG_DIR
from rlcore.keys.tree import flattened
from rlcore.storage.folder import RunFolder


def locate(
    config_dirs: Iterable[Any], searched: list[Any], config_name: Any
) -> tuple[list[Path], list[Path]]:
    """The user's folders of groups and files of settings. `searched` are `hydra.searchpath`s."""
    named = [Path(folder).expanduser() for folder in config_dirs]
    folders = _checked_folders([*named, *_search_folders(searched)])
    files = [file for name in ("run", "train") if (file := find_file(folders, name))]
    if config_name not in (None, "train"):
        files.append(_find_settings(str(config_name), folders))
    for file in (file for file in files if not is_run_config_file(file)):
        if not (keys := read_file(file)[0]) and file.stem not in ("run", "train"):
            raise RlcoreError(f"{file} holds no settings.")
        own_path = flattened(keys).get("hydra.searchpath", [])
        folders += _checked_folders([file.parent, *_search_folders([own_path])])
    return list(dict.fromkeys(folders)), files


def runs_among(files: Iterable[Path]) -> list[Path]:
    """The runs whose config.yaml is one of these files. No code may come from them."""
    return [file.parent for file in files if is_run_config_file(file)]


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


def _search_folders(lists: list[Any]) -> list[Path]:
    if not all(isinstance(entries, list) for entries in lists):
        raise RlcoreError("hydra.searchpath should be a list, as in [file://my_configs].")
    return [_search_folder(str(entry)) for entries in lists for entry in entries]


def _checked_folders(folders: list[Path]) -> list[Path]:
    """Those that are the user's, and not our own configs."""
    for folder in folders:
        if not folder.is_dir():
            raise RlcoreError(f"The config folder {folder} does not exist.")
    return [folder for folder in folders if folder.resolve() != CONFIG_DIR]


def _search_folder(entry: str) -> Path:
    """The folder of an entry of `hydra.searchpath`."""
    if not entry.startswith("pkg://"):
        return Path(entry.removeprefix("file://")).expanduser()
    try:
        package = importlib.resources.files(entry.removeprefix("pkg://").replace("/", "."))
    except ImportError as error:
        raise RlcoreError(f"Cannot search {entry}: {error}.") from None
    return Path(str(package / "_")).parent  # a namespace package is a path only through a child


def is_run_config_file(file: Path) -> bool:
    run = RunFolder(file.parent)
    return file == run.config_file and (run.summary_file.exists() or run.last.exists())
