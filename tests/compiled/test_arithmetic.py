import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlcore.compiled import elementwise
from rlcore.compiled.matmul import add_transposed_product, affine

SIDES, WIDTHS = st.integers(1, 40), st.integers(1, 150)


@settings(max_examples=200)
@given(SIDES, SIDES, WIDTHS)
def test_products_of_any_shape_match_numpy_and_stay_in_bounds(rows, depth, width):
    rng = np.random.default_rng(0)
    a, b, bias = (rng.normal(size=s).astype("f") for s in ((rows, depth), (depth, width), width))
    memory = np.full(rows * width + 32, 7, np.float32)
    out = memory[16:-16].reshape(rows, width)

    affine(a, b, bias, out)
    np.testing.assert_allclose(out, a @ b + bias, atol=1e-4)
    add_transposed_product(np.ascontiguousarray(a.T), b, out)
    np.testing.assert_allclose(out, 2 * a @ b + bias, atol=1e-4)
    assert (memory[:16] == 7).all() and (memory[-16:] == 7).all()


def test_so_do_the_tiles_of_a_cpu_with_narrower_vectors(tmp_path):
    test = f"{__file__}::test_products_of_any_shape_match_numpy_and_stay_in_bounds"
    plain_cpu = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", test]
    result = subprocess.run(command, env=os.environ | plain_cpu, capture_output=True, text=True)
    assert "1 passed" in result.stdout, result.stdout


def test_tanh_is_as_exact_as_float32_and_keeps_nan():
    inputs = np.append(np.linspace(-12, 12, 100_001), [1e-20, np.inf, -np.inf, np.nan]).astype("f")
    outputs = inputs.copy()
    elementwise.tanh(outputs)
    assert outputs == pytest.approx(np.tanh(inputs.astype(float)), rel=6e-7, nan_ok=True)


def test_exp():
    inputs = np.append(np.linspace(-49, 0, 10_001), -1e30).astype("f")
    outputs = np.empty_like(inputs)
    elementwise.exp_of_nonpositive(inputs, outputs)
    np.testing.assert_allclose(outputs, np.exp(inputs.astype(float)), rtol=4e-6)
