"""Padding of the last axes. PyTorch gives two amounts for each axis, the last axis first."""

from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.graph.nodes import Node, Operand, apply, expand, where
from rlcore.compiler.graph.operations.table import Context, lowers
from rlcore.compiler.graph.primitives import narrow, positions, put, reshape, take
from rlcore.compiler.graph.windows import pad

_COPYING = [f"{mode}_pad{axes}d" for mode in ("reflection", "replication") for axes in (1, 2)]


@lowers("constant_pad_nd")
def constant_pad(x: Node, pad: list[int], value: Operand) -> Node:
    """A negative amount crops."""
    amounts = list(zip(pad[::2], pad[1::2], strict=True))[::-1]
    for axis, (before, after) in enumerate(amounts, len(x.shape) - len(amounts)):
        start, stop = max(-before, 0), x.shape[axis] + min(after, 0)
        if stop <= start:
            raise Unsupported("padding that crops a whole axis away")
        x = narrow(x, axis, start, stop - start)
    return _padded(x, [(max(before, 0), max(after, 0)) for before, after in amounts], value)


def _padded(x: Node, amounts: list[tuple[int, int]], value: Operand) -> Node:
    if not isinstance(value, Node):
        return pad(x, amounts, value)
    is_inside = pad(expand(1, x.shape, x.axis), amounts)
    return where(is_inside, pad(x, amounts), value)


@lowers(*_COPYING)
def copying_pad(context: Context, x: Node, padding: list[int]) -> Node:
    for from_the_end, before in enumerate(padding[::2], 1):
        dim = len(x.shape) - from_the_end
        places = positions(context.filled(0), dim) - before
        x = take(x, dim, _originals(context, places, x.shape[dim]))
    return x


@lowers(*(f"{name}_backward" for name in _COPYING))
def copying_pad_backward(context: Context, grad_output: Node, x: Node, padding: list[int]) -> Node:
    for from_the_end, before in enumerate(padding[::2], 1):
        dim = len(x.shape) - from_the_end
        originals = _originals(context, positions(grad_output, dim) - before, x.shape[dim])
        grad_output = put(grad_output, dim, originals, x.shape[dim])
    return grad_output


def _originals(context: Context, places: Node, length: int) -> Node:
    """Which entry of an axis of that length is copied to each of these places."""
    last = length - 1
    if context.call.name.startswith("reflection"):
        originals = last - apply("abs", last - apply("abs", places))
    else:
        originals = apply("min", apply("max", places, 0), last)
    ones = (1,) * (len(context.out.shape) - len(places.shape))
    return reshape(originals, (*ones, *places.shape), None)
