"""The loops of one task. Pointers arrive as parameters, so equal kernels have equal text."""

import functools
import math
from collections.abc import Callable, Sequence

from rlcore.compiler.cpu.assembly import ELEMENTS, Integer, Writer
from rlcore.compiler.cpu.instructions import INSTRUCTIONS
from rlcore.compiler.cpu.schedule import Place, Task
from rlcore.compiler.graph.graph import IDENTITY, Node, Shape
from rlcore.compiler.machine import LANES, REGISTERS

# Along each axis, `step * variable + start`. The row of the block comes last, as one more axis.
Index = tuple[tuple[str | None, int, int], ...]
FIRST = (None, 1, 0)
# A tile's sums, one row of an operand and one value of the other all fit in registers.
TILE_VECTORS, TILE_SUMS = (4, 24) if REGISTERS == 32 else (2, 12)


class Kernel(Writer):
    """`%out` points at the result, `%in0` and so on at what the task reads.

    `%valid` is the number of rows in the block, and `%rows` holds their places in the batch.
    """

    def __init__(self, task: Task, places: dict[Node, Place], block: int) -> None:
        super().__init__()
        self.task = task
        self.block = block
        self.memory = {node: (f"%in{i}", places[node]) for i, node in enumerate(task.reads)}
        self.lanes: str | None = None  # the loop variable that the vectors run along
        self._picks: set[str] = set()  # variables that are vectors of i32, with a position a lane

    def value(self, node: Node, index: Index) -> str:
        key = node, index, self.width
        if key not in self.known:
            self.known[key] = self._evaluate(node, index)
        return self.known[key]

    def _evaluate(self, node: Node, index: Index) -> str:
        if node in self.memory:
            return self._read(*self.memory[node], index)
        if node.kind == "literal":
            return self.constant(node.detail)
        if node.kind == "iota":
            return self.count(*index[0])
        if node.kind == "map":
            return INSTRUCTIONS[node.detail](self, *(self.value(arg, index) for arg in node.args))
        if node.kind == "take":
            return self._take(node, index)
        inner = []
        for axis, step, start in node.detail:
            variable, outer_step, outer_start = FIRST if axis is None else index[axis]
            inner.append((variable, step * outer_step, step * outer_start + start))
        return self.value(node.args[0], (*inner, index[-1]))

    def _read(self, pointer: str, place: Place, index: Index) -> str:
        picked = [axis for axis, (variable, _, _) in enumerate(index) if variable in self._picks]
        if not picked:
            return self.load(*self.address(pointer, place, index))
        (axis,) = picked
        picks, step, start = index[axis]
        first, lane_stride, dtype = self.address(
            pointer, place, moved(index, axis, (None, 1, start))
        )
        stride = self.constant(step * place.strides[axis], element="i32")
        lanes = self.constant(*(lane_stride * i for i in range(self.width)), element="i32")
        offsets = self.let(f"mul {self.vector('i32')} {picks}, {stride}")
        return self.gather(first, self.let(f"add {self.vector('i32')} {offsets}, {lanes}"), dtype)

    def _take(self, node: Node, index: Index) -> str:
        source, picks = node.args
        position = self.position(picks, index, source.shape[node.detail])
        return self.value(source, moved(_broadcast(source, index), node.detail, (position, 1, 0)))

    def position(self, picks: Node, index: Index, size: int) -> str:
        """A variable with the value of `picks`. It is kept in range, as the check comes later."""
        index, width = _broadcast(picks, index), self.width
        apart = width > 1 and any(variable == self.lanes for variable, _, _ in index if variable)
        self.width = width if apart else 1
        pick = self.value(picks, index)
        pick = self.select(self.binary("fcmp ogt", pick, 0), pick, 0)
        pick = self.select(self.binary("fcmp olt", pick, size - 1), pick, size - 1)
        self.width = width
        if not apart:
            one = self.let(f"extractelement <1 x float> {pick}, i32 0")
            return self.let(f"fptosi float {one} to i64")
        positions = self.let(f"fptosi {self.vector()} {pick} to {self.vector('i32')}")
        self._picks.add(positions)
        return positions

    def count(self, variable: str | None, step: int, start: int) -> str:
        """An index, as floats."""
        along = variable is not None and variable == self.lanes
        offsets = self.constant(*(start + step * along * i for i in range(self.width)))
        if variable is None:
            return offsets
        counter = self.splat(self.pure(f"sitofp i64 {variable} to float"))
        return self.intrinsic("fmuladd", counter, step, offsets)

    def address(self, pointer: str, place: Place, index: Index) -> tuple[str, int, str]:
        """The first lane's address, the stride between lanes, and the type."""
        element, offset, lane_stride = ELEMENTS[place.dtype], 0, 0
        for stride, (variable, step, start) in zip(
            (*place.strides, place.row_stride), index, strict=True
        ):
            offset += stride * start
            if variable is not None:
                pointer = self.offset(pointer, variable, element, stride * step)
                lane_stride += stride * step * (variable == self.lanes)
        return self.offset(pointer, offset, element), lane_stride, place.dtype

    def put(self, value: str, index: Index) -> None:
        pointer, stride, dtype = self.address("%out", self.task.place, index)
        self.store(value, pointer, stride or 1, dtype)

    def tiles(
        self,
        shape: Shape,
        vector_axis: int | None,
        body: Callable[[list[Index]], None],
        tile_axis: int | None = None,
    ) -> None:
        """Cover `shape`, calling `body` with the index of each vector of a tile."""
        vectors = 1 if tile_axis is None else TILE_VECTORS
        order = sorted(
            range(len(shape)), key=lambda axis: (axis == vector_axis) + 2 * (axis == tile_axis)
        )

        def nest(axes: list[int], tile: list[Index]) -> None:
            if not axes:
                return body(tile)
            axis, size = axes[0], shape[axes[0]]
            unit = LANES if axis == vector_axis else 1
            most = (
                vectors
                if axis == vector_axis
                else min(TILE_SUMS // len(tile), 8)
                if axis == tile_axis
                else 1
            )

            def inner(count: int, variable: str) -> None:
                self.lanes = variable if axis == vector_axis else self.lanes
                spread = [(variable, 1, unit * i) for i in range(count)]
                nest(
                    axes[1:], [(*at[:axis], one, *at[axis + 1 :]) for one in spread for at in tile]
                )

            if size == 1 and axis != vector_axis:
                return nest(axes[1:], tile)
            for start, stop, count, width in _pieces(size, unit, most):
                self.width = width if axis == vector_axis else self.width
                self.loop(start, stop, count * width, functools.partial(inner, count))

        nest(order, [(FIRST,) * len(shape)])

    def fold(
        self,
        operation: str,
        term: Callable[[Index], Sequence[str]],
        sizes: dict[int, Integer],
        tile: list[Index],
        totals: Sequence[str],
    ) -> Sequence[str]:
        """Combine into `totals` the terms along the axes of `sizes`. A term may be two factors."""
        if not sizes:
            return [
                self.combine(operation, total, *term(at))
                for total, at in zip(totals, tile, strict=True)
            ]
        (axis, size), *rest = sizes.items()

        def body(variable: str, *carried: str) -> Sequence[str]:
            moved = [(*at[:axis], (variable, 1, 0), *at[axis + 1 :]) for at in tile]
            return self.fold(operation, term, dict(rest), moved, carried)

        return self.loop(0, size, 1, body, totals)

    def combine(self, operation: str, total: str, *factors: str) -> str:
        if len(factors) == 2:
            return self.intrinsic("fmuladd", *factors, total)
        return INSTRUCTIONS[operation](self, total, *factors)

    def factors(self, reduction: Node) -> tuple[Node, ...]:
        """The two factors of a sum of products, or else the one term."""
        (term,) = reduction.args
        product = reduction.detail[0] == "add" and term.detail == "mul" and term not in self.memory
        return term.args if product else (term,)

    def compute(self, axis: int) -> None:
        """An expression, with at most one reduction in it, in vectors along `axis`."""
        node = self.task.node
        shape = (*node.shape, self.block if self.task.place.row_stride else 1)
        reduction = _reduction(self.task)
        if node.kind == "scan" and node not in self.memory:
            return self._scan(shape, axis)
        if reduction is None:
            return self.tiles(shape, axis, self._elementwise)
        (operation, axes, dropped), factors = reduction.detail, self.factors(reduction)
        shape = (*(1 if i in axes else n for i, n in enumerate(reduction.args[0].shape)), shape[-1])
        sizes: dict[int, Integer] = {i: reduction.args[0].shape[i] for i in axes}

        def term(at: Index) -> list[str]:
            return [self.value(factor, at) for factor in factors]

        def body(tile: list[Index]) -> None:
            if axis in axes:
                totals: Sequence[str] = [self._across_lanes(operation, term, sizes, axis, tile[0])]
            else:
                start = [self.constant(IDENTITY[operation])] * len(tile)
                totals = self.fold(operation, term, sizes, tile, start)
            for total, whole in zip(totals, tile, strict=True):
                at = tuple(part for i, part in enumerate(whole) if i not in dropped)
                self.known[reduction, at, self.width] = total
                self.put(self.value(node, at), at)

        if axis in axes:
            return self.tiles(shape, None, body)
        others = [i for i in range(len(shape)) if i != axis]
        tile_axis = max(others, key=shape.__getitem__) if len(factors) == 2 else None
        self.tiles(shape, axis, body, tile_axis)

    def _elementwise(self, tile: list[Index]) -> None:
        (at,) = tile
        for node in self.task.earlier:
            value = INSTRUCTIONS[node.detail](self, *(self.value(arg, at) for arg in node.args))
            self.store(value, self.address(*self.memory[node], at)[0])
            self.known[node, at, self.width] = value
        self.put(self.value(self.task.node, at), at)

    def _across_lanes(
        self,
        operation: str,
        term: Callable[[Index], Sequence[str]],
        sizes: dict[int, Integer],
        axis: int,
        at: Index,
    ) -> str:
        """A reduction in vectors along one of the reduced axes, as a vector of one lane."""
        others, results = {i: size for i, size in sizes.items() if i != axis}, []

        def body(variable: str, *carried: str) -> Sequence[str]:
            self.lanes = variable
            spread = [(variable, 1, LANES * i) for i in range(len(carried))]
            tile = [(*at[:axis], one, *at[axis + 1 :]) for one in spread]
            return self.fold(operation, term, others, tile, carried)

        combine = functools.partial(self.combine, operation)
        for start, stop, count, self.width in _pieces(int(sizes[axis]), LANES, 4):
            identities = [self.constant(IDENTITY[operation])] * count
            total = functools.reduce(
                combine, self.loop(start, stop, count * self.width, body, identities)
            )
            while self.width > 1:
                half = math.ceil(self.width / 2)
                pair = [
                    self.shuffle(total, self.constant(IDENTITY[operation]), range(i, i + half))
                    for i in (0, half)
                ]
                self.width = half
                total = combine(*pair)
            results.append(total)
        return functools.reduce(combine, results)

    def _scan(self, shape: Shape, vector_axis: int) -> None:
        axis, (term,) = self.task.node.detail, self.task.node.args

        def step(first: Index, variable: str, total: str) -> list[str]:
            at = (*first[:axis], (variable, 1, 0), *first[axis + 1 :])
            self.put(total := self.binary("fadd", total, self.value(term, at)), at)
            return [total]

        def body(tile: list[Index]) -> None:
            self.loop(0, shape[axis], 1, functools.partial(step, tile[0]), [self.constant(0)])

        self.tiles((*shape[:axis], 1, *shape[axis + 1 :]), vector_axis, body)

    def batch_reduce(self) -> None:
        """Add the block's rows to the totals, lane by lane."""
        operation, (term,) = self.task.node.detail, self.task.node.args
        self.width = LANES
        valid = self.splat(self.let("sitofp i64 %valid to float"))
        self.lanes = row = self.let("add i64 0, 0")
        rows = [(row, 1, start) for start in range(0, self.block, LANES)]
        real = [self.binary("fcmp olt", self.count(*at), valid) for at in rows]

        def body(tile: list[Index]) -> None:
            pointer = self.address("%out", self.task.place, (*tile[0], FIRST, FIRST))[0]
            total = self.load(pointer)
            for at, flags in zip(rows, real, strict=True):
                more = self.combine(operation, total, self.value(term, (*tile[0], at)))
                total = self.select(flags, more, total)
            self.store(total, pointer)

        self.tiles(term.shape, None, body)

    def batch_product(self) -> None:
        """totals [M, N] += a [M, K] @ b [K, N] for each row of the block."""
        node = self.task.node
        a, b = node.args

        def term(at: Index) -> list[str]:
            m, n, k, row = at
            return [self.value(a, (m, k, row)), self.value(b, (k, n, row))]

        def body(tile: list[Index]) -> None:
            totals = [
                self.load(*self.address("%out", self.task.place, (*at, FIRST))) for at in tile
            ]
            sizes: dict[int, Integer] = {2: a.shape[1], 3: "%valid"}
            sums = self.fold("add", term, sizes, [(*at, FIRST, FIRST) for at in tile], totals)
            for total, at in zip(sums, tile, strict=True):
                self.put(total, (*at, FIRST))

        self.tiles(node.shape, 1, body, 0)


def moved(index: Index, axis: int, to: tuple[str | None, int, int]) -> Index:
    return (*index[:axis], to, *index[axis + 1 :])


def _broadcast(node: Node, index: Index) -> Index:
    """Where to read a node that has only one entry along some of the axes."""
    sizes = (*node.shape, 1 + node.varies)
    return tuple(part if size > 1 else FIRST for part, size in zip(index, sizes, strict=True))


def vector_axes(task: Task) -> list[int]:
    """Along which axes `compute` could run its vectors. In a block, it is always the row."""
    reduction = _reduction(task)
    shape = (reduction.args[0] if reduction else task.node).shape
    scanned = task.node.detail if task.node.kind == "scan" else None
    axes = [axis for axis, size in enumerate(shape) if size > 1 and axis != scanned]
    return axes if axes and task.kind == "compute" and not task.place.row_stride else [len(shape)]


def _reduction(task: Task) -> Node | None:
    if task.node in task.reads:
        return None
    return task.node if task.node.kind == "reduce" else task.fused


def _pieces(size: int, unit: int, most: int) -> list[tuple[int, int, int, int]]:
    """Cut `size` into loops, each as start, stop, vectors in a step, and their width."""
    vectors = size // unit
    count = min(most, vectors)
    # Slightly smaller steps that come out even beat a last step that fills few registers.
    count = next(
        (even for even in range(count, (2 * count - 1) // 3, -1) if even and vectors % even == 0),
        count,
    )
    whole = vectors // count * count * unit if count else 0
    loops = [
        (0, whole, count, unit),
        (whole, vectors * unit, vectors - whole // unit, unit),
        (vectors * unit, size, 1, size % unit),
    ]
    return [loop for loop in loops if loop[1] > loop[0]]
