"""PyTorch's operations, each in terms of the graph's few nodes.

Each takes the call, whose attributes are the arguments under PyTorch's names for them, and `out`,
the shape and type of the result. `kinds` has the types of the tensors, and `assume` takes
what the code must check. What is not here is broken down by PyTorch's own decompositions.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from rlcore.compiler.graph import graph, indexing
from rlcore.compiler.graph.graph import Node, Operand, Unsupported, apply, narrow, reduce, where

Call = Any


def _same(c: Call) -> Node:
    return c.self


def _reshaped(c: Call) -> Node:
    return graph.reshape(c.self, c.out.shape, c.out.axis)


def _filled(value: Operand, c: Call) -> Node:
    return graph.expand(value, c.out.shape, c.out.axis)


def _transposed(c: Call) -> Node:
    order = list(range(len(c.self.shape)))
    if order:
        first, second = (0, -1) if c.dim0 is None else (c.dim0, c.dim1)
        order[first], order[second] = order[second], order[first]
    return graph.permute(c.self, order)


def _start(c: Call, shape: Sequence[int]) -> int:
    """Where a slice or a select begins."""
    start = c.start if c.index is None else c.index
    return slice(start, None).indices(shape[c.dim])[0]


def _slice(c: Call) -> Node:
    return narrow(c.self, c.dim, _start(c, c.self.shape), c.out.shape[c.dim], c.step)


def _select(x: Node, dim: int, index: int) -> Node:
    if dim % len(x.shape) == x.axis:
        raise Unsupported("picking one row of the batch")
    return graph.squeeze(narrow(x, dim, index, 1), dim)


def _split(c: Call) -> list[Node]:
    sizes = [out.shape[c.dim] for out in c.outs]
    return [narrow(c.self, c.dim, sum(sizes[:i]), size) for i, size in enumerate(sizes)]


def _put_slice(base: Node, part: Node, c: Call) -> Node:
    if c.index is not None:
        part = graph.unsqueeze(part, c.dim)
    elif c.step != 1:
        raise Unsupported("a slice with a step")
    return graph.overwrite(base, part, c.dim, _start(c, base.shape))


def _arange(c: Call) -> Node:
    if c.out.axis is not None and not c.start and c.step in (None, 1) and c.out.shape == (1,):
        return Node("row_numbers", (), (1,), 0)
    steps = graph.positions(_filled(0, c), 0) * (c.step or 1)
    return steps + c.start if c.start else steps


def _repeat(c: Call) -> Node:
    x = c.self
    while len(x.shape) < len(c.repeats):
        x = graph.unsqueeze(x, 0)
    for dim, count in enumerate(c.repeats):
        x = graph.concat([x] * count, dim)
    return x


def _clamp(x: Node, low: Operand | None, high: Operand | None) -> Node:
    x = x if low is None else apply("max", x, low)
    return x if high is None else apply("min", x, high)


def _truncated_remainder(c: Call) -> Node:
    x, divisor = graph.node(c.self), graph.node(c.other)
    if c.out.dtype == "float32":
        return apply("fmod", x, divisor)
    c.assume.require(apply("ne", divisor, 0))
    return x - apply("trunc", x / divisor) * divisor


def _has_other_sign(rest: Node, divisor: Operand) -> Node:
    return apply("ne", rest, 0) * apply("ne", rest < 0, graph.node(divisor) < 0)


def _remainder(c: Call) -> Node:
    rest = _truncated_remainder(c)
    return where(_has_other_sign(rest, c.other), rest + c.other, rest)


def _floor_divide(c: Call) -> Node:
    """As Python does it. The plain quotient of 1 and 0.1 would round up to 10."""
    x, rest = graph.node(c.self), _truncated_remainder(c)
    whole = (x - rest) / c.other - _has_other_sign(rest, c.other)
    floor = apply("floor", whole)
    nearest = where(
        apply("eq", whole, 0), apply("copysign", 0, x / c.other), floor + (whole - floor > 0.5)
    )
    return where(apply("eq", c.other, 0), x / c.other, nearest)


def _divide(c: Call) -> Node:
    if c.rounding_mode == "floor":
        return _floor_divide(c)
    if c.out.dtype != "float32":
        c.assume.require(apply("ne", c.other, 0))
    return apply("trunc", c.self / c.other) if c.rounding_mode else c.self / c.other


def _power(c: Call) -> Node:
    x, exponent = graph.node(c.self), c.exponent
    if exponent in (0, 1, 2, 3):
        return functools.reduce(Node.__mul__, [x] * int(exponent) or [graph.node(1)])
    if c.out.dtype != "float32":
        c.assume.require(graph.node(exponent) >= 0)
    if exponent == -1:
        return 1 / x
    if exponent == 0.5:
        return apply("sqrt", x)
    power = apply("pow", x, exponent)
    if c.kinds["exponent"] is None:  # a number, which PyTorch may treat as rsqrt
        return where(apply("eq", exponent, -0.5), 1 / apply("sqrt", x), power)
    return power


def _round(c: Call) -> Node:
    scale = 10 ** abs(c.decimals or 0)
    if c.decimals and c.decimals < 0:
        return apply("rint", c.self / scale) * scale
    return apply("rint", c.self * scale) / scale


def _lerp(c: Call) -> Node:
    """From the nearer end, so that a weight of 1 gives exactly `end`."""
    weight = graph.node(c.weight)
    near_start = apply("abs", weight) < 0.5
    step = (c.end - c.self) * where(near_start, weight, weight - 1)
    return where(near_start, c.self, c.end) + step


def _addmm(c: Call) -> Node:
    product = graph.matmul(c.mat1, c.mat2) * c.alpha
    return product if c.beta == 0 else product + c.self * c.beta


def _log1p(x: Node) -> Node:
    """The last factor makes up for the rounding of 1 + x."""
    rounded = (1 + x) - 1
    factor = where(apply("abs", x) < 0.5, x / rounded, 1)
    return where(apply("eq", rounded, 0), x, apply("log", 1 + x) * factor)


def _sigmoid(x: Node) -> Node:
    return 1 / (1 + apply("exp", -x))


def _log_sigmoid(x: Node) -> Node:
    return apply("min", x, 0) - _log1p(apply("exp", -apply("abs", x)))


def _mish_slope(x: Node) -> Node:
    gate = apply("tanh", -_log_sigmoid(-x))
    return gate + x * _sigmoid(x) * (1 - gate * gate)


def _silu_slope(x: Node) -> Node:
    gate = _sigmoid(x)
    return gate * (1 + x * (1 - gate))


def _normal_cdf(c: Call) -> tuple[Node, Node]:
    """GELU's gate and its slope."""
    x = c.self
    if c.approximate == "none":
        density = apply("exp", x * x * -0.5) * (1 / math.sqrt(2 * math.pi))
        return 0.5 * (1 + apply("erf", x * math.sqrt(0.5))), density
    scale, cubic = math.sqrt(2 / math.pi), 0.044715
    tanh = apply("tanh", scale * (x + cubic * (x * x * x)))
    return 0.5 * (1 + tanh), 0.5 * (1 - tanh * tanh) * scale * (1 + 3 * cubic * (x * x))


