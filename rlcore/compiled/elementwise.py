"""Functions over whole vectors, in place, written so that they vectorise as libm's do not."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from rlcore.interfaces import Array
from rlcore.native.jit import jit_vectorized

ZERO, ONE = np.float32(0), np.float32(1)
# tanh(x) = x * P(x^2) / Q(x^2): a minimax fit, to 2e-8, up to where float32 rounds tanh to 1.
_TANH_RANGE = np.float32(8.7)
_P1, _P2, _P3, _P4 = np.array([0.13403215, 3.52193855e-3, 2.10437588e-5, 1.3962078e-8], np.float32)
_Q1, _Q2, _Q3, _Q4 = np.array([0.467365396, 0.0259772248, 3.32875667e-4, 8.02389303e-7], np.float32)
_E2, _E3, _E4, _E5, _E6 = (1 / np.cumprod(np.arange(2, 7))).astype(np.float32)
_LOG_2, _LOG2_E, _HALF = np.array([np.log(2), np.log2(np.e), 0.5], np.float32)
# Below this, exp is taken as 0: tiny numbers would turn into denormals, which are slow.
_EXP_FLOOR = np.float32(-50)


@jit_vectorized
def tanh(values: Array) -> None:
    for index in range(len(values)):
        x = values[index]
        x = _TANH_RANGE if x > _TANH_RANGE else x
        x = -_TANH_RANGE if x < -_TANH_RANGE else x
        z = x * x
        numerator = ONE + z * (_P1 + z * (_P2 + z * (_P3 + z * _P4)))
        values[index] = x * numerator / (ONE + z * (_Q1 + z * (_Q2 + z * (_Q3 + z * _Q4))))


@jit_vectorized
def relu(values: Array) -> None:
    for index in range(len(values)):
        values[index] = ZERO if values[index] < ZERO else values[index]


@jit_vectorized
def tanh_backward(outputs: Array, gradient: Array) -> None:
    """Replace the activation's outputs by the gradient with respect to its inputs."""
    for index in range(len(outputs)):
        outputs[index] = gradient[index] * (ONE - outputs[index] * outputs[index])


@jit_vectorized
def relu_backward(outputs: Array, gradient: Array) -> None:
    for index in range(len(outputs)):
        incoming = gradient[index]
        outputs[index] = incoming if outputs[index] > ZERO else ZERO


@jit_vectorized
def exp_of_nonpositive(values: Array, out: Array) -> None:
    """exp(x) = 2^n * exp(r) with r within log(2) / 2 of zero, where a short series is exact."""
    for index in range(len(values)):
        x = values[index]
        bounded = _EXP_FLOOR if x < _EXP_FLOOR else x
        n = np.int32(bounded * _LOG2_E - _HALF)
        r = bounded - np.float32(n) * _LOG_2
        series = ONE + r * (ONE + r * (_E2 + r * (_E3 + r * (_E4 + r * (_E5 + r * _E6)))))
        out[index] = ZERO if x < _EXP_FLOOR else series * _power_of_two(n)


def _generate_power_of_two(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (n,) = arguments
    bits = builder.shl(builder.add(n, n.type(127)), n.type(23))
    return builder.bitcast(bits, context.get_value_type(types.float32))


_power_of_two: Any = intrinsic(lambda _, n: (types.float32(types.int32), _generate_power_of_two))


@jit_vectorized
def add_rows(matrix: Array, total: Array) -> None:
    """total [N] += the sum of the rows of matrix [M, N]"""
    for row in range(len(matrix)):
        for index in range(len(total)):
            total[index] += matrix[row, index]


@jit_vectorized
def fill_zero(values: Array) -> None:
    for index in range(len(values)):
        values[index] = ZERO


@jit_vectorized
def adam_step(
    state: tuple[Array, Array, Array, Array],
    betas: tuple[float, float],
    max_grad_norm: float,
    step_size: float,
    eps: float,
) -> None:
    """`learners.adam.Adam.step`, on its weights, gradient, mean and square."""
    weights, gradient, mean, square = state
    total = ZERO
    for index in range(len(gradient)):
        total += gradient[index] * gradient[index]
    shrink = np.float32(1 / max(np.sqrt(total) / max_grad_norm, 1.0))
    rate1, rate2 = np.float32(1 - betas[0]), np.float32(1 - betas[1])
    size, epsilon, tiny = np.float32(step_size), np.float32(eps), np.float32(1e-30)
    for index in range(len(weights)):
        clipped = gradient[index] * shrink
        first = mean[index] + rate1 * (clipped - mean[index])
        second = square[index] + rate2 * (clipped * clipped - square[index])
        weights[index] -= size * first / (np.sqrt(second) + epsilon)
        # A dead unit's moments would otherwise decay into denormals.
        mean[index] = ZERO if abs(first) < tiny else first
        square[index] = ZERO if second < tiny else second
