"""Chooses how many sums of a product a kernel keeps in registers, and along which axes.

A tile of m by n sums needs only m values of one factor and n of the other for each step, so a
large and square one makes the fewest loads.
"""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

from rlcore.compiler.graph.nodes import Node, Shape
from rlcore.compiler.machine import LANES, REGISTERS

# A tile's sums, one row of an operand and one value of the other all fit in registers.
TILE_VECTORS, TILE_SUMS = (4, 24) if REGISTERS == 32 else (2, 12)
MOST_ALONG_AN_AXIS = 12
# Times, in that of one multiply-add or one load.
LATENCY = 8  # of a step, whose sums wait for those of the last
LOAD = 0.25  # what one costs even beside as many multiply-adds
LOAD_OF_ROWS = 2  # a block's rows of a whole layer are seldom in the nearest cache
REMAINDER = 1.05  # a factor for an axis that is not cut evenly, since its code is written twice

Axes = frozenset[int]
# Axes from the outermost loop inwards, each with the positions or vectors that one pass takes.
Tiling = tuple[tuple[int, int], ...]


class Piece(NamedTuple):
    """A loop over a part of an axis, each pass of which takes some `vectors` of that `width`."""

    start: int
    stop: int
    vectors: int
    width: int


def pieces(size: int, unit: int, in_a_pass: int) -> list[Piece]:
    """Cut an axis into passes of so many vectors, then one of fewer, then a short vector."""
    vectors = size // unit
    in_full_passes = vectors - vectors % in_a_pass if vectors else 0
    candidates = [
        Piece(0, in_full_passes * unit, in_a_pass, unit),
        Piece(in_full_passes * unit, vectors * unit, vectors - in_full_passes, unit),
        Piece(vectors * unit, size, 1, size % unit),
    ]
    return [piece for piece in candidates if piece.stop > piece.start]


def even_share(vectors: int, most: int) -> int:
    """Slightly smaller passes that come out even beat a last one that fills few registers."""
    most = min(most, vectors)
    for share in range(most, max((2 * most - 1) // 3, 0), -1):
        if vectors % share == 0:
            return share
    return most


def axes_read(node: Node) -> Axes:
    """Those along which a node changes, and is not merely broadcast. The row comes last."""
    row = [len(node.shape)] if node.varies else []
    if node.kind != "view":
        return frozenset([*range(len(node.shape)), *row])
    inner = axes_read(node.args[0])
    own = [read.axis for axis, read in enumerate(node.detail) if axis in inner]
    return frozenset([*(axis for axis in own if axis is not None), *row])


@functools.lru_cache(1024)
def tiling_of(
    shape: Shape, vector_axis: int, first: Axes, second: Axes, along_rows: bool
) -> Tiling:
    """For sums of that shape, of two factors that change along the `first` and `second` axes."""
    if vector_axis not in first:
        first, second = second, first
    # The first factor's values stay in registers, while the second's pass through one by one.
    axes = [axis for axis, size in enumerate(shape) if size > 1 or axis == vector_axis]
    axes.sort(key=lambda axis: (axis not in first, axis == vector_axis))
    sizes = [max(shape[axis] // LANES, 1) if axis == vector_axis else shape[axis] for axis in axes]

    def loads(factor: Axes, counts: Shape) -> int:
        return math.prod(count for axis, count in zip(axes, counts, strict=True) if axis in factor)

    def cost_of_a_load(factor: Axes) -> float:
        return LOAD_OF_ROWS if along_rows and vector_axis in factor else LOAD

    def fits(counts: Shape) -> bool:
        shared = loads(first, counts) if loads(second - first, counts) > 1 else 1
        return math.prod(counts) + shared < REGISTERS

    def time(counts: Shape) -> float:
        total = 0.0
        for part, repeats in _passes(sizes, counts):
            kept, passing = loads(first, part), loads(second, part)
            waiting = cost_of_a_load(first) * kept + cost_of_a_load(second) * passing
            total += repeats * (max(math.prod(part), kept + passing, LATENCY) + waiting)
        uneven = sum(size % count > 0 for size, count in zip(sizes, counts, strict=True))
        return total * REMAINDER**uneven

    best = min(filter(fits, _counts(sizes, TILE_SUMS)), key=time)
    return tuple(zip(axes, best, strict=True))


def _counts(sizes: list[int], most: int) -> Iterator[Shape]:
    """Every tile of at most so many sums. Those that are long along the last axes come first."""
    if not sizes:
        yield ()
        return
    for count in range(1, min(sizes[0], most, MOST_ALONG_AN_AXIS) + 1):
        for rest in _counts(sizes[1:], most // count):
            yield count, *rest


def _passes(sizes: list[int], counts: Shape) -> list[tuple[Shape, int]]:
    """The tiles that cover these sizes, whole and cut short, each with how often it occurs."""
    passes: list[tuple[Shape, int]] = [((), 1)]
    for size, count in zip(sizes, counts, strict=True):
        along = [(count, size // count)]
        if size % count:
            along.append((size % count, 1))
        passes = [((*part, n), repeats * times) for part, repeats in passes for n, times in along]
    return passes
