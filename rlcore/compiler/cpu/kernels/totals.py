"""Kernels that add a block's rows to a total over the batch, and that start and merge totals."""

from rlcore.compiler.cpu.kernels.assembly import Integer, Writer
from rlcore.compiler.cpu.kernels.instructions import INSTRUCTIONS
from rlcore.compiler.cpu.kernels.writer import FIRST, At, Index, KernelWriter, Tile
from rlcore.compiler.cpu.memory import CACHE_LINE
from rlcore.compiler.graph.nodes import IDENTITY, Node
from rlcore.compiler.machine import LANES


def batch_reduce(kernel: KernelWriter) -> None:
    """Combine the block's rows with the totals, lane by lane."""
    operation, (term,) = kernel.task.node.detail, kernel.task.node.args
    kernel.width = LANES
    valid = kernel.splat(kernel.let("sitofp i64 %valid to float"))
    kernel.lanes = kernel.let("add i64 0, 0")  # the rows are unrolled, so no loop gives a variable
    rows = [At(kernel.lanes, start=start) for start in range(0, kernel.block, LANES)]
    are_real = [kernel.binary("fcmp olt", kernel.as_floats(row), valid) for row in rows]

    def body(tile: Tile) -> None:
        (index,) = tile
        pointer = kernel.out((*index, FIRST, FIRST)).pointer
        total = kernel.load(pointer)
        for row, is_real in zip(rows, are_real, strict=True):
            more = kernel.combine(operation, total, kernel.value(term, (*index, row)))
            total = kernel.select(is_real, more, total)
        kernel.store(total, pointer)

    kernel.tiles(term.shape, None, body)


def batch_product(kernel: KernelWriter) -> None:
    """totals [M, N] += a [M, K] @ b [K, N] for each row of the block."""
    node = kernel.task.node
    a, b = node.args
    sizes: dict[int, Integer] = {2: a.shape[1], 3: "%valid"}  # along k, and along the rows

    def term(index: Index) -> list[str]:
        m, n, k, row = index
        return [kernel.value(a, (m, k, row)), kernel.value(b, (k, n, row))]

    def body(tile: Tile) -> None:
        totals = [kernel.load(*kernel.out((m, n, FIRST))) for m, n in tile]
        sums = kernel.fold("add", term, sizes, [(m, n, FIRST, FIRST) for m, n in tile], totals)
        for total, (m, n) in zip(sums, tile, strict=True):
            kernel.put(total, (m, n, FIRST))

    kernel.tiles(node.shape, 1, body, tile_axis=0)


def start_or_merge(total: Node, merging: bool) -> Writer:
    """Combine the total at `%out` with another thread's at `%in0`, or else start it afresh."""
    operation = total.detail or "add"
    kernel = Writer()
    kernel.width = CACHE_LINE

    def line(start: str) -> None:
        pointer = kernel.offset("%out", start)
        if merging:
            own, other = kernel.load(pointer), kernel.load(kernel.offset("%in0", start))
            kernel.store(INSTRUCTIONS[operation](kernel, own, other), pointer)
        else:
            kernel.store(kernel.constant(IDENTITY[operation]), pointer)

    kernel.loop(0, total.size, CACHE_LINE, line)
    return kernel
