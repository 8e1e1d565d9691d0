"""Recipes for the objects that training made, and that `start` therefore will not make again.

A recipe is plain data. Following one imports nothing, and makes only what `Classes` allows.
"""

import collections
import copy
import random
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from rlcore.algorithms.attributes import kinds
from rlcore.algorithms.attributes.classes import class_name
from rlcore.algorithms.attributes.kinds import Kind
from rlcore.algorithms.attributes.origins import Origins, design_of
from rlcore.interfaces import Extras

Recipe = tuple[Any, ...]

_CONTAINERS = (
    dict,
    list,
    set,
    collections.OrderedDict,
    collections.Counter,
    collections.deque,
    Extras,
)
_GENERATORS = random.Random, np.random.RandomState
# Those that may be called with no argument, as the factory of a `defaultdict` is.
_BLANKS = {class_name(cls): cls for cls in (*_CONTAINERS, *_GENERATORS, int, float)}
_BIT_GENERATORS = "PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64"


class UnsavableError(Exception):
    """Says what the thing is."""


def recipe_for(value: Any, origins: Origins) -> tuple[Recipe, Kind | None]:
    """How to make a blank one, and the kind whose parts it then needs."""
    cls, kind = type(value), kinds.kind_of(value, origins.classes)
    if kind is kinds.ARRAY and cls is np.ndarray:
        fields = np.lib.format.dtype_to_descr(value.dtype) if value.dtype.names else None
        return ("array", value, fields), None
    if kind is kinds.TENSOR and cls in (Tensor, nn.Parameter):
        on_device = value.device.type == torch.device(origins.device).type
        return ("tensor", on_cpu(value), on_device, cls is nn.Parameter), kind
    if isinstance(value, nn.Module):
        return _module_recipe(value, origins), kind
    if isinstance(value, Optimizer):
        groups = [[_path(x, origins) for x in group["params"]] for group in value.param_groups]
        return ("optimizer", nameable(cls, origins), groups), kind
    if cls is collections.deque:
        return ("deque", value.maxlen), kind
    if cls is collections.defaultdict and value.default_factory in _BLANKS.values():
        return ("defaultdict", class_name(value.default_factory)), kind
    if cls in _BLANKS.values():
        return ("blank", class_name(cls)), kind
    if cls is np.random.Generator and type(value.bit_generator).__name__ in _BIT_GENERATORS:
        return ("numpy generator", type(value.bit_generator).__name__), kind
    if cls is torch.Generator:
        return ("torch generator", value.device.type != "cpu"), kind
    # These have a `state_dict`, but are also whole once they have their attributes.
    is_plain = origins.classes.is_users(cls) or issubclass(cls, LRScheduler)
    if kind is kinds.OBJECT or (kind is kinds.STATEFUL and is_plain):
        return ("object", nameable(cls, origins)), kinds.OBJECT
    raise UnsavableError(cls.__name__)


def make(recipe: Recipe, origins: Origins) -> Any:
    device = origins.device
    match recipe:
        case "array", data, fields:
            return data.view(np.lib.format.descr_to_dtype(fields)) if fields else data
        case "tensor", data, on_device, is_parameter:
            data = data.to(device) if on_device else data
            return nn.Parameter(data, requires_grad=False) if is_parameter else data
        case "module", template, weights, trainable, training:
            module = copy.deepcopy(origins.by_path[template].get())
            module.load_state_dict(weights)
            for parameter, flag in zip(module.parameters(), trainable, strict=True):
                parameter.requires_grad_(flag)
            for part, flag in zip(module.modules(), training, strict=True):
                part.training = flag
            return module
        case "optimizer", name, groups:
            given = [{"params": [origins.by_path[x].get() for x in group]} for group in groups]
            return origins.classes.require(name)(given)
        case "deque", length:
            return collections.deque(maxlen=length)
        case "defaultdict", name:
            return collections.defaultdict(_BLANKS[name])
        case "blank", name:
            return _BLANKS[name]()
        case "numpy generator", name if name in _BIT_GENERATORS:
            return np.random.Generator(getattr(np.random, name)())
        case "torch generator", on_device:
            return torch.Generator(device if on_device else "cpu")
    cls = origins.classes.require(recipe[1])
    return cls.__new__(cls)


def nameable(cls: type, origins: Origins) -> str:
    if origins.classes.find(class_name(cls)) is not cls:
        raise UnsavableError(cls.__name__)
    return class_name(cls)


def on_cpu(tensor: Tensor) -> Tensor:
    """A copy only where needed: PyTorch would store all that a view is cut from."""
    tensor = tensor.detach().cpu()
    return tensor if tensor.nbytes == tensor.untyped_storage().nbytes() else tensor.clone()


def _module_recipe(module: nn.Module, origins: Origins) -> Recipe:
    weights = {key: on_cpu(tensor) for key, tensor in module.state_dict().items()}
    trainable = [parameter.requires_grad for parameter in module.parameters()]
    training = [part.training for part in module.modules()]
    return "module", _template_for(module, origins), weights, trainable, training


def _template_for(module: nn.Module, origins: Origins) -> str:
    """The path of a module from `start` that this one could be a copy of."""
    design = design_of(module)
    for origin in origins.by_path.values():
        if origin.design == design:
            return origin.path
    raise UnsavableError(f"{type(module).__name__}, which start did not make")


def _path(parameter: Tensor, origins: Origins) -> str:
    origin = origins.of(parameter)
    if origin is None:
        raise UnsavableError("an optimiser of parameters that start did not make")
    return origin.path
