"""Names the leaves of an observation, and says which are flags and which belong to lists."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rlcore.layouts import Part, unused_key
from rlcore.spaces.leaves import Choices, Leaf, children, dotted
from rlcore.spaces.notes import notes_of
from rlcore.spaces.seated_space import SeatedSpace
from rlcore.spaces.sequences import ITEMS, PRESENT, Padded

MASK_KEY = "action_mask"
WHOLE = "obs"  # the key of an observation that has none
Path = tuple[Any, ...]


def describe(given: Space, padded: Space) -> dict[Path, Part]:
    """A part for each leaf of `padded`, by its path, as plain numbers and yet to be placed."""
    if not isinstance(given, SeatedSpace):
        return _of_one_view(padded)
    parts = {}
    for role, (key, view) in enumerate(children(padded)[: len(given.views)]):
        for path, part in _of_one_view(view).items():
            parts[key, *path] = replace(part, role=role)
    keys = [part.key for part in parts.values()]
    if given.state_size:
        key = unused_key("state", keys)
        parts["state",] = Part(key, "numbers", (given.state_size,), critic_only=True)
    parts["seat",] = Part(unused_key("seat", keys), "numbers", ())
    return parts


def as_one_hot(part: Part, choices: Choices) -> Part:
    """With an axis more for the values or, where their numbers differ, with all joined."""
    sizes = choices.sizes
    if len(set(sizes)) == 1:
        shape = (*part.shape, int(sizes[0]))
    else:
        slots = part.shape[:1] if part.present is not None else ()
        shape = (*slots, int(sizes.sum()) // math.prod(slots))
    return replace(part, kind="one_hot", shape=shape, categories=tuple(sizes.tolist()))


def are_flags(space: Space) -> bool:
    """Whether its members hold nothing but 0 and 1."""
    is_whole = np.dtype(space.dtype).kind != "f"
    return is_whole and lies_within_one(space)


def lies_within_one(space: Space) -> bool:
    if isinstance(space, spaces.Box):
        return bool((space.low == 0).all() and (space.high == 1).all())
    return isinstance(space, spaces.MultiBinary)


def keyed_leaves(space: Space) -> Iterator[tuple[Any, Leaf, Path | None]]:
    """Each leaf's key, the leaf, and the path of the presence flags if it is of a `Sequence`."""
    taken: set[Any] = set()
    root = () if children(space) and not isinstance(space, Padded) else (WHOLE,)
    for names, leaf, flags in _walk(space, root, (), None):
        key = unused_key(names[0] if len(names) == 1 else dotted(names), taken)
        taken.add(key)
        yield key, leaf, flags


def _walk(
    space: Space, names: Path, path: Path, flags: Path | None
) -> Iterator[tuple[Path, Leaf, Path | None]]:
    if isinstance(space, Padded):
        yield from _walk(space[ITEMS], names, (*path, ITEMS), (*path, PRESENT))
        yield from _walk(space[PRESENT], (*names, PRESENT), (*path, PRESENT), None)
    elif isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in children(space):
            yield from _walk(part, (*names, key), (*path, key), flags)
    else:
        yield names, Leaf(space, path, dotted(names)), flags


def _of_one_view(space: Space) -> dict[Path, Part]:
    keyed, units = list(keyed_leaves(space)), notes_of(space).get("units", {})
    key_at = {leaf.path: key for key, leaf, _ in keyed}
    key_named = {str(key): key for key in key_at.values()}
    parts = {}
    for key, leaf, flags in keyed:
        is_mask = leaf.path[:1] == (MASK_KEY,) or str(key) in units.values()
        is_mask = is_mask or (str(key).endswith("mask") and lies_within_one(leaf.space))
        kind: Any = "flags" if is_mask or are_flags(leaf.space) else "numbers"
        part = Part(key, kind, leaf.space.shape)
        presence = units.get(str(key))
        if flags is not None:
            part = replace(part, present=key_at[flags])
        elif isinstance(presence, int):
            part = replace(part, present=key, present_column=presence)
        elif presence is not None:
            part = replace(part, present=key_named[presence])
        parts[leaf.path] = part
    return parts
