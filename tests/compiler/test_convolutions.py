"""Convolutions, pooling and padding of random shapes, against PyTorch's values and gradients."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from rlcore.errors import RlcoreError
from tests.compiler.compare import assert_agree


def images(rng, rows, *shape):
    return rng.standard_normal((rows, *shape), np.float32)


def numbers(rng, low, high, count):
    return tuple(rng.integers(low, high + 1, count).tolist())


def random_convolution(rng):
    """A layer and an image that it fits."""
    dims, groups = int(rng.choice([1, 2, 2])), int(rng.choice([1, 1, 1, 2]))
    channels, features = (groups * int(rng.choice([1, 3, 8, 17])) for _ in range(2))
    kernel, stride = numbers(rng, 1, 4, dims), numbers(rng, 1, 3, dims)
    keys = {"dilation": numbers(rng, 1, 2, dims), "padding": numbers(rng, 0, 2, dims)}
    keys |= {"groups": groups, "bias": rng.random() < 0.7}
    kind = f"Conv{dims}d"
    if rng.random() < 0.25:
        kind = f"ConvTranspose{dims}d"
        keys["output_padding"] = tuple(step - 1 for step in stride)
    layer = getattr(nn, kind)(channels, features, kernel, stride, **keys)
    return layer, (channels, *numbers(rng, 7, 10, dims))


def random_pooling(rng):
    dims = int(rng.choice([1, 2, 2]))
    kernel = numbers(rng, 2, 4, dims)
    keys = {"stride": numbers(rng, 1, 3, dims), "padding": numbers(rng, 0, 1, dims)}
    keys["ceil_mode"] = bool(rng.random() < 0.5)
    largest = getattr(nn, f"MaxPool{dims}d")(kernel, dilation=numbers(rng, 1, 2, dims), **keys)
    mean = getattr(nn, f"AvgPool{dims}d")(kernel, count_include_pad=rng.random() < 0.5, **keys)
    return [largest, mean], (3, *numbers(rng, 7, 10, dims))


def side_by_side(functions):
    return lambda batch: torch.cat([function(batch.x).flatten(1) for function in functions], 1)


@pytest.mark.parametrize("seed", range(6))
def test_a_random_convolution_agrees(seed):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    layer, shape = random_convolution(rng)
    rows = [70, 21, 2][seed % 3]
    x = images(rng, rows, *shape)
    assert_agree(lambda b: layer(b.x).tanh(), layer.parameters(), 3e-5, blocked=rows > 2, x=x)


@pytest.mark.parametrize("seed", range(3))
def test_random_pooling_agrees_where_maxima_tie(seed):
    rng = np.random.default_rng(seed)
    layers, shape = random_pooling(rng)
    rows = [21, 37, 2][seed % 3]
    assert_agree(side_by_side(layers), blocked=rows > 2, x=images(rng, rows, *shape).round())


def test_a_maximum_is_found_where_pytorch_finds_it_among_nans_and_infinities():
    def values_and_places(x):
        values, places = F.max_pool2d(x, 3, 2, padding=1, return_indices=True)
        return torch.cat([values, places.float()], 1)

    x = np.random.default_rng(0).choice([-np.inf] * 12 + [np.nan, np.inf, 1], (20, 2, 5, 6))
    assert_agree(side_by_side([values_and_places]), blocked=True, x=x.astype(np.float32))


def test_adaptive_pooling_and_padding_agree():
    functions = [
        nn.AdaptiveAvgPool2d(1),
        nn.AdaptiveAvgPool2d((3, 2)),
        nn.AdaptiveMaxPool2d((2, 3)),
        nn.ZeroPad2d((0, 1, 2, 0)),
        lambda x: F.pad(x, (1, -2, -1, 1, 1, 0), value=-7.5),
        nn.ReflectionPad2d((2, 1, 0, 3)),
        nn.ReplicationPad2d((1, -1, 2, 1)),
        lambda x: F.pad(x[:, 0], (3, -2), mode="reflect"),
        lambda x: F.avg_pool2d(x, 2, divisor_override=3),
    ]
    x = images(np.random.default_rng(0), 20, 2, 6, 7)
    assert_agree(side_by_side(functions), blocked=True, x=x)


def test_a_residual_network_over_the_frames_of_each_row_agrees():
    torch.manual_seed(0)
    first, second = nn.Conv2d(3, 16, 3), nn.Conv2d(16, 16, 3, padding="same")
    head = nn.Linear(2 * 16 * 2 * 2, 5)

    def network(batch):
        x = first(batch.x.flatten(0, 1).permute(0, 3, 1, 2) / 255).relu()
        x = F.max_pool2d(x + second(x).relu(), 2)
        return head(x.reshape(-1, head.in_features))

    x = np.random.default_rng(0).integers(256, size=(40, 2, 6, 7, 3), dtype=np.uint8)
    parameters = nn.ModuleList([first, second, head]).parameters()
    assert_agree(network, parameters, 3e-5, blocked=True, x=x)


def test_adaptive_pooling_with_uneven_windows_is_refused():
    with pytest.raises(RlcoreError, match="windows of several sizes"):
        assert_agree(lambda b: F.adaptive_max_pool2d(b.x, 4), x=np.ones((20, 1, 10, 10), "f"))
