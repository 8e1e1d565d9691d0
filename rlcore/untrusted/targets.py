"""Finds the classes that a config names. A config may be a stranger's, so it can do no more."""

import importlib
import sys
from typing import Any

from rlcore.errors import RlcoreError
from rlcore.untrusted.imports import hidden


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
        if file := hidden.get(error.name or ""):
            raise RlcoreError(
                f"The run asks for {file}, but code is never imported from a run's own folder. "
                "If you trust that code, move it or the run elsewhere."
            ) from None
        raise RlcoreError(
            f"Cannot import {name}: {error}. Install it, or start from the folder that holds it."
        ) from error
