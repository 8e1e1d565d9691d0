"""The logarithm of the gamma function and its derivatives, as Beta, Gamma and Dirichlet use them.

Each moves its argument to where a short series is exact to float32, and reflects a negative one.
"""

import functools
import math
from collections.abc import Sequence

import torch

from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.graph.nodes import Node, apply, as_node, where
from rlcore.compiler.graph.operations.table import lowers

LARGE = 6  # from here on, the asymptotic series hold
EULER = 0.5772156649015329


@lowers("lgamma")
def lgamma(x: Node) -> Node:
    size = apply("abs", x)
    # Gamma(x) * Gamma(-x) = -pi / (x * sin(pi * x))
    sine = apply("abs", _sin_pi(_fraction(x)))
    of_size = _lgamma_of_positive(size)
    reflected = apply("log", math.pi / size / sine) - of_size
    result = where(x < -1e-10, reflected, of_size)  # nearer to 0, the two are alike
    return where(apply("eq", size, math.inf), math.inf, result)


def _lgamma_of_positive(x: Node) -> Node:
    """Gamma(x) = Gamma(2 + t) times a product of whole steps, where t is within 0.5 of 0."""
    nearest = apply("rint", x)
    t = x - nearest
    product = where(nearest < 1, x * (x + 1), where(nearest < 2, x, 1))  # these divide
    for step in range(2, LARGE):
        product = product * where(nearest > step, t + step, 1)
    is_large = x >= LARGE
    logarithm = apply("log", where(is_large, x, product))
    small = t * _polynomial(t, _series_at_two()) + where(nearest < 2, -logarithm, logarithm)
    r = 1 / x
    tail = r * _polynomial(r * r, [1 / 12, -1 / 360, 1 / 1260])
    stirling = (x - 0.5) * (logarithm - 1) + (tail + (math.log(2 * math.pi) - 1) / 2)
    return where(is_large, stirling, small)


@functools.cache
def _series_at_two() -> list[float]:
    """Taylor's, of lgamma(2 + t) / t."""
    powers = torch.arange(2, 12, dtype=torch.float64)
    return [1 - EULER, *((-1) ** powers * torch.special.zeta(powers, 2) / powers).tolist()]


@lowers("digamma")
def digamma(x: Node) -> Node:
    positive = where(x < 0, 1 - x, x)
    far = positive + LARGE
    r = 1 / far
    result = apply("log", far) - r * (0.5 + r * _polynomial(r * r, [1 / 12, -1 / 120, 1 / 252]))
    for step in range(LARGE - 1, 0, -1):
        result = result - 1 / (positive + step)
    result = result - 1 / positive
    fraction = _fraction(x)
    cotangent = _sin_pi(0.5 - apply("abs", fraction)) / _sin_pi(fraction)
    reflected = where(apply("eq", fraction, 0), math.nan, result - math.pi * cotangent)
    return where(x < 0, reflected, result)


@lowers("polygamma")
def polygamma(n: int, x: Node) -> Node:
    if n > 1:
        raise Unsupported("a polygamma function beyond the first")
    return trigamma(x) if n else digamma(x)


def trigamma(x: Node) -> Node:
    positive = where(x < 0, 1 - x, x)
    r = 1 / (positive + LARGE)
    result = r * (1 + r * (0.5 + r * _polynomial(r * r, [1 / 6, -1 / 30, 1 / 42])))
    for step in range(LARGE - 1, -1, -1):
        term = positive + step
        result = result + 1 / (term * term)
    cosecant = math.pi / _sin_pi(_fraction(x))
    return where(x < 0, cosecant * cosecant - result, result)


def _fraction(x: Node) -> Node:
    """How far `x` is from the nearest whole number, with its sign."""
    return x - apply("rint", x)


def _sin_pi(x: Node) -> Node:
    """sin(pi * x), for x within 0.5 of 0. The instruction `sin` takes one number at a time."""
    terms = [(-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(7)]
    return x * _polynomial(x * x, terms)


def _polynomial(x: Node, coefficients: Sequence[float]) -> Node:
    """Horner's rule. The coefficients run from the constant term up."""
    total = as_node(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total
