"""What all kernels share: reading a node at an index, and covering a shape with vectors."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rlcore.compiler.cpu.kernels import bfloat16
from rlcore.compiler.cpu.kernels.assembly import ELEMENTS, Integer, Writer
from rlcore.compiler.cpu.kernels.instructions import INSTRUCTIONS
from rlcore.compiler.cpu.kernels.tiling import Tiling, pieces
from rlcore.compiler.cpu.tasks import Task
from rlcore.compiler.graph.graph import Place
from rlcore.compiler.graph.nodes import Node, Shape
from rlcore.compiler.machine import LANES


class At(NamedTuple):
    """A position along one axis: `step * variable + start`, or just `start`."""

    variable: str | None
    step: int = 1
    start: int = 0


FIRST = At(None)
Index = tuple[At, ...]  # for each axis of a node, and then for the row of the block
Tile = list[Index]  # the vectors that one pass of a loop works on together
Term = Callable[[Index], Sequence[str]]  # gives what a reduction takes in: a value, or two factors


class Address(NamedTuple):
    pointer: str  # to the first lane
    lane_stride: int
    dtype: str


class KernelWriter(Writer):
    """Writes one task. Pointers arrive as parameters, so equal kernels have equal text.

    `%out` points at the result, `%in0` and so on at what the task reads. `%valid` is the number of
    rows in the block, and `%rows` holds their places in the batch.
    """

    def __init__(self, task: Task, places: dict[Node, Place], block: int) -> None:
        super().__init__()
        self.task = task
        self.block = block
        self.memory = {node: (f"%in{i}", places[node]) for i, node in enumerate(task.reads)}
        self.lanes: str | None = None  # the loop variable that the vectors run along
        self._picks: set[str] = set()  # variables that are vectors of i32, with a position a lane

    def value(self, node: Node, index: Index) -> str:
        """The vector of `node` that starts at `index`, loaded or else computed on the spot."""
        key = node, index, self.width
        if key not in self.known:
            self.known[key] = self._evaluate(node, index)
        return self.known[key]

    def remember(self, node: Node, index: Index, value: str) -> None:
        self.known[node, index, self.width] = value

    def instruction(self, node: Node, index: Index) -> str:
        """Compute an elementwise node from its arguments."""
        operands = [self.value(arg, index) for arg in node.args]
        write = bfloat16.pack if node.detail == "pack" else INSTRUCTIONS[node.detail]
        return write(self, *operands)

    def _evaluate(self, node: Node, index: Index) -> str:
        if node in self.memory:
            return self._read(*self.memory[node], index)
        if node.kind == "literal":
            return self.constant(node.detail)
        if node.kind == "iota":
            return self.as_floats(index[0])
        if node.kind == "map":
            return self.instruction(node, index)
        if node.kind == "take":
            return self._take(node, index)
        return self._view(node, index)

    def _view(self, node: Node, index: Index) -> str:
        inner = []
        for read in node.detail:
            at = FIRST if read.axis is None else index[read.axis]
            inner.append(At(at.variable, read.step * at.step, read.step * at.start + read.start))
        return self.value(node.args[0], (*inner, index[-1]))

    def _read(self, pointer: str, place: Place, index: Index) -> str:
        picked = [axis for axis, at in enumerate(index) if at.variable in self._picks]
        if not picked:
            return self.load(*self.address(pointer, place, index))
        (axis,) = picked
        at = index[axis]
        first = self.address(pointer, place, moved(index, axis, At(None, start=at.start)))
        stride = self.constant(at.step * place.strides[axis], element="i32")
        lanes = self.constant(*(first.lane_stride * i for i in range(self.width)), element="i32")
        offsets = self.let(f"mul {self.vector('i32')} {at.variable}, {stride}")
        offsets = self.let(f"add {self.vector('i32')} {offsets}, {lanes}")
        return self.gather(first.pointer, offsets, first.dtype)

    def _take(self, node: Node, index: Index) -> str:
        source, picks = node.args
        position = self.position(picks, index, source.shape[node.detail])
        return self.value(source, moved(_broadcast(source, index), node.detail, At(position)))

    def position(self, picks: Node, index: Index, size: int) -> str:
        """A variable with the value of `picks`. It is kept in range, as the check comes later."""
        index, width = _broadcast(picks, index), self.width
        differs_by_lane = width > 1 and any(map(self._is_along_lanes, index))
        self.width = width if differs_by_lane else 1
        pick = self.value(picks, index)
        pick = self.select(self.binary("fcmp ogt", pick, 0), pick, 0)
        pick = self.select(self.binary("fcmp olt", pick, size - 1), pick, size - 1)
        self.width = width
        if not differs_by_lane:
            one = self.let(f"extractelement <1 x float> {pick}, i32 0")
            return self.let(f"fptosi float {one} to i64")
        positions = self.let(f"fptosi {self.vector()} {pick} to {self.vector('i32')}")
        self._picks.add(positions)
        return positions

    def as_floats(self, at: At) -> str:
        """The position of each lane."""
        lane_step = at.step if self._is_along_lanes(at) else 0
        offsets = self.constant(*(at.start + lane_step * lane for lane in range(self.width)))
        if at.variable is None:
            return offsets
        counter = self.splat(self.pure(f"sitofp i64 {at.variable} to float"))
        return self.intrinsic("fmuladd", counter, at.step, offsets)

    def _is_along_lanes(self, at: At) -> bool:
        return at.variable is not None and at.variable == self.lanes

    def address(self, pointer: str, place: Place, index: Index) -> Address:
        element = ELEMENTS[place.dtype]
        offset = lane_stride = 0
        for stride, at in zip((*place.strides, place.row_stride), index, strict=True):
            offset += stride * at.start
            if at.variable is not None:
                pointer = self.offset(pointer, at.variable, element, stride * at.step)
                if at.variable == self.lanes:
                    lane_stride += stride * at.step
        return Address(self.offset(pointer, offset, element), lane_stride, place.dtype)

    def out(self, index: Index) -> Address:
        """Where the task's result lies at `index`."""
        return self.address("%out", self.task.place, index)

    def put(self, value: str, index: Index) -> None:
        address = self.out(index)
        if self.task.adds:
            value = self.binary("fadd", self.load(*address), value)
        self.store(value, address.pointer, address.lane_stride or 1, address.dtype)

    def tiles(
        self,
        shape: Shape,
        vector_axis: int | None,
        body: Callable[[Tile], None],
        tiling: Tiling = (),
    ) -> None:
        """Cover `shape` with nested loops, and call `body` to write the innermost.

        A tile is one vector, or else as many along each axis as `tiling` says.
        """
        in_a_pass = dict(tiling or [(vector_axis, 1)])

        def nest(axes: list[int], tile: Tile) -> None:
            if not axes:
                return body(tile)
            axis, *inner_axes = axes
            is_vector_axis = axis == vector_axis
            if shape[axis] == 1 and not is_vector_axis:
                return nest(inner_axes, tile)
            unit = LANES if is_vector_axis else 1

            def one_pass(count: int, variable: str) -> None:
                if is_vector_axis:
                    self.lanes = variable
                positions = [At(variable, start=unit * i) for i in range(count)]
                nest(inner_axes, [moved(index, axis, at) for at in positions for index in tile])

            for piece in pieces(shape[axis], unit, in_a_pass.get(axis, 1)):
                if is_vector_axis:
                    self.width = piece.width
                step = piece.vectors * piece.width
                self.loop(piece.start, piece.stop, step, functools.partial(one_pass, piece.vectors))

        innermost = [axis for axis in in_a_pass if axis is not None]
        outer = [axis for axis in range(len(shape)) if axis not in innermost]
        nest([*outer, *innermost], [(FIRST,) * len(shape)])

    def fold(
        self,
        operation: str,
        term: Term,
        sizes: dict[int, Integer],
        tile: Tile,
        totals: Sequence[str],
    ) -> Sequence[str]:
        """Combine the terms along the axes of `sizes` into `totals`, one for each of `tile`."""
        if not sizes:
            pairs = zip(totals, tile, strict=True)
            return [self.combine(operation, total, *term(index)) for total, index in pairs]
        (axis, size), *rest = sizes.items()

        def body(variable: str, *carried: str) -> Sequence[str]:
            along = [moved(index, axis, At(variable)) for index in tile]
            return self.fold(operation, term, dict(rest), along, carried)

        return self.loop(0, size, 1, body, totals)

    def combine(self, operation: str, total: str, *factors: str) -> str:
        if operation == "dot":
            return bfloat16.dot(self, total, *factors)
        if len(factors) == 2:
            return self.intrinsic("fmuladd", *factors, total)
        return INSTRUCTIONS[operation](self, total, *factors)


def moved(index: Index, axis: int, to: At) -> Index:
    return (*index[:axis], to, *index[axis + 1 :])


def _broadcast(node: Node, index: Index) -> Index:
    """Where to read a node that has only one entry along some of the axes."""
    has_several = [*(size > 1 for size in node.shape), node.varies]
    return tuple(at if several else FIRST for at, several in zip(index, has_several, strict=True))
