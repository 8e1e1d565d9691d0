"""Finds the padded arrays of units in an observation: by their keys, or as `env.units` says."""

import re
from collections.abc import Mapping
from typing import Any

from gymnasium import Space, spaces

from rlcore.errors import RlcoreError
from rlcore.spaces.parts import MASK_KEY, keyed_leaves, lies_within_one
from rlcore.spaces.sequences import Padding

# For each key that holds units: the key of its presence flags, or their column in its own rows.
Units = dict[str, str | int]
_FOR_ITS_DICT = re.compile(r"(.*\.)?(present|presence)")
_FOR_ONE_KEY = re.compile(r"(.+)_(present|presence|mask)")


def units_by_name(space: Space) -> Units:
    """`units_present`, or `present` beside `units`, makes `units` a list."""
    named, units = _outside_sequences(space), Units()
    for flags, own in named.items():
        if len(own.shape) != 1 or not lies_within_one(own) or flags == MASK_KEY:
            continue
        if match := _FOR_ONE_KEY.fullmatch(flags):
            stem = match[1]
            keys = [
                key for name in (stem, f"{stem}s", f"{stem[:-1]}ies") for key in _at(name, named)
            ]
        elif match := _FOR_ITS_DICT.fullmatch(flags):
            keys = [key for key in named if key.startswith(match[1] or "")]
        else:
            continue
        keys = [key for key in keys if key != flags and not key.startswith(MASK_KEY)]
        fitting = [key for key in keys if _has_slots(named[key], own.shape[0])]
        # Among other things, a vector may have that length by chance.
        if fitting != keys:
            fitting = [key for key in fitting if len(named[key].shape) > 1]
        units |= dict.fromkeys(fitting, flags)
    return units


def declared_units(space: Space, declared: Mapping[str, str | int]) -> Units:
    """Those that this space has, with a `Dict`'s key standing for all that are in it."""
    named, units = _outside_sequences(space), Units()
    for name, presence in declared.items():
        for key in _at(name, named):
            if key != presence:
                _require_fit(key, presence, named)
                units[key] = presence
    return units


def require_known_units(views: list[Space], declared: Mapping[str, Any]) -> None:
    named = {key: own for view in views for key, own in _outside_sequences(view).items()}
    for name in declared:
        if not _at(name, named):
            raise RlcoreError(
                f"env.units has {name}, which is no array of the observation. Type one of "
                f"{', '.join(named):.300}."
            )


def _require_fit(key: str, presence: str | int, named: dict[str, Any]) -> None:
    shape = named[key].shape
    if isinstance(presence, int):
        fits = isinstance(named[key], spaces.Box) and len(shape) == 2 and 0 <= presence < shape[1]
    else:
        flags: Any = named.get(presence)
        is_vector = isinstance(flags, spaces.Box | spaces.MultiBinary) and len(flags.shape) == 1
        fits = is_vector and _has_slots(named[key], flags.shape[0])
    if not fits:
        raise RlcoreError(
            f"env.units has {key}:{presence}, but {key} has the shape {list(shape)}. Type the key "
            "of a vector with a presence flag for each of its rows, or the column that holds them."
        )


def _has_slots(space: Any, slots: int) -> bool:
    if space.shape[:1] != (slots,):
        return False
    return not isinstance(space, spaces.MultiDiscrete) or (space.nvec == space.nvec[0]).all()


def _at(name: str, named: dict[str, Any]) -> list[str]:
    return [key for key in named if f"{key}.".startswith(f"{name}.")]


def _outside_sequences(space: Space) -> dict[str, Any]:
    keyed = list(keyed_leaves(Padding(space).space))
    their_flags = {flags for _, _, flags in keyed}
    own = [(key, leaf) for key, leaf, flags in keyed if not flags and leaf.path not in their_flags]
    return {str(key): leaf.space for key, leaf in own if leaf.space.shape is not None}
