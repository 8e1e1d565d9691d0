"""Turns rows into members of any action space and back, and reads masks."""

from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rlcore.errors import RlcoreError
from rlcore.interfaces import ActionLayout, Array
from rlcore.spaces.leaves import Choices, Leaf, as_array, assemble, leaves, require_finite

MAX_CHOICES = 1_000_000
# A range wider than this is how people write "no bound", as with -1e6..1e6.
WIDEST_RANGE = 1e5
# So is plus or minus one of these. Other bounds of that size, such as 32,767, tend to be meant.
STAND_INS = (9_999, 10_000)


class ActionCodec:
    """Lays the members of `space` out as `layout` describes."""

    def __init__(self, space: Space) -> None:
        self.space = space
        parts = [
            Range(leaf) if isinstance(leaf.space, spaces.Box) else Choices(leaf)
            for leaf in leaves(space, "action")
        ]
        self.choices = [part for part in parts if isinstance(part, Choices)]
        self.ranges = [part for part in parts if isinstance(part, Range)]
        self.layout = ActionLayout(
            heads=tuple(int(size) for part in self.choices for size in part.sizes),
            continuous=sum(len(part.centre) for part in self.ranges),
        )
        if not self.layout.width:
            raise RlcoreError(f"The action space {space} is empty.")
        self._mask_width = self.layout.mask_width
        if self._mask_width > MAX_CHOICES:
            raise RlcoreError(
                f"The action space has {self._mask_width:,} choices, over the limit of "
                f"{MAX_CHOICES:,}. Use a Box for a quantity, or a MultiDiscrete of its parts."
            )
        widths = [len(part.sizes) for part in self.choices] + [len(r.centre) for r in self.ranges]
        ends = pairwise(accumulate(widths, initial=0))
        places = dict(zip([*self.choices, *self.ranges], ends, strict=True))
        # Each leaf and its columns of a row, in the order of the space.
        self.parts: list[tuple[Choices | Range, slice]] = [
            (part, slice(*places[part])) for part in parts
        ]
        self._head_starts = np.cumsum((0, *self.layout.heads))[:-1]
        self._is_nested = isinstance(space, spaces.Dict | spaces.Tuple)
        plain = isinstance(space, spaces.Discrete) and space.dtype == np.int64
        self._plain_start = int(self.choices[0].start[0]) if plain else None

    def decode(self, row: Array) -> Any:
        """The member of the space that row [H] stands for."""
        if self._plain_start is not None:
            return int(row[0]) + self._plain_start
        return self.decode_each(row[None])[0]

    def decode_each(self, rows: Array) -> list[Any]:
        """A member of the space for each of rows [B, H]."""
        if self._plain_start == 0:
            return rows.ravel().astype(np.int64).tolist()
        if self._plain_start is not None:
            return self.decode_batch(rows).tolist()
        columns = [_unstack(part.members(rows[:, place]), part) for part, place in self.parts]
        if not self._is_nested:
            return columns[0]
        return [assemble(self.space, iter(values)) for values in zip(*columns, strict=True)]

    def decode_batch(self, rows: Array) -> Any:
        """Rows [B, H] as a Gymnasium vector env takes them."""
        return assemble(self.space, (part.members(rows[:, place]) for part, place in self.parts))

    def encode(self, action: Any) -> Array:
        """The row [H] for a member of the space."""
        values = [part.indices(part.leaf.pick(action)[None])[0] for part in self.choices]
        values += [part.scaled(part.leaf.pick(action)) for part in self.ranges]
        return np.concatenate(values).astype(np.float32)

    def encode_mask(self, mask: Any, live: bool = True) -> Array:
        """Bool [M] from None, the heads' masks joined, or a mask as `space.sample` takes it.

        A head with no legal value is an error on a `live` step, and wholly legal otherwise.
        """
        if mask is None:
            return np.ones(self._mask_width, bool)
        return self.legal(self.mask_flags(mask)[None], live)[0]

    def encode_masks(self, masks: Any, count: int, live: Array | bool = True) -> Array:
        """Bool [B, M] from `count` masks, stacked or listed. `live` may be [B]."""
        if masks is None:
            return np.ones((count, self._mask_width), bool)
        return self.legal(self.batch_flags(masks, count), live)

    def mask_flags(self, mask: Any) -> Array:
        """A mask in any form as [M], its values unchecked."""
        flags = _flatten(mask, self.space)
        if len(flags) != self._mask_width:
            raise RlcoreError(
                f"The action mask has {len(flags)} entries, but {self.space} needs "
                f"{self._mask_width}: one for each value of each discrete head, joined end to end."
            )
        return flags

    def batch_flags(self, masks: Any, count: int) -> Array:
        """As `mask_flags` for `count` masks, [B, M]."""
        if not isinstance(masks, Mapping | tuple | list):
            masks = as_array(masks)
            if masks.shape == (count, self._mask_width) and masks.dtype.kind in "biuf":
                return masks
        try:
            each = _each_mask(masks, count)
        except (TypeError, ValueError):
            raise RlcoreError(f"A batch of {count} needs {count} action masks.") from None
        return np.stack([self.mask_flags(mask) for mask in each])

    def legal(self, flags: Array, live: Array | bool = True) -> Array:
        """Checked masks, bool [B, M], for flags [B, M]. `live` is as for `encode_masks`."""
        legal = flags.astype(bool)
        if flags.dtype.kind != "b" and np.count_nonzero(legal != flags):
            example = flags[(legal != flags).any(axis=1).argmax()]
            raise RlcoreError(f"An action mask holds 1 for legal and 0 for illegal, not {example}.")
        playable = np.logical_or.reduceat(legal, self._head_starts, axis=1)
        if np.count_nonzero(playable) == playable.size:
            return legal
        stuck = ~playable & np.reshape(live, (-1, 1))
        if stuck.any():
            head = f" in head {stuck.any(axis=0).argmax()}" if playable.shape[1] > 1 else ""
            raise RlcoreError(f"The action mask leaves no legal action{head}.")
        return legal | np.repeat(~playable, self.layout.heads, axis=1)


