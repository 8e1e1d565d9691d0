"""Operations that rearrange, cut up or join tensors, and changes that are made through a view."""

import functools
import sys
from typing import Any

from rlcore.compiler.capture.trace import Value
from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.graph import primitives
from rlcore.compiler.graph.nodes import Node, apply
from rlcore.compiler.graph.operations.table import Context, lowers
from rlcore.compiler.graph.primitives import (
    concat,
    narrow,
    overwrite,
    reshape_each_row,
    squeeze,
    unsqueeze,
)
from rlcore.compiler.graph.row_order import RESHAPES, SPLITS


@lowers(*RESHAPES)
def view(context: Context, x: Node) -> Node:
    if context.call.name == "view" and context.recorded("self").dtype != context.out.dtype:
        return _reinterpreted(context, x)
    return reshape_each_row(x, context.out.shape, context.out.axis)


def _reinterpreted(context: Context, x: Node) -> Node:
    """A node holds a value and not its bits, so each float32 is put together from its bytes."""
    types = context.recorded("self").dtype, context.out.dtype
    if types != ("uint8", "float32") or _is_the_batchs(-1, context.out) or sys.byteorder == "big":
        raise Unsupported(f"this view of {types[0]} as {types[1]}")
    parts = [narrow(x, -1, byte, context.out.shape[-1], step=4) for byte in range(4)]
    return apply("from_halves", parts[0] + parts[1] * 256, parts[2] + parts[3] * 256)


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
    return _part(x, dim, _from_the_front(start, x.shape[dim]), context.out, step)


@lowers("slice_backward")
def slice_backward(context: Context, grad_output: Node, dim: int, start: int, step: int) -> Node:
    if not _is_the_batchs(dim, context.out):
        return _with_slice(context.filled(0), grad_output, dim, start, step)
    zeros, part = _off_the_batch(context.filled(0)), _off_the_batch(grad_output)
    return view(context, _with_slice(zeros, part, dim % len(grad_output.shape), start, step))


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


@lowers(*SPLITS)
def split(context: Context, x: Node, dim: int) -> list[Node]:
    parts, start = [], 0
    for output in context.call.outputs:
        parts.append(_part(x, dim, start, output))
        start += output.shape[dim]
    return parts


@lowers("cat")
def cat(context: Context, tensors: list[Node], dim: int) -> Node:
    if not _is_the_batchs(dim, context.out):
        return concat(tensors, dim)
    parts = [_off_the_batch(x) for x in tensors if x.size]
    return view(context, concat(parts, dim % len(context.out.shape)))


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
    if name in ("alias", "detach", *RESHAPES) and "dtype" not in arguments:
        return reshape_each_row(part, base.shape, base.axis)
    if name == "slice":
        return _with_slice(base, part, arguments["dim"], arguments["start"], arguments["step"])
    if name == "select":
        return _with_entry(base, part, arguments["dim"], arguments["index"])
    raise Unsupported(f"changing a tensor in place through {name}")


def _part(x: Node, dim: int, start: int, out: Value, step: int = 1) -> Node:
    if not _is_the_batchs(dim, out) or x.shape == out.shape:
        return narrow(x, dim, start, out.shape[dim], step)
    part = narrow(_off_the_batch(x), dim % len(x.shape), start, out.shape[dim])
    return reshape_each_row(part, out.shape, out.axis)


def _is_the_batchs(dim: int, out: Value) -> bool:
    return dim % len(out.shape) == out.axis


def _off_the_batch(x: Node) -> Node:
    """With its entries along the batch's axis on an ordinary one, and the batch's next after it.

    Then they can be cut and joined, as far as `RowOrder` allows.
    """
    assert x.axis is not None
    after = x.axis + 1
    return reshape_each_row(x, (*x.shape[:after], 1, *x.shape[after:]), after)


def _with_slice(base: Node, part: Node, dim: int, start: int | None, step: int) -> Node:
    if step != 1:
        raise Unsupported("a slice with a step")
    return overwrite(base, part, dim, _from_the_front(start, base.shape[dim]))


def _with_entry(base: Node, entry: Node, dim: int, index: int) -> Node:
    return _with_slice(base, unsqueeze(entry, dim), dim, index, step=1)


def _from_the_front(start: int | None, size: int) -> int:
    """Where a slice begins, by Python's rules."""
    return slice(start, None).indices(size)[0]
