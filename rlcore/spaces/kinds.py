"""Sorts observations into the kinds that call for different settings."""

import numpy as np
from gymnasium import Space, spaces

from rlcore.spaces.images import SCREEN_SIDE
from rlcore.spaces.observations import ObservationCodec


def kind_of(observations: Space) -> str | None:
    """`screen`, `grid`, `flags`, or None for any other observation."""
    codec = ObservationCodec(observations)
    if sides := [min(image.shape[1:]) for image in codec.layout.images]:
        return "screen" if max(sides) >= SCREEN_SIDE else "grid"
    if codec.numbers and all(_are_flags(leaf.space) for leaf in codec.numbers):
        return "flags"
    return None


def _are_flags(space: spaces.Box | spaces.MultiBinary) -> bool:
    if isinstance(space, spaces.MultiBinary):
        return True
    is_whole = np.dtype(space.dtype).kind != "f"
    return bool(is_whole and (space.low == 0).all() and (space.high == 1).all())
