"""The files of a run folder."""

import contextlib
import io
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from rlcore.errors import RlcoreError, writing
from rlcore.secrets import without_secrets
from rlcore.storage.migrations import migrate_config, migrate_summary
from rlcore.untrusted.imports import add_data
from rlcore.untrusted.places import run_around

SECONDS_TO_WAIT_FOR_READERS = 30


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_file = path / "config.yaml"
        self.summary_file = path / "summary.json"
        self.log_file = path / "train.log"
        self.profile_file = path / "kernels.txt"
        self.last = path / "checkpoints" / "last.pt"
        self.best = path / "checkpoints" / "best.pt"

    @classmethod
    def around(cls, path: Path) -> "RunFolder | None":
        """The run that a folder is, or that a checkpoint lies in. None for a file on its own."""
        return cls(folder) if (folder := run_around(path)) else None

    def holds_run(self) -> bool:
        return any(map(Path.exists, (self.config_file, self.summary_file, self.last, self.best)))

    def config(self) -> dict[str, Any]:
        """In the present format, whichever it is stored in."""
        add_data(self.path)
        config = _read_mapping(self.config_file, yaml.safe_load)
        migrate_config(config)
        return config

    def summary(self) -> dict[str, Any] | None:
        if not self.summary_file.exists():
            return None
        return migrate_summary(_read_mapping(self.summary_file, json.loads))

    def write_config(self, config: dict[str, Any]) -> None:
        config = without_secrets(config)
        with replacing(self.config_file) as stream:
            yaml.safe_dump(config, stream, encoding="utf-8", sort_keys=False, allow_unicode=True)

    def write_summary(self, summary: dict[str, Any]) -> None:
        with replacing(self.summary_file) as stream:
            stream.write(json.dumps(summary, indent=2).encode() + b"\n")

    def locked(self) -> contextlib.AbstractContextManager[Any]:
        """The right to write here. The system takes it back from a process that is killed."""
        with writing(self.path):
            try:
                return FileLock(self.path / ".lock").acquire(timeout=0)
            except Timeout:
                raise RlcoreError(f"Another process is writing the run in {self.path}.") from None


def require_inside(folder: Path) -> None:
    """Refuse a run's or a sweep's folder in which a write could land somewhere else."""
    for path in [*folder.glob("*"), *folder.glob("checkpoints/**/*")]:
        # The user may keep folders of their own beside a run.
        if path.is_dir() and not path.is_relative_to(folder / "checkpoints"):
            continue
        if path.is_symlink() or not (path.is_file() or path.is_dir() or not path.exists()):
            raise RlcoreError(
                f"{path} is a link or a device, and a run writes only within its own folder. "
                "Remove it, or put a copy in its place."
            )


def newest_run(root: Path = Path("runs")) -> Path | None:
    """The run under `root`, sweeps' jobs included, that saved a checkpoint most recently."""
    found = root.glob("**/checkpoints/last.pt")
    files = (file for file in found if not file.match("checkpoints/*/checkpoints/last.pt"))
    newest = max(files, key=lambda file: file.stat().st_mtime_ns, default=None)
    return newest and newest.parent.parent


@contextlib.contextmanager
def replacing(file: Path) -> Iterator[io.BufferedRandom]:
    """A stream whose contents become `file` all at once. If anything fails, the old file stays."""
    partial = file.with_name(f".{file.name}.partial")
    try:
        with writing(file):
            file.parent.mkdir(parents=True, exist_ok=True)
            partial.unlink(missing_ok=True)
            with partial.open("x+b") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            _replace(partial, file)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _replace(source: Path, target: Path) -> None:
    """Windows refuses while a reader, such as an evaluation or a virus scanner, holds the file."""
    deadline = time.monotonic() + SECONDS_TO_WAIT_FOR_READERS
    while sys.platform == "win32" and time.monotonic() < deadline:
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(0.05)
    source.replace(target)


def _read_mapping(file: Path, parse: Callable[[bytes], Any]) -> dict[str, Any]:
    try:
        content = parse(file.read_bytes())
    except OSError as error:
        raise RlcoreError(f"Cannot read {file}: {error.strerror}.") from None
    except (ValueError, yaml.YAMLError):
        content = None
    if not isinstance(content, dict):
        raise RlcoreError(f"{file} is damaged.")
    return content
