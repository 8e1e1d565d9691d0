"""Notes on a space: what Gymnasium's spaces cannot say. They are copied and saved with it.

max_items   the slots of each `Sequence` in an observation
units       for each key that holds padded units, the key or column that says which are present
parents     for each head of an action, the head that its mask depends on, or None
"""

import copy
from typing import Any

from gymnasium import Space

_ATTRIBUTE = "rlcore_notes"


def notes_of(space: Space) -> dict[str, Any]:
    return getattr(space, _ATTRIBUTE, {})


def noted(space: Space, **notes: Any) -> Space:
    """A copy with these notes too. Empty ones are left out."""
    notes = {name: note for name, note in notes.items() if note}
    if not notes:
        return space
    copied = copy.copy(space)
    setattr(copied, _ATTRIBUTE, notes_of(space) | notes)
    return copied
