"""Finds the keys that a `_target_` class takes."""

import importlib
from typing import Any

from rlcore.keys.schemas import Schema, from_constructor
from rlcore.untrusted.targets import resolve

# The base class of each part, and how many leading arguments the framework passes itself.
_BASES = {
    "algo": ("rlcore.algorithms.base", "Algorithm", 0),
    "env": ("rlcore.interfaces", "BatchEnv", 1),
    "network": ("torch.nn", "Module", 1),
}


def class_of(part: str, target: str) -> Any:
    module, base, _ = _BASES[part]
    return resolve(target, getattr(importlib.import_module(module), base))


def schema_of(part: str, target: str) -> Schema:
    return from_constructor(class_of(part, target), _BASES[part][2])
