"""Target networks: frozen copies that follow the networks which learn."""

import copy
from typing import TypeVar

import torch
from torch import nn

ModuleT = TypeVar("ModuleT", bound=nn.Module)


def frozen_copy(module: ModuleT) -> ModuleT:
    """A copy in evaluation mode, which no learner trains."""
    return copy.deepcopy(module).eval().requires_grad_(False)


def hard_update(target: nn.Module, source: nn.Module) -> None:
    """Give `target` the weights and buffers of `source`, which may have gained more modules."""
    weights = source.state_dict(keep_vars=True)
    for key, tensor in target.state_dict().items():
        tensor.copy_(weights[key].detach())


@torch.no_grad()
def soft_update(target: nn.Module, source: nn.Module, tau: float) -> None:
    """Move the weights of `target` a share `tau` of the way to `source`, and copy its buffers."""
    for follower, leader in zip(target.parameters(), source.parameters(), strict=True):
        follower.lerp_(leader, tau)
    for follower_buffer, leader_buffer in zip(target.buffers(), source.buffers(), strict=True):
        follower_buffer.copy_(leader_buffer)
