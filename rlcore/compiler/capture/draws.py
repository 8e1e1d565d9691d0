"""Random numbers. PyTorch draws them before the code runs, as it would have drawn them within."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

# The operations whose numbers depend on no tensor's values.
DRAWS = {
    "normal",
    "uniform",
    "bernoulli",
    "exponential",
    "rand",
    "randn",
    "rand_like",
    "randn_like",
}


def draw(operation: Any, arguments: Any, shape: tuple[int, ...], dtype: str) -> Tensor:
    """Repeat a recorded draw, for a batch of another size."""
    blank = {"self": torch.empty(shape, dtype=getattr(torch, dtype)), "size": shape}
    return operation(**{name: blank.get(name, value) for name, value in arguments})


def _normal(mean: Tensor, std: Tensor, generator: Any = None) -> Tensor | None:
    shape = np.broadcast_shapes(mean.shape, std.shape)
    return None if generator else mean.new_empty(shape).normal_() * std + mean


def _normal_around(mean: Tensor, std: float = 1.0, generator: Any = None) -> Tensor | None:
    return None if generator else mean.new_empty(mean.shape).normal_(0, std) + mean


def _multinomial(
    weights: Tensor, count: int, replacement: bool = False, generator: Any = None
) -> Tensor | None:
    if count != 1 or generator:
        return None
    return (weights / weights.new_empty(weights.shape).exponential_()).argmax(-1, keepdim=True)


# Samplers in terms of those draws. They take the same numbers as PyTorch's own, to the same result.
SAMPLERS: dict[Any, Callable[..., Tensor | None]] = {
    torch.ops.aten.normal.Tensor_Tensor: _normal,
    torch.ops.aten.normal.Tensor_float: _normal_around,
    torch.ops.aten.multinomial.default: _multinomial,
}
