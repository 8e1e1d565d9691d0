"""The kinds of object that can be taken apart into named parts, and be given them back."""

import collections
import enum
import logging
import random
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import PurePath
from types import MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from rlcore.agents.base import Agent
from rlcore.algorithms.attributes.classes import Classes, is_record, package_of
from rlcore.collect.collector import Collector
from rlcore.interfaces import BatchEnv, Setup
from rlcore.learners.learner import Learner

Parts = dict[Any, Any]

# Those that are stored by value. The first need no tag.
PLAIN = (type(None), bool, int, float, str)
VALUES = (*PLAIN, complex, bytes, tuple, frozenset, np.generic, enum.Enum, PurePath)
# The run saves these itself.
PARTS_OF_THE_RUN = (Agent, BatchEnv, Collector, Learner, Setup)
_CONSTANTS = (
    ModuleType,
    range,
    slice,
    re.Pattern,
    logging.Logger,
    np.dtype,
    torch.dtype,
    torch.device,
    RemovableHandle,
    Space,
)
_MODULE_INTERNALS = vars(nn.Module()).keys() - {"training"}


class Kind(NamedTuple):
    name: str
    parts: Callable[[Any], Parts]
    put: Callable[[Any, Parts], None]
    has_attributes: bool = False  # whether its parts are attributes, or else items


def kind_of(value: Any, classes: Classes) -> Kind | None:
    """None for what cannot be taken apart."""
    cls = type(value)
    if isinstance(value, (*PARTS_OF_THE_RUN, type, ModuleType)):
        return None
    if isinstance(value, Tensor):
        is_odd = value.is_quantized or value.is_nested or value.is_meta
        return TENSOR if value.layout == torch.strided and not is_odd else None
    if isinstance(value, np.ndarray):
        return None if value.dtype.hasobject else ARRAY
    if isinstance(value, nn.Module):
        return USERS_MODULE if classes.is_users(cls) else MODULE
    if hasattr(cls, "state_dict") and hasattr(cls, "load_state_dict"):
        return STATEFUL
    for base, kind in _BY_BASE.items():
        if isinstance(value, base):
            return kind
    if is_record(cls) or classes.is_users(cls) or _holds_only_numbers(value):
        return OBJECT
    return None


def is_constant(value: Any) -> bool:
    """For an object of no kind: whether nothing is lost if it stays as `start` makes it."""
    if callable(value) or package_of(type(value)) == "rlcore":
        return True
    return isinstance(value, _CONSTANTS + PARTS_OF_THE_RUN)


def saved_attributes(algorithm: object) -> dict[str, Any]:
    """All but those that its classes list as `unsaved`."""
    unsaved = {name for cls in type(algorithm).__mro__ for name in vars(cls).get("unsaved", ())}
    return {name: value for name, value in vars(algorithm).items() if name not in unsaved}


def _holds_only_numbers(value: Any) -> bool:
    """As a library's running mean does. Its writers and connections are not to be touched."""
    if package_of(type(value)) in (*sys.stdlib_module_names, "rlcore") or callable(value):
        return False
    numbers = type(None), int, float, np.generic, np.ndarray, Tensor
    parts = _attributes(value).values()
    return bool(parts) and all(isinstance(part, numbers) for part in parts)


def _attributes(value: Any) -> Parts:
    """Those in its `__dict__`, and those in its slots."""
    parts = dict(getattr(value, "__dict__", {}))
    for cls in type(value).__mro__:
        for name, member in vars(cls).items():
            is_slot = isinstance(member, MemberDescriptorType) and not name.startswith("__")
            if is_slot and hasattr(value, name):
                parts[name] = getattr(value, name)
    return parts


def _put_attributes(value: Any, parts: Parts) -> None:
    """Past any `__setattr__`, which a frozen dataclass has."""
    before = _attributes(value)
    for name in before.keys() - parts.keys():
        object.__delattr__(value, name)
    for name in _differing(before, parts):
        object.__setattr__(value, name, parts[name])


def _module_parts(module: nn.Module) -> Parts:
    own = {name: part for name, part in vars(module).items() if name not in _MODULE_INTERNALS}
    return own | module._modules | module._parameters | module._buffers


def _public_module_parts(module: nn.Module) -> Parts:
    private = {name for name in vars(module) if name.startswith("_")}
    return {name: part for name, part in _module_parts(module).items() if name not in private}


def _put_in_module(module: nn.Module, parts: Parts) -> None:
    for name in _public_module_parts(module).keys() - parts.keys():
        delattr(module, name)
    for name in _differing(_module_parts(module), parts):
        setattr(module, name, parts[name])


def _differing(before: Parts, after: Parts) -> list[str]:
    changed = (name for name in after if name not in before or before[name] is not after[name])
    return [name for name in changed if not name.startswith("__")]


def _state_parts(value: Any) -> Parts:
    state = value.state_dict()
    return dict(state) if isinstance(state, Mapping) else {None: state}


def _put_state(value: Any, parts: Parts) -> None:
    value.load_state_dict(parts[None] if parts.keys() == {None} else parts)


def _put_items(mapping: Any, parts: Parts) -> None:
    mapping.clear()
    for key, part in parts.items():
        mapping[key] = part


def _put_sequence(sequence: Any, parts: Parts) -> None:
    sequence.clear()
    sequence.extend(parts.values())


def _put_members(members: set[Any], parts: Parts) -> None:
    members.clear()
    members.update(parts)


def _generator_parts(generator: Any) -> Parts:
    if isinstance(generator, np.random.Generator):
        return {"state": generator.bit_generator.state}
    if isinstance(generator, random.Random):
        return {"state": generator.getstate()}
    return {"state": generator.get_state()}


def _put_generator(generator: Any, parts: Parts) -> None:
    state = parts["state"]
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, random.Random):
        generator.setstate(state)
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    elif len(state) == len(generator.get_state()):  # which another device's is not
        generator.set_state(state.cpu())


def _tensor_flags(tensor: Tensor) -> Parts:
    return {"requires_grad": tensor.requires_grad and tensor.is_leaf}


def _put_flags(tensor: Tensor, parts: Parts) -> None:
    if tensor.requires_grad != parts["requires_grad"]:
        tensor.requires_grad_(parts["requires_grad"])


# The contents of these two are no parts: a record holds them as its `data`.
TENSOR = Kind("tensor", _tensor_flags, _put_flags)
ARRAY = Kind("array", lambda _: {}, lambda *_: None)
MODULE = Kind("module", _public_module_parts, _put_in_module, has_attributes=True)
USERS_MODULE = Kind("user's module", _module_parts, _put_in_module, has_attributes=True)
STATEFUL = Kind("state_dict", _state_parts, _put_state)
GENERATOR = Kind("generator", _generator_parts, _put_generator)
MAPPING = Kind("mapping", dict, _put_items)
SEQUENCE = Kind("sequence", lambda items: dict(enumerate(items)), _put_sequence)
SET = Kind("set", dict.fromkeys, _put_members)
OBJECT = Kind("object", _attributes, _put_attributes, has_attributes=True)

_BY_BASE: dict[Any, Kind] = {
    dict: MAPPING,
    list | collections.deque: SEQUENCE,
    set: SET,
    np.random.Generator | np.random.RandomState | random.Random | torch.Generator: GENERATOR,
}
