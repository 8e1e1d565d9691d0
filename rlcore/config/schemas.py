"""Finds the keys that a `_target_` class takes."""

import importlib

from rlcore.keys.schemas import Schema, from_constructor
from rlcore.runs.targets import resolve

# The base class of each part, and how many leading arguments the framework passes itself.
_BASES = {
    "algo": ("rlcore.algorithms.base", "Algorithm", 0),
    "env": ("rlcore.interfaces", "BatchEnv", 1),
    "network": ("torch.nn", "Module", 1),
}


def schema_of(part: str, target: str) -> Schema:
    module, base, passed = _BASES[part]
    return from_constructor(resolve(target, getattr(importlib.import_module(module), base)), passed)
