"""How a stored node lies in the code's own memory, for a block of rows."""

import math

from rlcore.compiler.graph.graph import Place, contiguous
from rlcore.compiler.graph.nodes import Node, Read, Shape
from rlcore.compiler.machine import LANES

CACHE_LINE = 16  # floats
CROWDING = 8 * CACHE_LINE  # rows that lie a multiple of this apart share only a few cache sets


def layout(node: Node, block: int) -> Place:
    """Its strides. It has no region yet."""
    rows = rows_held(node, block)
    if node.kind == "row_major":
        width = _row_length(node)
        return Place(None, 0, (*contiguous(node.shape[:-1], width * rows), 1), row_stride=width)
    if node.kind == "window":
        whole = layout(node.args[0], block)
        return whole._replace(strides=strides_along(node.detail, whole))
    return Place(None, 0, contiguous(node.shape, rows), row_stride=int(node.varies))


def floats_held(node: Node, block: int) -> int:
    if node.kind == "row_major":
        return math.prod(node.shape[:-1]) * _row_length(node) * rows_held(node, block)
    return node.size * rows_held(node, block)


def rows_held(node: Node, block: int) -> int:
    if node.has_paired_rows:
        return math.ceil(block / 2 / LANES) * LANES
    return block if node.varies else 1


def strides_along(reads: tuple[Read, ...], place: Place) -> Shape:
    """Those of windows that move over `place` as `reads` say."""
    return tuple(0 if read.axis is None else read.step * place.strides[read.axis] for read in reads)


def _row_length(row_major: Node) -> int:
    width = row_major.shape[-1]
    return width if width % CROWDING else width + CACHE_LINE
