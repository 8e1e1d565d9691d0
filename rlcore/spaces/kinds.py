"""Sorts observations into the kinds that call for different settings."""

from gymnasium import Space

from rlcore.spaces.images import SCREEN_SIDE
from rlcore.spaces.observations import ObservationCodec
from rlcore.spaces.parts import are_flags


def kind_of(observations: Space) -> str | None:
    """`screen`, `grid`, `flags`, or None for any other observation."""
    codec = ObservationCodec(observations)
    if sides := [min(image.shape[1:]) for image in codec.layout.images]:
        return "screen" if max(sides) >= SCREEN_SIDE else "grid"
    if codec.numbers and all(are_flags(leaf.space) for leaf in codec.numbers):
        return "flags"
    return None
