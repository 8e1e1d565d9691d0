"""Turns any observation into one row."""

import math
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array
from rlcore.layouts import BoardLayout, ObservationLayout, Part, end_to_end
from rlcore.spaces.images import Image, as_board, as_image
from rlcore.spaces.leaves import LARGEST_EXACT, Choices, Leaf, leaves, require_finite
from rlcore.spaces.parts import MASK_KEY, as_one_hot, describe
from rlcore.spaces.seated_space import SeatedSpace
from rlcore.spaces.sequences import Padding

MAX_ONE_HOT = 100_000
_SAFE_SUM_OF_SQUARES = 1e76  # below it, no value is too large for float32
_MOST_FOR_BLAS = 8192  # beyond it BLAS wakes its threads, which takes far longer than the sum


class ObservationCodec:
    """Lays the members of `space` out as `layout` describes, and refuses malformed ones."""

    def __init__(self, space: Space) -> None:
        self.space, self.padding = space, Padding(space)
        self.leaves = list(leaves(self.padding.space, "observation"))
        parts = describe(space, self.padding.space)
        self.numbers: list[Leaf] = []
        self.choices: list[Choices] = []
        self.images: list[tuple[Leaf, Image]] = []
        for leaf in self.leaves:
            part = parts[leaf.path]
            if isinstance(leaf.space, spaces.Discrete | spaces.MultiDiscrete):
                self.choices.append(Choices(leaf))
                parts[leaf.path] = as_one_hot(part, self.choices[-1])
            elif part.present is None and (image := as_image(leaf.space)):
                self.images.append((leaf, image))
                parts[leaf.path] = replace(part, kind="image", shape=image.layout.shape)
            else:
                self.numbers.append(leaf)
        # The leaf of each of the layout's fields.
        self.field_leaves = [
            *self.numbers,
            *(part.leaf for part in self.choices),
            *(leaf for leaf, _ in self.images),
        ]
        fields = end_to_end([parts[leaf.path] for leaf in self.field_leaves])
        numbers = list(zip(self.numbers, fields, strict=False))
        # Rows hold each number less its origin, and each category less its start.
        self.origin = np.concatenate([np.zeros(0), *(_origin(*pair) for pair in numbers)])
        self.start = np.array([start for part in self.choices for start in part.start], np.int64)
        self.layout = ObservationLayout(
            numbers=len(self.origin),
            categories=tuple(int(size) for part in self.choices for size in part.sizes),
            images=tuple(image.layout for _, image in self.images),
            precise=any(_exceeds_float32(leaf.space) for leaf in self.numbers),
            boards=_boards(numbers),
            role_of=space.role_of if isinstance(space, SeatedSpace) else (),
            fields=fields,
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
        rows: Array = np.empty((self.batch_size(obs), self.layout.width), self.layout.dtype)
        writer = ObservationWriter(self, rows)
        writer.put_batch(obs)
        writer.flush()
        return rows

    def leaf_values(self, rows: Array) -> list[Array]:
        """Each of `leaves` as [B, *its shape], from rows [B, W]. Categories are int64."""
        layout, columns = self.layout, float_columns(rows, self.layout)
        numbers = columns[:, : layout.numbers] + self.origin.astype(np.float32)
        indices = columns[:, layout.numbers : layout.numbers + len(layout.categories)]
        values = _split(numbers, self.numbers)
        values += _split(indices.astype(np.int64) + self.start, [x.leaf for x in self.choices])
        values += [pixels.astype(np.float32) for pixels in _images_in(rows, self)]
        by_path = {leaf.path: x for leaf, x in zip(self.field_leaves, values, strict=True)}
        return [np.ascontiguousarray(by_path[leaf.path]) for leaf in self.leaves]

    def embedded_mask(self, obs: Any) -> Any:
        """The `action_mask` entry of a Dict observation, or None."""
        return obs.get(MASK_KEY) if self._has_mask and isinstance(obs, dict) else None

    def batch_size(self, obs: Any, among: list[Leaf] | None = None) -> int:
        """By the first leaf of all, or of those that the batch is sure to have."""
        leaf = (among or self.leaves)[0]
        leaf = self.padding.sequence_around(leaf) or leaf
        try:
            return len(leaf.within(obs))
        except (LookupError, TypeError, ValueError):
            raise RlcoreError(f"{leaf.name} should be a batch of {leaf.space}.") from None


class ObservationWriter:
    """Fills `rows` [B, W]: `put` copies observations, and `flush` checks and converts them all.

    A NumPy call costs as much for one observation as for a batch, so few are made for each.
    """

    def __init__(self, codec: ObservationCodec, rows: Array) -> None:
        self._codec, layout = codec, codec.layout
        self._count = count = len(rows)
        self._has_sequences = bool(codec.padding.sequences)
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

        columns = float_columns(rows, layout)
        # For each image: its leaf, its usual shape, and where it goes.
        images = zip(codec.images, _images_in(rows, codec), strict=True)
        self._images = [(leaf, leaf.space.shape, pixels) for (leaf, _), pixels in images]
        end = layout.numbers + len(layout.categories)
        self._rounded = columns[:, : layout.numbers]
        self._indices = columns[:, layout.numbers : end]
        self._remainders = columns[:, end:] if layout.precise else None

    def put(self, index: int, obs: Any) -> None:
        if self._has_sequences:
            obs = self._codec.padding.member(obs)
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
        obs = self._codec.padding.member(obs, self._count)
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


def float_columns(rows: Array, layout: ObservationLayout) -> Array:
    """A view [..., C] of the float32 columns of rows [..., W]."""
    return rows[..., : 4 * layout.columns].view(np.float32) if layout.images else rows


def _images_in(rows: Array, codec: ObservationCodec) -> list[Array]:
    """A view [B, ...] of each image in rows [B, W], in the env's order of axes."""
    sizes = [image.nbytes for image in codec.layout.images]
    ends = pairwise(accumulate(sizes, initial=4 * codec.layout.columns))
    views = []
    for (leaf, image), (start, stop) in zip(codec.images, ends, strict=True):
        shape = [leaf.space.shape[axis] for axis in image.axes]
        planes = rows[:, start:stop].view(image.layout.dtype).reshape(len(rows), *shape)
        views.append(planes.transpose(0, *np.argsort(image.axes) + 1))
    return views


def _boards(numbers: list[tuple[Leaf, Part]]) -> tuple[BoardLayout, ...]:
    found = (as_board(leaf.space, part.start) for leaf, part in numbers if part.present is None)
    return tuple(board for board in found if board)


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


def _origin(leaf: Leaf, part: Part) -> Array:
    """What to measure from: zero, or the lower bound of a narrow range that lies far out."""
    space = leaf.space
    if not isinstance(space, spaces.Box) or part.present is not None:  # padding is 0, however far
        return np.zeros(math.prod(space.shape))
    low, high = space.low.ravel().astype(np.float64), space.high.ravel().astype(np.float64)
    return np.where((low < high) & (np.abs(low) / 1000 > high / 2 - low / 2), low, 0)
