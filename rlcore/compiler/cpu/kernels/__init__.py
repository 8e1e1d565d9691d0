"""Writes the loops of one task in LLVM's assembly language.

`assembly` writes single instructions and loops, `instructions` the elementwise functions, and
`writer` reads nodes and covers a shape with vectors. Each kind of task has a function in `KERNELS`.
"""

from collections.abc import Callable

from rlcore.compiler.cpu.kernels import compute, puts, totals, transposes
from rlcore.compiler.cpu.kernels.writer import KernelWriter
from rlcore.compiler.cpu.tasks import Task
from rlcore.compiler.graph.graph import Place
from rlcore.compiler.graph.nodes import Node

# Besides "compute", which is written for several axes in turn.
KERNELS: dict[str, Callable[[KernelWriter], None]] = {
    "gather": transposes.gather,
    "scatter": transposes.scatter,
    "row_major": transposes.row_major,
    "row_pairs": totals.row_pairs,
    "put": puts.put,
    "batch_put": puts.batch_put,
    "batch_reduce": totals.batch_reduce,
    "batch_product": totals.batch_product,
}


def write_kernel(task: Task, places: dict[Node, Place], block: int) -> KernelWriter:
    """Where the vectors could run along several axes, it is the cheapest of those kernels."""
    if task.kind in KERNELS:
        kernel = KernelWriter(task, places, block)
        KERNELS[task.kind](kernel)
        return kernel
    candidates = []
    for axis in compute.vector_axes(task):
        kernel = KernelWriter(task, places, block)
        compute.compute(kernel, axis)
        candidates.append(kernel)
    return min(candidates, key=lambda kernel: kernel.cost)
