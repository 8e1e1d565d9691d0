"""The range of a node that is sure to hold whole numbers, from the ranges of its arguments."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rlcore.compiler.graph.nodes import Node

Bounds = tuple[float, float]  # the least and the greatest
LARGEST_EXACT = 2**24 - 1  # float32 holds every integer up to here, and rounds no other to one
OF_TYPE: dict[str, Bounds] = {
    "bool": (0, 1),
    "uint8": (0, 255),
    "int32": (-(2**31), 2**31),
    "int64": (-(2**63), 2**63),
}
_KEEP_BOUNDS = ("view", "reshape", "window", "concat", "take", "reduce", "copy", "where", "trunc")


def bounds_of(node: Node) -> Bounds | None:
    """None if it may hold a fraction, an infinity or NaN."""
    name = node.detail if node.kind == "map" else node.kind
    if name == "literal":
        return (node.detail, node.detail) if node.detail.is_integer() else None
    if name == "iota":
        return 0, node.shape[0] - 1
    if name == "row_numbers":
        return 0, LARGEST_EXACT
    if name in ("lt", "le", "eq", "ne"):
        return 0, 1
    values = node.args
    if name == "where":
        values = values[1:]  # without the condition
    elif name == "take":
        values = values[:1]  # without the index
    known = [value.bounds for value in values if value.bounds]
    if not known or len(known) < len(values):
        return None
    lows, highs = zip(*known, strict=True)
    if name == "reduce" and node.detail.operation == "add":
        count = math.prod(values[0].shape[axis] for axis in node.detail.axes)
        ends = [lows[0] * count, highs[0] * count]
    elif name == "scan":
        count = node.shape[node.detail]
        ends = [lows[0], highs[0], lows[0] * count, highs[0] * count]
    elif name in _KEEP_BOUNDS:
        ends = [*lows, *highs]
    elif name == "add":
        ends = [sum(lows), sum(highs)]
    elif name == "sub":
        ends = [lows[0] - highs[1], highs[0] - lows[1]]
    elif name == "mul":
        ends = [a * b for a in known[0] for b in known[1]]
    elif name == "max":
        ends = [max(lows), max(highs)]
    elif name == "min":
        ends = [min(lows), min(highs)]
    else:
        return None
    return (min(ends), max(ends)) if max(map(abs, ends)) <= 2**63 else None
