"""Sorts observations into the kinds that call for different settings."""

from gymnasium import Space

from rlcore.spaces.images import SCREEN_SIDE
from rlcore.spaces.observations import ObservationCodec


def kind_of(observations: Space) -> str | None:
    """`screen`, `grid`, or None for an ordinary vector."""
    sides = [min(image.shape[1:]) for image in ObservationCodec(observations).layout.images]
    if sides:
        return "screen" if max(sides) >= SCREEN_SIDE else "grid"
    return None
