"""PyTorch's operations that take indices. Each has the code check the range that PyTorch allows."""

import math
from typing import Any

from rlcore.compiler.graph import graph
from rlcore.compiler.graph.graph import Node, Unsupported, apply, narrow, reduce, where

Call = Any
FEW_ENTRIES = 32  # up to here, comparing an index with every position beats following it


def gather(c: Call) -> Node:
    return _gathered(c.self, c.dim, c.assume.index(c.index, c.self.shape[c.dim]))


def scatter(c: Call, add: bool) -> Node:
    dim = c.dim % len(c.self.shape)
    if c.reduce or (c.src is not None and not add and c.index.shape[dim] > 1):
        raise Unsupported("a scatter in which two values may meet")
    across = {x.shape[:dim] + x.shape[dim + 1 :] for x in (c.self, c.index)}
    axes = {None if x.axis == dim else x.axis for x in (c.self, c.index)}
    partial = c.src is not None and c.src.shape not in (c.index.shape, ())
    if len(across) > 1 or len(axes) > 1 or partial:
        raise Unsupported("a scatter into a part of a tensor")
    index = c.assume.index(c.index, c.self.shape[dim])
    if add:
        return c.self + _scattered(c.self, dim, index, c.src)
    hit = _scattered(c.self, dim, index, graph.node(1)) > 0
    return where(hit, c.value if c.src is None else _scattered(c.self, dim, index, c.src), c.self)


def index_select(c: Call) -> Node:
    return _selected(c.self, c.dim, c.assume.index(c.index, c.self.shape[c.dim]), c)


def index_add(c: Call) -> Node:
    index = c.assume.index(c.index, c.self.shape[c.dim])
    return c.self + _collected(c.source * c.alpha, c.dim, index, c.self.shape)


def index_copy(c: Call) -> Node:
    """PyTorch's decomposition would let a negative index pass."""
    raise Unsupported("index_copy")


def index(c: Call) -> Node:
    """`table[index]`, `x[:, columns]`, or `x[torch.arange(len(x)), index]`."""
    if (dim := _only_axis(c)) is not None:
        chosen = c.assume.index(c.indices[dim], c.self.shape[dim], from_end=True)
        return _selected(c.self, dim, chosen, c)
    return graph.squeeze(_gathered(c.self, 1, _column_of_each_row(c)), 1)


def index_put(c: Call) -> Node:
    if c.kinds["indices"] == ["bool"] and not c.values.shape and c.indices[0].shape == c.self.shape:
        return where(c.indices[0], c.self + c.values if c.accumulate else c.values, c.self)
    if c.accumulate and (dim := _only_axis(c)) is not None:
        chosen = c.assume.index(c.indices[dim], c.self.shape[dim], from_end=True)
        shape = (*c.self.shape[:dim], *chosen.shape, *c.self.shape[dim + 1 :])
        axis = c.self.axis if chosen.axis is None else dim + chosen.axis
        return c.self + _collected(graph.expand(c.values, shape, axis), dim, chosen, c.self.shape)
    hit = graph.squeeze(_hits(c.self, 1, _column_of_each_row(c)), 1)
    values = graph.unsqueeze(c.values, -1)
    return where(hit, c.self + values if c.accumulate else values, c.self)


def embedding(c: Call) -> Node:
    return _selected(c.weight, 0, c.assume.index(c.indices, c.weight.shape[0]), c)


def embedding_backward(c: Call) -> Node:
    if c.scale_grad_by_freq:
        raise Unsupported("scale_grad_by_freq")
    gradient = _collected(c.grad_output, 0, c.indices, c.out.shape)
    if c.padding_idx < 0:
        return gradient
    return where(apply("eq", graph.positions(gradient, 0), c.padding_idx), 0, gradient)


def nll_loss(c: Call) -> list[Node]:
    hot, count = _classes(c)
    return [reduce("add", where(hot, -c.self, 0), None if c.reduction else 1) / count]


def nll_loss_backward(c: Call) -> Node:
    hot, count = _classes(c)
    return where(hot, -graph.unsqueeze(c.grad_output, -1) / count, 0)


