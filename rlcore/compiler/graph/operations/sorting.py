"""Sorting and searching within a row, by counting: an entry's place is how many come before it.

That takes a comparison for each pair, but no branch, so a vector sorts many rows at once.
"""

from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.graph.nodes import Node, Operand, apply, as_node, expand, where
from rlcore.compiler.graph.operations.indexing import scattered
from rlcore.compiler.graph.operations.table import Context, lowers
from rlcore.compiler.graph.primitives import (
    cumulative_sum,
    narrow,
    positions,
    reduce,
    squeeze,
    unsqueeze,
)


@lowers("sort")
def sort(
    context: Context, x: Node, dim: int, descending: bool, stable: bool | None = False
) -> list[Node]:
    return _first(context, x, dim, descending, stable=bool(stable))


@lowers("topk")
def topk(context: Context, x: Node, k: int, dim: int, largest: bool, sorted: bool) -> list[Node]:
    if not sorted and k > 1:
        raise Unsupported("the unspecified order of topk with sorted=False")
    return _first(context, x, dim, descending=largest, stable=False)


def _first(context: Context, x: Node, dim: int, descending: bool, stable: bool) -> list[Node]:
    """The values and the indices of as many entries, in order, as the operation's result has."""
    dim %= len(x.shape)
    wanted = context.out.shape[dim]
    rank = _ranks(x, dim, descending)
    places = x
    if x.shape[dim] > wanted + 2:  # one more place shows a tie, and the last takes all the rest
        places, rank = narrow(x, dim, 0, wanted + 2), apply("min", rank, wanted + 1)
    values = scattered(places, dim, rank, x)
    indices = scattered(places, dim, rank, expand(positions(x, dim), x.shape, x.axis))
    indices.bounds = 0, x.shape[dim] - 1
    indices = apply("copy", narrow(indices, dim, 0, wanted))  # a node that no later one can bypass
    if not stable and x.shape[dim] > 1:
        # Which of two equal entries PyTorch takes first is an accident of its algorithm.
        compared = narrow(values, dim, 0, min(wanted + 1, x.shape[dim]))
        context.assume.require_if_used(indices, _differs_from_the_next(compared, dim))
    return [narrow(values, dim, 0, wanted), indices]


def _ranks(x: Node, dim: int, descending: bool) -> Node:
    """Each entry's place in a stable sort, in which NaN is greater than any number."""
    own, other = unsqueeze(x, dim + 1), unsqueeze(x, dim)
    is_earlier = positions(other, dim + 1) < positions(own, dim)
    low, high = (own, other) if descending else (other, own)
    goes_before = where(is_earlier, low <= high, low < high)
    among_numbers = squeeze(reduce("add", goes_before, dim + 1), dim + 1)
    is_nan = apply("ne", x, x)
    nans, among_nans = reduce("add", is_nan, dim), cumulative_sum(is_nan, dim) - 1
    if descending:
        return where(is_nan, among_nans, nans + among_numbers)
    return where(is_nan, x.shape[dim] - nans + among_nans, among_numbers)


def _differs_from_the_next(ordered: Node, dim: int) -> Node:
    pairs = ordered.shape[dim] - 1
    first, second = narrow(ordered, dim, 0, pairs), narrow(ordered, dim, 1, pairs)
    either_is_a_number = apply("max", apply("eq", first, first), apply("eq", second, second))
    return apply("ne", first, second) * either_is_a_number


@lowers("bucketize")
def bucketize(context: Context, x: Operand, boundaries: Node, right: bool) -> Node:
    return _bucket(context, as_node(x), boundaries, right)


@lowers("searchsorted")
def searchsorted(
    context: Context,
    sorted_sequence: Node,
    x: Operand,
    right: bool,
    side: str | None,
    sorter: Node | None,
) -> Node:
    if sorter is not None:
        raise Unsupported("searchsorted with a sorter")
    return _bucket(context, as_node(x), sorted_sequence, right or side == "right")


def _bucket(context: Context, x: Node, boundaries: Node, right: bool) -> Node:
    """For each of x [..., M], how many of the boundaries [N] or [..., N] it has passed."""
    pairs = boundaries.shape[-1] - 1
    if pairs > 0:  # PyTorch bisects, which comes to the same only if they are in order
        context.assume.require(narrow(boundaries, -1, 0, pairs) <= narrow(boundaries, -1, 1, pairs))
    if len(boundaries.shape) > 1:
        boundaries = unsqueeze(boundaries, -2)
    x = unsqueeze(x, -1)
    is_ahead = x < boundaries if right else x <= boundaries
    return reduce("add", 1 - is_ahead, -1)
