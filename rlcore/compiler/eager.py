"""Runs a gradient step in PyTorch, with each large layer in the form that PyTorch is fastest at.

That is bfloat16 where it was asked for, or else channels last for some convolutions. Each result
is float32 again at once, in its usual layout. So the code around a layer meets neither, and
activations, log-probabilities, losses and the optimiser stay as they were.

The rules look only at shapes, so that a run repeats. docs/precision.md has their measurements.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import llvmlite.binding as llvm
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from rlcore.compiler import notices
from rlcore.compiler.invocation import Invocation, Results

# Autocast rounds a layer's outputs too, so narrower layers are spared: values and logits are few.
LEAST_OUTPUTS = 128
LEAST_CHANNELS = 16
LEAST_INPUTS = 32  # that each output sums over
# Multiply-adds, below which converting the operands takes longer than it saves.
LARGE_LINEAR = 4_000_000
LARGE_CONVOLUTION = 40_000_000
# In its plain layout, PyTorch is slow at the weights' gradient for wide kernels on a few channels.
FEW_CHANNELS = range(4, 16)
WIDE_KERNEL = 5

_LAYERS = (nn.functional.linear, torch.conv1d, torch.conv2d)


def run(call: Invocation) -> Results:
    if not call.weights:
        return call.in_pytorch()
    with fastest_forms(call):
        return call.in_pytorch()


@contextlib.contextmanager
def fastest_forms(call: Invocation) -> Iterator[None]:
    """Watching costs time at every operation, so it is done only if some weight could gain."""
    is_asked = call.precision == "bfloat16"
    may_round = is_asked and has_bfloat16(call.device)
    forms = _Forms(may_round)
    could_gain = any(
        (may_round and _suits_bfloat16(weight)) or _suits_channels_last(weight)
        for weight in call.weights
    )
    with forms if could_gain else contextlib.nullcontext():
        yield
    if forms.has_rounded:
        notices.chose("bfloat16", f"autocast, for the large layers of {call.name}")
    elif may_round:
        notices.chose("float32", f"{call.name} has no layer large enough to gain from autocast")
    elif is_asked:
        notices.chose("float32", notices.NO_INSTRUCTIONS)


@functools.cache
def has_bfloat16(device: str) -> bool:
    if device.startswith("cuda"):
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.backends.mkldnn.is_available() and "+avx512bf16" in _processor_features()


def _processor_features() -> list[str]:
    return llvm.get_host_cpu_features().flatten().split(",")


class _Forms(TorchFunctionMode):
    """Autograd gives the backward pass of each layer the form of its forward pass."""

    def __init__(self, may_round: bool) -> None:
        super().__init__()
        self._may_round = may_round
        self.has_rounded = False

    def __torch_function__(
        self, function: Callable[..., Any], types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function not in _LAYERS or not _are_plain_float32(args[:2]):
            return function(*args, **kwargs)
        x, weight, *others = args
        stride = kwargs.get("stride", others[1] if len(others) > 1 else 1)
        if self._may_round and _suits_bfloat16(weight) and _is_large(x, weight, stride):
            self.has_rounded = True
            with torch.autocast(x.device.type, torch.bfloat16, cache_enabled=False):
                return function(*args, **kwargs).float()
        learns = weight.requires_grad and torch.is_grad_enabled()
        if learns and _suits_channels_last(weight) and _is_large(x, weight, stride) and x.ndim == 4:
            x = x.contiguous(memory_format=torch.channels_last)
            return function(x, weight, *others, **kwargs).contiguous()
        return function(*args, **kwargs)


def _are_plain_float32(operands: Sequence[Tensor]) -> bool:
    """Code that has chosen a precision or a layout of its own keeps it."""
    if len(operands) < 2 or torch.is_autocast_enabled(operands[0].device.type):
        return False
    return all(
        x.dtype is torch.float32
        and x.layout is torch.strided
        and not x.is_nested
        and (x.is_contiguous() or not x.is_contiguous(memory_format=torch.channels_last))
        for x in operands
    )


def _suits_bfloat16(weight: Tensor) -> bool:
    if weight.ndim < 2:
        return False
    outputs, *inputs = weight.shape
    least = LEAST_OUTPUTS if weight.ndim == 2 else LEAST_CHANNELS
    return outputs >= least and math.prod(inputs) >= LEAST_INPUTS


def _suits_channels_last(weight: Tensor) -> bool:
    if weight.ndim != 4 or not weight.is_cpu:
        return False
    _, channels, *kernel = weight.shape
    return channels in FEW_CHANNELS and min(kernel) >= WIDE_KERNEL


def _is_large(x: Tensor, weight: Tensor, stride: int | Sequence[int]) -> bool:
    """A convolution is counted as if it were padded."""
    places = x.numel() // weight.shape[1]
    if weight.ndim == 2:
        return places * weight.numel() >= LARGE_LINEAR
    strides = [stride] * (weight.ndim - 2) if isinstance(stride, int) else stride
    return places // math.prod(strides) * weight.numel() >= LARGE_CONVOLUTION
