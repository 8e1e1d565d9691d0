"""Activation functions, each followed by its gradient."""

import math

from rlcore.compiler.graph.nodes import (
    Node,
    Operand,
    apply,
    as_node,
    where,
)
from rlcore.compiler.graph.operations.arithmetic import log1p
from rlcore.compiler.graph.operations.table import lowers
from rlcore.compiler.graph.primitives import reduce


@lowers("relu")
def relu(x: Node) -> Node:
    return where(x < 0, 0, x)


@lowers("threshold_backward")
def relu_backward(grad_output: Node, x: Node, threshold: Operand) -> Node:
    return where(x <= threshold, 0, grad_output)


@lowers("leaky_relu")
def leaky_relu(x: Node, negative_slope: Operand) -> Node:
    return where(x > 0, x, x * negative_slope)


@lowers("leaky_relu_backward")
def leaky_relu_backward(grad_output: Node, x: Node, negative_slope: Operand) -> Node:
    return grad_output * where(x > 0, 1, negative_slope)


@lowers("sigmoid")
def sigmoid(x: Node) -> Node:
    return 1 / (1 + apply("exp", -x))


@lowers("sigmoid_backward")
def sigmoid_backward(grad_output: Node, output: Node) -> Node:
    return grad_output * (1 - output) * output


@lowers("log_sigmoid_forward")
def log_sigmoid(x: Node) -> Node:
    return apply("min", x, 0) - log1p(apply("exp", -apply("abs", x)))


@lowers("log_sigmoid_backward")
def log_sigmoid_backward(grad_output: Node, x: Node) -> Node:
    return grad_output * sigmoid(-x)


@lowers("silu")
def silu(x: Node) -> Node:
    return x * sigmoid(x)


@lowers("silu_backward")
def silu_backward(grad_output: Node, x: Node) -> Node:
    gate = sigmoid(x)
    return grad_output * (gate * (1 + x * (1 - gate)))


@lowers("gelu")
def gelu(x: Node, approximate: str) -> Node:
    gate, _ = _normal_cdf(x, approximate)
    return x * gate


@lowers("gelu_backward")
def gelu_backward(grad_output: Node, x: Node, approximate: str) -> Node:
    gate, slope = _normal_cdf(x, approximate)
    return grad_output * (gate + x * slope)


def _normal_cdf(x: Node, approximate: str) -> tuple[Node, Node]:
    """GELU's gate and its slope."""
    if approximate == "none":
        density = apply("exp", x * x * -0.5) * (1 / math.sqrt(2 * math.pi))
        return 0.5 * (1 + apply("erf", x * math.sqrt(0.5))), density
    scale, cubic = math.sqrt(2 / math.pi), 0.044715
    tanh = apply("tanh", scale * (x + cubic * (x * x * x)))
    gate = 0.5 * (1 + tanh)
    return gate, 0.5 * (1 - tanh * tanh) * scale * (1 + 3 * cubic * (x * x))


@lowers("elu")
def elu(x: Node, alpha: Operand, scale: Operand, input_scale: Operand) -> Node:
    return where(x > 0, x, apply("expm1", x * input_scale) * alpha) * scale


@lowers("elu_backward")
def elu_backward(
    grad_output: Node,
    self_or_result: Node,
    is_result: bool,
    alpha: Operand,
    scale: Operand,
    input_scale: Operand,
) -> Node:
    x, depth = self_or_result, as_node(alpha) * scale
    slope = x + depth if is_result else apply("exp", x * input_scale) * depth
    return grad_output * where(x > 0, scale, slope * input_scale)


@lowers("softplus")
def softplus(x: Node, beta: Operand, threshold: Operand) -> Node:
    scaled = x * beta
    return where(scaled > threshold, x, log1p(apply("exp", scaled)) / beta)


@lowers("softplus_backward")
def softplus_backward(grad_output: Node, x: Node, beta: Operand, threshold: Operand) -> Node:
    return grad_output * where(x * beta > threshold, 1, sigmoid(x * beta))


@lowers("_softmax")
def softmax(x: Node, dim: int) -> Node:
    weights = apply("exp", x - reduce("max", x, dim))
    return weights / reduce("add", weights, dim)


@lowers("_softmax_backward_data")
def softmax_backward(grad_output: Node, output: Node, dim: int) -> Node:
    return output * (grad_output - reduce("add", grad_output * output, dim))


@lowers("_log_softmax")
def log_softmax(x: Node, dim: int) -> Node:
    shifted = x - reduce("max", x, dim)
    return shifted - apply("log", reduce("add", apply("exp", shifted), dim))


@lowers("_log_softmax_backward_data")
def log_softmax_backward(grad_output: Node, output: Node, dim: int) -> Node:
    return grad_output - apply("exp", output) * reduce("add", grad_output, dim)


# The forward passes of the rest are instructions, or are broken down by PyTorch.


@lowers("tanh_backward")
def tanh_backward(grad_output: Node, output: Node) -> Node:
    return grad_output * (1 - output * output)


@lowers("mish_backward")
def mish_backward(grad_output: Node, x: Node) -> Node:
    gate = apply("tanh", -log_sigmoid(-x))
    return grad_output * (gate + x * sigmoid(x) * (1 - gate * gate))


@lowers("hardtanh_backward")
def hardtanh_backward(grad_output: Node, x: Node, min_val: Operand, max_val: Operand) -> Node:
    return where((x > min_val) * (x < max_val), grad_output, 0)


@lowers("hardswish_backward")
def hardswish_backward(grad_output: Node, x: Node) -> Node:
    return where(x <= -3, 0, grad_output * where(x >= 3, 1, x / 3 + 0.5))
