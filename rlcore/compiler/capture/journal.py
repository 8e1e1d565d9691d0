"""Notes which lasting tensors a call reads and changes, so that it can be undone and repeated."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from rlcore.compiler.capture.aten import Args, Kwargs, Operation, schema_of
from rlcore.compiler.guards.refusal import refuse

_CHANGED_QUIETLY = ("running_mean", "running_var")  # a batch norm's schema does not own up to these
_FROM_NUMBERS = torch.ops.aten.lift_fresh.default


class Journal(TorchDispatchMode):
    """The memory of `inputs`, and any that an operation fills, is the call's own."""

    def __init__(self, inputs: Iterable[Tensor]) -> None:
        super().__init__()
        self.results: tuple[Any, ...] = ()
        self.place: Callable[[], str] = str  # says which line is running
        self._own = {address_of(tensor) for tensor in inputs}
        self._borrowed: dict[int, tuple[Tensor, Tensor]] = {}  # NumPy's memory, and a copy of it
        self._held: dict[Hashable, Tensor] = {}
        self._before: dict[Hashable, tuple[Tensor, Tensor]] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or else PyTorch imports its own compiler, which takes a second

    def __torch_dispatch__(
        self, operation: Operation, types: object, args: Args = (), kwargs: Kwargs | None = None
    ) -> Any:
        with torch._C.DisableTorchFunction():  # our own calls are no part of the function
            return self.dispatch(operation, args, kwargs or {})

    def dispatch(self, operation: Operation, args: Args, kwargs: Kwargs) -> Any:
        """A subclass does its own work around `perform`."""
        return self.perform(operation, args, kwargs)

    def perform(self, operation: Operation, args: Args, kwargs: Kwargs) -> Any:
        if operation is _FROM_NUMBERS:
            self._take_in(args[0])
        schema = schema_of(operation)
        for name, value in schema.named(args, kwargs).items():
            for tensor in _tensors(value):
                changes = name in schema.written or name in _CHANGED_QUIETLY
                self._note(tensor, changes, operation)
        result = operation(*args, **kwargs)
        if schema.makes_tensors:
            self._own.update(map(address_of, _tensors(result)))
        return result

    def is_own(self, tensor: Tensor) -> bool:
        return address_of(tensor) in self._own

    def held(self) -> list[Tensor]:
        """The tensors that it used and that outlast the call, such as weights."""
        return list(self._held.values())

    def written(self) -> list[Tensor]:
        return [tensor for tensor, _ in self._before.values()]

    def undo(self) -> None:
        for tensor, before in reversed(self._before.values()):
            tensor.copy_(before)

    def _take_in(self, tensor: Tensor) -> None:
        """A tensor that was made of Python's numbers or NumPy's."""
        self._own.add(address_of(tensor))
        if not tensor.untyped_storage().resizable():
            self._borrowed[address_of(tensor)] = tensor.detach(), tensor.detach().clone()

    def _note(self, tensor: Tensor, changes: bool, operation: Operation) -> None:
        address = address_of(tensor)
        if address in self._borrowed and (changes or not torch.equal(*self._borrowed[address])):
            refuse("a change to memory that a tensor shares with NumPy", "clone the tensor")
        if address in self._own or not tensor.numel():
            return
        if changes and (torch.Tag.inplace_view in operation.tags or "set_" in str(operation)):
            refuse(f"the operation {operation} on a lasting tensor", "make a new tensor")
        key = view_key(tensor)
        if key not in self._held:
            self._held[key] = tensor.data
        if changes and key not in self._before:
            self._before[key] = tensor.data, tensor.data.clone()


def address_of(tensor: Tensor) -> int:
    if tensor.layout != torch.strided:
        refuse("a sparse tensor", "make it dense")
    return tensor.untyped_storage().data_ptr()


def view_key(tensor: Tensor) -> Hashable:
    """Alike for all tensors that show the same memory in the same way."""
    return tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype


def _tensors(value: object) -> list[Tensor]:
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, list | tuple):
        return [item for item in value if isinstance(item, Tensor)]
    return []