def _gelu_backward(c: Call) -> Node:
    gate, slope = _normal_cdf(c)
    return c.grad_output * (gate + c.self * slope)


def _elu_backward(c: Call) -> Node:
    x, size = c.self_or_result, graph.node(c.alpha) * c.scale
    slope = x + size if c.is_result else apply("exp", x * c.input_scale) * size
    return c.grad_output * where(x > 0, c.scale, slope * c.input_scale)


def _softplus(c: Call) -> Node:
    scaled = c.self * c.beta
    return where(scaled > c.threshold, c.self, _log1p(apply("exp", scaled)) / c.beta)


def _count(x: Node, dims: Any, c: Call) -> Operand:
    axes = graph.dimensions(x, dims)
    count = math.prod(x.shape[axis] for axis in axes)
    return c.rows * count if x.axis in axes else count


def _mean(x: Node, dims: Any, c: Call) -> Node:
    return reduce("add", x, dims) / _count(x, dims, c)


def _variance(x: Node, c: Call) -> Node:
    deviation = x - _mean(x, c.dim, c)
    freedom = graph.node(_count(x, c.dim, c)) - (1 if c.correction is None else c.correction)
    return reduce("add", deviation * deviation, c.dim) / apply("max", freedom, 0)


def _standard_deviation(c: Call) -> Node:
    """PyTorch squares in float64, so numbers whose squares would leave float32 are scaled."""
    largest = reduce("max", apply("abs", c.self), c.dim)
    scale = where(largest < 1e-10, 2.0**90, where(largest > 1e15, 2.0**-80, 1))
    return apply("sqrt", _variance(c.self * scale, c)) / scale


def _norm(c: Call) -> Node:
    if c.ord not in (1, 2):
        raise Unsupported("a norm other than the first or second")
    if c.ord == 1:
        return reduce("add", apply("abs", c.self), c.dim)
    return apply("sqrt", reduce("add", c.self * c.self, c.dim))


