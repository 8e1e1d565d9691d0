"""Operations that take indices. Each has the code check the range that PyTorch allows."""

import math

from rlcore.compiler.capture.trace import Value
from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.graph.nodes import (
    BETWEEN_ROWS,
    Node,
    Operand,
    Shape,
    apply,
    as_node,
    expand,
    where,
)
from rlcore.compiler.graph.operations.table import Context, lowers
from rlcore.compiler.graph.primitives import (
    narrow,
    positions,
    put,
    reduce,
    reshape,
    squeeze,
    take,
    unsqueeze,
)
from rlcore.compiler.graph.products import put_rows

Indices = list[Node | None]  # one for each of the first axes; None takes the whole axis

FEW_ENTRIES = 32  # up to here, comparing an index with every position beats following it
_INTEGERS = ("int32", "int64")


@lowers("gather")
def gather(context: Context, x: Node, dim: int, index: Node) -> Node:
    return _gathered(x, dim, context.assume.index(index, x.shape[dim]))


@lowers("scatter")
def scatter(
    context: Context,
    x: Node,
    dim: int,
    index: Node,
    src: Node | None = None,
    value: Operand = 0,
    reduce: str | None = None,
) -> Node:
    """It writes the tensor `src`, or else the number `value`."""
    dim %= len(x.shape)
    if reduce:
        raise Unsupported("a scatter that reduces")
    _require_a_whole_scatter(x, dim, index, src)
    index = context.assume.index(index, x.shape[dim])
    hits = scattered(x, dim, index, as_node(1))
    if src is None:
        return where(hits > 0, value, x)
    if index.shape[dim] > 1 or index.axis == dim:
        context.assume.require(hits <= 1)  # of two values that meet, PyTorch may keep either
    return where(hits > 0, scattered(x, dim, index, src), x)


@lowers("scatter_add")
def scatter_add(context: Context, x: Node, dim: int, index: Node, src: Node) -> Node:
    dim %= len(x.shape)
    _require_a_whole_scatter(x, dim, index, src)
    return x + scattered(x, dim, context.assume.index(index, x.shape[dim]), src)


def _require_a_whole_scatter(x: Node, dim: int, index: Node, src: Node | None) -> None:
    """Along the other axes, PyTorch lets the index be shorter than `x` and `src`."""
    other_sizes = {one.shape[:dim] + one.shape[dim + 1 :] for one in (x, index)}
    batch_axes = {None if one.axis == dim else one.axis for one in (x, index)}
    takes_all_of_src = src is None or src.shape in (index.shape, ())
    if len(other_sizes) > 1 or len(batch_axes) > 1 or not takes_all_of_src:
        raise Unsupported("a scatter into a part of a tensor")


@lowers("index_select")
def index_select(context: Context, x: Node, dim: int, index: Node) -> Node:
    return _selected(x, dim, context.assume.index(index, x.shape[dim]), context.out)


@lowers("index_add")
def index_add(
    context: Context, x: Node, dim: int, index: Node, source: Node, alpha: Operand
) -> Node:
    index = context.assume.index(index, x.shape[dim])
    return x + _collected(source * alpha, dim, index, x.shape)


@lowers("index_copy")
def index_copy() -> Node:
    """PyTorch's decomposition would let a negative index pass."""
    raise Unsupported("index_copy")


@lowers("index")
def indexed(context: Context, x: Node, indices: Indices) -> Node:
    """`table[index]`, `x[:, columns]`, or `x[torch.arange(len(x)), index]`."""
    if only := _only_index(context, x, indices):
        dim, index = only
        return _selected(x, dim, index, context.out)
    return squeeze(_gathered(x, 1, _column_of_each_row(context, x, indices)), 1)


@lowers("index_put", "_index_put_impl")
def index_put(context: Context, x: Node, indices: Indices, values: Node, accumulate: bool) -> Node:
    """`x[mask] = number`, the gradient of `indexed`, or `x[torch.arange(len(x)), index] = y`."""
    mask = indices[0] if _index_types(context) == ["bool"] else None
    if mask and mask.shape == x.shape and not values.shape:
        return where(mask, x + values if accumulate else values, x)
    only = _only_index(context, x, indices) if accumulate else None
    if only:
        dim, index = only
        shape = (*x.shape[:dim], *index.shape, *x.shape[dim + 1 :])
        axis = x.axis if index.axis is None else dim + index.axis
        return x + _collected(expand(values, shape, axis), dim, index, x.shape)
    hit = squeeze(_hits(x, 1, _column_of_each_row(context, x, indices)), 1)
    values = unsqueeze(values, -1)
    return where(hit, x + values if accumulate else values, x)