class Range:
    """A Box leaf. -1..1 spans its bounds; where one is missing, the two units nearest zero."""

    def __init__(self, leaf: Leaf) -> None:
        self.leaf, space = leaf, leaf.space
        self.low = space.low.ravel().astype(np.float64)
        self.high = space.high.ravel().astype(np.float64)
        self.whole = space.dtype.kind != "f"
        # A wide range is meant if it stays well away from zero, as 1e6..2e6 does.
        near_zero = (self.low <= self.high / 1000) & (self.high >= self.low / 1000)
        wide = self.high / 2 - self.low / 2 > WIDEST_RANGE / 2
        stand_in = np.isin(self.high, STAND_INS) & (self.low == -self.high)
        self.unbounded = stand_in | (wide & near_zero)
        # Half a unit more on each side gives every integer an equal share.
        margin = 0.5 if self.whole else 0.0
        low, high = self.low - margin, self.high + margin
        nearest = np.minimum(np.maximum(low, -1), high - 2)
        low, high = np.where(self.unbounded, [nearest, nearest + 2], [low, high])
        self.centre, self.radius = low / 2 + high / 2, high / 2 - low / 2

    def members(self, scaled: Array) -> Array:
        """Members [B, ...] for columns [B, values]."""
        require_finite(scaled, "The policy's action")
        values = self.centre + self.radius * scaled
        if self.whole:
            values = np.rint(values)
        values = np.minimum(np.maximum(values, self.low), self.high)
        return values.astype(self.leaf.space.dtype).reshape(len(values), *self.leaf.space.shape)

    def scaled(self, member: Array) -> Array:
        return (member.ravel() - self.centre) / np.where(self.radius > 0, self.radius, 1)


def _unstack(members: Array, part: Choices | Range) -> list[Any]:
    if members.ndim == 1 and isinstance(part, Range):  # a Box holds arrays, even with no axis
        return [members[index, ...] for index in range(len(members))]
    return [members[index] for index in range(len(members))]  # `list` would end on an exception


def _each_mask(masks: Any, count: int) -> list[Any]:
    """A list or an array has one mask for each env. A dict or a tuple has a batch in each part."""
    if masks is None:
        return [None] * count
    if isinstance(masks, Mapping):
        # Gymnasium puts a flag `_key` beside each key of a batched info.
        keys = [key for key in masks if not (str(key)[:1] == "_" and str(key)[1:] in masks)]
        columns = zip(*(_each_mask(masks[key], count) for key in keys), strict=True)
        return [dict(zip(keys, values, strict=True)) for values in columns]
    if isinstance(masks, tuple):
        return list(zip(*(_each_mask(part, count) for part in masks), strict=True))
    if len(masks) != count:
        raise ValueError
    return list(masks)


def _flatten(mask: Any, space: Space | None) -> Array:
    """One vector from a mask that may be nested as `space` is; None where that is not known."""
    if mask is None and space is not None:
        return ActionCodec(space).encode_mask(None)
    if isinstance(mask, Mapping) and isinstance(space, spaces.Dict):
        needed = {key for key, part in space.items() if not isinstance(part, spaces.Box)}
        if not needed <= mask.keys() <= space.keys():
            raise RlcoreError(f"The action mask has keys {list(mask)}, not those of {space}.")
        return np.concatenate([_flatten(mask.get(key), part) for key, part in space.items()])
    if isinstance(mask, tuple | list) and not all(map(np.isscalar, mask)):
        matches = isinstance(space, spaces.Tuple) and len(space) == len(mask)
        parts: Any = space if matches else [None] * len(mask)
        return np.concatenate([_flatten(*pair) for pair in zip(mask, parts, strict=True)])
    flags = as_array(mask)
    if flags.dtype.kind not in "biuf":
        raise RlcoreError(f"An action mask should be an array of 0s and 1s, not {mask!r:.80}.")
    # Gymnasium's own form for MultiBinary: 0 and 1 force that value, and 2 leaves the bit free.
    if isinstance(space, spaces.MultiBinary) and (flags.shape, flags.dtype) == (space.shape, "i1"):
        flags = np.stack([flags != 1, flags != 0], axis=-1)
    return flags.ravel()
