"""The losses of `torch.nn.functional`, each followed by its gradient."""

from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.graph.nodes import Node, Operand, apply, as_node, where
from rlcore.compiler.graph.operations.activations import log_sigmoid
from rlcore.compiler.graph.operations.arithmetic import clamp, log1p
from rlcore.compiler.graph.operations.reductions import count, mean
from rlcore.compiler.graph.operations.table import Context, lowers
from rlcore.compiler.graph.primitives import positions, reduce, unsqueeze

NONE, MEAN, SUM = range(3)  # PyTorch's numbers for a `reduction`


@lowers("mse_loss")
def mse(context: Context, x: Node, target: Node, reduction: int) -> Node:
    error = x - target
    return _reduced(context, error * error, reduction)


@lowers("mse_loss_backward")
def mse_backward(
    context: Context, grad_output: Node, x: Node, target: Node, reduction: int
) -> Node:
    return _gradient(context, 2 * (x - target), grad_output, reduction)


@lowers("smooth_l1_loss")
def smooth_l1(context: Context, x: Node, target: Node, reduction: int, beta: Operand) -> Node:
    return _reduced(context, _smooth_l1(x - target, beta), reduction)


@lowers("smooth_l1_loss_backward")
def smooth_l1_backward(
    context: Context, grad_output: Node, x: Node, target: Node, reduction: int, beta: Operand
) -> Node:
    return _gradient(context, clamp((x - target) / beta, -1, 1), grad_output, reduction)


@lowers("huber_loss")
def huber(context: Context, x: Node, target: Node, reduction: int, delta: Operand) -> Node:
    return _reduced(context, _smooth_l1(x - target, delta) * delta, reduction)


@lowers("huber_loss_backward")
def huber_backward(
    context: Context, grad_output: Node, x: Node, target: Node, reduction: int, delta: Operand
) -> Node:
    return _gradient(context, clamp(x - target, -delta, delta), grad_output, reduction)


def _smooth_l1(difference: Node, width: Operand) -> Node:
    error = apply("abs", difference)
    return where(error < width, 0.5 * error * error / width, error - 0.5 * width)


@lowers("binary_cross_entropy")
def binary_cross_entropy(
    context: Context, x: Node, target: Node, weight: Node | None, reduction: int
) -> Node:
    context.assume.within(x, 0, 1, whole=False)
    context.assume.within(target, 0, 1, whole=False)
    log_yes, log_no = apply("log", x), log1p(-x)
    log_yes, log_no = clamp(log_yes, min=-100), clamp(log_no, min=-100)  # as PyTorch does
    losses = (target - 1) * log_no - target * log_yes
    return _reduced(context, losses if weight is None else losses * weight, reduction)


@lowers("binary_cross_entropy_with_logits")
def binary_cross_entropy_with_logits(
    context: Context,
    x: Node,
    target: Node,
    weight: Node | None,
    pos_weight: Node | None,
    reduction: int,
) -> Node:
    if weight or pos_weight:
        raise Unsupported("a weighted cross entropy")
    return _reduced(context, (1 - target) * x - log_sigmoid(x), reduction)


@lowers("nll_loss_forward")
def nll(
    context: Context, x: Node, target: Node, weight: Node | None, reduction: int, ignore_index: int
) -> Node:
    is_target, divisor = _classes(context, x, target, weight, reduction, ignore_index)
    return reduce("add", where(is_target, -x, 0), 1 if reduction == NONE else None) / divisor


@lowers("nll_loss_backward")
def nll_backward(
    context: Context,
    grad_output: Node,
    x: Node,
    target: Node,
    weight: Node | None,
    reduction: int,
    ignore_index: int,
) -> Node:
    is_target, divisor = _classes(context, x, target, weight, reduction, ignore_index)
    return where(is_target, -unsqueeze(grad_output, -1) / divisor, 0)


def _classes(
    context: Context, x: Node, target: Node, weight: Node | None, reduction: int, ignore_index: int
) -> tuple[Node, Node]:
    """Where each row's class is, [B, classes], and what the loss is divided by."""
    if weight or len(x.shape) != 2:
        raise Unsupported("a weighted cross entropy")
    counted = apply("ne", context.assume.exact(target), ignore_index)
    context.assume.index(where(counted, target, 0), x.shape[1])
    is_target = apply("eq", unsqueeze(where(counted, target, -1), 1), positions(x, 1))
    divisor = reduce("add", counted, 0) if reduction == MEAN else as_node(1)
    return is_target, divisor


def _reduced(context: Context, losses: Node, reduction: int) -> Node:
    if reduction == MEAN:
        return mean(context, losses)
    if reduction == SUM:
        return reduce("add", losses, None)
    return losses


def _gradient(context: Context, slope: Node, grad_output: Node, reduction: int) -> Node:
    if reduction == MEAN:
        grad_output = grad_output / count(context, slope)
    return slope * grad_output
