"""Sees each call into PyTorch, and refuses those by which a tensor's values could reach Python."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from rlcore.compiler.fallback import KEEP_TENSORS
from rlcore.compiler.guards.guards import Guards
from rlcore.compiler.guards.refusal import refuse
from rlcore.compiler.guards.sources import Author, author_of

_SIZES = {"shape", "size", "__len__", "numel", "nelement", "nbytes", "stride"}
# What may return something else than tensors. A recording notes `__bool__` as a branch.
_DESCRIPTIONS = _SIZES | {
    *("dim", "ndim", "ndimension", "dtype", "device", "layout", "element_size", "itemsize"),
    *("requires_grad", "grad_fn", "type", "result_type", "promote_types", "broadcast_shapes"),
    *("is_floating_point", "is_complex", "is_contiguous", "is_leaf", "is_nested", "is_sparse"),
    *("is_cpu", "is_cuda", "is_meta", "is_mps", "is_quantized", "is_same_size", "output_nr"),
    *("__bool__", "__hash__", "register_hook", "_is_view"),
}
# These change a tensor in ways that a recording does not see.
_ALTERING = {
    *("register_hook", "register_post_accumulate_grad_hook", "retain_grad"),
    *("share_memory_", "detach_", "apply_", "map_", "map2_"),
}
_CONSTRUCTORS = {"tensor", "as_tensor", "asarray", "new_tensor", "new"}


class TensorUses(TorchFunctionMode):
    """`stand_ins` take the place of the functions of those names, or return `NotImplemented`."""

    def __init__(self, guards: Guards, stand_ins: Mapping[str, Callable[..., Any]]) -> None:
        super().__init__()
        self.guards = guards
        self._stand_ins = stand_ins
        self.sizes: list[tuple[str, object]] = []  # that the user's code read, with the places
        self._active = True  # PyTorch leaves the mode while it makes a call

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        self._active = False
        try:
            name = self._before(function, args, kwargs or {})
            if name in self._stand_ins:
                result = self._stand_ins[name](*args, **(kwargs or {}))
                if result is not NotImplemented:
                    return result
            result = function(*args, **(kwargs or {}))
            self._after(name, args, result)
            return result
        finally:
            self._active = True

    def resumed(self) -> Callable[[], None] | None:
        """For a hook, which PyTorch calls from within a call. Returns how to leave it again."""
        if self._active:
            return None
        self._active = True
        self.__enter__()

        def leave() -> None:
            self._active = False
            self.__exit__(None, None, None)

        return leave

    def _before(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> str:
        """Returns the name of the function, or of the attribute that it gets or sets."""
        name = function.__name__
        sets = name in ("__set__", "__delete__")
        if sets or name == "__get__":
            name = getattr(function.__self__, "__name__", name)
        arguments = [*args, *kwargs.values()]
        gradients = torch.is_grad_enabled() or name.startswith("requires_grad")
        for tensor in _tensors_in(arguments):
            self.guards.use(tensor, gradients)
        alters = name in _ALTERING or (sets and name != "requires_grad")
        if alters and args and self.guards.has_reached(args[0]):
            what = f"an assignment to .{name}" if sets else f"a call of .{name}()"
            refuse(what, "change the tensor with copy_, or do it in `update`")
        if name == "backward":
            refuse("a call of backward()", "return the loss, or use torch.autograd.grad")
        if name == "grad" and function.__name__ == "__get__":
            self.guards.read_gradient(args[0])
        if _hides_a_read(name, arguments):
            refuse(f"tensors taken as numbers by {name}", "use torch.stack, or plain numbers")
        return name

    def _after(self, name: str, args: Sequence[Any], result: object) -> None:
        if name in _SIZES and _caller() not in (Author.LIBRARY, Author.RLCORE):
            self.sizes.append((self.guards.place, result))
        watched = name == "data_ptr" and self.guards.has_reached(args[0])
        if not (name in _DESCRIPTIONS or watched or _holds_only_tensors(result)):
            refuse(f"a tensor's value read into Python by {name}", KEEP_TENSORS)


def _hides_a_read(name: str, arguments: list[Any]) -> bool:
    """These take the values of tensors without any operation."""
    if name in _CONSTRUCTORS:
        return any(map(_lists_a_tensor, arguments))
    if name in ("__getitem__", "__setitem__"):
        index = arguments[1]
        along_each_axis = index if type(index) is tuple else [index]
        return any(map(_lists_a_tensor, along_each_axis))
    return name == "tensor_split" and bool(_tensors_in(arguments[1:]))


def _lists_a_tensor(data: object) -> bool:
    return isinstance(data, list | tuple) and bool(_tensors_in(data))


def _tensors_in(items: Iterable[object]) -> list[Tensor]:
    found = []
    for item in items:
        if isinstance(item, Tensor):
            found.append(item)
        elif isinstance(item, list | tuple):
            found += _tensors_in(item)
    return found


def _holds_only_tensors(result: object) -> bool:
    if isinstance(result, list | tuple):
        return all(map(_holds_only_tensors, result))
    return result is None or result is NotImplemented or isinstance(result, Tensor)


def _caller() -> Author:
    """Who asked. `len(x)` passes through Python code of PyTorch's on its way here."""
    frame = sys._getframe(3)  # past `_after` and `__torch_function__`
    while frame.f_back and frame.f_code.co_name in ("handle_torch_function", "__len__"):
        if author_of(frame) is not Author.LIBRARY:
            break
        frame = frame.f_back
    return author_of(frame)
