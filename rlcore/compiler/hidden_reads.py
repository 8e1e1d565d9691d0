"""Notices `torch.tensor([x])` and its like, which read x's value without any operation."""

from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_CONSTRUCTORS = (torch.tensor, torch.as_tensor, torch.asarray, Tensor.new_tensor)
_INDEXING = (Tensor.__getitem__, Tensor.__setitem__)
_CONVERSIONS = (Tensor.__float__, Tensor.__index__)  # all that shows of `torch.Tensor([x])`


class HiddenReads(TorchFunctionMode):
    found = False

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function in _CONSTRUCTORS:
            self.found |= any(map(_lists_a_tensor, (*args, *kwargs.values())))
        elif function in _INDEXING:
            self.found |= any(
                map(_lists_a_tensor, args[1] if type(args[1]) is tuple else args[1:2])
            )
        self.found |= function in _CONVERSIONS
        return function(*args, **kwargs)


def _lists_a_tensor(data: Any) -> bool:
    return isinstance(data, list | tuple) and any(
        isinstance(item, Tensor) or _lists_a_tensor(item) for item in data
    )
