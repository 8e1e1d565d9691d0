"""Runs a function in PyTorch and writes down every operation, the backward pass included."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor
from torch._decomp import decomposition_table

from rlcore.compiler.capture.draws import DRAWS, SAMPLERS
from rlcore.compiler.capture.journal import Journal, schema_of
from rlcore.compiler.cpu.assembly import ELEMENTS
from rlcore.compiler.graph.operations import OPERATIONS
from rlcore.compiler.guards.obstacles import (
    DRAW_IN_PYTORCH,
    KEEP_TENSORS,
    USE_OTHER_OPERATIONS,
    refuse,
)

FRESH = ("lift_fresh", "linspace", "eye")  # these make a tensor of Python's numbers or NumPy's
ASSUME = "_local_scalar_dense"  # how Python reads a tensor's value, as in `if loss > 1:`

EXACT_INTEGERS = 2**24  # below this, float32 holds every one


class Value(NamedTuple):
    """A tensor in a recording."""

    number: int
    shape: tuple[int, ...]
    dtype: str
    axis: int | None = None  # the batch's, once it is known


class Call(NamedTuple):
    operation: Any
    arguments: tuple[tuple[str, Any], ...]  # all of them, by name
    outputs: tuple[Any, ...]


class Source(NamedTuple):
    """A tensor that no recorded operation made."""

    value: Value
    kind: str  # "column" or "scalar" for inputs, "draw", or else "tensor"
    strides: tuple[int, ...]
    name: Any = None  # an input's name, or a draw's `Call`


@functools.cache
def name_of(operation: Any) -> str:
    """Alike for an operation and its in-place form."""
    return operation.overloadpacket.__name__.removesuffix("_")


@functools.cache
def is_view(operation: Any) -> bool:
    return operation.is_view or torch.Tag.inplace_view in operation.tags


class Recorder(Journal):
    """`branches` are the answers that the function gets, in turn, when it tests a tensor."""

    def __init__(
        self,
        columns: Mapping[str, Tensor],
        scalars: Mapping[str, Tensor],
        branches: Iterable[bool] = (),
    ) -> None:
        super().__init__([*columns.values(), *scalars.values()])
        self.sources: list[Source] = []
        self.tensors: dict[int, Tensor] = {}  # the sources, by number
        self.calls: list[Call] = []
        self.places: list[str] = []  # the line that made each call
        self._answers = iter(branches)
        self._values: dict[Any, Value] = {}
        self._bases: list[int] = []  # for each value, the one whose memory it views
        self._changed: set[int] = set()  # the sources that were changed in place
        for kind, inputs in (("column", columns), ("scalar", scalars)):
            for name, tensor in inputs.items():
                self._source(tensor, kind, name)

    @property
    def branches(self) -> list[bool]:
        return [call.outputs[0] for call in self.calls if name_of(call.operation) == ASSUME]

    def value(self, item: Any) -> Any:
        """`item`, with its tensors as values."""
        if isinstance(item, list | tuple):
            return tuple(map(self.value, item))
        if isinstance(item, Tensor):
            if known := self._values.get(_key(item)):
                self._require_unchanged(self._bases[known.number])
                return known
            if item.layout == torch.strided and item.numel() and self.is_own(item):
                refuse("a view that PyTorch made without an operation", USE_OTHER_OPERATIONS)
            return self._source(item, "tensor")
        return item

    def dispatch(self, operation: Any, args: Any, kwargs: Any) -> Any:
        run = functools.partial(self.perform, operation, args, kwargs)
        if _is_composite(operation):
            with self:
                return operation.decompose(*args, **kwargs)
        name, schema = name_of(operation), schema_of(operation)
        if name in FRESH and (name == "lift_fresh" or not any(isinstance(x, Tensor) for x in args)):
            return self._fresh(run())
        if operation in SAMPLERS:
            with self:
                if (sample := SAMPLERS[operation](*args, **kwargs)) is not None:
                    return sample
        given, changed = schema.named(args, kwargs), schema.written
        arguments = tuple((key, self.value(item)) for key, item in given.items())
        learns = name == "native_batch_norm" and given["training"]  # a change that it keeps quiet
        if learns or (changed and not self._may_change(operation, changed, arguments[0][1])):
            _refuse_operation(operation)
        if name not in OPERATIONS and name not in DRAWS and name != ASSUME:
            return self._decomposed(operation, args, kwargs)
        result = run()
        if name == ASSUME:
            if not isinstance(result, bool):
                refuse("a tensor's value read into Python, as by .item()", KEEP_TENSORS)
            result = next(self._answers, result)
            self._append(Call(operation, arguments, (result,)))
        elif name in DRAWS:
            self._draw(Call(operation, arguments, ()), result)
        else:
            self._add(operation, arguments, result)
        return result

    def _may_change(self, operation: Any, changed: list[str], target: Any) -> bool:
        """One source's values may change. Its shape may not."""
        if changed != ["self"] or not isinstance(target, Value):
            return False
        if is_view(operation) and target.number in self.tensors:
            return False
        if (base := self._bases[target.number]) in self.tensors:
            self._changed.add(base)
        return True

    def _add(self, operation: Any, arguments: Any, result: Any) -> None:
        tensors = [tensor for tensor in _listed(result) if tensor is not None]
        base = self._bases[arguments[0][1].number] if is_view(operation) else None
        known = isinstance(result, Tensor) and self._values.get(_key(result))
        if known and self._bases[known.number] == base:
            return
        if base is None and operation._schema.is_mutable:
            outputs = [arguments[0][1]]
        else:
            outputs = [x if x is None else self._new(x, base) for x in _listed(result)]
        self._append(Call(operation, arguments, tuple(outputs)))
        if any(map(_leaves_float32, tensors)):
            refuse("integers of 2 ** 24 or more", "reduce them before, in `batch` or `terms`")

    def _append(self, call: Call) -> None:
        self.calls.append(call)
        self.places.append(self.place())

    def _decomposed(self, operation: Any, args: Any, kwargs: Any) -> Any:
        """Record the simpler operations that make up this one, and return its own exact result."""
        random = torch.Tag.nondeterministic_seeded in operation.tags
        pure = not (random or operation._schema.is_mutable or operation.is_view)
        if not pure or operation not in decomposition_table:
            _refuse_operation(operation)
        with self:
            parts = decomposition_table[operation](*args, **kwargs)
        if parts is NotImplemented:
            _refuse_operation(operation)
        result = self.perform(operation, args, kwargs)
        for part, whole in zip(_listed(parts), _listed(result), strict=True):
            if whole is not None:
                self._add(torch.ops.aten.clone.default, (("self", self.value(part)),), whole)
        return result

    def _fresh(self, tensor: Tensor) -> Tensor:
        """Each call starts from the same numbers, whatever it then does to them."""
        arguments = (("self", self._source(tensor.clone(), "tensor")),)
        self._add(torch.ops.aten.clone.default, arguments, tensor)
        return tensor

    def _draw(self, call: Call, result: Tensor) -> None:
        tensors = [value for _, value in call.arguments if isinstance(value, Value)]
        shaped = call.operation._schema.is_mutable or name_of(call.operation).endswith("_like")
        shared = call.operation._schema.is_mutable and (
            self._bases[tensors[0].number] != tensors[0].number or tensors[0].number in self.tensors
        )
        if (
            len(tensors) != shaped
            or shared
            or dict(call.arguments).get("generator")
            or not result.is_contiguous()
        ):
            refuse(f"random numbers from {call.operation}", DRAW_IN_PYTORCH)
        arguments = tuple(
            (key, None if key in ("self", "size") else value) for key, value in call.arguments
        )
        self._source(result, "draw", call._replace(arguments=arguments))

    def _source(self, tensor: Tensor, kind: str, name: Any = None) -> Value:
        value = self._new(tensor)
        self.sources.append(Source(value, kind, tensor.stride() if kind == "tensor" else (), name))
        self.tensors[value.number] = tensor
        self._require_unchanged(value.number)
        return value

    def _require_unchanged(self, number: int) -> None:
        """A graph takes its sources to be apart, and would miss a change made through another."""
        others = (self.tensors[other] for other in self._changed if other != number)
        if number in self.tensors and any(_overlap(self.tensors[number], x) for x in others):
            refuse("two views of one tensor, of which it changes one,", "clone one of them")

    def _new(self, tensor: Tensor, base: int | None = None) -> Value:
        dtype = str(tensor.dtype).removeprefix("torch.")
        if dtype not in ELEMENTS or not tensor.is_cpu or tensor.layout != torch.strided:
            refuse(f"a tensor of the kind {tensor.type()}", "make it float32, with .float()")
        value = self._values[_key(tensor)] = Value(len(self._bases), tuple(tensor.shape), dtype)
        self._bases.append(value.number if base is None else base)
        return value


def _refuse_operation(operation: Any) -> NoReturn:
    refuse(f"the operation {operation}", USE_OTHER_OPERATIONS)


def _key(tensor: Tensor) -> Any:
    """Autograd hands back other objects for the same memory, so identity will not do."""
    if tensor.layout != torch.strided:
        return id(tensor)
    return tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype


@functools.cache
def _is_composite(operation: Any) -> bool:
    """Autograd spells these out before a mode sees them, but not within a decomposition."""
    has, keys = operation.has_kernel_for_dispatch_key, torch.DispatchKey
    return has(keys.CompositeImplicitAutograd) and not has(keys.CPU)


def _leaves_float32(result: Tensor) -> bool:
    """Whether integer arithmetic may have given something else than float32 would."""
    return result.dtype in (torch.int32, torch.int64) and bool(
        (result.abs() >= EXACT_INTEGERS).any()
    )


def _overlap(a: Tensor, b: Tensor) -> bool:
    return a.data_ptr() < b.data_ptr() + b.nbytes and b.data_ptr() < a.data_ptr() + a.nbytes


def _listed(result: Any) -> Sequence[Any]:
    return result if isinstance(result, list | tuple) else [result]