@lowers("embedding")
def embedding(context: Context, weight: Node, indices: Node) -> Node:
    return _selected(weight, 0, context.assume.index(indices, weight.shape[0]), context.out)


@lowers("embedding_dense_backward")
def embedding_backward(
    context: Context, grad_output: Node, indices: Node, padding_idx: int, scale_grad_by_freq: bool
) -> Node:
    if scale_grad_by_freq:
        raise Unsupported("scale_grad_by_freq")
    gradient = _collected(grad_output, 0, indices, context.out.shape)
    if padding_idx < 0:
        return gradient
    return where(apply("eq", positions(gradient, 0), padding_idx), 0, gradient)


def _index_types(context: Context) -> list[str | None]:
    return [None if index is None else index.dtype for index in context.recorded("indices")]


def _only_index(context: Context, x: Node, indices: Indices) -> tuple[int, Node] | None:
    """The axis that is indexed and its positions, if there is just one and its index is no mask."""
    *whole, index = indices
    if any(whole) or index is None or _index_types(context)[-1] not in _INTEGERS:
        return None
    dim = len(whole)
    return dim, context.assume.index(index, x.shape[dim], from_end=True)


def _column_of_each_row(context: Context, x: Node, indices: Indices) -> Node:
    """The index of `x[torch.arange(len(x)), index]`, as [B, 1]."""
    rows, columns = indices if len(indices) == 2 else (None, None)
    if rows is None or columns is None:
        raise Unsupported("indexing by a tensor")
    counts_the_rows = rows.kind in ("row_numbers", "iota")
    one_for_each_row = all(
        (one.shape, one.axis) == (x.shape[:-1], x.axis) for one in (rows, columns)
    )
    are_integers = all(dtype in _INTEGERS for dtype in _index_types(context))
    if not (counts_the_rows and one_for_each_row and are_integers):
        raise Unsupported("indexing by a tensor")
    return unsqueeze(context.assume.index(columns, x.shape[1], from_end=True), 1)


def _hits(x: Node, dim: int, index: Node) -> Node:
    """Whether each index names each position of `x` along `dim`, as a new axis after `dim`."""
    return apply("eq", unsqueeze(index, dim + 1), positions(x, dim))


def _gathered(x: Node, dim: int, index: Node) -> Node:
    dim %= len(x.shape)
    if x.axis != index.axis and (x.axis, index.axis) != (None, dim):
        raise Unsupported(BETWEEN_ROWS)
    for axis, size in enumerate(index.shape):
        if axis != dim:
            x = narrow(x, axis, 0, size)
    if x.shape[dim] > FEW_ENTRIES:
        return take(x, dim, index)
    chosen = where(_hits(x, dim, index), unsqueeze(x, dim), 0)
    return squeeze(reduce("add", chosen, dim + 1), dim + 1)


def scattered(like: Node, dim: int, index: Node, values: Node) -> Node:
    """Zeros in the shape of `like`, with each value added at its index."""
    if like.shape[dim] > FEW_ENTRIES and dim not in (like.axis, index.axis):
        return put(expand(values, index.shape, index.axis), dim, index, like.shape[dim])
    if values.shape:
        values = unsqueeze(values, dim + 1)
    return squeeze(reduce("add", where(_hits(like, dim, index), values, 0), dim), dim)


def _selected(x: Node, dim: int, index: Node, out: Value) -> Node:
    """Whole slices of `x`, with the axes of `index` in place of `dim`."""
    dim %= len(x.shape)
    return reshape(take(x, dim, _along(index, dim, x.shape)), out.shape, out.axis)


def _collected(values: Node, dim: int, index: Node, shape: Shape) -> Node:
    """The reverse of `_selected`: zeros of that shape, with each slice added at its index."""
    dim %= len(shape)
    index = _along(index, dim, shape)
    count = index.shape[dim]
    if index.axis is None:
        if values.axis is not None and values.axis >= dim:
            raise Unsupported("indexing by a tensor")
        values = reshape(values, (*shape[:dim], count, *shape[dim + 1 :]), values.axis)
        return put(values, dim, index, shape[dim])
    if dim:
        raise Unsupported("indexing by a tensor")
    rows = reshape(values, (count, math.prod(shape[1:])), 0)
    table = put_rows(rows, reshape(index, (count, 1), 0), shape[0])
    return reshape(table, shape, None)


def _along(index: Node, dim: int, shape: Shape) -> Node:
    """All of `index` along `dim`, in a shape that broadcasts with the given one."""
    flat = tuple(math.prod(index.shape) if axis == dim else 1 for axis in range(len(shape)))
    return reshape(index, flat, None if index.axis is None else dim)
