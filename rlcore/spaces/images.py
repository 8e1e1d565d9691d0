"""Decides which arrays are images, and where their channels are."""

import math
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from rlcore.layouts import BoardLayout, ImageLayout

# Anything smaller learns better as normalised numbers. A matrix has to be larger than a stack of
# planes to count, since small ones are usually boards, tables or stacked vectors.
_SMALLEST_SIDE = {2: 16, 3: 8, 4: 8}
# From this side on, planes are an image whatever their bounds: they are too many for an MLP.
_LARGE_SIDE = 32
_PIXEL_BOUNDS = ((0, 1), (0, 255), (-1, 1))
_SMALLEST_BOARD = 4  # a 3 x 3 kernel sees all of a smaller one
SCREEN_SIDE = 48  # a smaller image is a grid, in which each pixel may matter


class Image(NamedTuple):
    layout: ImageLayout
    axes: tuple[int, ...]  # the transposition to [frames,] [channels,] height, width


def as_image(space: spaces.Box | spaces.MultiBinary) -> Image | None:
    """How `space` is stored as an image, or None if it is better taken as plain numbers."""
    rank = len(space.shape)
    if rank not in _SMALLEST_SIDE or 0 in space.shape:
        return None
    axes = tuple(range(rank))
    if rank > 2 and _channels_last(*space.shape[-3:]):
        axes = (*axes[:-3], axes[-1], axes[-3], axes[-2])
    *planes, height, width = (space.shape[axis] for axis in axes)

    low, high = 0.0, 1.0
    if isinstance(space, spaces.Box):
        low, high = float(space.low.min()), float(space.high.max())
    side = min(height, width)
    pixel_like = -255 <= low < high <= 255
    if side < _SMALLEST_SIDE[rank] or not (pixel_like or (planes and side >= _LARGE_SIDE)):
        return None

    fits_bytes = np.dtype(space.dtype).kind != "f" and low >= 0 and high <= 255
    is_picture = fits_bytes or (_has_pixel_bounds(space) and (planes or side >= _LARGE_SIDE))
    if not 0 < high - low < 1e9:  # no usable bounds
        low, high = 0.0, 1.0
    shape = (math.prod(planes), height, width)
    dtype = "uint8" if fits_bytes else "float32"
    return Image(ImageLayout(shape, dtype, low, high, may_be_table=not is_picture), axes)


def as_board(space: spaces.Box | spaces.MultiBinary, start: int) -> BoardLayout | None:
    """How a stack of planes that is no image can be convolved, if `space` is one."""
    if len(space.shape) != 3:
        return None
    axes = (2, 0, 1) if _channels_last(*space.shape) else (0, 1, 2)
    side = min(space.shape[axis] for axis in axes[1:])
    return BoardLayout(start, space.shape, axes) if side >= _SMALLEST_BOARD else None


def _has_pixel_bounds(space: spaces.Box | spaces.MultiBinary) -> bool:
    if isinstance(space, spaces.MultiBinary):
        return True
    return any((space.low == a).all() and (space.high == b).all() for a, b in _PIXEL_BOUNDS)


def _channels_last(first: int, middle: int, last: int) -> bool:
    """Two equal neighbours are the sides of a square. Otherwise the shorter end is the channels."""
    if middle in (first, last):
        return middle == first
    return last <= first
