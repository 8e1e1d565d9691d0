"""Finds the classes that a config names. A config may be a stranger's, so it can do no more."""

import contextlib
import functools
import importlib
import importlib.machinery
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rlcore.errors import RlcoreError


def resolve(path: str, base: type) -> type:
    """The class at a dotted path. It must derive from `base`; nothing is called."""
    module_name, _, name = str(path).rpartition(".")
    if not module_name:
        raise RlcoreError(f"{path} should be a module and a class, such as my_module.MyClass.")
    found = getattr(import_module(module_name), name, None)
    if found is None:
        raise RlcoreError(f"The module {module_name} has no class {name}.")
    if not (isinstance(found, type) and issubclass(found, base)):
        raise RlcoreError(f"{path} is not a subclass of {base.__module__}.{base.__name__}.")
    return found


def import_module(name: str) -> Any:
    first, *rest = parts = name.split(".")
    # Some of these do things when imported, and none holds an env, a network or an algorithm.
    if first in sys.stdlib_module_names or "__main__" in rest or not all(parts):
        raise RlcoreError(f"{name} is not a module that a config may name.")
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise RlcoreError(
            f"Cannot import {name}: {error}. Install it, or start from the folder that holds it."
        ) from error


@contextlib.contextmanager
def data_folder(folder: Path | None) -> Iterator[None]:
    """Within the block nothing is imported from `folder`, even if `sys.path` leads there."""
    if folder is None:
        yield
        return
    guard = _ImportGuard(folder.resolve())
    sys.meta_path.insert(0, guard)
    try:
        yield
    finally:
        sys.meta_path.remove(guard)


class _ImportGuard:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:
            return
        file = Path(spec.origin).resolve()
        if file.is_relative_to(self.folder) and not any(map(file.is_relative_to, _installed())):
            raise RlcoreError(
                f"The run asks for {file}, but code is never imported from a run's own folder. "
                "If you trust that file, move it out."
            )


@functools.cache
def _installed() -> tuple[Path, ...]:
    """The code that is running already, which a run made in a project's root has beneath it."""
    package = Path(__file__).resolve().parent.parent
    return Path(sys.prefix).resolve(), package, package.with_name("envs")
