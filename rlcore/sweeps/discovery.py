"""Finds the runs in the folders and patterns that a user names. It only reads."""

import glob
from collections.abc import Iterator
from pathlib import Path

from rlcore.errors import RlcoreError
from rlcore.storage.folder import RunFolder
from rlcore.untrusted.places import holds_checkpoints, holds_run_config, holds_sweep


def folders_named(words: list[str]) -> list[Path]:
    """The folder of each run and each sweep, in the order in which they were named."""
    folders = []
    for word in words:
        found = [folder for path in _matches(word) for folder in _within(path)]
        if not found:
            raise RlcoreError(f"There is no run in {word!r}.")
        folders += found
    return folders


def _matches(word: str) -> list[Path]:
    path = Path(word).expanduser()
    if word and path.is_dir():  # even if its name looks like a pattern
        return [path]
    if path.is_file():
        raise RlcoreError(f"{word} is a file. Name the folders of runs or sweeps to compare.")
    matches = glob.glob(str(path), recursive=True) if word else []  # noqa: PTH207  (Path's takes no absolute pattern)
    if not matches:
        what = "Nothing matches" if glob.escape(word) != word else "There is no folder"
        raise RlcoreError(f"{what} {word!r}.")
    return sorted(match for match in map(Path, matches) if match.is_dir())


def _within(folder: Path) -> Iterator[Path]:
    if _is_run_or_sweep(folder):
        yield folder
        return
    for child in sorted(folder.iterdir()):
        # A link may lead to a run, but is not searched, since it could lead in a circle.
        is_searched = not child.is_symlink() and not child.name.startswith(".")
        if child.is_dir() and (is_searched or _is_run_or_sweep(child)):
            yield from _within(child)


def _is_run_or_sweep(folder: Path) -> bool:
    """A run whose config is damaged is known by its other files."""
    run = RunFolder(folder)
    if holds_sweep(folder) or (run.summary_file.exists() and holds_checkpoints(folder)):
        return True
    return run.config_file.is_file() and holds_run_config(folder)
