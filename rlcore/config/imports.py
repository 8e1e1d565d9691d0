"""Lets a config name modules in the working directory."""

import sys
from collections.abc import Iterable
from pathlib import Path


def allow_working_directory(loaded: Iterable[str | Path] = ()) -> None:
    """Put the working directory last on `sys.path`, where it cannot shadow an installed package.

    Not if it lies inside one of the runs that are being `loaded`, which are only data.
    """
    here = Path.cwd().resolve()
    for path in (Path(path).expanduser().resolve() for path in loaded):
        folder = path.parent.parent if path.parent.name == "checkpoints" else path
        if here.is_relative_to(folder):
            return
    if str(here) not in sys.path:
        sys.path.append(str(here))
