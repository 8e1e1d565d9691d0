"""Estimates from a graph's arithmetic: the size of a block, threads, and whether PyTorch wins."""

import math
import sys

import torch

from rlcore.compiler.cpu.kernels.tiling import TILE_VECTORS
from rlcore.compiler.graph.graph import Graph
from rlcore.compiler.graph.nodes import Node
from rlcore.compiler.machine import HOST, LANES

FEW_ROWS = [n for n in (2, 4, 8) if n < LANES]  # vectors can run along the features instead
# Handing work to a thread and back takes as long as about half this many multiply-adds.
WORTH_A_THREAD = 8_000_000
MAX_PARTS = 8
# Multiply-adds in the time that PyTorch takes to dispatch one operation, for each vector lane.
DISPATCH = 17_000
# PyTorch's products keep up with ours at about this many lanes. Its BLAS is slower on AMD's cores.
_WIDE = torch.backends.cpu.get_cpu_capability() == "AVX512" and not HOST.startswith("znver")
PYTORCH_LANES = 13 if _WIDE or sys.platform == "darwin" else 7
# Past this size a matrix leaves the cache between blocks, and our products take twice as long.
LARGEST_MATRIX = 512 * 512 * LANES // 4
# The rest is in the time of one vector's multiply-add, for each element.
STREAMED = 0.75  # an element that PyTorch reads or writes
FUSED = 2 / LANES  # an elementwise instruction of ours
INDEXED = 2
TRANSPOSED = 1
# The C library takes one number at a time. This is how much longer that takes than PyTorch does.
LIBRARY_CALLS = {"sin": 40, "cos": 40, "log10": 20, "pow": 2, "fmod": 80}


def block_size(rows: int, coarse: bool, few_rows: bool) -> int:
    """The rows in a block, or 0 to compile for exactly this many. `coarse` keeps to few sizes."""
    vectors = math.ceil(rows / LANES)
    if rows <= 1 or (few_rows and rows in FEW_ROWS):
        return 0
    if coarse and vectors < TILE_VECTORS:
        return LANES
    if coarse or vectors > 2 * TILE_VECTORS:
        return TILE_VECTORS * LANES
    if vectors > TILE_VECTORS and vectors % 2 == 0:
        return vectors // 2 * LANES  # two blocks, with no row to spare
    return vectors * LANES


class Work:
    """A graph's multiply-adds, and its other work."""

    def __init__(self, graph: Graph) -> None:
        self.each_row = self.once = 0
        nodes = graph.nodes()
        self.mixes_rows = any(node.is_total for node in nodes)  # one row affects another's results
        self._traffic = graph.traffic
        self._other_each_row = self._other_once = 0.0
        for node in nodes:
            if node.varies or node.is_total:
                self.each_row += terms_summed(node)
                self._other_each_row += _other_work(node)
            else:
                self.once += terms_summed(node)
                self._other_once += _other_work(node)

    def parts(self, rows: int) -> int:
        """Into how many pieces the rows are cut for threads: 1, 2, 4 or 8."""
        shares = self.each_row * rows // WORTH_A_THREAD
        if shares < 2:
            return 1
        return min(2 ** (shares.bit_length() // 2), MAX_PARTS)

    def suits_pytorch(self, rows: int, operations: int, threads: int) -> bool:
        each_row = self.each_row / LANES + self._other_each_row
        blocks = math.ceil(rows / (TILE_VECTORS * LANES)) or 1  # no two threads share one
        ours = each_row * rows / min(threads, self.parts(rows), blocks)
        ours += self.once / LANES + self._other_once
        theirs = (self.each_row * rows + self.once) / PYTORCH_LANES
        theirs += STREAMED * (self._traffic.each_row * rows + self._traffic.once)
        theirs /= min(threads, torch.get_num_threads())
        return ours > theirs + DISPATCH * operations


def terms_summed(node: Node) -> int:
    """Those of a product or another reduction, for one row. A pair of bfloat16s counts as two."""
    if node.kind == "batch_product":
        return math.prod(node.shape[:-1]) * node.args[1].size
    if node.kind != "reduce":
        return 0
    (terms,) = node.args
    return 2 * terms.size if terms.detail == "dot" else terms.size


def _other_work(node: Node) -> float:
    """Its time, without that of a sum of products at full speed, which `Work` counts apart."""
    size = node.size
    if _largest_matrix(node) > LARGEST_MATRIX:
        return terms_summed(node) / LANES
    if node.kind == "take":
        return size * INDEXED
    if node.kind == "put":
        return size * FUSED + node.args[0].size * INDEXED
    if node.kind == "row_major" or (node.kind == "source" and node.varies):
        return size * TRANSPOSED
    if node.kind == "map" and node.detail in LIBRARY_CALLS:
        return size * LIBRARY_CALLS[node.detail]
    is_product = node.detail == "mul" and all(arg.kind == "view" for arg in node.args)
    if node.kind in ("map", "concat", "scan", "fold") and not is_product:
        return size * FUSED
    return 0


def _largest_matrix(node: Node) -> int:
    """The size of the weights that a product reads, or of their gradient."""
    if node.kind == "batch_product":
        return node.size
    if node.kind != "reduce" or not node.args[0].of_matrices:
        return 0
    return max((factor.entries for factor in node.args[0].args if not factor.varies), default=0)
