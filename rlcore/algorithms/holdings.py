"""Finds the modules, parameters and learners among an algorithm's attributes."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

from rlcore.algorithms.attributes import kinds
from rlcore.algorithms.attributes.classes import Classes
from rlcore.errors import RlcoreError

ANEW = "If its class has changed, start a new run from the agent, with init."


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


def module_names(algorithm: Any) -> set[str]:
    return {key.partition(".")[0] for key in own_modules(algorithm).state_dict(keep_vars=True)}


def load_modules(algorithm: Any, weights: dict[str, Any], dropped: list[str]) -> None:
    """`weights` must cover all that it holds, except the modules that training had `dropped`.

    They may hold more, of modules that came after `start`, which are restored as attributes.
    """
    modules = own_modules(algorithm)
    wanted = modules.state_dict()
    for key in wanted:
        if key in weights:
            wanted[key] = weights[key]
        elif key.partition(".")[0] not in dropped:
            raise RlcoreError(f"The checkpoint lacks the algorithm's {key}. {ANEW}")
    try:
        modules.load_state_dict(wanted)
    except RuntimeError as error:
        reason = " ".join(str(error).split())
        raise RlcoreError(f"The saved weights do not fit the algorithm. {reason} {ANEW}") from error


def move_to(algorithm: Any, device: str) -> None:
    """Move all its modules and tensors. Each stays the object that it was."""
    for module in held(algorithm, nn.Module).values():
        module.to(device)
    left = kinds.unsaved_names(algorithm) - held(algorithm, nn.Parameter).keys()
    values = tuple(value for name, value in vars(algorithm).items() if name not in left)
    for tensor in list(kinds.tensors_in(values, Classes(algorithm), {id(algorithm)})):
        if tensor.device.type != torch.device(device).type:
            _move(tensor, device)


def _move(tensor: torch.Tensor, device: str) -> None:
    moved = tensor.detach().to(device).requires_grad_(tensor.requires_grad)
    if isinstance(tensor, nn.Parameter):
        moved = nn.Parameter(moved, tensor.requires_grad)
    try:
        tensor.data = moved
    except RuntimeError:  # only some pairs of devices allow that
        torch.utils.swap_tensors(tensor, moved)


def trainable(holders: Iterable[nn.Module | nn.Parameter]) -> list[nn.Parameter]:
    found = (p for x in holders for p in (x.parameters() if isinstance(x, nn.Module) else [x]))
    return [parameter for parameter in dict.fromkeys(found) if parameter.requires_grad]


def optimised_by_hand(algorithm: Any) -> set[nn.Parameter]:
    """The parameters of the `torch.optim` optimisers that it holds, and so steps itself."""
    optimizers = held(algorithm, torch.optim.Optimizer).values()
    return {p for one in optimizers for group in one.param_groups for p in group["params"]}