def _best(operation: str, c: Call) -> list[Node]:
    """The extreme along `dim`, and where it first stands. NaN beats every number."""
    x = c.self if c.dim is not None else graph.reshape(c.self, (math.prod(c.self.shape),), None)
    best = reduce(operation, x, c.dim)
    found = apply("eq", x, best) + apply("ne", x, x)
    last = x.shape[c.dim or 0] - 1
    return [best, reduce("min", where(found, graph.positions(x, c.dim or 0), last), c.dim)]


def _extreme(operation: str, c: Call) -> Node | list[Node]:
    return reduce(operation, c.self, None) if c.dim is None else _best(operation, c)


def _softmax(c: Call) -> Node:
    weights = apply("exp", c.self - reduce("max", c.self, c.dim))
    return weights / reduce("add", weights, c.dim)


def _log_softmax(c: Call) -> Node:
    shifted = c.self - reduce("max", c.self, c.dim)
    return shifted - apply("log", reduce("add", apply("exp", shifted), c.dim))


def _logsumexp(c: Call) -> Node:
    top = reduce("max", c.self, c.dim)
    top = where(apply("abs", top) < math.inf, top, 0)
    return top + apply("log", reduce("add", apply("exp", c.self - top), c.dim))


def _affine(x: Node, weight: Node | None, bias: Node | None) -> Node:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _layer_norm(c: Call) -> list[Node]:
    dims = range(-len(c.normalized_shape), 0)
    mean = _mean(c.input, dims, c)
    deviation = c.input - mean
    scale = 1 / apply("sqrt", _mean(deviation * deviation, dims, c) + c.eps)
    return [_affine((c.input - mean) * scale, c.weight, c.bias), mean, scale]


def _layer_norm_backward(c: Call) -> list[Node]:
    dims, standard = range(-len(c.normalized_shape), 0), (c.input - c.mean) * c.rstd
    gradient = _affine(c.grad_out, c.weight, None)
    along = _mean(gradient, dims, c) + standard * _mean(gradient * standard, dims, c)
    leading = range(len(c.input.shape) - len(dims))
    totals = [
        reduce("add", x, leading) if leading else x for x in (c.grad_out * standard, c.grad_out)
    ]
    return [(gradient - along) * c.rstd, *totals]


def _batch_norm(c: Call) -> list[Node]:
    if len(c.input.shape) != 2:
        raise Unsupported("batch norm over channels")
    standard = (c.input - c.running_mean) / apply("sqrt", c.running_var + c.eps)
    return [_affine(standard, c.weight, c.bias)]


def _reduced_loss(losses: Node, c: Call) -> Node:
    return (losses, _mean(losses, None, c), reduce("add", losses, None))[c.reduction]


def _loss_backward(slope: Node, c: Call) -> Node:
    return slope * (c.grad_output / _count(slope, None, c) if c.reduction == 1 else c.grad_output)


def _smooth_l1(c: Call, width: Operand) -> Node:
    error = apply("abs", c.self - c.target)
    return where(error < width, 0.5 * error * error / width, error - 0.5 * width)


def _binary_cross_entropy(c: Call) -> Node:
    chance, target = (c.assume.within(x, 0, 1, whole=False) for x in (c.self, c.target))
    log_yes, log_no = (apply("max", x, -100) for x in (apply("log", chance), _log1p(-chance)))
    return _reduced_loss(_affine((target - 1) * log_no - target * log_yes, c.weight, None), c)


def _binary_cross_entropy_with_logits(c: Call) -> Node:
    if c.weight or c.pos_weight:
        raise Unsupported("a weighted cross entropy")
    return _reduced_loss((1 - c.target) * c.self - _log_sigmoid(c.self), c)


def _squared(x: Node) -> Node:
    return x * x


def _unary(instruction: str) -> Callable[[Call], Node]:
    return lambda c: apply(instruction, c.self)


def _binary(instruction: str) -> Callable[[Call], Node]:
    return lambda c: apply(instruction, c.self, c.other)


