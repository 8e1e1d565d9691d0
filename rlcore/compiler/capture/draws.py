"""Random numbers. PyTorch draws them before the code runs, as it would have drawn them within."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Generator, Tensor

from rlcore.compiler.capture.aten import Operation
from rlcore.compiler.capture.trace import Call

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
# These draw by rejection, so how many numbers they take depends on the values of their argument.
SAMPLES = {"_sample_dirichlet", "_standard_gamma"}


def draw(call: Call, shape: tuple[int, ...], dtype: str) -> Tensor:
    """Repeat a recorded draw, for a batch of another size. The result has the batch in front.

    In place of the tensor that it fills, the call has the order of that tensor's axes in memory.
    """
    arguments = dict(call.arguments)
    if "self" in arguments:
        layout = arguments["self"]
        arguments["self"] = torch.empty_permuted(shape, layout, dtype=getattr(torch, dtype))
    if "size" in arguments:
        arguments["size"] = shape
    numbers = call.operation(**arguments)
    if batch_axis := call.outputs[0].axis:
        numbers = numbers.movedim(batch_axis, 0)
    return numbers.contiguous()


def _normal(mean: Tensor, std: Tensor, generator: Generator | None = None) -> Tensor | None:
    shape = np.broadcast_shapes(mean.shape, std.shape)
    return None if generator else mean.new_empty(shape).normal_() * std + mean


def _normal_around(
    mean: Tensor, std: float = 1.0, generator: Generator | None = None
) -> Tensor | None:
    return None if generator else mean.new_empty(mean.shape).normal_(0, std) + mean


def _multinomial(
    weights: Tensor, count: int, replacement: bool = False, generator: Generator | None = None
) -> Tensor | None:
    if count != 1 or generator:
        return None
    return (weights / weights.new_empty(weights.shape).exponential_()).argmax(-1, keepdim=True)


# Samplers in terms of those draws. They take the same numbers as PyTorch's own, to the same result.
# Each returns None for a form that it does not cover.
SAMPLERS: dict[Operation, Callable[..., Tensor | None]] = {
    torch.ops.aten.normal.Tensor_Tensor: _normal,
    torch.ops.aten.normal.Tensor_float: _normal_around,
    torch.ops.aten.multinomial.default: _multinomial,
}