def _classes(c: Call) -> tuple[Node, Node]:
    """Where each row's class is, [B, classes], and what the loss is divided by."""
    if c.weight or len(c.self.shape) != 2:
        raise Unsupported("a weighted cross entropy")
    counted = apply("ne", c.assume.exact(c.target), c.ignore_index)
    c.assume.index(where(counted, c.target, 0), c.self.shape[1])
    hot = apply("eq", graph.unsqueeze(where(counted, c.target, -1), 1), graph.positions(c.self, 1))
    return hot, reduce("add", counted, 0) if c.reduction == 1 else graph.node(1)


def _only_axis(c: Call) -> int | None:
    """The axis that is indexed, if there is just one and its index is no mask."""
    *whole, _ = c.indices
    return len(whole) if not any(whole) and c.kinds["indices"][-1] in ("int32", "int64") else None


def _column_of_each_row(c: Call) -> Node:
    """The index of `x[torch.arange(len(x)), index]`, as [B, 1]."""
    rows, *others = c.indices
    every_row = rows and rows.kind in ("row_numbers", "iota") and rows.shape == c.self.shape[:-1]
    if (
        not every_row
        or rows.axis != c.self.axis
        or not set(c.kinds["indices"]) <= {"int32", "int64"}
        or [(index.shape, index.axis) for index in others] != [(rows.shape, rows.axis)]
    ):
        raise Unsupported("indexing by a tensor")
    return graph.unsqueeze(c.assume.index(others[0], c.self.shape[1], from_end=True), 1)


def _hits(x: Node, dim: int, index: Node) -> Node:
    """Whether each index names each position of `x` along `dim`, as a new axis after `dim`."""
    return apply("eq", graph.unsqueeze(index, dim + 1), graph.positions(x, dim))


def _gathered(x: Node, dim: int, index: Node) -> Node:
    dim %= len(x.shape)
    if x.axis != index.axis and (x.axis, index.axis) != (None, dim):
        raise Unsupported("an operation between different rows of the batch")
    for axis, size in enumerate(index.shape):
        x = x if axis == dim else narrow(x, axis, 0, size)
    if x.shape[dim] > FEW_ENTRIES:
        return graph.take(x, dim, index)
    chosen = where(_hits(x, dim, index), graph.unsqueeze(x, dim), 0)
    return graph.squeeze(reduce("add", chosen, dim + 1), dim + 1)


def _scattered(like: Node, dim: int, index: Node, values: Node) -> Node:
    """Zeros in the shape of `like`, with each value added at its index."""
    if like.shape[dim] > FEW_ENTRIES and dim not in (like.axis, index.axis):
        return graph.put(graph.expand(values, index.shape, index.axis), dim, index, like.shape[dim])
    values = graph.unsqueeze(values, dim + 1) if values.shape else values
    return graph.squeeze(reduce("add", where(_hits(like, dim, index), values, 0), dim), dim)


def _selected(x: Node, dim: int, index: Node, c: Call) -> Node:
    """Whole slices of `x`, with the axes of `index` in place of `dim`."""
    dim %= len(x.shape)
    return graph.reshape(graph.take(x, dim, _along(index, dim, x.shape)), c.out.shape, c.out.axis)


def _collected(values: Node, dim: int, index: Node, shape: graph.Shape) -> Node:
    """The reverse of `_selected`: zeros of that shape, with each slice added at its index."""
    dim %= len(shape)
    index = _along(index, dim, shape)
    count = index.shape[dim]
    if index.axis is None:
        if values.axis is not None and values.axis >= dim:
            raise Unsupported("indexing by a tensor")
        values = graph.reshape(values, (*shape[:dim], count, *shape[dim + 1 :]), values.axis)
        return graph.put(values, dim, index, shape[dim])
    if dim:
        raise Unsupported("indexing by a tensor")
    rows = graph.reshape(values, (count, math.prod(shape[1:])), 0)
    table = graph.put_rows(rows, graph.reshape(index, (count, 1), 0), shape[0])
    return graph.reshape(table, shape, None)


def _along(index: Node, dim: int, shape: graph.Shape) -> Node:
    """All of `index` along `dim`, in a shape that broadcasts with the given one."""
    flat = tuple(math.prod(index.shape) if axis == dim else 1 for axis in range(len(shape)))
    return graph.reshape(index, flat, None if index.axis is None else dim)
