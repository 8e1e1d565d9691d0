"""Sums of products, within a row or over the whole batch, and other totals of whole vectors."""

import math
from collections.abc import Sequence

from rlcore.compiler.graph.nodes import Node, apply
from rlcore.compiler.graph.primitives import dimensions, permute, reduce, reshape, unsqueeze
from rlcore.compiler.machine import LANES

MANY_ROWS = 48  # of a product outside the blocks, from which on a copy of its matrix pays


def matmul(a: Node, b: Node) -> Node:
    """[..., M, K] by [..., K, N]."""
    sums_over_the_batch = len(a.shape) == 2 and (a.axis, b.axis) == (1, 0)
    if not sums_over_the_batch:
        is_outside_the_blocks = a.axis is None and b.axis is None
        if is_outside_the_blocks and b.kind == "view" and a.shape[-2] >= MANY_ROWS:
            b = apply("copy", b)  # vectors run along its columns, which then lie side by side
        return contract(unsqueeze(a, -1), unsqueeze(b, -3), [-2])
    rows, columns = a.shape[0], b.shape[1]
    # Vectors run along the columns, and the transposed product may need fewer.
    if rows > 1 and math.ceil(rows / LANES) * columns < math.ceil(columns / LANES) * rows:
        return permute(inner_product(permute(b, (1, 0)), permute(a, (1, 0))), (1, 0))
    return inner_product(a, b)


def contract(a: Node, b: Node, dims: Sequence[int]) -> Node:
    """The sum of `a * b` along these axes, as a matrix product or a convolution takes it."""
    terms = a * b
    terms.of_matrices = True
    return sum_out(terms, dims)


def inner_product(a: Node, b: Node) -> Node:
    """[*M, *K] by [*K, N], where the first of the axes K may be the batch's."""
    kept = len(a.shape) - len(b.shape) + 1
    shape = (*a.shape[:kept], b.shape[-1])
    is_a_matrix = min(math.prod(shape[:-1]), shape[-1]) > 1  # or else a new layout would not pay
    if is_a_matrix and (a.axis, b.axis) == (kept, 0):
        return Node("batch_product", (a, row_major(b)), shape)
    return sum_out(unsqueeze(a, -1) * b, range(kept, len(a.shape)))


def put_rows(values: Node, index: Node, size: int) -> Node:
    """A table [size, N] of the sums of values [K, N] at index [K, 1], over the whole batch."""
    return Node("batch_put", (row_major(values), index), (size, values.shape[1]))


def row_major(x: Node) -> Node:
    return Node("row_major", (x,), x.shape, 0, varies=True)


def sum_out(x: Node, dims: Sequence[int]) -> Node:
    """The sum along these axes, which the result does not keep."""
    summed = dimensions(x, dims)
    kept = [axis for axis in range(len(x.shape)) if axis not in summed]
    axis = kept.index(x.axis) if x.axis in kept else None
    return reshape(reduce("add", x, summed), tuple(x.shape[i] for i in kept), axis)
