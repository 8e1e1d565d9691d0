"""Matrix products and normalisation layers."""

from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.graph.nodes import Node, Operand, apply
from rlcore.compiler.graph.operations.reductions import mean as mean_of
from rlcore.compiler.graph.operations.table import Context, lowers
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


@lowers("native_layer_norm")
def layer_norm(
    context: Context,
    input: Node,
    normalized_shape: list[int],
    weight: Node | None,
    bias: Node | None,
    eps: Operand,
) -> list[Node]:
    dims = range(-len(normalized_shape), 0)
    mean = mean_of(context, input, dims)
    deviation = input - mean
    rstd = 1 / apply("sqrt", mean_of(context, deviation * deviation, dims) + eps)
    return [_affine((input - mean) * rstd, weight, bias), mean, rstd]


@lowers("native_layer_norm_backward")
def layer_norm_backward(
    context: Context,
    grad_out: Node,
    input: Node,
    normalized_shape: list[int],
    mean: Node,
    rstd: Node,
    weight: Node | None,
) -> list[Node]:
    """The gradients of the input, the weight and the bias."""
    dims = range(-len(normalized_shape), 0)
    standard = (input - mean) * rstd
    gradient = _affine(grad_out, weight, None)
    along_the_mean = mean_of(context, gradient, dims)
    along_the_scale = standard * mean_of(context, gradient * standard, dims)
    removed = along_the_mean + along_the_scale
    of_weight, of_bias = grad_out * standard, grad_out
    if leading := range(len(input.shape) - len(dims)):
        of_weight = reduce("add", of_weight, leading)
        of_bias = reduce("add", of_bias, leading)
    return [(gradient - removed) * rstd, of_weight, of_bias]


@lowers("native_batch_norm")
def batch_norm(
    input: Node,
    weight: Node | None,
    bias: Node | None,
    running_mean: Node,
    running_var: Node,
    eps: Operand,
) -> Node:
    """With its statistics frozen. The recorder refuses one that is learning them."""
    if len(input.shape) != 2:
        raise Unsupported("batch norm over channels")
    standard = (input - running_mean) / apply("sqrt", running_var + eps)
    return _affine(standard, weight, bias)


def _affine(x: Node, weight: Node | None, bias: Node | None) -> Node:
    if weight is not None:
        x = x * weight
    if bias is not None:
        x = x + bias
    return x
