"""Products in bfloat16, against PyTorch's float32 products of the same rounded numbers."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from rlcore.compiler.function import Compiled, Options

pytestmark = pytest.mark.usefixtures("in_bfloat16")

# Each with the shape of a row, and the rows. Odd sizes leave a term or a row without a partner.
LAYERS = {
    "dense": (lambda: nn.Linear(32, 48), (32,), 128),
    "odd": (lambda: nn.Linear(37, 19), (37,), 101),
    "tokens": (lambda: nn.Linear(16, 21), (3, 16), 13),
    "padded": (lambda: nn.Conv2d(18, 16, 3, padding=1), (18, 4, 5), 37),
    "one channel": (lambda: nn.Conv2d(1, 17, (4, 5), 2, dilation=(2, 1)), (1, 9, 8), 70),
}


def rounded(x):
    return x.detach().bfloat16().float()


def three_products(layer):
    def function(batch, _):
        x = batch.x.requires_grad_()
        y = layer(x)
        return y, *torch.autograd.grad(y, [x, layer.weight], batch.gradient)

    return function


def run(layer, x, gradient, **options):
    function = Compiled(three_products(layer), Options(**options), "it", training=True)
    batch = SimpleNamespace(x=x.numpy(), gradient=gradient.numpy())
    return function(batch, SimpleNamespace())


@pytest.mark.parametrize("name", LAYERS)
def test_only_the_factors_are_rounded(name):
    torch.manual_seed(0)
    make, shape, rows = LAYERS[name]
    layer, x = make(), rounded(torch.randn(rows, *shape))
    layer.weight.data = rounded(layer.weight)
    gradient = rounded(torch.randn_like(layer(x)))
    ours = run(layer, x, gradient, compiled=True, precision="bfloat16")
    for own, exact in zip(ours, run(layer, x, gradient, compiled=False), strict=True):
        np.testing.assert_allclose(own, exact, atol=1e-5 * np.abs(exact).max())


def test_factors_round_to_the_nearest_and_a_thin_layer_keeps_its_digits():
    torch.manual_seed(0)
    for outputs, seen in ((32, rounded), (2, torch.Tensor.detach)):
        layer, x, gradient = nn.Linear(32, outputs), torch.randn(64, 32), torch.randn(64, outputs)
        ours = run(layer, x, gradient, compiled=True, precision="bfloat16")
        layer.weight.data = seen(layer.weight)
        theirs = run(layer, seen(x), seen(gradient), compiled=False)
        for own, exact in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(own, exact, atol=1e-5 * np.abs(exact).max())
