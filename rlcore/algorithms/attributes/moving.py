"""Moves the tensors among an algorithm's attributes to its device."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from rlcore.algorithms.attributes import kinds
from rlcore.algorithms.attributes.classes import Classes


def move_tensors(algorithm: object, device: str) -> None:
    """At any depth. Each stays the object that it was, so whatever refers to it stays right."""
    attributes = tuple(kinds.saved_attributes(algorithm).values())
    for tensor in list(_tensors_in(attributes, Classes(algorithm), seen={id(algorithm)})):
        if tensor.device.type != torch.device(device).type:
            _move(tensor, device)


def _tensors_in(value: Any, classes: Classes, seen: set[int]) -> Iterator[Tensor]:
    if type(value) in kinds.PLAIN or id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, tuple):
        for item in value:
            yield from _tensors_in(item, classes, seen)
        return

    kind = kinds.kind_of(value, classes)
    if kind is kinds.STATEFUL and classes.is_users(type(value)):
        kind = kinds.OBJECT  # whereas a library's, such as an optimiser, places its own
    if kind is kinds.TENSOR:
        yield value
    elif kind and (kind.has_attributes or kind in (kinds.MAPPING, kinds.SEQUENCE)):
        for part in kind.parts(value).values():
            yield from _tensors_in(part, classes, seen)


def _move(tensor: Tensor, device: str) -> None:
    moved = tensor.detach().to(device).requires_grad_(tensor.requires_grad)
    if isinstance(tensor, nn.Parameter):
        moved = nn.Parameter(moved, tensor.requires_grad)
    try:
        tensor.data = moved
    except RuntimeError:  # only some pairs of devices allow that
        torch.utils.swap_tensors(tensor, moved)
