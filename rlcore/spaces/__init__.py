"""Translates between Gymnasium's spaces and the flat rows that the rest of rlcore works on."""

from rlcore.spaces.actions import ActionCodec
from rlcore.spaces.leaves import without_text
from rlcore.spaces.observations import (
    MASK_KEY,
    ObservationCodec,
    ObservationWriter,
    require_one_hot_fits,
)
from rlcore.spaces.saving import space_from_data, space_to_data

__all__ = [
    "MASK_KEY",
    "ActionCodec",
    "ObservationCodec",
    "ObservationWriter",
    "require_one_hot_fits",
    "space_from_data",
    "space_to_data",
    "without_text",
]
