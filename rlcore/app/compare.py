"""`evaluate.py compare=...`: a sweep's report on any runs."""

import time
from pathlib import Path

from rlcore.app.command import program
from rlcore.app.folders import make_unique
from rlcore.app.help import compare_argument
from rlcore.errors import RlcoreError, writing
from rlcore.runs.shell import command_line
from rlcore.storage.outputs import writable
from rlcore.sweeps.discovery import folders_named
from rlcore.sweeps.named_runs import read_runs
from rlcore.untrusted.imports import add_data


def compare_runs(typed: list[str] | str, output: str | None) -> None:
    words = [typed] if isinstance(typed, str) else typed
    command = command_line([*program("evaluate").split(), compare_argument(words)])
    try:
        folders = folders_named(words)
        for folder in folders:
            add_data(folder)  # all of them, before reading one leads to an import
        contents = read_runs(folders, command)
    except OSError as error:
        raise RlcoreError(f"Cannot read {error.filename}: {error.strerror}.") from None
    from rlcore.sweeps.report import write_comparison  # NumPy is slow to import

    write_comparison(contents, writable(output) or _new_folder(folders))


def _new_folder(compared: list[Path]) -> Path:
    folder = Path("runs", time.strftime("%Y-%m-%d_%H-%M-%S_comparison"))
    for run in compared:
        if folder.resolve().is_relative_to(run.resolve()):
            raise RlcoreError(f"The report would lie in {run.resolve()}. Type output=FILE.html.")
    with writing(folder):
        return make_unique(folder)
