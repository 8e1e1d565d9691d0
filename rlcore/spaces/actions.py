"""Turns rows into members of any action space and back, and reads masks."""

from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rlcore.errors import RlcoreError
from rlcore.interfaces import ActionLayout, Array
from rlcore.spaces.leaves import Choices, Leaf, assemble, leaves, require_finite


class ActionCodec:
    """Lays the members of `space` out as `layout` describes."""

    def __init__(self, space: Space) -> None:
        self.space = space
        parts = list(leaves(space, "action"))
        ranges = [_Range(leaf) for leaf in parts if isinstance(leaf.space, spaces.Box)]
        choices = [Choices(leaf) for leaf in parts if not isinstance(leaf.space, spaces.Box)]
        if ranges and choices:
            raise RlcoreError(
                f"The action space {space} mixes Box with discrete parts, which is not supported. "
                "Make them all of one kind with an action wrapper."
            )
        self.layout = ActionLayout(
            heads=tuple(int(size) for part in choices for size in part.sizes),
            continuous=sum(len(part.centre) for part in ranges),
        )
        if not self.layout.width:
            raise RlcoreError(f"The action space {space} is empty.")
        self._ranges, self._choices = ranges, choices
        widths = [len(part.centre) for part in ranges] + [len(part.sizes) for part in choices]
        places = [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]
        self._parts: list[tuple[Any, slice]] = list(zip(ranges or choices, places, strict=True))
        self._head_starts = np.cumsum((0, *self.layout.heads))[:-1]
        self._mask_width = self.layout.mask_width
        plain = isinstance(space, spaces.Discrete) and space.dtype == np.int64
        self._plain_start = int(choices[0].start[0]) if plain else None

    def decode(self, row: Array) -> Any:
        """The member of the space that row [H] stands for."""
        if self._plain_start is not None:
            return int(row[0]) + self._plain_start
        return assemble(self.space, (part.member(row[place]) for part, place in self._parts))

    def encode(self, action: Any) -> Array:
        """The row [H] for a member of the space."""
        values = [part.scaled(action) for part in self._ranges]
        values += [part.indices(action) for part in self._choices]
        return np.concatenate(values).astype(np.float32)

    def encode_mask(self, mask: Any, live: bool = True) -> Array:
        """Bool [M] from None, the heads' masks joined, or a mask as `space.sample` takes it.

        A head with no legal value is an error on a `live` step, and wholly legal otherwise.
        """
        if mask is None:
            return np.ones(self._mask_width, bool)
        flags = _flatten(mask, self.space)
        if len(flags) != self._mask_width:
            raise RlcoreError(
                f"The action mask has {len(flags)} entries, but {self.space} needs "
                f"{self._mask_width}: one for each value of each discrete head, joined end to end."
            )
        legal = flags.astype(bool)
        if flags.dtype != bool and np.count_nonzero(legal != flags):
            raise RlcoreError(f"An action mask holds 1 for legal and 0 for illegal, not {flags}.")
        playable = np.logical_or.reduceat(legal, self._head_starts)
        if np.count_nonzero(playable) == len(playable):
            return legal
        if live:
            head = f" in head {playable.argmin()}" if len(playable) > 1 else ""
            raise RlcoreError(f"The action mask leaves no legal action{head}.")
        return legal | np.repeat(~playable, self.layout.heads)


class _Range:
    """A Box leaf. -1..1 spans its bounds, or two units where a bound is missing."""

    def __init__(self, leaf: Leaf) -> None:
        self.leaf, space = leaf, leaf.space
        self.low = space.low.ravel().astype(np.float64)
        self.high = space.high.ravel().astype(np.float64)
        self.whole = space.dtype.kind != "f"
        # The limits of a dtype are how people, and Gymnasium's integer boxes, write "no bound".
        limit = 2**31 - 1 if self.whole else 1e30
        has_low, has_high = self.low > -limit, self.high < limit
        # Half a unit more on each side gives every integer an equal share.
        margin = 0.5 * self.whole
        low, high = self.low - margin, self.high + margin
        low = np.where(has_low, low, np.where(has_high, high - 2, -1))
        high = np.where(has_high, high, low + 2)
        self.centre, self.radius = (low + high) / 2, (high - low) / 2

    def member(self, scaled: Array) -> Array:
        require_finite(scaled, "The policy's action")
        values = self.centre + self.radius * scaled
        if self.whole:
            values = np.rint(values)
        values = np.minimum(np.maximum(values, self.low), self.high)
        return values.astype(self.leaf.space.dtype).reshape(self.leaf.space.shape)

    def scaled(self, whole: Any) -> Array:
        offsets = self.leaf.pick(whole).ravel() - self.centre
        return offsets / np.where(self.radius > 0, self.radius, 1)


def _flatten(mask: Any, space: Space | None) -> Array:
    """One vector from a mask that may be nested as `space` is; None where that is not known."""
    if mask is None and space is not None:
        return ActionCodec(space).encode_mask(None)
    if isinstance(mask, Mapping) and isinstance(space, spaces.Dict):
        if mask.keys() != space.keys():
            raise RlcoreError(f"The action mask has keys {list(mask)}, not those of {space}.")
        return np.concatenate([_flatten(mask[key], part) for key, part in space.items()])
    if isinstance(mask, tuple | list) and not all(map(np.isscalar, mask)):
        matches = isinstance(space, spaces.Tuple) and len(space) == len(mask)
        parts: Any = space if matches else [None] * len(mask)
        return np.concatenate([_flatten(*pair) for pair in zip(mask, parts, strict=True)])
    flags = np.asarray(mask)
    if flags.dtype.kind not in "biuf":
        raise RlcoreError(f"An action mask should be an array of 0s and 1s, not {mask!r:.80}.")
    # Gymnasium's own form for MultiBinary: 0 and 1 force that value, and 2 leaves the bit free.
    if isinstance(space, spaces.MultiBinary) and (flags.shape, flags.dtype) == (space.shape, "i1"):
        flags = np.stack([flags != 1, flags != 0], axis=-1)
    return flags.ravel()
