"""Sums, extremes and statistics, along some axes or over the whole batch."""

import itertools
import math

from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.graph.nodes import (
    BETWEEN_ROWS,
    Node,
    Operand,
    apply,
    as_node,
    where,
)
from rlcore.compiler.graph.operations.table import Context, lowers
from rlcore.compiler.graph.primitives import (
    Dims,
    concat,
    cumulative_sum,
    dimensions,
    narrow,
    positions,
    reduce,
    reshape,
)

MOST_FACTORS = 64


@lowers("sum")
def total(context: Context, x: Node, dim: Dims = None) -> Node:
    return reduce("add", context.assume.cast(x, context.out.dtype), dim)


@lowers("cumsum")
def cumsum(context: Context, x: Node, dim: int) -> Node:
    return cumulative_sum(context.assume.cast(x, context.out.dtype), dim)


@lowers("cumprod")
def cumprod(context: Context, x: Node, dim: int) -> Node:
    return concat(_running_products(context, x, dim), dim)


@lowers("prod")
def product(context: Context, x: Node, dim: int | None = None) -> Node:
    if dim is None:
        x, dim = reshape(x, (x.size,), None), 0
    return _running_products(context, x, dim)[-1]


def _running_products(context: Context, x: Node, dim: int) -> list[Node]:
    """There is no kind of node for these, so each entry takes a multiplication of its own."""
    dim %= len(x.shape)
    if dim == x.axis:
        raise Unsupported(BETWEEN_ROWS)
    if x.shape[dim] > MOST_FACTORS:
        raise Unsupported(f"a product of over {MOST_FACTORS} numbers")
    x = context.assume.cast(x, context.out.dtype)
    factors = (narrow(x, dim, index, 1) for index in range(x.shape[dim]))
    return list(itertools.accumulate(factors, Node.__mul__))


def count(context: Context, x: Node, dim: Dims = None) -> Operand:
    """How many entries of `x` go into each result."""
    axes = dimensions(x, dim)
    in_a_row = math.prod(x.shape[axis] for axis in axes)
    return context.rows * in_a_row if x.axis in axes else in_a_row


@lowers("mean")
def mean(context: Context, x: Node, dim: Dims = None) -> Node:
    return reduce("add", x, dim) / count(context, x, dim)


@lowers("var")
def variance(
    context: Context, x: Node, dim: Dims = None, correction: Operand | None = None
) -> Node:
    deviation = x - mean(context, x, dim)
    freedom = as_node(count(context, x, dim)) - (1 if correction is None else correction)
    return reduce("add", deviation * deviation, dim) / apply("max", freedom, 0)


@lowers("std")
def standard_deviation(
    context: Context, x: Node, dim: Dims = None, correction: Operand | None = None
) -> Node:
    """PyTorch squares in float64, so numbers whose squares would leave float32 are scaled."""
    largest = reduce("max", apply("abs", x), dim)
    is_tiny, is_huge = largest < 1e-10, largest > 1e15
    scale = where(is_tiny, 2.0**90, where(is_huge, 2.0**-80, 1))
    return apply("sqrt", variance(context, x * scale, dim, correction)) / scale


@lowers("linalg_vector_norm")
def norm(x: Node, ord: Operand, dim: Dims) -> Node:
    if ord == 1:
        return reduce("add", apply("abs", x), dim)
    if ord == 2:
        return apply("sqrt", reduce("add", x * x, dim))
    raise Unsupported("a norm other than the first or second")


@lowers("logsumexp")
def logsumexp(x: Node, dim: Dims) -> Node:
    top = reduce("max", x, dim)
    top = where(apply("abs", top) < math.inf, top, 0)
    return top + apply("log", reduce("add", apply("exp", x - top), dim))


@lowers("any", "_is_any_true")
def any_true(x: Node, dim: Dims = None) -> Node:
    return reduce("max", apply("ne", x, 0), dim)


@lowers("all", "_is_all_true")
def all_true(x: Node, dim: Dims = None) -> Node:
    return reduce("min", apply("ne", x, 0), dim)


@lowers("amax")
def amax(x: Node, dim: Dims) -> Node:
    return reduce("max", x, dim)


@lowers("amin")
def amin(x: Node, dim: Dims) -> Node:
    return reduce("min", x, dim)


@lowers("max", "min")
def extreme(context: Context, x: Node, dim: int | None = None) -> Node | list[Node]:
    operation = context.call.name
    if dim is None:
        return reduce(operation, x, None)
    return list(_extreme_and_position(operation, x, dim))


@lowers("argmax")
def argmax(x: Node, dim: int | None) -> Node:
    _, position = _extreme_and_position("max", x, dim)
    return position


@lowers("argmin")
def argmin(x: Node, dim: int | None) -> Node:
    _, position = _extreme_and_position("min", x, dim)
    return position


def _extreme_and_position(operation: str, x: Node, dim: int | None) -> tuple[Node, Node]:
    """The first position, if there are several. NaN beats every number."""
    if dim is None:
        x, dim = reshape(x, (x.size,), None), 0
    best = reduce(operation, x, dim)
    found = apply("eq", x, best) + apply("ne", x, x)
    last = x.shape[dim] - 1
    return best, reduce("min", where(found, positions(x, dim), last), dim)
