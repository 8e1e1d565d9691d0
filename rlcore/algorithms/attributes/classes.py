"""Tells the user's classes from those of libraries, and says which a checkpoint may name."""

import argparse
import dataclasses
import functools
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from rlcore.errors import RlcoreError

_NAMESPACES = SimpleNamespace, argparse.Namespace


class Classes:
    def __init__(self, algorithm: object) -> None:
        self._package = package_of(type(algorithm))
        self.met: dict[str, type] = {}  # those of the objects that `start` made

    def is_users(self, cls: type) -> bool:
        package = package_of(cls)
        return package != "rlcore" and (package == self._package or _is_local(cls.__module__))

    def find(self, name: str) -> Any:
        """The class of that name, if a checkpoint may make one. Nothing is imported."""
        module, _, path = name.partition(":")
        found: Any = sys.modules.get(module)
        for part in path.split("."):
            found = getattr(found, "__dict__", {}).get(part)
        found = self.met.get(name, found)
        if not isinstance(found, type) or hasattr(found, "__del__"):
            return None
        is_our_record = package_of(found) == "rlcore" and is_record(found)
        is_harmless = found in _NAMESPACES or issubclass(found, Optimizer | LRScheduler)
        is_allowed = name in self.met or self.is_users(found) or is_our_record or is_harmless
        return found if is_allowed else None

    def require(self, name: str) -> Any:
        found = self.find(name)
        if found is None:
            raise RlcoreError(
                f"The run's algorithm held a {name}, which is no class of its code now. "
                "A new run can start from its agent, with init."
            )
        return found


def class_name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def package_of(code: object) -> str:
    return str(getattr(code, "__module__", "")).partition(".")[0]


def is_record(cls: type) -> bool:
    return dataclasses.is_dataclass(cls) or issubclass(cls, (*_NAMESPACES, tuple))


@functools.cache
def _is_local(module: str) -> bool:
    """Whether it is a script, a notebook or a module that was not installed."""
    if module == "__main__":
        return True
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None or module.partition(".")[0] in sys.stdlib_module_names:
        return False
    return not {"site-packages", "dist-packages"} & set(Path(file).parts)
