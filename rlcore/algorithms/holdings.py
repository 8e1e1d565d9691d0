"""Finds the modules, parameters and learners among an algorithm's attributes."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn


def held(algorithm: Any, kind: Any) -> dict[str, Any]:
    """The attributes of that kind by name, and such items of attributes that are containers."""
    found: dict[str, Any] = {}
    for name, value in vars(algorithm).items():
        found[name] = value
        if isinstance(value, dict | list | tuple):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            found |= {f"{name}/{key}": item for key, item in items if isinstance(item, kind)}
    return {name: value for name, value in found.items() if isinstance(value, kind)}


def own_modules(algorithm: Any) -> nn.Module:
    """One module around all that it holds."""
    holder = nn.Module()
    for name, value in held(algorithm, nn.Module | nn.Parameter).items():
        setattr(holder, name.replace(".", "/"), value)
    return holder


def move_to(algorithm: Any, device: str) -> None:
    for module in held(algorithm, nn.Module).values():
        module.to(device)
    for parameter in held(algorithm, nn.Parameter).values():
        if parameter.device.type != torch.device(device).type:
            moved = nn.Parameter(parameter.detach().to(device), parameter.requires_grad)
            torch.utils.swap_tensors(parameter, moved)


def trainable(holders: Iterable[nn.Module | nn.Parameter]) -> list[nn.Parameter]:
    found = (p for x in holders for p in (x.parameters() if isinstance(x, nn.Module) else [x]))
    return [parameter for parameter in dict.fromkeys(found) if parameter.requires_grad]


def optimised_by_hand(algorithm: Any) -> set[nn.Parameter]:
    """The parameters of the `torch.optim` optimisers that it holds, and so steps itself."""
    optimizers = held(algorithm, torch.optim.Optimizer).values()
    return {p for one in optimizers for group in one.param_groups for p in group["params"]}
