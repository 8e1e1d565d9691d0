"""Turns rows into members of any action space and back, and reads masks."""

import math
from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rlcore.errors import RlcoreError
from rlcore.interfaces import ActionLayout, Array
from rlcore.spaces.leaves import Choices, Leaf, as_array, assemble, dotted, leaves, require_finite
from rlcore.spaces.masks import by_head, each_mask, pieces_of
from rlcore.spaces.notes import notes_of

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
        self.head_names = [name for part in self.choices for name in _head_names(part)]
        parents = _parents(space)
        self._has_table = np.array([parent is not None for parent in parents], bool)
        self.layout = ActionLayout(
            heads=tuple(int(size) for part in self.choices for size in part.sizes),
            continuous=sum(len(part.centre) for part in self.ranges),
            parents=tuple(parents) if self._has_table.any() else (),
        )
        if not self.layout.width:
            raise RlcoreError(f"The action space {space} is empty.")
        self._mask_width = self.layout.mask_width
        if self._mask_width > MAX_CHOICES:
            raise RlcoreError(
                f"The action space has {self._mask_width:,} choices, over the limit of "
                f"{MAX_CHOICES:,}. Use a Box for a quantity, or a MultiDiscrete of its parts."
            )
        self._in_row_order: list[Choices | Range] = [*self.choices, *self.ranges]
        widths = [len(part.sizes) for part in self.choices] + [len(r.centre) for r in self.ranges]
        ends = pairwise(accumulate(widths, initial=0))
        places = dict(zip(self._in_row_order, ends, strict=True))
        # Each leaf and its columns of a row, in the order of the space.
        self.parts: list[tuple[Choices | Range, slice]] = [
            (part, slice(*places[part])) for part in parts
        ]
        self._head_starts = np.cumsum((0, *self.layout.mask_sizes))[:-1]
        heads = self.layout.heads
        self._entry_shapes = [  # of each head's part of a nested mask
            (size,) if parent is None else (heads[parent], size)
            for size, parent in zip(heads, parents, strict=True)
        ]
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
        return self._rows([part.leaf.pick(action)[None] for part in self._in_row_order])[0]

    def encode_batch(self, actions: Any, count: int) -> Array:
        """Rows [B, H] for a batch, as a Gymnasium vector env takes it."""
        return self._rows([part.leaf.pick(actions, count) for part in self._in_row_order])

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
        pieces, layout = pieces_of(mask, self.space), self.layout
        if pieces and [piece.shape for piece in pieces] == self._entry_shapes:
            return np.concatenate(pieces, axis=None)
        total = sum(piece.size for piece in pieces)
        if total == self._mask_width and (len(pieces) == 1 or not layout.parents):
            return np.concatenate([np.zeros(0, bool), *(piece.ravel() for piece in pieces)])
        is_plain = total == sum(layout.heads)
        entries = by_head([piece.ravel() for piece in pieces] if is_plain else pieces, layout.heads)
        if entries is None:
            tables = ", with a row of them for each row of a table" if layout.parents else ""
            raise RlcoreError(
                f"The action mask has {total} entries, but {self.space} needs {self._mask_width}: "
                f"one for each value of each discrete head{tables}, joined end to end."
            )
        return np.concatenate([self._own_flags(*entry) for entry in enumerate(entries)])

    def tables_in(self, mask: Any) -> dict[int, Array]:
        """The entries of a nested mask that are tables, by head."""
        pieces, heads = pieces_of(mask, self.space), self.layout.heads
        if sum(piece.size for piece in pieces) == sum(heads):
            return {}
        return {head: x for head, x in enumerate(by_head(pieces, heads) or ()) if x.ndim == 2}

    def batch_flags(self, masks: Any, count: int) -> Array:
        """As `mask_flags` for `count` masks, [B, M]."""
        if not isinstance(masks, Mapping | tuple | list):
            masks = as_array(masks)
            if masks.shape == (count, self._mask_width) and masks.dtype.kind in "biuf":
                return masks
        try:
            each = each_mask(masks, count)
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
        if self.layout.parents:
            playable |= self._has_table  # a row of zeros leaves its head unused
        if np.count_nonzero(playable) == playable.size:
            return legal
        stuck = ~playable & np.reshape(live, (-1, 1))
        if stuck.any():
            head = f" in head {stuck.any(axis=0).argmax()}" if playable.shape[1] > 1 else ""
            raise RlcoreError(f"The action mask leaves no legal action{head}.")
        return legal | np.repeat(~playable, self.layout.mask_sizes, axis=1)

    def _own_flags(self, head: int, entry: Array) -> Array:
        """A head's part of the row. A vector in place of a table holds for all its rows."""
        name, shape = self.head_names[head], self._entry_shapes[head]
        if entry.ndim == 1:
            return np.resize(entry, math.prod(shape))
        if len(shape) == 1:
            raise RlcoreError(
                f"The mask of the head {name} is a table of shape {list(entry.shape)}, though it "
                f"was none at first. Name its parent, as in 'env.depends_on={{{name}:HEAD}}'."
            )
        if entry.shape != shape:
            parent = self.head_names[self.layout.ancestors(head)[0]]
            raise RlcoreError(
                f"The mask of the head {name} has the shape {list(entry.shape)}. It depends on the "
                f"head {parent}, and so should have {list(shape)}."
            )
        return entry.ravel()

    def _rows(self, members: list[Array]) -> Array:
        columns = [
            part.indices(values) if isinstance(part, Choices) else part.scaled(values)
            for part, values in zip(self._in_row_order, members, strict=True)
        ]
        return np.concatenate(columns, 1).astype(np.float32)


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

    def scaled(self, members: Array) -> Array:
        """Columns [B, values] for members [B, ...]."""
        offsets = members.reshape(len(members), len(self.centre)) - self.centre
        return offsets / np.where(self.radius > 0, self.radius, 1)


def _unstack(members: Array, part: Choices | Range) -> list[Any]:
    if members.ndim == 1 and isinstance(part, Range):  # a Box holds arrays, even with no axis
        return [members[index, ...] for index in range(len(members))]
    return [members[index] for index in range(len(members))]  # `list` would end on an exception


def _parents(space: Space) -> list[int | None]:
    """Of each head. In a game's joint action, each role's space has its own note."""
    if noted := notes_of(space).get("parents"):
        return noted
    if not isinstance(space, spaces.Tuple):
        discrete = (x for x in leaves(space, "action") if not isinstance(x.space, spaces.Box))
        return [None for leaf in discrete for _ in Choices(leaf).sizes]
    parents: list[int | None] = []
    for part in space:
        parents += [None if own is None else own + len(parents) for own in _parents(part)]
    return parents


def _head_names(part: Choices) -> list[str]:
    """Its key, and then the head's index if it has several."""
    path = part.leaf.path
    if isinstance(part.leaf.space, spaces.Discrete):
        return [dotted(path) or "action"]
    return [dotted((*path, index)) for index in range(len(part.sizes))]
