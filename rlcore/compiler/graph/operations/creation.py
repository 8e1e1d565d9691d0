"""Operations that make a tensor without reading the values of another, and copies."""

from rlcore.compiler.graph.nodes import Node, Operand
from rlcore.compiler.graph.operations.table import Context, lowers
from rlcore.compiler.graph.primitives import positions


@lowers("alias", "detach", "clone", "_to_copy")
def same(x: Node) -> Node:
    return x


@lowers("copy")
def copy(context: Context, src: Operand) -> Node:
    return context.filled(src)


@lowers("zero", "zeros", "zeros_like", "new_zeros")
@lowers("empty", "empty_like", "new_empty", "new_empty_strided")
def zeros(context: Context) -> Node:
    return context.filled(0)


@lowers("ones", "ones_like", "new_ones")
def ones(context: Context) -> Node:
    return context.filled(1)


@lowers("full", "full_like", "new_full")
def full(context: Context, fill_value: Operand) -> Node:
    return context.filled(fill_value)


@lowers("fill")
def fill(context: Context, value: Operand) -> Node:
    return context.filled(value)


@lowers("scalar_tensor")
def scalar_tensor(context: Context, s: Operand) -> Node:
    return context.filled(s)


@lowers("arange")
def arange(context: Context, start: Operand = 0, step: Operand = 1) -> Node:
    has_one_for_each_row = context.out.axis is not None and context.out.shape == (1,)
    if has_one_for_each_row and start == 0 and step == 1:
        return Node("row_numbers", (), (1,), 0)
    steps = positions(context.filled(0), 0) * step
    return steps if start == 0 else steps + start
