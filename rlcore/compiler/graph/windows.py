"""Windows that slide over the last axes of a node, and the padding around those axes."""

from collections.abc import Sequence
from typing import NamedTuple

from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.graph.nodes import BETWEEN_ROWS, Folding, Node, Read, Shape, in_own_memory
from rlcore.compiler.graph.primitives import narrow


class Slide(NamedTuple):
    """How a window moves along one axis."""

    length: int  # of the axis, without its padding
    size: int  # the entries in a window
    windows: int  # how many there are
    stride: int
    dilation: int
    padding: int  # before the first entry

    @property
    def overhang(self) -> int:
        """How far the last window reaches past the last entry."""
        reach = (self.windows - 1) * self.stride + (self.size - 1) * self.dilation + 1
        return max(reach - self.padding - self.length, 0)


def slides_of(
    lengths: Shape,
    sizes: Sequence[int],
    counts: Shape,
    stride: Sequence[int],
    dilation: Sequence[int],
    padding: Sequence[int],
) -> list[Slide]:
    """From PyTorch's arguments, in which one number may stand for every axis."""
    columns = lengths, sizes, counts, stride, dilation, padding
    return [
        Slide(*(column[axis % len(column)] for column in columns)) for axis in range(len(lengths))
    ]


def unfold(x: Node, slides: list[Slide], fill: float = 0) -> Node:
    """[..., *lengths] to [..., *sizes, *counts]. The padding holds `fill`."""
    leading = _leading_axes(x, len(slides))
    x = pad(x, [(slide.padding, slide.overhang) for slide in slides], fill)
    sizes, counts = [slide.size for slide in slides], [slide.windows for slide in slides]
    shape = (*x.shape[:leading], *sizes, *counts)
    return Node("window", (in_own_memory(x),), shape, x.axis, _reads(leading, slides))


def fold(windows: Node, slides: list[Slide]) -> Node:
    """The reverse of `unfold`: each entry is the sum of its places in all the windows."""
    leading = _leading_axes(windows, 2 * len(slides))
    padded = [slide.padding + slide.length + slide.overhang for slide in slides]
    shape = (*windows.shape[:leading], *padded)
    x = Node("fold", (windows,), shape, windows.axis, Folding(_reads(leading, slides), fill=0))
    for axis, slide in enumerate(slides, leading):
        x = narrow(x, axis, slide.padding, slide.length)
    return x


def pad(x: Node, amounts: Sequence[tuple[int, int]], fill: float = 0) -> Node:
    """Put so many entries before and after each of the last axes."""
    if not any(map(any, amounts)):
        return x
    amounts = [(0, 0)] * (len(x.shape) - len(amounts)) + list(amounts)
    if x.axis is not None and any(amounts[x.axis]):
        raise Unsupported(BETWEEN_ROWS)
    shape = tuple(size + sum(amount) for size, amount in zip(x.shape, amounts, strict=True))
    reads = tuple(Read(axis, start=before) for axis, (before, _) in enumerate(amounts))
    return Node("fold", (x,), shape, x.axis, Folding(reads, fill))


def _reads(leading: int, slides: list[Slide]) -> tuple[Read, ...]:
    """For each axis of the windows, how it moves along what they slide over."""
    within = [Read(axis, slide.dilation) for axis, slide in enumerate(slides, leading)]
    across = [Read(axis, slide.stride) for axis, slide in enumerate(slides, leading)]
    return (*map(Read, range(leading)), *within, *across)


def _leading_axes(x: Node, sliding: int) -> int:
    leading = len(x.shape) - sliding
    if x.axis is not None and x.axis >= leading:
        raise Unsupported(BETWEEN_ROWS)
    return leading
