"""Estimates from a graph's arithmetic: the size of a block, threads, and whether PyTorch wins."""

import math
import sys

import torch

from rlcore.compiler.kernels import TILE_VECTORS
from rlcore.compiler.machine import HOST, LANES
from rlcore.compiler.schedule import Graph, reachable

FEW_ROWS = [n for n in (2, 4, 8) if n < LANES]  # vectors can run along the features instead
# Handing work to a thread and back takes as long as about half this many multiply-adds.
WORTH_A_THREAD = 8_000_000
MAX_PARTS = 8
# Multiply-adds in the time that PyTorch takes to dispatch one operation, for each vector lane.
DISPATCH = 17_000
# PyTorch's products keep up with ours at about this many lanes. Its BLAS is slower on AMD's cores.
_WIDE = torch.backends.cpu.get_cpu_capability() == "AVX512" and not HOST.startswith("znver")
PYTORCH_LANES = 13 if _WIDE or sys.platform == "darwin" else 7
LARGEST_MATRIX = 512 * 512 * LANES // 4  # past it, PyTorch gains by blocking for the cache


def block_size(rows: int, coarse: bool, few_rows: bool) -> int:
    """The rows in a block, or 0 to compile for exactly this many. `coarse` keeps to few sizes."""
    vectors = math.ceil(rows / LANES)
    if rows <= 1 or (few_rows and rows in FEW_ROWS):
        return 0
    if coarse and vectors < TILE_VECTORS:
        return LANES
    if coarse or vectors > 2 * TILE_VECTORS:
        return TILE_VECTORS * LANES
    return LANES * (vectors // 2 if vectors > TILE_VECTORS and vectors % 2 == 0 else vectors)


class Work:
    """A graph's multiply-adds."""

    def __init__(self, graph: Graph) -> None:
        self.each_row = self.once = 0
        for node in reachable([node for node, _ in graph.writes]):
            if node.kind == "batch_product":
                self.each_row += math.prod(node.shape) * node.args[0].shape[1]
            elif node.kind == "reduce" and node.varies:
                self.each_row += math.prod(node.args[0].shape)
            elif node.kind == "reduce":
                self.once += math.prod(node.args[0].shape)
        matrices = (math.prod(node.shape) for node in graph.sources if len(node.shape) > 1)
        self.largest_matrix = max(matrices, default=0)

    def parts(self, rows: int) -> int:
        """Into how many pieces the rows are cut for threads: 1, 2, 4 or 8."""
        shares = self.each_row * rows // WORTH_A_THREAD
        return 1 if shares < 2 else min(2 ** (shares.bit_length() // 2), MAX_PARTS)

    def suits_pytorch(self, rows: int, operations: int, threads: int) -> bool:
        ours = (self.each_row * rows / min(threads, self.parts(rows)) + self.once) / LANES
        theirs = (
            (self.each_row * rows + self.once)
            / PYTORCH_LANES
            / min(threads, torch.get_num_threads())
        )
        return self.largest_matrix > LARGEST_MATRIX or ours > theirs + DISPATCH * operations
