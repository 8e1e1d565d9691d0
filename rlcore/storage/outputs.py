"""Checks the files that a user names as outputs, so that none replaces a part of a run."""

import os
from pathlib import Path

from rlcore.errors import RlcoreError, writing
from rlcore.untrusted.places import holds_checkpoints, holds_run_config, holds_sweep

# Within a run or a sweep, an earlier output is all that may be replaced.
_OUTPUT_SUFFIXES = (".json", ".gif", ".mp4", ".html", ".onnx", ".pt2")
_OWN_NAMES = ("summary.json", "config.yaml", "train.log", "sweep.yaml", "report.*", "*tfevents*")


def writable(typed: str | None) -> Path | None:
    """The path of an output, checked before the work that it is meant to keep."""
    if typed is None:
        return None
    file = Path(typed).expanduser()
    with writing(file):
        if file.is_dir():
            raise RlcoreError(f"{file} is a folder: name a file to write.")
        if _is_part_of_run(file.parent.resolve() / file.name) or _is_part_of_run(file.resolve()):
            raise RlcoreError(f"{file} is part of a run: choose another name.")
        file.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(file.parent, os.W_OK):
        raise RlcoreError(f"Cannot write {file}: its folder is read-only.")
    return file


def writable_agent_file(path: str | Path) -> Path:
    """The path of a saved agent. It may replace an earlier file, but none of a run's own."""
    file = Path(path).expanduser()
    if file.is_dir():
        raise RlcoreError(f"{file} is a folder: name a file to write, such as agent.pt.")
    for place in (file.parent.resolve() / file.name, file.resolve()):
        is_checkpoint = place.parent.name.lower() == "checkpoints"
        folder = place.parent.parent if is_checkpoint else place.parent
        is_taken = is_checkpoint or place.suffix != ".pt"
        if is_taken and (holds_run_config(folder) or holds_sweep(folder)):
            raise RlcoreError(f"{file} would be part of a run: choose another name.")
    return file


def _is_part_of_run(file: Path) -> bool:
    name = Path(file.name.lower())  # some file systems ignore case
    if name.suffix == ".pt" and file.exists():  # a checkpoint works wherever it is
        return True
    if any(up.name.lower() == "checkpoints" and _is_ours(up.parent) for up in file.parents):
        return True
    taken = file.is_symlink() or (file.exists() and name.suffix not in _OUTPUT_SUFFIXES)
    return (taken or any(map(name.match, _OWN_NAMES))) and _is_ours(file.parent)


def _is_ours(folder: Path) -> bool:
    return holds_checkpoints(folder) or holds_sweep(folder)
