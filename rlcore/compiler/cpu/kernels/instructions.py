"""The elementwise instructions, on whole vectors. NaN and infinity behave as they do in PyTorch.

The C library's exp, log, tanh and erf take one number at a time, so they are written out here.
"""

import math
from collections.abc import Callable, Sequence

from rlcore.compiler.cpu.kernels.assembly import Writer

LOG_2_HIGH, LOG_2_LOW = 0.693359375, math.log(2) - 0.693359375  # the first has few enough bits
TINY = 2.0**-126  # the least normal float32
ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in a number's low bits
ROUNDER_BITS, ROOT_HALF_BITS = 0x4B400000, 0x3F3504F3  # of the float32s ROUNDER and sqrt(0.5)


def _polynomial(w: Writer, x: str, coefficients: Sequence[float]) -> str:
    """Horner's rule. The coefficients run from the constant term up."""
    total = w.constant(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = w.intrinsic("fmuladd", total, x, coefficient)
    return total


def _clamp(w: Writer, x: str, low: float, high: float) -> str:
    x = w.select(w.binary("fcmp olt", x, low), low, x)
    return w.select(w.binary("fcmp ogt", x, high), high, x)


def _bits(w: Writer, x: str, *steps: tuple[str, int]) -> str:
    """Integer operations on the bits of `x`, which give the bits of the result."""
    integers = w.vector("i32")
    x = w.pure(f"bitcast {w.vector()} {x} to {integers}")
    for name, operand in steps:
        x = w.pure(f"{name} {integers} {x}, {w.constant(operand, element='i32')}")
    return w.pure(f"bitcast {integers} {x} to {w.vector()}")


def _from_halves(w: Writer, low: str, high: str) -> str:
    """The float32 whose lower and upper 16 bits are these two whole numbers."""
    integers = w.vector("i32")
    low, high = (w.binary("fadd", half, ROUNDER) for half in (low, high))
    halves = _bits(w, low, ("and", 2**16 - 1)), _bits(w, high, ("shl", 16))
    low, high = (w.pure(f"bitcast {w.vector()} {half} to {integers}") for half in halves)
    return w.pure(f"bitcast {integers} {w.pure(f'or {integers} {low}, {high}')} to {w.vector()}")


def _exp_parts(w: Writer, x: str) -> tuple[str, str]:
    """exp(r) - 1 and n + ROUNDER, where x = n * log(2) + r and r is small."""
    shifted = w.intrinsic("fmuladd", x, 1 / math.log(2), ROUNDER)
    n = w.binary("fsub", shifted, ROUNDER)
    r = w.intrinsic("fmuladd", n, -LOG_2_HIGH, x)
    r = w.intrinsic("fmuladd", n, -LOG_2_LOW, r)
    series = _polynomial(w, r, [1 / math.factorial(k) for k in range(1, 8)])
    return w.binary("fmul", r, series), shifted


def _exp(w: Writer, x: str) -> str:
    """2 ** n comes in two factors, so that the result can be denormal."""
    vanishes = w.binary("fcmp olt", x, -104)
    rest, shifted = _exp_parts(w, _clamp(w, x, -104, 89))
    negative = w.binary("fcmp olt", x, 0)
    shifted = w.binary("fadd", shifted, w.select(negative, 127 + 64, 127 - 1))
    most = w.binary("fmul", w.binary("fadd", rest, 1), _bits(w, shifted, ("shl", 23)))
    # Some processors are slow to underflow, which the logit of every masked action would.
    return w.binary("fmul", most, w.select(vanishes, 0, w.select(negative, 2.0**-64, 2)))


def _expm1(w: Writer, x: str) -> str:
    rest, shifted = _exp_parts(w, _clamp(w, x, -20, 89))
    half_power = _bits(w, shifted, ("add", 126), ("shl", 23))
    half = w.intrinsic("fmuladd", rest, half_power, w.binary("fsub", half_power, 0.5))
    tiny = w.binary("fcmp olt", w.intrinsic("fabs", x), 1e-30)  # halving would lose bits
    return w.select(tiny, x, w.binary("fadd", half, half))


def _logarithm(base: float) -> Callable[[Writer, str], str]:
    """x = m * 2 ** n with m near 1, where log(m) = 2 * atanh((m - 1) / (m + 1)) converges fast."""
    coefficients = [2 / k / math.log(base) for k in (1, 3, 5, 7, 9)]

    def logarithm(w: Writer, x: str) -> str:
        denormal = w.binary("fcmp olt", x, TINY)
        normal = w.binary("fmul", x, w.select(denormal, 2**24, 1))
        m = _bits(w, normal, ("sub", ROOT_HALF_BITS), ("and", 2**23 - 1), ("add", ROOT_HALF_BITS))
        shifted = _bits(w, normal, ("sub", ROOT_HALF_BITS), ("ashr", 23), ("add", ROUNDER_BITS))
        n = w.binary("fsub", shifted, w.select(denormal, ROUNDER + 24, ROUNDER))
        s = w.binary("fdiv", w.binary("fsub", m, 1), w.binary("fadd", m, 1))
        series = _polynomial(w, w.binary("fmul", s, s), coefficients)
        result = w.intrinsic("fmuladd", n, math.log(2, base), w.binary("fmul", s, series))
        result = w.select(w.binary("fcmp olt", x, math.inf), result, x)
        result = w.select(w.binary("fcmp oeq", x, 0), -math.inf, result)
        return w.select(w.binary("fcmp olt", x, 0), math.nan, result)

    return logarithm


def _tanh(w: Writer, x: str) -> str:
    """x * P(x^2) / Q(x^2): a minimax fit, to 2e-8, up to where float32 rounds tanh to 1."""
    x = _clamp(w, x, -8.7, 8.7)
    z = w.binary("fmul", x, x)
    p = _polynomial(w, z, [1, 0.13403215, 3.52193855e-3, 2.10437588e-5, 1.3962078e-8])
    q = _polynomial(w, z, [1, 0.467365396, 0.0259772248, 3.32875667e-4, 8.02389303e-7])
    return _clamp(w, w.binary("fdiv", w.binary("fmul", x, p), q), -1, 1)


def _erf(w: Writer, x: str) -> str:
    """Formula 7.1.26 of Abramowitz and Stegun, which is within 1.5e-7; near 0, the series."""
    t = w.binary("fdiv", 1, w.intrinsic("fmuladd", w.intrinsic("fabs", x), 0.3275911, 1))
    p = _polynomial(w, t, [0, -0.254829592, 0.284496736, -1.421413741, 1.453152027, -1.061405429])
    bell = _exp(w, w.binary("fmul", w.binary("fmul", x, x), -1))
    far = w.intrinsic("copysign", w.intrinsic("fmuladd", p, bell, 1), x)
    terms = [(-1) ** k / (math.factorial(k) * (k + 0.5) * math.sqrt(math.pi)) for k in range(7)]
    near = w.binary("fmul", x, _polynomial(w, w.binary("fmul", x, x), terms))
    return w.select(w.binary("fcmp olt", w.intrinsic("fabs", x), 0.6), near, far)


def _comparison(predicate: str) -> Callable[[Writer, str, str], str]:
    def compare(w: Writer, a: str, b: str) -> str:
        flags = w.binary(f"fcmp {predicate}", a, b)
        result = w.select(flags, 1, 0)
        w.known["flags", result] = flags  # so that `where` need not compare again
        return result

    return compare


def _where(w: Writer, condition: str, a: str, b: str) -> str:
    flags = w.known.get(("flags", condition)) or w.binary("fcmp une", condition, 0)
    return w.select(flags, a, b)


def _extreme(predicate: str) -> Callable[[Writer, str, str], str]:
    def extreme(w: Writer, a: str, b: str) -> str:
        best = w.select(w.binary(f"fcmp {predicate}", b, a), b, a)
        return w.select(w.binary("fcmp uno", b, b), b, best)  # NaN wins

    return extreme


def _binary(name: str) -> Callable[[Writer, str, str], str]:
    return lambda w, a, b: w.binary(name, a, b)


def _intrinsic(name: str) -> Callable[..., str]:
    return lambda w, *operands: w.intrinsic(name, *operands)


INSTRUCTIONS: dict[str, Callable[..., str]] = {
    **{name: _binary(f"f{name}") for name in ("add", "sub", "mul", "div")},
    **{name: _intrinsic(name) for name in ("sqrt", "floor", "ceil", "trunc", "sin", "cos", "pow")},
    **{name: _comparison(f"o{name}") for name in ("lt", "le", "eq")},
    "ne": _comparison("une"),
    "rint": _intrinsic("rint"),
    "abs": _intrinsic("fabs"),
    "copysign": _intrinsic("copysign"),
    "max": _extreme("ogt"),
    "min": _extreme("olt"),
    "where": _where,
    "copy": lambda w, x: x,
    "from_halves": _from_halves,
    "exp": _exp,
    "expm1": _expm1,
    "log": _logarithm(math.e),
    "log2": _logarithm(2),
    "log10": _intrinsic("log10"),
    "fmod": _binary("frem"),
    "tanh": _tanh,
    "erf": _erf,
}
