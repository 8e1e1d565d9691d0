"""Turns the arguments of `rlcore.train` into what would be typed for the same run."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from omegaconf import ListConfig

from rlcore.app.config.built_in import choice_beneath, options
from rlcore.app.config.overrides import Override, parse_overrides
from rlcore.errors import RlcoreError
from rlcore.keys.run import PARTS


def as_overrides(
    keys: Mapping[str, Any], more: Mapping[str, Any] | Iterable[str]
) -> list[Override]:
    """`more` holds dotted keys, or `key=value` strings, and wins over `keys`."""
    arguments = [override.argument() for override in _overrides(keys)]
    if isinstance(more, str):
        more = more.split()
    elif isinstance(more, Mapping):
        more = [override.argument() for override in _overrides(more)]
    return parse_overrides([*arguments, *more])


def _overrides(keys: Mapping[str, Any]) -> list[Override]:
    overrides = []
    for key, value in keys.items():
        if key == "network" and isinstance(value, type):
            if base := choice_beneath(key, value):
                overrides.append(Override(key, base))
            overrides.append(Override("network._target_", _plain(value)))
        elif key in PARTS and isinstance(value, Mapping):
            # A node that Hydra composed is whole, so a preset could only half apply to it.
            if key == "algo" and "_target_" in value and "preset" not in keys:
                overrides.insert(0, Override("preset", None))
            inner = {f"{key}.{name}": value[name] for name in value}
            is_label = "_target_" in value and value.get("name") not in options(key)
            if "name" in value and not is_label:
                inner = {key: inner.pop(f"{key}.name"), **inner}
            overrides += _overrides(inner)
        else:
            overrides.append(Override(key, _plain(value)))
    return overrides


def _plain(value: Any) -> Any:
    """A value as a config file could hold it, since the run must store it."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | ListConfig):
        return [_plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, type):
        return f"{value.__module__}.{value.__qualname__}"
    if value is None or isinstance(value, str | int | float):
        return value
    raise RlcoreError(f"{value!r} cannot be stored in a config. Give it to the env in a factory.")
