"""Layer, batch, group and weight normalisation. They differ in the axes that they standardise."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from rlcore.compiler.graph.nodes import Node, Operand, apply, as_node
from rlcore.compiler.graph.operations.reductions import count
from rlcore.compiler.graph.operations.reductions import mean as mean_of
from rlcore.compiler.graph.operations.table import Context, lowers
from rlcore.compiler.graph.primitives import reduce, reshape


class Moments(NamedTuple):
    mean: Node
    variance: Node


@lowers("native_layer_norm")
def layer_norm(
    context: Context,
    input: Node,
    normalized_shape: list[int],
    weight: Node | None,
    bias: Node | None,
    eps: Operand,
) -> list[Node]:
    mean, variance = _moments(context, input, range(-len(normalized_shape), 0))
    rstd = _reciprocal_std(variance, eps)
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
    of_input = _without_moments(context, _affine(grad_out, weight), standard, dims) * rstd
    of_weight, of_bias = grad_out * standard, grad_out
    if leading := range(len(input.shape) - len(dims)):
        of_weight = reduce("add", of_weight, leading)
        of_bias = reduce("add", of_bias, leading)
    return [of_input, of_weight, of_bias]


@lowers("native_batch_norm")
def batch_norm(
    context: Context,
    input: Node,
    weight: Node | None,
    bias: Node | None,
    running_mean: Node | None,
    running_var: Node | None,
    training: bool,
    momentum: Operand,
    eps: Operand,
) -> list[Node]:
    """In training, the new running mean and variance follow PyTorch's three results."""
    dims = _all_but(1, input)
    if training:
        mean, variance = _moments(context, input, dims)
    else:
        assert running_mean and running_var
        mean, variance = _by_channel(running_mean, input), _by_channel(running_var, input)
    rstd = _reciprocal_std(variance, eps)
    scale = _affine(rstd, weight and _by_channel(weight, input))
    result = _affine(input - mean, scale, bias and _by_channel(bias, input))
    if not training:
        return [result]
    if running_mean is None or running_var is None:
        return [result, mean, rstd]
    samples = as_node(count(context, input, dims))
    unbiased = variance * (samples / (samples - 1))
    running = [_blended(running_mean, mean, momentum), _blended(running_var, unbiased, momentum)]
    return [result, mean, rstd, *running]


@lowers("native_batch_norm_backward")
def batch_norm_backward(
    context: Context,
    grad_out: Node,
    input: Node,
    weight: Node | None,
    running_mean: Node,
    running_var: Node,
    save_mean: Node,
    save_invstd: Node,
    train: bool,
    eps: Operand,
) -> list[Node]:
    """The gradients of the input, the weight and the bias."""
    dims = _all_but(1, input)
    mean = _by_channel(save_mean if train else running_mean, input)
    rstd = _by_channel(save_invstd if train else _reciprocal_std(running_var, eps), input)
    of_weight = reduce("add", grad_out * (input - mean), dims) * rstd
    of_bias = reduce("add", grad_out, dims)
    gradient = grad_out
    if train:  # those two sums also give the gradient's share that goes through the moments
        samples = count(context, input, dims)
        gradient = grad_out - of_bias / samples - (input - mean) * (of_weight * rstd / samples)
    scale = _affine(rstd, weight and _by_channel(weight, input))
    return [gradient * scale, of_weight, of_bias]


@lowers("native_group_norm")
def group_norm(
    context: Context, input: Node, weight: Node | None, bias: Node | None, group: int, eps: Operand
) -> list[Node]:
    x = _in_groups(input, group)
    mean, variance = _moments(context, x, (2, 3))
    rstd = _reciprocal_std(variance, eps)
    result = _affine(
        (x - mean) * rstd, weight and _by_group(weight, x), bias and _by_group(bias, x)
    )
    return [reshape(result, input.shape, input.axis), mean, rstd]


@lowers("native_group_norm_backward")
def group_norm_backward(
    context: Context,
    grad_out: Node,
    input: Node,
    mean: Node,
    rstd: Node,
    weight: Node | None,
    group: int,
) -> list[Node]:
    """The gradients of the input, the weight and the bias."""
    x, grad_out = _in_groups(input, group), _in_groups(grad_out, group)
    mean, rstd = (reshape(one, (*one.shape, 1, 1), one.axis) for one in (mean, rstd))
    standard = (x - mean) * rstd
    gradient = _affine(grad_out, weight and _by_group(weight, x))
    of_input = _without_moments(context, gradient, standard, (2, 3)) * rstd
    return [
        reshape(of_input, input.shape, input.axis),
        reduce("add", grad_out * standard, (0, 3)),
        reduce("add", grad_out, (0, 3)),
    ]


@lowers("_weight_norm_interface")
def weight_norm(v: Node, g: Node, dim: int) -> list[Node]:
    """The weight, which has the direction of `v` and the length `g`, and the length of `v`."""
    length = apply("sqrt", _sum_apart_from(dim, v * v))
    return [v * (g / length), length]


@lowers("_weight_norm_interface_backward")
def weight_norm_backward(
    grad_w: Node, saved_v: Node, saved_g: Node, saved_norms: Node, dim: int
) -> list[Node]:
    """The gradients of `v` and `g`."""
    of_g = _sum_apart_from(dim, grad_w * saved_v) / saved_norms
    return [(grad_w - saved_v * (of_g / saved_norms)) * (saved_g / saved_norms), of_g]


def _moments(context: Context, x: Node, dims: Sequence[int]) -> Moments:
    mean = mean_of(context, x, dims)
    deviation = x - mean
    return Moments(mean, mean_of(context, deviation * deviation, dims))


def _reciprocal_std(variance: Node, eps: Operand) -> Node:
    return 1 / apply("sqrt", variance + eps)


def _without_moments(context: Context, gradient: Node, standard: Node, dims: Sequence[int]) -> Node:
    """The gradient without its parts along the mean and the scale, which standardising undoes."""
    along_the_mean = mean_of(context, gradient, dims)
    along_the_scale = standard * mean_of(context, gradient * standard, dims)
    return gradient - (along_the_mean + along_the_scale)


def _affine(x: Node, weight: Node | None, bias: Node | None = None) -> Node:
    if weight is not None:
        x = x * weight
    if bias is not None:
        x = x + bias
    return x


def _blended(running: Node, latest: Node, momentum: Operand) -> Node:
    latest = reshape(latest, running.shape, running.axis)
    return latest * momentum + running * (1 - as_node(momentum))


def _all_but(dim: int, x: Node) -> list[int]:
    return [axis for axis in range(len(x.shape)) if axis != dim]


def _sum_apart_from(dim: int, x: Node) -> Node:
    others = _all_but(dim, x)
    return reduce("add", x, others) if others else x


def _by_channel(vector: Node, like: Node) -> Node:
    """[C], in a shape that broadcasts with [N, C, ...]. An instance norm's C spans the batch."""
    return reshape(vector, vector.shape + (1,) * (len(like.shape) - 2), vector.axis)


def _in_groups(x: Node, groups: int) -> Node:
    """[N, C, ...] as [N, groups, C / groups, all the rest]."""
    rows, channels, *rest = x.shape
    return reshape(x, (rows, groups, channels // groups, math.prod(rest)), x.axis)


def _by_group(vector: Node, like: Node) -> Node:
    """[C], in a shape that broadcasts with that of `_in_groups`."""
    return reshape(vector, (*like.shape[1:3], 1), None)
