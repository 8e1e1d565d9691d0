"""Kernels that add a block's rows to a total over the batch, and that start and merge totals."""

from rlcore.compiler.cpu.kernels import bfloat16
from rlcore.compiler.cpu.kernels.assembly import Integer, Writer
from rlcore.compiler.cpu.kernels.instructions import INSTRUCTIONS
from rlcore.compiler.cpu.kernels.tiling import tiling_of
from rlcore.compiler.cpu.kernels.writer import FIRST, At, Index, KernelWriter, Tile
from rlcore.compiler.cpu.layout import CACHE_LINE
from rlcore.compiler.graph.nodes import IDENTITY, Node
from rlcore.compiler.machine import LANES


def batch_reduce(kernel: KernelWriter) -> None:
    """Combine the block's rows with the totals, lane by lane."""
    operation, (term,) = kernel.task.node.detail, kernel.task.node.args
    rows, are_real = _rows_of_the_block(kernel)

    def body(tile: Tile) -> None:
        (index,) = tile
        pointer = kernel.out((*index, FIRST, FIRST)).pointer
        total = kernel.load(pointer)
        for row, is_real in zip(rows, are_real, strict=True):
            more = kernel.combine(operation, total, kernel.value(term, (*index, row)))
            total = kernel.select(is_real, more, total)
        kernel.store(total, pointer)

    kernel.tiles(term.shape, None, body)


def row_pairs(kernel: KernelWriter) -> None:
    """Pack the block's rows in twos, for a `batch_product`. Those past the last are zeros."""
    (node,) = kernel.task.node.args
    rows, are_real = _rows_of_the_block(kernel)

    def body(tile: Tile) -> None:
        (index,) = tile
        vectors = [
            kernel.select(is_real, kernel.value(node, (*index, row)), 0)
            for row, is_real in zip(rows, are_real, strict=True)
        ]
        vectors.append(kernel.constant(0))  # for an odd one out
        for row, first, second in zip(rows, vectors[::2], vectors[1::2], strict=False):
            kernel.put(bfloat16.pack_neighbours(kernel, first, second), (*index, row))

    kernel.tiles(node.shape, None, body)


def _rows_of_the_block(kernel: KernelWriter) -> tuple[list[At], list[str]]:
    """Where each vector of rows begins, and which of its lanes are rows of the batch."""
    kernel.width = LANES
    valid = kernel.splat(kernel.let("sitofp i64 %valid to float"))
    kernel.lanes = kernel.let("add i64 0, 0")  # the rows are unrolled, so no loop gives a variable
    rows = [At(kernel.lanes, start=start) for start in range(0, kernel.block, LANES)]
    return rows, [kernel.binary("fcmp olt", kernel.as_floats(row), valid) for row in rows]


def batch_product(kernel: KernelWriter) -> None:
    """totals [*M, N] += a [*M, *K] @ b [*K, N] for each row of the block."""
    node = kernel.task.node
    a, b = node.args
    # An index runs along M, N, K and the rows.
    n = len(node.shape) - 1
    sizes = _summed_within_a_row(node)
    row_axis = n + len(b.shape)
    shape = [*node.shape, *[1] * len(b.shape)]
    if len(sizes) > 1:  # all tiles take one slice of b before the next, so that it stays in cache
        outermost = min(sizes)
        shape[outermost] = int(sizes.pop(outermost))
    operation, sizes[row_axis] = "add", "%valid"
    if a.has_paired_rows:
        rounded_up = kernel.let("add i64 %valid, 1")
        operation, sizes[row_axis] = "dot", kernel.let(f"lshr i64 {rounded_up}, 1")

    def term(index: Index) -> list[str]:
        m, k, row = index[:n], index[n + 1 : row_axis], index[row_axis]
        return [kernel.value(a, (*m, *k, row)), kernel.value(b, (*k, index[n], row))]

    def body(tile: Tile) -> None:
        # The sums start from zero, so that no product waits for a total to reach the cache.
        sums = kernel.fold(operation, term, sizes, tile, [kernel.constant(0)] * len(tile))
        targets = [(*index[: n + 1], FIRST) for index in tile]
        totals = [
            kernel.binary("fadd", kernel.load(*kernel.out(target)), of_the_block)
            for target, of_the_block in zip(targets, sums, strict=True)
        ]
        for total, target in zip(totals, targets, strict=True):
            kernel.put(total, target)

    tiling = tiling_of(node.shape, n, frozenset([n]), frozenset(range(n)), along_rows=False)
    slices = [(axis, 1) for axis in range(n + 1, len(shape))]
    kernel.tiles(tuple(shape), n, body, (*slices, *tiling))


def adds_once(total: Node) -> bool:
    """Whether it is a product that sums a whole block before it adds that to the totals."""
    return total.kind == "batch_product" and len(_summed_within_a_row(total)) <= 1


def _summed_within_a_row(product: Node) -> dict[int, Integer]:
    """The sizes of the axes K of a `batch_product`, by their places in its index."""
    sizes = enumerate(product.args[1].shape[:-1], len(product.shape))
    return {axis: size for axis, size in sizes if size > 1}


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
