"""Finds the class that a `_target_` names, and the keys that it takes."""

import importlib
import inspect
from typing import Any

from rlcore.errors import RlcoreError
from rlcore.keys.constructors import Schema, from_constructor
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


def adapter_for(target: str) -> str | None:
    """The built-in env that runs this class, if it holds only rules, as one in PyTorch does."""
    try:
        return getattr(resolve(target, object), "adapter", None)
    except RlcoreError:  # which `class_of` will report
        return None


def schema_of(part: str, target: str) -> Schema:
    return from_constructor(class_of(part, target), _BASES[part][2])


def refuse_ignored_defaults(algorithm: type) -> None:
    """A class attribute gives an inherited key another default only as a dataclass's field."""
    keys = inspect.signature(algorithm).parameters
    for cls in algorithm.__mro__:
        fields = getattr(cls, "__dataclass_fields__", {})
        for name, value in vars(cls).items():
            if name not in fields or name not in keys or inspect.isdatadescriptor(value):
                continue
            if value is not fields[name].default:
                raise RlcoreError(
                    f"{cls.__name__} gives {name} a default that would be ignored. Declare it "
                    "with its type, and put @dataclass(kw_only=True) above the class."
                )
