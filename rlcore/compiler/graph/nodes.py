"""The few kinds of node to which every PyTorch operation is reduced.

A tensor has at most one batch axis, and its node describes one row of the batch: the shape that
the tensor would have if the batch held a single row. So a graph holds for every batch size.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.graph.bounds import Bounds, bounds_of

Shape = tuple[int, ...]
Kind = Literal[
    "source",
    "literal",
    "iota",
    "row_numbers",
    "map",
    "view",
    "reshape",
    "window",
    "fold",
    "concat",
    "scan",
    "take",
    "put",
    "reduce",
    "batch_reduce",
    "batch_product",
    "batch_put",
    "row_major",
    "row_pairs",
]
RENAMING = ("reshape", "window")  # these give other strides to the memory of their argument
IDENTITY = {"add": 0.0, "max": -math.inf, "min": math.inf}  # what each reduction starts from
BETWEEN_ROWS = "an operation between different rows of the batch"


class Read(NamedTuple):
    """Along an axis of its argument, a view reads `step * index[axis] + start`, or `start`."""

    axis: int | None
    step: int = 1
    start: int = 0


class Folding(NamedTuple):
    reads: tuple[Read, ...]  # for each axis of its argument, where in the result that leads
    fill: float  # what the result holds at first

    @property
    def overlaps(self) -> bool:
        """Whether several entries may land in one place, and so have to be added up."""
        return len({read.axis for read in self.reads}) < len(self.reads)


class Reduction(NamedTuple):
    operation: str  # "add", "max" or "min"
    axes: Shape
    dropped: Shape  # those of the axes that the result does not keep with a size of 1


@dataclass(eq=False)
class Node:
    """A float32 tensor. Booleans are 0 and 1, and integers are exact up to 2**24.

    kind           detail
    source         none; an input, a weight or a constant
    literal        its value
    iota           none; it counts along its only axis
    row_numbers    none; `torch.arange` over the batch, which only indexing may use
    map            the name of an elementwise instruction
    view           a `Read` for each axis of its argument
    reshape        none
    window         a `Read` for each of its own axes, of which several may go along the same one
    fold           a `Folding`; the reverse of `window`, and also padding
    concat, scan   the axis
    take           the axis, along which its second argument picks from its first
    put            the axis, along which it adds its first argument to zeros where its second says
    reduce         a `Reduction`
    batch_reduce   such an operation, over the rows; it leaves one result for each vector lane
    batch_product  none; the sum over the rows of an outer product, as a weight's gradient is
    batch_put      none; `put` from all the rows into one table, as an embedding's gradient is
    row_major      none; its argument, laid out as those two read it
    row_pairs      none; its argument in bfloat16, with each even row and the next packed into one
    """

    kind: Kind
    args: tuple[Node, ...]
    shape: Shape
    axis: int | None = None  # the batch axis
    detail: Any = None
    varies: bool = False  # from row to row
    order: int = field(default_factory=itertools.count().__next__)  # in which they were made
    bounds: Bounds | None = None  # known only for whole numbers
    of_matrices: bool = False  # it is the terms of a matrix product, and may be in bfloat16
    call: int | None = None  # the position in the trace of the operation that it is a part of

    def __post_init__(self) -> None:
        self.bounds = self.bounds or bounds_of(self)
        if not self.is_total:
            self.varies = self.varies or any(arg.varies for arg in self.args)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def entries(self) -> int:
        """Its size, without what only repeats by broadcasting."""
        return min(self.size, self.args[0].entries) if self.kind == "view" else self.size

    @property
    def is_total(self) -> bool:
        """Whether it combines all the rows of the batch."""
        return self.kind in ("batch_reduce", "batch_product", "batch_put")

    @property
    def has_paired_rows(self) -> bool:
        if self.kind in ("view", "row_major", *RENAMING):
            return self.args[0].has_paired_rows
        return self.kind == "row_pairs"

    def __add__(self, other: Operand) -> Node:
        return apply("add", self, other)

    def __sub__(self, other: Operand) -> Node:
        return apply("sub", self, other)

    def __rsub__(self, other: Operand) -> Node:
        return apply("sub", other, self)

    def __mul__(self, other: Operand) -> Node:
        return self if other == 1 else apply("mul", self, other)

    def __truediv__(self, other: Operand) -> Node:
        return apply("div", self, other)

    def __rtruediv__(self, other: Operand) -> Node:
        return apply("div", other, self)

    def __neg__(self) -> Node:
        return self * -1

    def __lt__(self, other: Operand) -> Node:
        return apply("lt", self, other)

    def __le__(self, other: Operand) -> Node:
        return apply("le", self, other)

    def __gt__(self, other: Operand) -> Node:
        return apply("lt", other, self)

    def __ge__(self, other: Operand) -> Node:
        return apply("le", other, self)

    __radd__, __rmul__ = __add__, __mul__


Operand = Node | float


def as_node(value: Operand) -> Node:
    if isinstance(value, Node):
        return value
    return Node("literal", (), (), detail=float(value))


def apply(instruction: str, *operands: Operand) -> Node:
    """An elementwise instruction, with PyTorch's broadcasting."""
    args = broadcast(*operands)
    return Node("map", args, args[0].shape, args[0].axis, instruction)


def where(condition: Node, chosen: Operand, otherwise: Operand) -> Node:
    return apply("where", condition, chosen, otherwise)


def in_own_memory(x: Node) -> Node:
    """`x`, or else a copy: something that the code stores without gaps, and so can rename."""
    is_stored = x.kind in ("map", "reduce", "batch_product", "concat", "fold")
    is_gathered = x.kind == "source" and x.varies
    return x if is_stored or is_gathered else apply("copy", x)


def reachable(roots: list[Node], since: int = -1) -> list[Node]:
    """The nodes that `roots` depend on, each after its arguments, from the order `since` on."""
    found, pending = set(), list(roots)
    while pending:
        x = pending.pop()
        if x not in found and x.order > since:
            found.add(x)
            pending += x.args
    return sorted(found, key=lambda x: x.order)


def broadcast(*operands: Operand) -> tuple[Node, ...]:
    nodes = [as_node(operand) for operand in operands]
    columns = itertools.zip_longest(*(x.shape[::-1] for x in nodes), fillvalue=1)
    shape = tuple(0 if 0 in sizes else max(sizes) for sizes in columns)[::-1]
    axes = {x.axis + len(shape) - len(x.shape) for x in nodes if x.axis is not None}
    if len(axes) > 1:
        raise Unsupported(BETWEEN_ROWS)
    return tuple(expand(x, shape, min(axes, default=None)) for x in nodes)


def expand(value: Operand, shape: Shape, axis: int | None) -> Node:
    x = as_node(value)
    if (x.shape, x.axis) == (shape, axis):
        return x
    new = len(shape) - len(x.shape)
    reads = tuple(Read(new + i if size > 1 else None) for i, size in enumerate(x.shape))
    return Node("view", (x,), shape, axis, reads)
