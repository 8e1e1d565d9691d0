"""Takes an action mask apart, in whichever form it comes, and finds the tables in it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array
from rlcore.spaces.leaves import Choices, as_array, leaves

_PLAIN = (type(None), spaces.Discrete)


def each_mask(masks: Any, count: int) -> list[Any]:
    """A list or an array has one mask for each env. A dict or a tuple has a batch in each part."""
    if masks is None:
        return [None] * count
    if isinstance(masks, Mapping):
        # Gymnasium puts a flag `_key` beside each key of a batched info.
        keys = [key for key in masks if not (str(key)[:1] == "_" and str(key)[1:] in masks)]
        columns = zip(*(each_mask(masks[key], count) for key in keys), strict=True)
        return [dict(zip(keys, values, strict=True)) for values in columns]
    if isinstance(masks, tuple):
        return list(zip(*(each_mask(part, count) for part in masks), strict=True))
    if len(masks) != count:
        raise ValueError
    return list(masks)


def pieces_of(mask: Any, space: Space | None) -> list[Array]:
    """The arrays of a mask that may be nested as `space` is; None where that is not known."""
    if type(mask) is np.ndarray and mask.dtype.kind in "biuf" and type(space) in _PLAIN:
        return [mask]  # the usual case, which the checks below would slow several times
    if mask is None and space is not None:
        discrete = (x for x in leaves(space, "action") if not isinstance(x.space, spaces.Box))
        return [np.ones(Choices(leaf).sizes.sum(), bool) for leaf in discrete]
    if isinstance(mask, Mapping) and isinstance(space, spaces.Dict):
        needed = {key for key, part in space.items() if not isinstance(part, spaces.Box)}
        if not needed <= mask.keys() <= space.keys():
            raise RlcoreError(f"The action mask has keys {list(mask)}, not those of {space}.")
        return [piece for key, part in space.items() for piece in pieces_of(mask.get(key), part)]
    if isinstance(mask, tuple | list) and not _is_one_array(mask, space):
        matches = isinstance(space, spaces.Tuple) and len(space) == len(mask)
        parts: Any = space if matches else [None] * len(mask)
        return [piece for pair in zip(mask, parts, strict=True) for piece in pieces_of(*pair)]
    flags = as_array(mask)
    if flags.dtype.kind not in "biuf":
        raise RlcoreError(f"An action mask should be an array of 0s and 1s, not {mask!r:.80}.")
    # Gymnasium's own form for MultiBinary: 0 and 1 force that value, and 2 leaves the bit free.
    if isinstance(space, spaces.MultiBinary) and (flags.shape, flags.dtype) == (space.shape, "i1"):
        return [np.stack([flags != 1, flags != 0], axis=-1).ravel()]
    return [flags]


def by_head(pieces: list[Array], heads: Sequence[int]) -> list[Array] | None:
    """A vector or a table for each head, or None if the pieces are not just that."""
    entries: list[Array] = []
    for piece in pieces:
        if piece.ndim == 2 and len(piece) > 1 and (piece.size,) != tuple(heads[len(entries) :][:1]):
            entries.append(piece)
            continue
        flags = piece.ravel()
        while len(flags):
            if len(entries) >= len(heads) or len(flags) < heads[len(entries)]:
                return None
            own, flags = np.split(flags, [heads[len(entries)]])
            entries.append(own)
    return entries if len(entries) == len(heads) else None


def _is_one_array(mask: Sequence[Any], space: Space | None) -> bool:
    """Whether a list is a vector, or the rows of one head's table."""
    if all(map(np.isscalar, mask)):
        return True
    if not (space is None or isinstance(space, spaces.Discrete)):
        return False
    is_row = (np.iterable(row) and all(map(np.isscalar, row)) for row in mask)
    return all(is_row) and len(set(map(len, mask))) == 1
