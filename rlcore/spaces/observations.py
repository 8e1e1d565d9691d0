"""Turns any observation into one row."""

import math
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, BoardLayout, ObservationLayout, SeatLayout
from rlcore.spaces.images import Image, as_board, as_image
from rlcore.spaces.leaves import LARGEST_EXACT, Choices, Leaf, as_array, leaves, require_finite
from rlcore.spaces.seated_space import SeatedSpace

MASK_KEY = "action_mask"
MAX_ONE_HOT = 100_000
_SAFE_SUM_OF_SQUARES = 1e76  # below it, no value is too large for float32
_MOST_FOR_BLAS = 8192  # beyond it BLAS wakes its threads, which takes far longer than the sum


class ObservationCodec:
    """Lays the members of `space` out as `layout` describes, and refuses malformed ones."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.leaves = list(leaves(space, "observation"))
        self.numbers: list[Leaf] = []
        self.choices: list[Choices] = []
        self.images: list[tuple[Leaf, Image]] = []
        for leaf in self.leaves:
            if isinstance(leaf.space, spaces.Discrete | spaces.MultiDiscrete):
                self.choices.append(Choices(leaf))
            elif image := as_image(leaf.space):
                self.images.append((leaf, image))
            else:
                self.numbers.append(leaf)
        # Rows hold each number less its origin, and each category less its start.
        self.origin = np.concatenate([np.zeros(0), *(_origin(n.space) for n in self.numbers)])
        self.start = np.array([start for part in self.choices for start in part.start], np.int64)
        self.layout = ObservationLayout(
            numbers=len(self.origin),
            categories=tuple(int(size) for part in self.choices for size in part.sizes),
            images=tuple(image.layout for _, image in self.images),
            precise=any(_exceeds_float32(leaf.space) for leaf in self.numbers),
            boards=_boards(self.numbers),
            seats=_seat_layout(space) if isinstance(space, SeatedSpace) else None,
        )
        if not self.layout.width:
            raise RlcoreError(f"The observation space {space} has nothing that a network can read.")
        self._has_mask = isinstance(space, spaces.Dict) and MASK_KEY in space.spaces
        self._is_short_vector = (
            isinstance(space, spaces.Box) and self.layout.width <= 64 and not self.origin.any()
        )

    def encode(self, obs: Any, out: Array | None = None) -> Array:
        """The row [W] for `obs`, written into `out` if that is given."""
        row = np.empty(self.layout.width, self.layout.dtype) if out is None else out
        # The usual case, on which the general checks would take longer than a small network.
        plain = self._is_short_vector and type(obs) is np.ndarray and obs.dtype == row.dtype
        plain = plain and obs.shape == row.shape == self.space.shape
        if plain and math.isfinite(sum(obs.tolist())):
            row[...] = obs
            return row
        writer = ObservationWriter(self, row[None])
        writer.put(0, obs)
        writer.flush()
        return row

    def encode_batch(self, obs: Any) -> Array:
        """Rows [B, W] for a batch, as a Gymnasium vector env gives it."""
        rows: Array = np.empty((self._batch_size(obs), self.layout.width), self.layout.dtype)
        writer = ObservationWriter(self, rows)
        writer.put_batch(obs)
        writer.flush()
        return rows

    def embedded_mask(self, obs: Any) -> Any:
        """The `action_mask` entry of a Dict observation, or None."""
        return obs.get(MASK_KEY) if self._has_mask and isinstance(obs, dict) else None

    def _batch_size(self, obs: Any) -> int:
        leaf = self.leaves[0]
        try:
            return len(as_array(leaf.within(obs)))
        except (LookupError, TypeError, ValueError):
            raise RlcoreError(f"{leaf.name} should be a batch of {leaf.space}.") from None


class ObservationWriter:
    """Fills `rows` [B, W]: `put` copies observations, and `flush` checks and converts them all.

    A NumPy call costs as much for one observation as for a batch, so few are made for each.
    """

    def __init__(self, codec: ObservationCodec, rows: Array) -> None:
        self._codec, layout = codec, codec.layout
        self._count = count = len(rows)
        self._numbers = np.zeros((count, layout.numbers))
        self._flat_numbers = self._numbers.reshape(-1)
        self._choices = np.repeat(codec.start[None], count, axis=0)
        self._sizes = np.array(layout.categories, np.uint64)
        self._has_origin, self._has_start = codec.origin.any(), codec.start.any()
        self._number_parts = _split(self._numbers, codec.numbers)
        self._choice_parts = _split(self._choices, [part.leaf for part in codec.choices])
        # For each leaf: its usual shape and kinds of dtype, where it goes, and any check of values.
        self._vectors: list[tuple[Leaf, tuple, tuple[int, ...], str, Array, Choices | None]] = []
        for leaf, target in zip(codec.numbers, self._number_parts, strict=True):
            self._vectors.append((leaf, leaf.path, leaf.space.shape, "fiub", target, None))
        for choices, target in zip(codec.choices, self._choice_parts, strict=True):
            leaf = choices.leaf
            self._vectors.append((leaf, leaf.path, leaf.space.shape, "iu", target, choices))

        columns = rows
        # For each image: its leaf, its usual shape, and where it goes, in the env's order of axes.
        self._images: list[tuple[Leaf, tuple[int, ...], Array]] = []
        if layout.images:
            sizes = [4 * layout.columns, *(image.nbytes for image in layout.images)]
            raw, *pixels = (rows[:, a:b] for a, b in pairwise(accumulate(sizes, initial=0)))
            columns = raw.view(np.float32)
            for (leaf, image), part in zip(codec.images, pixels, strict=True):
                shape = [leaf.space.shape[axis] for axis in image.axes]
                planes = part.view(image.layout.dtype).reshape(count, *shape)
                as_given = planes.transpose(0, *np.argsort(image.axes) + 1)
                self._images.append((leaf, leaf.space.shape, as_given))
        end = layout.numbers + len(layout.categories)
        self._rounded = columns[:, : layout.numbers]
        self._indices = columns[:, layout.numbers : end]
        self._remainders = columns[:, end:] if layout.precise else None

    def put(self, index: int, obs: Any) -> None:
        for leaf, path, shape, kinds, target, choices in self._vectors:
            value = obs
            try:
                for key in path:
                    value = value[key]
                if type(value) is int:
                    usual = not shape
                else:
                    usual = value.shape == shape and value.dtype.kind in kinds
            except (LookupError, TypeError, AttributeError):
                usual = False
            if not usual:
                value = leaf.pick(obs)
                if choices:
                    choices.indices(value[None])
            target[index] = value
        for leaf, shape, pixels in self._images:
            usual = type(obs) is np.ndarray and obs.shape == shape and obs.dtype.kind in "iub"
            pixels[index] = obs if usual and not leaf.path else _pixels(leaf.pick(obs), leaf)

    def put_batch(self, obs: Any) -> None:
        """Put an observation for every row."""
        for leaf, *_, target, choices in self._vectors:
            values = leaf.pick(obs, self._count)
            if choices and values.dtype.kind == "f":
                choices.indices(values)
            target[...] = values
        for leaf, _, pixels in self._images:
            pixels[...] = _pixels(leaf.pick(obs, self._count), leaf)

    def flush(self) -> None:
        codec = self._codec
        if codec.numbers:
            if not _sum_of_squares(self._flat_numbers) < _SAFE_SUM_OF_SQUARES:
                with np.errstate(over="ignore"):
                    for leaf, values in zip(codec.numbers, self._number_parts, strict=True):
                        require_finite(values.astype(np.float32), leaf.name)
            numbers = self._numbers - codec.origin if self._has_origin else self._numbers
            self._rounded[...] = numbers
            if self._remainders is not None:
                self._remainders[...] = numbers - self._rounded
        if codec.choices:
            indices = self._choices - codec.start if self._has_start else self._choices
            if np.count_nonzero(indices.view(np.uint64) >= self._sizes):  # negative ones too
                for part, values in zip(codec.choices, self._choice_parts, strict=True):
                    part.indices(values)
            self._indices[...] = indices


def require_one_hot_fits(layout: ObservationLayout) -> None:
    """Refuse categories that are too many for a network, though a table may hold them."""
    width = sum(layout.categories)
    if width > MAX_ONE_HOT:
        raise RlcoreError(
            f"The discrete parts of the observation make {width:,} one-hot inputs, over the limit "
            f"of {MAX_ONE_HOT:,}. Use a Box for a quantity, or a MultiDiscrete of its parts."
        )


def _boards(numbers: list[Leaf]) -> tuple[BoardLayout, ...]:
    starts = accumulate((math.prod(leaf.space.shape) for leaf in numbers), initial=0)
    found = (as_board(leaf.space, start) for leaf, start in zip(numbers, starts, strict=False))
    return tuple(board for board in found if board)


def _seat_layout(space: SeatedSpace) -> SeatLayout:
    roles = tuple(ObservationCodec(view).layout for view in space.views)
    return SeatLayout(roles, space.role_of, space.state_size)


def _split(joined: Array, parts: list[Leaf]) -> list[Array]:
    """Views of [B, columns], as [B, *shape] for each leaf."""
    shapes = [leaf.space.shape for leaf in parts]
    ends = pairwise(accumulate(map(math.prod, shapes), initial=0))
    return [
        joined[:, start:stop].reshape(len(joined), *shape)
        for shape, (start, stop) in zip(shapes, ends, strict=True)
    ]


def _sum_of_squares(values: Array) -> float:
    if len(values) > _MOST_FOR_BLAS:
        return np.einsum("i,i", values, values)
    return np.vdot(values, values)


def _pixels(values: Array, leaf: Leaf) -> Array:
    if values.dtype.kind == "f":
        require_finite(values, leaf.name)
    return values


def _exceeds_float32(space: spaces.Box | spaces.MultiBinary) -> bool:
    if not isinstance(space, spaces.Box):
        return False
    if np.dtype(space.dtype).kind == "f":
        return np.dtype(space.dtype).itemsize > 4
    return max(-int(space.low.min(initial=0)), int(space.high.max(initial=0))) > LARGEST_EXACT


def _origin(space: spaces.Box | spaces.MultiBinary) -> Array:
    """What to measure from: zero, or the lower bound of a narrow range that lies far out."""
    if not isinstance(space, spaces.Box):
        return np.zeros(math.prod(space.shape))
    low, high = space.low.ravel().astype(np.float64), space.high.ravel().astype(np.float64)
    return np.where((low < high) & (np.abs(low) / 1000 > high / 2 - low / 2), low, 0)
