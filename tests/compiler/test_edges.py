"""Every elementwise operation, and its gradient, where float32 is at its limits."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from rlcore.compiler.function import Compiled, Options

POSITIVE = [0, 1e-44, 1e-40, 1e-30, 1e-10, 1e-5, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 6, 20, 87.2, 95, 103]
POSITIVE += [1000, 32768, 1e10, 1e30, np.inf]
EDGES = np.array([*POSITIVE, *(-np.array(POSITIVE)), np.nan], np.float32)
ANY_SCALE = (np.random.default_rng(0).normal(size=400) * np.logspace(-8, 2, 400)).astype(np.float32)

_TORCH = """abs sqrt rsqrt reciprocal floor ceil trunc round frac sign neg sin cos exp exp2 expm1
log log2 log10 log1p tanh atanh erf sigmoid logit square nan_to_num"""
_FUNCTIONAL = """relu relu6 leaky_relu elu selu celu softplus logsigmoid silu mish hardtanh
hardswish hardsigmoid softsign"""
UNARY = {name: getattr(torch, name) for name in _TORCH.split()}
UNARY |= {name: getattr(F, name) for name in _FUNCTIONAL.split()}
UNARY |= {f"power {p}": lambda x, p=p: x**p for p in (-2, -1, -0.5, 0, 0.5, 1.7, 3, 4)}
UNARY |= {f"round {d}": lambda x, d=d: x.round(decimals=d) for d in (-1, 1)}
UNARY |= {
    "log of softmax": lambda x: torch.stack([x, 0 * x], 1).softmax(1)[:, 0].log().clamp(max=-1),
    "log with a floor": lambda x: (x.relu() + 1e-40).log(),
    "clamp": lambda x: x.clamp(-1, 2.5),
}
BINARY = {
    **{name: getattr(torch, name) for name in ["remainder", "fmod", "pow", "copysign", "xlogy"]},
    **{name: getattr(torch, name) for name in ["maximum", "minimum", "logaddexp", "logical_and"]},
    "floor division": lambda x, y: x.detach() // y.detach(),
    "truncated division": lambda x, y: x.div(y, rounding_mode="trunc"),
    "lerp": lambda x, y: x.lerp(y, 1.0),
    "max": lambda x, y: torch.stack([x, y], 1).max(1).values,
    "amax": lambda x, y: torch.stack([x, y], 1).amax(1),
    "argmin": lambda x, y: torch.stack([x, y], 1).argmin(1),
    "norm": lambda x, y: torch.stack([x, y], 1).norm(dim=1),
    "std": lambda x, y: torch.stack([x, y], 1).std(1),
    "logsumexp": lambda x, y: torch.stack([x, y], 1).logsumexp(1),
    "huber": lambda x, y: F.huber_loss(x, y, reduction="none"),
    "smooth l1": lambda x, y: F.smooth_l1_loss(x, y, reduction="none"),
}


def both_ways(function, *columns):
    """Pairs of ours and PyTorch's: the result, and its gradient for each column."""

    def with_gradients(batch, terms):
        inputs = [x.requires_grad_() for x in vars(batch).values()]
        result = function(*inputs)
        return result, *(torch.autograd.grad(result.sum(), inputs) if result.requires_grad else ())

    batch = SimpleNamespace(**{f"x{i}": column for i, column in enumerate(columns)})
    backends = (
        Compiled(with_gradients, Options(way), "it", training=True) for way in (True, False)
    )
    return zip(*(backend(batch, SimpleNamespace()) for backend in backends), strict=True)


def assert_close(ours, theirs, columns, atol):
    close = np.isclose(ours, theirs, rtol=5e-6, atol=atol, equal_nan=True)
    assert close.all(), np.stack([*columns, ours, theirs], 1)[~close][:8].tolist()


def assert_alike(function, *columns):
    values, *gradients = both_ways(function, *columns)
    assert_close(*values, columns, atol=1e-42)
    for pair in gradients:  # such as 1 - tanh(x) ** 2, which cancels
        assert_close(*pair, columns, atol=1e-6)


@pytest.mark.parametrize("name", UNARY)
def test_a_function_of_one_number_agrees_at_every_scale(name):
    assert_alike(UNARY[name], np.concatenate([EDGES, ANY_SCALE]))


@pytest.mark.parametrize("name", BINARY)
def test_a_function_of_two_numbers_agrees_on_every_pair(name):
    x, y = (grid.ravel() for grid in np.meshgrid(EDGES, EDGES))
    if name in ("remainder", "fmod"):  # PyTorch's vectors and its scalars disagree past here
        fits = ~(np.abs(x.astype(float)) > 1e38 * np.abs(y.astype(float))) | (y == 0)
        x, y = x[fits], y[fits]
    assert_alike(BINARY[name], x, y)


@pytest.mark.parametrize("base, powers", [(2.0, range(-149, 128)), (10.0, range(11))])
def test_the_logarithm_of_a_power_of_its_base_is_whole(base, powers):
    logarithm = torch.log2 if base == 2 else torch.log10
    (ours, _), _ = both_ways(logarithm, np.array([base**n for n in powers], np.float32))
    assert ours.tolist() == list(powers)


def test_bytes_are_read_as_floats_bit_for_bit_and_no_other_view_of_bits_is_compiled():
    floats = np.resize(np.concatenate([EDGES, ANY_SCALE]), (40, 12))
    batch = SimpleNamespace(raw=floats.view(np.uint8))
    as_floats = Compiled(lambda b, _: (b.raw.view(torch.float32),), Options(True), "it")
    assert as_floats(batch, SimpleNamespace())[0].tobytes() == floats.tobytes()

    as_integers = Compiled(lambda b, _: (b.raw.view(torch.int32),), Options("auto"), "it")
    assert as_integers(batch, SimpleNamespace())[0].tobytes() == floats.tobytes()
    assert as_integers.reason
