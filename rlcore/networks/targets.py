"""Target networks: frozen copies that follow the networks which learn."""

import copy
from typing import TypeVar

import torch
from torch import Tensor, nn

ModuleT = TypeVar("ModuleT", bound=nn.Module)


def frozen_copy(module: ModuleT) -> ModuleT:
    """A copy in evaluation mode, which no learner trains."""
    return copy.deepcopy(module).eval().requires_grad_(False)


def hard_update(target: nn.Module, source: nn.Module) -> None:
    """Give `target` the weights and buffers of `source`, which may have gained more modules."""
    follow(target, source, 1.0)


def follow(target: nn.Module, source: nn.Module, share: float) -> None:
    """As `hard_update`, but real numbers go only that share of the way."""
    weights = source.state_dict(keep_vars=True)
    for key, tensor in target.state_dict().items():
        if share < 1 and tensor.is_floating_point():
            tensor.lerp_(weights[key].detach(), share)
        else:
            tensor.copy_(weights[key].detach())


@torch.no_grad()
def soft_update(target: nn.Module, source: nn.Module, tau: float) -> None:
    """Move the weights of `target` a share `tau` of the way to `source`, and copy its buffers."""
    weights, buffers = _weights_and_buffers(target)
    source_weights, source_buffers = _weights_and_buffers(source)
    for follower, leader in zip(weights, source_weights, strict=True):
        follower.lerp_(leader, tau)
    for follower, leader in zip(buffers, source_buffers, strict=True):
        follower.copy_(leader)


def _weights_and_buffers(module: nn.Module) -> tuple[list[Tensor], list[Tensor]]:
    """As `parameters` and `buffers` give them, which take longer than a small gradient step."""
    weights: dict[int, Tensor] = {}
    buffers: dict[int, Tensor] = {}
    seen: set[int] = set()
    waiting: list[nn.Module | None] = [module]
    while waiting:
        part = waiting.pop()
        if part is None or id(part) in seen:
            continue
        seen.add(id(part))
        for weight in part._parameters.values():
            if weight is not None:
                weights[id(weight)] = weight
        for buffer in part._buffers.values():
            if buffer is not None:
                buffers[id(buffer)] = buffer
        waiting += reversed(part._modules.values())
    return list(weights.values()), list(buffers.values())
