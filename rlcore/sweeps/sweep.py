"""What surrounds Hydra's multirun: the folder's lock, Ctrl-C, and the report."""

import contextlib
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from hydra.core.plugins import Plugins

from rlcore.app.config.built_in import PARTS
from rlcore.app.config.compose import choosing_preset
from rlcore.app.config.composition import Composition
from rlcore.app.config.overrides import Setting
from rlcore.app.config.sweepers import PACKAGE, is_ours
from rlcore.errors import RlcoreError
from rlcore.keys.tree import differing_keys, flattened
from rlcore.storage.folder import RunFolder, require_inside
from rlcore.sweeps.folder import Job, Manifest, SweepFolder
from rlcore.sweeps.report import write_report
from rlcore.sweeps.search import OptunaSweeper
from rlcore.sweeps.signals import handling
from rlcore.sweeps.sweepers import FolderSweeper, GridSweeper
from rlcore.untrusted.imports import as_data


def run_sweep(
    path: Path, command: list[str], ours: bool, quiet: bool, multirun: Callable[[], None]
) -> str:
    """Returns `finished`, `failed` or `interrupted`. `ours` is false for another's sweeper."""
    folder, FolderSweeper.command = SweepFolder(path), command
    sys.modules[PACKAGE] = sys.modules[__name__]
    for sweeper in (GridSweeper, OptunaSweeper):
        Plugins.instance().register(sweeper)
    require_inside(path)
    if not ours and folder.holds_sweep():
        raise RlcoreError(f"{path} holds a sweep, which this sweeper cannot carry on.")

    def stop(*_: Any) -> None:
        folder.stop_file.touch()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        print("\nSaving and stopping every job. Ctrl-C again not to wait.", file=sys.stderr)

    with _locked(folder), as_data(path):
        folder.stop_file.unlink(missing_ok=True)
        try:
            with handling(stop, signal.SIGINT, signal.SIGTERM):
                multirun()
        except KeyboardInterrupt:
            folder.stop_file.touch()
        if not ours and (jobs := _jobs_found(path)):
            folder.write(Manifest(command, jobs))
        if not folder.holds_sweep():
            return "interrupted" if folder.stop_file.exists() else "finished"
        statuses = {outcome.status for outcome in write_report(folder, quiet)}
    if statuses == {"finished"} and not folder.stop_file.exists():
        return "finished"
    if ours:
        print(f"To run the jobs that are left: {folder.command_to_continue()}")
    return "interrupted" if folder.stop_file.exists() else "failed"


def settings_for_sweeper(samples: list[Composition]) -> list[Setting]:
    """What Hydra must be told as well, for the sweeper that was chosen."""
    node = samples[0].cfg.hydra
    if is_ours(node.sweeper):
        parallel = (node.sweeper.get("n_jobs") or 1) > 1
        in_turn = node.runtime.choices["hydra/launcher"] == "basic"
        return [Setting("hydra/launcher", "joblib")] if parallel and in_turn else []
    presets = {sample.preset for sample in samples}
    if len(presets) > 1:
        raise RlcoreError("These jobs differ in their preset: with this sweeper, type one preset.")
    return choosing_preset(preset) if (preset := presets.pop()) else []


@contextlib.contextmanager
def _locked(folder: SweepFolder) -> Iterator[None]:
    file = folder.path / ".lock"
    try:
        lock = FileLock(file).acquire(timeout=0)
    except Timeout:
        raise RlcoreError(f"Another process is running the sweep in {folder.path}.") from None
    try:
        with lock:
            yield
    finally:
        if not folder.holds_sweep():  # it was refused
            for leftover in (file, folder.stop_file):
                leftover.unlink(missing_ok=True)


def _jobs_found(path: Path) -> list[Job]:
    """The runs that another's sweeper made, each with the keys in which it differs."""
    runs = [RunFolder(file.parent) for file in sorted(path.rglob("summary.json"))]
    configs = {run.path.relative_to(path).as_posix(): run.config() for run in runs}
    leaves = {name: flattened(config) for name, config in configs.items()}
    differing = differing_keys(leaves.values())
    chosen = [part for part in PARTS if f"{part}.name" in differing]
    others = [key for key in differing if key.partition(".")[0] not in chosen]
    jobs = []
    for name, config in configs.items():
        swept = {part: config[part]["name"] for part in chosen}
        jobs.append(Job(name, swept | {key: leaves[name].get(key) for key in others}, config))
    return jobs
