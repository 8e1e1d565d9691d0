"""Matrix products."""

from rlcore.compiler.graph.nodes import Node, Operand
from rlcore.compiler.graph.operations.table import lowers
from rlcore.compiler.graph.primitives import reduce
from rlcore.compiler.graph.products import matmul


@lowers("mm", "bmm")
def mm(x: Node, mat2: Node) -> Node:
    return matmul(x, mat2)


@lowers("addmm")
def addmm(x: Node, mat1: Node, mat2: Node, alpha: Operand, beta: Operand) -> Node:
    """A linear layer, whose bias is `x`."""
    product = matmul(mat1, mat2) * alpha
    return product if beta == 0 else product + x * beta


@lowers("mv")
def mv(x: Node, vec: Node) -> Node:
    return reduce("add", x * vec, 1)


@lowers("dot")
def dot(x: Node, tensor: Node) -> Node:
    return reduce("add", x * tensor, 0)
