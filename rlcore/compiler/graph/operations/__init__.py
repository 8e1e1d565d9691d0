"""PyTorch's operations, each in terms of the graph's nodes. `table` says how to add one.

What is not here is broken down by PyTorch's own decompositions, if it has one.
"""

from rlcore.compiler.graph.operations import (  # noqa: F401 (each adds its own to the table)
    activations,
    arithmetic,
    attention,
    convolutions,
    creation,
    gamma,
    indexing,
    layers,
    losses,
    normalization,
    padding,
    pooling,
    reductions,
    sorting,
    views,
)
from rlcore.compiler.graph.operations.table import OPERATIONS, Context
from rlcore.compiler.graph.operations.views import written_through

__all__ = ["OPERATIONS", "Context", "written_through"]
