"""Lets a config name modules in the working directory."""

import sys
from pathlib import Path

from rlcore.untrusted.imports import is_data


def allow_working_directory() -> None:
    """Put the working directory last on `sys.path`, where it cannot shadow an installed package."""
    here = Path.cwd().resolve()
    if str(here) not in sys.path and not is_data(here / "any_module.py"):
        sys.path.append(str(here))
