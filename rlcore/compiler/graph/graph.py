"""A whole function as nodes, with the places in memory that it reads and writes."""

import math
from typing import Literal, NamedTuple

from rlcore.compiler.graph.nodes import Node, Shape, reachable

# The code's own memory: "shared" by all threads, "private" to each, or "kept" for each block of
# rows from one stage to the next. Each part of the rows has its own "totals" over the batch, until
# they are "merged" into those of the first.
Arena = Literal["shared", "private", "kept", "totals", "merged"]
# The caller's memory is in slots. This one holds the scalar inputs and then the constants. Each
# source of the trace has the next slot, and then each result.
NUMBERS = 0


class Place(NamedTuple):
    """Where a tensor lies. Offsets and strides count elements."""

    region: int | Arena | None  # a slot or an arena, or None until it has been given one
    offset: int
    strides: Shape
    row_stride: int = 0
    dtype: str = "float32"


class Traffic(NamedTuple):
    """The elements that PyTorch's own operations would read and write."""

    each_row: int
    once: int


class Graph(NamedTuple):
    sources: dict[Node, Place]
    writes: list[tuple[Node, Place]]  # results, and new values for the tensors that change
    assumed: Node  # nothing is written unless this is true
    traffic: Traffic

    def nodes(self) -> list[Node]:
        """Those that the writes depend on, each after its arguments."""
        return reachable([node for node, _ in self.writes])


def contiguous(shape: Shape, unit: int = 1) -> Shape:
    """The strides of an array without gaps, each of whose entries is `unit` elements long."""
    return tuple(unit * math.prod(shape[i + 1 :]) for i in range(len(shape)))