def _each(names: str, lowering: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    return dict.fromkeys(names.split(), lowering)


_UNARY = "abs sqrt floor ceil trunc sin cos exp expm1 log log2 log10 tanh erf"
OPERATIONS: dict[str, Callable[[Call], Node | list[Node]]] = {
    # Views, copies and new tensors
    **_each("alias detach clone _to_copy", _same),
    **_each("view _unsafe_view squeeze unsqueeze", _reshaped),
    **_each("t transpose", _transposed),
    **_each("split unsafe_split split_with_sizes", _split),
    **_each("empty empty_like new_empty new_empty_strided", functools.partial(_filled, 0)),
    **_each("zero zeros zeros_like new_zeros", functools.partial(_filled, 0)),
    **_each("ones ones_like new_ones", functools.partial(_filled, 1)),
    **_each("full full_like new_full", lambda c: _filled(c.fill_value, c)),
    **_each(
        "slice_backward select_backward", lambda c: _put_slice(_filled(0, c), c.grad_output, c)
    ),
    "fill": lambda c: _filled(c.value, c),
    "scalar_tensor": lambda c: _filled(c.s, c),
    "copy": lambda c: _filled(c.src, c),
    "expand": lambda c: _filled(c.self, c),
    "arange": _arange,
    "permute": lambda c: graph.permute(c.self, c.dims),
    "flip": lambda c: functools.reduce(graph.flip, c.dims, c.self),
    "slice": _slice,
    "select": lambda c: _select(c.self, c.dim, _start(c, c.self.shape)),
    "unbind": lambda c: [_select(c.self, c.dim, i) for i in range(len(c.outs))],
    "repeat": _repeat,
    "cat": lambda c: graph.concat(c.tensors, c.dim),
    "stack": lambda c: graph.concat([graph.unsqueeze(x, c.dim) for x in c.tensors], c.dim),
    # Indexing
    "gather": indexing.gather,
    "scatter": functools.partial(indexing.scatter, add=False),
    "scatter_add": functools.partial(indexing.scatter, add=True),
    "index_select": indexing.index_select,
    "index_add": indexing.index_add,
    "index_copy": indexing.index_copy,
    "index": indexing.index,
    **_each("index_put _index_put_impl", indexing.index_put),
    "embedding": indexing.embedding,
    "embedding_dense_backward": indexing.embedding_backward,
    # Arithmetic and logic
    **{name: _unary(name) for name in _UNARY.split()},
    **{name: _binary(name) for name in ("lt", "le", "eq", "ne")},
    **_each("logical_and bitwise_and", lambda c: apply("ne", c.self, 0) * apply("ne", c.other, 0)),
    "mul": lambda c: graph.node(c.self) * c.other,
    **_each("logical_not bitwise_not", lambda c: apply("eq", c.self, 0)),
    **_each("logical_or bitwise_or", lambda c: apply("ne", c.self, 0) + apply("ne", c.other, 0)),
    "add": lambda c: c.self + graph.node(c.other) * c.alpha,
    "sub": lambda c: c.self - graph.node(c.other) * c.alpha,
    "rsub": lambda c: c.other - c.self * c.alpha,
    "div": _divide,
    "remainder": _remainder,
    "floor_divide": _floor_divide,
    "copysign": _binary("copysign"),
    **_each(
        "logical_xor bitwise_xor",
        lambda c: apply("ne", apply("ne", c.self, 0), apply("ne", c.other, 0)),
    ),
    "exp2": lambda c: apply("pow", 2, c.self),
    "fmod": _truncated_remainder,
    "round": _round,
    "atanh": lambda c: 0.5 * (_log1p(c.self) - _log1p(-c.self)),
    "neg": lambda c: -c.self,
    "gt": lambda c: c.self > c.other,
    "ge": lambda c: c.self >= c.other,
    "isnan": lambda c: apply("ne", c.self, c.self),
    "maximum": _binary("max"),
    "minimum": _binary("min"),
    **_each("clamp clamp_min clamp_max", lambda c: _clamp(c.self, c.min, c.max)),
    **_each("sign sgn", lambda c: (c.self > 0) - (c.self < 0)),
    "where": lambda c: where(c.condition, c.self, c.other),
    "masked_fill": lambda c: where(c.mask, c.value, c.self),
    "reciprocal": lambda c: 1 / c.self,
    "rsqrt": lambda c: 1 / apply("sqrt", c.self),
    "pow": _power,
    "log1p": lambda c: _log1p(c.self),
    "lerp": _lerp,
    "addcmul": lambda c: c.self + c.tensor1 * c.value * c.tensor2,
    "addcdiv": lambda c: c.self + c.tensor1 * c.value / c.tensor2,
    # Activations
    "relu": lambda c: where(c.self < 0, 0, c.self),
    "threshold_backward": lambda c: where(c.self <= c.threshold, 0, c.grad_output),
    "leaky_relu": lambda c: where(c.self > 0, c.self, c.self * c.negative_slope),
    "leaky_relu_backward": lambda c: c.grad_output * where(c.self > 0, 1, c.negative_slope),
    "tanh_backward": lambda c: c.grad_output * (1 - c.output * c.output),
    "sigmoid": lambda c: _sigmoid(c.self),
    "sigmoid_backward": lambda c: c.grad_output * (1 - c.output) * c.output,
    "log_sigmoid_forward": lambda c: [_log_sigmoid(c.self)],
    "log_sigmoid_backward": lambda c: c.grad_output * _sigmoid(-c.self),
    "mish_backward": lambda c: c.grad_output * _mish_slope(c.self),
    "hardtanh_backward": lambda c: where(
        (c.self > c.min_val) * (c.self < c.max_val), c.grad_output, 0
    ),
    "hardswish_backward": lambda c: where(
        c.self <= -3, 0, c.grad_output * where(c.self >= 3, 1, c.self / 3 + 0.5)
    ),
    "silu": lambda c: c.self * _sigmoid(c.self),
    "silu_backward": lambda c: c.grad_output * _silu_slope(c.self),
    "gelu": lambda c: c.self * _normal_cdf(c)[0],
    "gelu_backward": _gelu_backward,
    "elu": lambda c: (
        where(c.self > 0, c.self, apply("expm1", c.self * c.input_scale) * c.alpha) * c.scale
    ),
    "elu_backward": _elu_backward,
    "softplus": _softplus,
    "softplus_backward": lambda c: (
        c.grad_output * where(c.self * c.beta > c.threshold, 1, _sigmoid(c.self * c.beta))
    ),
    # Reductions, and what is built on them
    "sum": lambda c: reduce("add", c.assume.cast(c.self, c.out.dtype), c.dim),
    "mean": lambda c: _mean(c.self, c.dim, c),
    "var": lambda c: _variance(c.self, c),
    "std": _standard_deviation,
    "linalg_vector_norm": _norm,
    "amax": lambda c: reduce("max", c.self, c.dim),
    "amin": lambda c: reduce("min", c.self, c.dim),
    **_each("any _is_any_true", lambda c: reduce("max", apply("ne", c.self, 0), c.dim)),
    **_each("all _is_all_true", lambda c: reduce("min", apply("ne", c.self, 0), c.dim)),
    "max": functools.partial(_extreme, "max"),
    "min": functools.partial(_extreme, "min"),
    "argmax": lambda c: _best("max", c)[1],
    "argmin": lambda c: _best("min", c)[1],
    "cumsum": lambda c: graph.cumulative_sum(c.assume.cast(c.self, c.out.dtype), c.dim),
    "logsumexp": _logsumexp,
    "_softmax": _softmax,
    "_softmax_backward_data": lambda c: (
        c.output * (c.grad_output - reduce("add", c.grad_output * c.output, c.dim))
    ),
    "_log_softmax": _log_softmax,
    "_log_softmax_backward_data": lambda c: (
        c.grad_output - apply("exp", c.output) * reduce("add", c.grad_output, c.dim)
    ),
    "native_layer_norm": _layer_norm,
    "native_layer_norm_backward": _layer_norm_backward,
    "native_batch_norm": _batch_norm,
    "mse_loss": lambda c: _reduced_loss(_squared(c.self - c.target), c),
    "mse_loss_backward": lambda c: _loss_backward(2 * (c.self - c.target), c),
    "smooth_l1_loss": lambda c: _reduced_loss(_smooth_l1(c, c.beta), c),
    "binary_cross_entropy": _binary_cross_entropy,
    "binary_cross_entropy_with_logits": _binary_cross_entropy_with_logits,
    "smooth_l1_loss_backward": lambda c: _loss_backward(
        _clamp((c.self - c.target) / c.beta, -1, 1), c
    ),
    "nll_loss_forward": indexing.nll_loss,
    "nll_loss_backward": indexing.nll_loss_backward,
    "huber_loss": lambda c: _reduced_loss(_smooth_l1(c, c.delta) * c.delta, c),
    "huber_loss_backward": lambda c: _loss_backward(
        _clamp(c.self - c.target, -c.delta, c.delta), c
    ),
    # Products
    **_each("mm bmm", lambda c: graph.matmul(c.self, c.mat2)),
    "addmm": _addmm,
    "mv": lambda c: reduce("add", c.self * c.vec, 1),
    "dot": lambda c: reduce("add", c.self * c.tensor, 0),
}

# For writing through a view: the new base, from the old one, the view's new value and the call.
INVERSES: dict[str, Callable[[Node, Node, Call], Node]] = {
    **_each(
        "alias detach view squeeze unsqueeze",
        lambda base, part, c: graph.reshape(part, base.shape, base.axis),
    ),
    **_each("slice select", _put_slice),
}
