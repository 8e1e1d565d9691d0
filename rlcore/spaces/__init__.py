"""Translates between Gymnasium's spaces and the flat rows that the rest of rlcore works on."""

from rlcore.spaces.actions import ActionCodec
from rlcore.spaces.leaves import without_text
from rlcore.spaces.observations import ObservationCodec, ObservationWriter, require_one_hot_fits
from rlcore.spaces.parts import MASK_KEY
from rlcore.spaces.saving import space_from_data, space_to_data
from rlcore.spaces.structure import Structure, are_alike

__all__ = [
    "MASK_KEY",
    "ActionCodec",
    "ObservationCodec",
    "ObservationWriter",
    "Structure",
    "are_alike",
    "require_one_hot_fits",
    "space_from_data",
    "space_to_data",
    "without_text",
]
