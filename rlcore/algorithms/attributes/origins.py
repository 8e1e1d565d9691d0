"""What `start` left in an algorithm's attributes, against which a checkpoint describes them."""

import functools
import operator
import weakref
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlcore.algorithms.attributes import kinds
from rlcore.algorithms.attributes.classes import Classes, class_name, package_of
from rlcore.algorithms.attributes.kinds import Kind
from rlcore.algorithms.attributes.records import Digest
from rlcore.algorithms.holdings import Holdings
from rlcore.interfaces import Setup

ROOT = "self"


@dataclass
class Origin:
    """An object that `start` made, as it was then."""

    path: str
    get: Callable[[], Any]  # None once it has been freed
    kind: Kind | None
    parts: dict[Any, Any] = field(default_factory=dict)  # values, and the origins of objects
    digest: Digest | None = None  # of an array's or a tensor's contents
    hooks: list[tuple[int, int]] = field(default_factory=list)
    design: tuple[Any, ...] | None = None  # of a module


class Origins:
    def __init__(self, algorithm: object, setup: Setup) -> None:
        self.algorithm = algorithm
        self.classes = Classes(algorithm)
        self.device = setup.device
        self.by_path: dict[str, Origin] = {}
        self._by_id: dict[int, Origin] = {}
        self._weights = {key: weakref.ref(x) for key, x in _weights(algorithm).items()}
        self._known_weights = self.weights_saved_elsewhere()

        root = self._add(algorithm, ROOT, kinds.OBJECT)
        for name, value in vars(setup).items():
            if not isinstance(value, kinds.VALUES):
                self._add(value, f"{ROOT}.setup.{name}", None)
        self.model = self._survey(_model(algorithm), f"{ROOT}.agent.model")
        for name, value in kinds.saved_attributes(algorithm).items():
            root.parts[name] = self._survey(value, f"{ROOT}.{name}")

    def of(self, value: Any) -> Origin | None:
        origin = self._by_id.get(id(value))
        return origin if origin and origin.get() is value else None

    def is_as_it_was(self, value: Any, before: Any) -> bool:
        """Whether a part is the one that `start` left. An object's contents may have changed."""
        if isinstance(before, Origin):
            return before.get() is value
        if isinstance(before, list):
            is_alike = isinstance(value, tuple) and len(value) == len(before)
            return is_alike and all(map(self.is_as_it_was, value, before))
        return type(value) is type(before) and bool(value == before)

    def weights_saved_elsewhere(self) -> set[int]:
        """The ids of the tensors that the agent's or the algorithm's `state_dict` restores."""
        first = {key: reference() for key, reference in self._weights.items()}
        return {id(x) for key, x in _weights(self.algorithm).items() if first.get(key) is x}

    def _survey(self, value: Any, path: str) -> Any:
        """A value stands for itself, and a tuple is a list of what stands for its items."""
        if isinstance(value, tuple):
            if hasattr(value, "_fields"):
                self.classes.met[class_name(type(value))] = type(value)
            return [self._survey(item, f"{path}[{index}]") for index, item in enumerate(value)]
        if isinstance(value, kinds.VALUES):
            return value
        if origin := self.of(value):
            return origin
        kind = kinds.kind_of(value, self.classes)
        origin = self._add(value, path, kind)
        if kind is None:
            return origin
        if kind is kinds.OBJECT:
            self.classes.met[class_name(type(value))] = type(value)
        if kind in (kinds.TENSOR, kinds.ARRAY) and id(value) not in self._known_weights:
            origin.digest = digest(value)
        if isinstance(value, nn.Module):
            origin.design = design_of(value)
        origin.hooks = hooks_of(value)
        for index, (key, part) in enumerate(_lasting_parts(value, kind).items()):
            origin.parts[key] = self._survey(part, part_path(path, kind, key, index))
        return origin

    def _add(self, value: Any, path: str, kind: Kind | None) -> Origin:
        try:  # weakly, so that what training drops is freed
            get: Callable[[], Any] = weakref.ref(value)
        except TypeError:
            get = functools.partial(operator.getitem, [value], 0)
        origin = self.by_path[path] = self._by_id[id(value)] = Origin(path, get, kind)
        return origin


def part_path(path: str, kind: Kind, key: Any, index: int) -> str:
    if kind.has_attributes:
        return f"{path}.{key}"
    return f"{path}[{key!r}]" if isinstance(key, kinds.PLAIN) else f"{path}[#{index}]"


def digest(data: Tensor | np.ndarray) -> Digest:
    if isinstance(data, Tensor):
        raw = data.detach().cpu().flatten().contiguous().view(torch.uint8).numpy()
    else:
        raw = np.ascontiguousarray(data).reshape(-1).view(np.uint8)
    return tuple(data.shape), zlib.crc32(raw.data)


def design_of(module: nn.Module) -> tuple[Any, ...]:
    """It is the same for a module and its copies."""
    layers = [(type(part), part.extra_repr()) for part in module.modules()]
    tensors = (*module.named_parameters(), *module.named_buffers())
    return layers, [(name, x.shape) for name, x in tensors if not nn.parameter.is_lazy(x)]


def hook_tables(value: Any) -> list[Any]:
    """PyTorch has no public way to list a module's or a tensor's hooks."""
    if isinstance(value, Tensor):
        return [value._backward_hooks or {}, value._post_accumulate_grad_hooks or {}]
    names = "_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks"
    return [getattr(value, name) for name in names] if isinstance(value, nn.Module) else []


def hooks_of(value: Any) -> list[tuple[int, int]]:
    """Each of the user's hooks, as the number of its table and its key there."""
    return [
        (number, key)
        for number, table in enumerate(hook_tables(value))
        for key, hook in table.items()
        if package_of(hook) != "rlcore"
    ]


def _lasting_parts(value: Any, kind: Kind) -> kinds.Parts:
    """The objects in a `state_dict` are made for the occasion, so only its values count."""
    if kind is kinds.GENERATOR:
        return {}
    if kind is not kinds.STATEFUL:
        return kind.parts(value)
    try:
        parts = kind.parts(value)
    except Exception:  # it may have no state yet
        return {}
    return {key: part for key, part in parts.items() if type(part) in kinds.PLAIN}


def _model(algorithm: object) -> nn.Module | None:
    return getattr(getattr(algorithm, "agent", None), "model", None)


def _weights(algorithm: object) -> dict[str, Tensor]:
    weights = Holdings(algorithm).modules.state_dict(prefix="own.", keep_vars=True)
    if isinstance(model := _model(algorithm), nn.Module):
        weights |= model.state_dict(prefix="model.", keep_vars=True)
    return {key: value for key, value in weights.items() if isinstance(value, Tensor)}
