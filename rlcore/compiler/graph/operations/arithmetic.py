"""Elementwise arithmetic, comparisons and logic."""

from rlcore.compiler.capture.trace import Value
from rlcore.compiler.graph.nodes import Node, Operand, apply, as_node, where
from rlcore.compiler.graph.operations.table import Context, lowers


@lowers("abs", "sqrt", "floor", "ceil", "trunc", "sin", "cos", "tanh", "erf")
@lowers("exp", "expm1", "log", "log2", "log10")
def unary_instruction(context: Context, x: Node) -> Node:
    """These are instructions of the graph's own, under the same names."""
    return apply(context.call.name, x)


@lowers("lt", "le", "eq", "ne", "copysign")
def binary_instruction(context: Context, x: Operand, other: Operand) -> Node:
    return apply(context.call.name, x, other)


@lowers("add")
def add(x: Operand, other: Operand, alpha: Operand) -> Node:
    return x + as_node(other) * alpha


@lowers("sub")
def sub(x: Operand, other: Operand, alpha: Operand) -> Node:
    return x - as_node(other) * alpha


@lowers("rsub")
def rsub(x: Node, other: Operand, alpha: Operand) -> Node:
    return other - x * alpha


@lowers("neg")
def neg(x: Node) -> Node:
    return -x


@lowers("mul")
def mul(x: Operand, other: Operand) -> Node:
    return as_node(x) * other


@lowers("div")
def div(context: Context, x: Node, other: Operand, rounding_mode: str | None = None) -> Node:
    if rounding_mode == "floor":
        return floor_divide(context, x, other)
    if context.out.dtype != "float32":
        context.assume.require(apply("ne", other, 0))
    return apply("trunc", x / other) if rounding_mode else x / other


@lowers("floor_divide")
def floor_divide(context: Context, x: Operand, other: Operand) -> Node:
    """As Python does it. The plain quotient of 1 and 0.1 would round up to 10."""
    dividend, rest = as_node(x), fmod(context, x, other)
    whole = (dividend - rest) / other - _has_other_sign(rest, other)
    floor = apply("floor", whole)
    is_zero = apply("eq", whole, 0)
    signed_zero = apply("copysign", 0, dividend / other)
    nearest = where(is_zero, signed_zero, floor + (whole - floor > 0.5))
    return where(apply("eq", other, 0), dividend / other, nearest)


@lowers("fmod")
def fmod(context: Context, x: Operand, other: Operand) -> Node:
    """The remainder with the sign of `x`."""
    dividend, divisor = as_node(x), as_node(other)
    if context.out.dtype == "float32":
        return apply("fmod", dividend, divisor)
    context.assume.require(apply("ne", divisor, 0))
    return dividend - apply("trunc", dividend / divisor) * divisor


@lowers("remainder")
def remainder(context: Context, x: Operand, other: Operand) -> Node:
    """The remainder with the sign of `other`."""
    rest = fmod(context, x, other)
    return where(_has_other_sign(rest, other), rest + other, rest)


def _has_other_sign(rest: Node, divisor: Operand) -> Node:
    return apply("ne", rest, 0) * apply("ne", rest < 0, as_node(divisor) < 0)


@lowers("reciprocal")
def reciprocal(x: Node) -> Node:
    return 1 / x


@lowers("rsqrt")
def rsqrt(x: Node) -> Node:
    return 1 / apply("sqrt", x)


@lowers("pow")
def power(context: Context, x: Operand, exponent: Operand) -> Node:
    base = as_node(x)
    if exponent == 0:
        return as_node(1)
    if exponent == 1:
        return base
    if exponent == 2:
        return base * base
    if exponent == 3:
        return base * base * base
    if context.out.dtype != "float32":
        context.assume.require(as_node(exponent) >= 0)
    if exponent == -1:
        return 1 / base
    if exponent == 0.5:
        return apply("sqrt", base)
    result = apply("pow", base, exponent)
    if isinstance(context.recorded("exponent"), Value):
        return result
    return where(apply("eq", exponent, -0.5), rsqrt(base), result)  # as PyTorch treats that number


@lowers("exp2")
def exp2(x: Node) -> Node:
    return apply("pow", 2, x)


@lowers("log1p")
def log1p(x: Node) -> Node:
    """The last factor makes up for the rounding of 1 + x."""
    rounded = (1 + x) - 1
    factor = where(apply("abs", x) < 0.5, x / rounded, 1)
    return where(apply("eq", rounded, 0), x, apply("log", 1 + x) * factor)


@lowers("atanh")
def atanh(x: Node) -> Node:
    return 0.5 * (log1p(x) - log1p(-x))


@lowers("round")
def rounded(x: Node, decimals: int = 0) -> Node:
    scale = 10 ** abs(decimals)
    if decimals < 0:
        return apply("rint", x / scale) * scale
    return apply("rint", x * scale) / scale


@lowers("sign", "sgn")
def sign(x: Node) -> Node:
    return (x > 0) - (x < 0)


@lowers("lerp")
def lerp(x: Node, end: Node, weight: Operand) -> Node:
    """From the nearer end, so that a weight of 1 gives exactly `end`."""
    weight = as_node(weight)
    near_start = apply("abs", weight) < 0.5
    step = (end - x) * where(near_start, weight, weight - 1)
    return where(near_start, x, end) + step


@lowers("addcmul")
def addcmul(x: Node, tensor1: Node, tensor2: Node, value: Operand) -> Node:
    return x + tensor1 * value * tensor2


@lowers("addcdiv")
def addcdiv(x: Node, tensor1: Node, tensor2: Node, value: Operand) -> Node:
    return x + tensor1 * value / tensor2


@lowers("maximum")
def maximum(x: Node, other: Node) -> Node:
    return apply("max", x, other)


@lowers("minimum")
def minimum(x: Node, other: Node) -> Node:
    return apply("min", x, other)


@lowers("clamp", "clamp_min", "clamp_max")
def clamp(x: Node, min: Operand | None = None, max: Operand | None = None) -> Node:
    if min is not None:
        x = apply("max", x, min)
    if max is not None:
        x = apply("min", x, max)
    return x


@lowers("gt")
def greater(x: Node, other: Operand) -> Node:
    return x > other


@lowers("ge")
def greater_or_equal(x: Node, other: Operand) -> Node:
    return x >= other


@lowers("isnan")
def isnan(x: Node) -> Node:
    return apply("ne", x, x)


@lowers("logical_not", "bitwise_not")
def logical_not(x: Node) -> Node:
    return apply("eq", x, 0)


@lowers("logical_and", "bitwise_and")
def logical_and(x: Operand, other: Operand) -> Node:
    return apply("ne", x, 0) * apply("ne", other, 0)


@lowers("logical_or", "bitwise_or")
def logical_or(x: Operand, other: Operand) -> Node:
    return apply("ne", x, 0) + apply("ne", other, 0)


@lowers("logical_xor", "bitwise_xor")
def logical_xor(x: Operand, other: Operand) -> Node:
    return apply("ne", apply("ne", x, 0), apply("ne", other, 0))


@lowers("where")
def chosen(condition: Node, x: Operand, other: Operand) -> Node:
    return where(condition, x, other)


@lowers("masked_fill")
def masked_fill(x: Node, mask: Node, value: Operand) -> Node:
    return where(mask, value, x)
