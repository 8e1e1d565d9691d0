"""Finds the run that a command had begun before torchrun or Slurm started it again."""

import collections
import contextlib
import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from rlcore.distributed import is_first_rank, join_ranks
from rlcore.errors import writing
from rlcore.keys.tree import Tree
from rlcore.secrets import without_secrets
from rlcore.storage.folder import RunFolder, replacing

_MARK_FILE = ".launch"
_RESTART_COUNTS = "TORCHELASTIC_RESTART_COUNT", "SLURM_RESTART_COUNT"
_begun: collections.Counter[str] = collections.Counter()  # this process's runs, by config


class Launch:
    """One run of a command. Every rank makes one, and only the first uses it."""

    def __init__(self, config: Tree) -> None:
        ranks = join_ranks()
        counted = any(os.environ.get(name, "0") != "0" for name in _RESTART_COUNTS)
        # Only the agent on the machine that failed may have counted it.
        (self._is_restart,) = ranks.any(counted or ranks.met_before)
        self._mark = None
        if job := _job():
            keys = repr(without_secrets(config))
            _begun[keys] += 1  # a script may train twice with one config
            self._mark = hashlib.sha256(f"{job} {keys} {_begun[keys]}".encode()).hexdigest()

    def earlier_attempt(self, folders: Iterable[Path]) -> Path | None:
        """The one of these folders in which this run was going on, if it has been restarted."""
        if not (self._is_restart and self._mark):
            return None
        found = [f for f in folders if _mark_in(f) == self._mark and RunFolder(f).holds_run()]
        return max(found, key=lambda folder: (folder / _MARK_FILE).stat().st_mtime, default=None)

    @contextlib.contextmanager
    def marking(self, folder: Path) -> Iterator[None]:
        """Leave a mark for a later attempt, in a folder where a run is about to begin."""
        run, file = RunFolder(folder), folder / _MARK_FILE
        if self._mark is None or not is_first_rank() or run.holds_run():
            yield
            return
        with replacing(file) as stream:
            stream.write(self._mark.encode())
        try:
            yield
        finally:
            if not run.holds_run():  # it was refused
                with writing(file):
                    file.unlink()


def _job() -> str | None:
    """What stays the same when a launcher restarts a command. None if there is no launcher."""
    name = os.environ.get("SLURM_JOB_ID") or os.environ.get("TORCHELASTIC_RUN_ID")
    return f"agent {os.getppid()}" if name == "none" else name  # which is torchrun's default


def _mark_in(folder: Path) -> str | None:
    try:
        return (folder / _MARK_FILE).read_text("ascii")
    except (OSError, ValueError):
        return None
