"""Operations that rearrange, cut up or join tensors, and changes that are made through a view."""

import functools
from typing import Any

from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.graph import primitives
from rlcore.compiler.graph.nodes import (
    Node,
)
from rlcore.compiler.graph.operations.table import Context, lowers
from rlcore.compiler.graph.primitives import (
    concat,
    narrow,
    overwrite,
    reshape_each_row,
    squeeze,
    unsqueeze,
)
from rlcore.compiler.graph.row_order import RESHAPES


@lowers(*RESHAPES)
def view(context: Context, x: Node) -> Node:
    return reshape_each_row(x, context.out.shape, context.out.axis)


@lowers("expand")
def expanded(context: Context, x: Node) -> Node:
    return context.filled(x)


@lowers("t", "transpose")
def transpose(x: Node, dim0: int = 0, dim1: int = -1) -> Node:
    order = list(range(len(x.shape)))
    if order:
        order[dim0], order[dim1] = order[dim1], order[dim0]
    return primitives.permute(x, order)


@lowers("permute")
def permute(x: Node, dims: list[int]) -> Node:
    return primitives.permute(x, dims)


@lowers("flip")
def flip(x: Node, dims: list[int]) -> Node:
    return functools.reduce(primitives.flip, dims, x)


@lowers("slice")
def sliced(context: Context, x: Node, dim: int, start: int | None, step: int) -> Node:
    return narrow(x, dim, _from_the_front(start, x.shape[dim]), context.out.shape[dim], step)


@lowers("slice_backward")
def slice_backward(context: Context, grad_output: Node, dim: int, start: int, step: int) -> Node:
    return _with_slice(context.filled(0), grad_output, dim, start, step)


@lowers("select")
def select(x: Node, dim: int, index: int) -> Node:
    if dim % len(x.shape) == x.axis:
        raise Unsupported("picking one row of the batch")
    return squeeze(narrow(x, dim, _from_the_front(index, x.shape[dim]), 1), dim)


@lowers("select_backward")
def select_backward(context: Context, grad_output: Node, dim: int, index: int) -> Node:
    return _with_entry(context.filled(0), grad_output, dim, index)


@lowers("unbind")
def unbind(context: Context, x: Node, dim: int) -> list[Node]:
    return [select(x, dim, index) for index in range(len(context.call.outputs))]


@lowers("split", "unsafe_split", "split_with_sizes")
def split(context: Context, x: Node, dim: int) -> list[Node]:
    parts, start = [], 0
    for output in context.call.outputs:
        parts.append(narrow(x, dim, start, output.shape[dim]))
        start += output.shape[dim]
    return parts


@lowers("cat")
def cat(tensors: list[Node], dim: int) -> Node:
    return concat(tensors, dim)


@lowers("stack")
def stack(tensors: list[Node], dim: int) -> Node:
    return concat([unsqueeze(x, dim) for x in tensors], dim)


@lowers("repeat")
def repeat(context: Context, x: Node) -> Node:
    """It may be once for each row, as in `token.repeat(len(x), 1, 1)`."""
    while len(x.shape) < len(context.out.shape):
        x = unsqueeze(x, 0)
    for dim, size in enumerate(context.out.shape):
        x = concat([x] * (size // x.shape[dim]), dim)
    return context.filled(x)


def written_through(name: str, arguments: dict[str, Any], part: Node) -> Node:
    """What a tensor holds once `part` is written to the view that this operation made of it."""
    base = arguments["self"]
    if name in ("alias", "detach", *RESHAPES):
        return reshape_each_row(part, base.shape, base.axis)
    if name == "slice":
        return _with_slice(base, part, arguments["dim"], arguments["start"], arguments["step"])
    if name == "select":
        return _with_entry(base, part, arguments["dim"], arguments["index"])
    raise Unsupported(f"changing a tensor in place through {name}")


def _with_slice(base: Node, part: Node, dim: int, start: int | None, step: int) -> Node:
    if step != 1:
        raise Unsupported("a slice with a step")
    return overwrite(base, part, dim, _from_the_front(start, base.shape[dim]))


def _with_entry(base: Node, entry: Node, dim: int, index: int) -> Node:
    return _with_slice(base, unsqueeze(entry, dim), dim, index, step=1)


def _from_the_front(start: int | None, size: int) -> int:
    """Where a slice begins, by Python's rules."""
    return slice(start, None).indices(size)[0]
