"""Writes down every operation that a function runs, the backward pass included."""

from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch._decomp import decomposition_table

from rlcore.compiler.capture.aten import Args, Kwargs, Operation, schema_of
from rlcore.compiler.capture.draws import DRAWS, SAMPLERS, SAMPLES
from rlcore.compiler.capture.inference import DECOMPOSITIONS
from rlcore.compiler.capture.journal import Journal, view_key
from rlcore.compiler.capture.trace import BRANCH, DTYPES, Call, Source, SourceKind, Value
from rlcore.compiler.fallback import DRAW_IN_PYTORCH, KEEP_TENSORS, USE_OTHER_OPERATIONS
from rlcore.compiler.guards.refusal import refuse

Arguments = tuple[tuple[str, Any], ...]  # as a `Call` has them

EXACT_INTEGERS = 2**24  # below this, float32 holds every one
_CLONE = torch.ops.aten.clone.default
_DTYPE_NAMES = {getattr(torch, name): name for name in DTYPES}


class Recorder(Journal):
    """Breaks down, or else refuses, each operation whose name is not among the `supported`.

    `branches` are the answers that the function gets, in turn, when it tests a tensor.
    """

    def __init__(
        self,
        columns: Mapping[str, Tensor],
        scalars: Mapping[str, Tensor],
        supported: Container[str],
        branches: Iterable[bool] = (),
    ) -> None:
        super().__init__([*columns.values(), *scalars.values()])
        self.sources: list[Source] = []
        self.tensors: dict[int, Tensor] = {}  # the sources, by number
        self.calls: list[Call] = []
        self.places: list[str] = []  # the line that made each call
        self._supported = supported
        self._answers = iter(branches)
        self._values: dict[Hashable, Value] = {}
        self._bases: list[int] = []  # for each value, the one whose memory it views
        self._changed: set[int] = set()  # the sources that were changed in place
        self._parameters: list[Value] = []  # of a sample
        for name, column in columns.items():
            self._source(column, "column", name)
        for name, scalar in scalars.items():
            self._source(scalar, "scalar", name)

    @property
    def branches(self) -> list[bool]:
        return [call.outputs[0] for call in self.calls if call.name == BRANCH]

    def result_values(self) -> list[Value]:
        """The function's, and then the parameters of its sample, if it takes one."""
        own = [self._value_of(result) for result in self.results if isinstance(result, Tensor)]
        return [*own, *self._parameters]

    def dispatch(self, operation: Operation, args: Args, kwargs: Kwargs) -> Any:
        schema = schema_of(operation)
        name = schema.name
        if schema.is_composite:  # autograd spells these out first, but not within a decomposition
            with self:
                return operation.decompose(*args, **kwargs)
        if _makes_a_constant(name, args):
            return self._constant(self.perform(operation, args, kwargs))
        if operation in SAMPLERS:
            with self:
                sample = SAMPLERS[operation](*args, **kwargs)
            if sample is not None:
                return sample
        given = schema.named(args, kwargs)
        arguments = tuple([(key, self._with_values(item)) for key, item in given.items()])
        if schema.written:
            self._note_change(operation, arguments[0][1])
        if name == BRANCH:
            return self._branch(operation, arguments, self.perform(operation, args, kwargs))
        if name in SAMPLES:
            return self._sample(operation, given["self"], given["generator"])
        if name not in self._supported and name not in DRAWS:
            return self._decomposed(operation, args, kwargs)
        result = self.perform(operation, args, kwargs)
        if name in DRAWS:
            self._draw(operation, arguments, result)
        else:
            self._add(operation, arguments, result)
        return result

    def _with_values(self, item: Any) -> Any:
        """`item`, with values in place of its tensors."""
        if isinstance(item, Tensor):
            return self._value_of(item)
        if isinstance(item, list | tuple):
            return tuple(map(self._with_values, item))
        return item

    def _value_of(self, tensor: Tensor) -> Value:
        if known := self._values.get(_key(tensor)):
            self._require_unchanged(self._bases[known.number])
            return known
        if tensor.layout == torch.strided and tensor.numel() and self.is_own(tensor):
            refuse("a view that PyTorch made without an operation", USE_OTHER_OPERATIONS)
        return self._source(tensor, "tensor")

    def _note_change(self, operation: Operation, target: object) -> None:
        """The values of the first argument may change. The shape of a source may not."""
        schema = schema_of(operation)
        if schema.written != ["self"] or not isinstance(target, Value):
            _refuse_operation(operation)
        if schema.is_view and target.number in self.tensors:
            _refuse_operation(operation)
        self._note_changed(target)

    def _note_changed(self, target: Value) -> None:
        base = self._bases[target.number]
        if base in self.tensors:
            self._changed.add(base)

    def _add(self, operation: Operation, arguments: Arguments, result: Any) -> None:
        schema = schema_of(operation)
        base = self._bases[arguments[0][1].number] if schema.is_view else None
        if schema.is_view and self._is_known_view(result, base):
            return
        if schema.written and not schema.is_view:
            outputs = [arguments[0][1]]
        else:
            outputs = [None if x is None else self._new(x, base) for x in _listed(result)]
        for statistic in _running_statistics(schema.name, arguments):
            self._note_changed(statistic)
            outputs.append(statistic)
        self._append(Call(operation, arguments, tuple(outputs)))
        if any(map(_leaves_float32, _listed(result))):
            refuse("integers of 2 ** 24 or more", "reduce them before, in `batch` or `terms`")

    def _is_known_view(self, result: object, base: int | None) -> bool:
        known = self._values.get(_key(result)) if isinstance(result, Tensor) else None
        return known is not None and self._bases[known.number] == base

    def _append(self, call: Call) -> None:
        self.calls.append(call)
        self.places.append(self.place())

    def _branch(self, operation: Operation, arguments: Arguments, result: object) -> bool:
        if not isinstance(result, bool):
            refuse("a tensor's value read into Python, as by .item()", KEEP_TENSORS)
        answer = next(self._answers, result)
        self._append(Call(operation, arguments, (answer,)))
        return answer

    def _decomposed(self, operation: Operation, args: Args, kwargs: Kwargs) -> Any:
        """Record the simpler operations that make up this one, and return its own exact result."""
        schema = schema_of(operation)
        is_pure = not (schema.is_random or schema.written or schema.is_view)
        decomposition = DECOMPOSITIONS.get(operation) or decomposition_table.get(operation)
        if not is_pure or decomposition is None:
            _refuse_operation(operation)
        with self:
            parts = decomposition(*args, **kwargs)
        if parts is NotImplemented:
            _refuse_operation(operation)
        result = self.perform(operation, args, kwargs)
        for part, whole in zip(_listed(parts), _listed(result), strict=True):
            if whole is not None:
                self._add(_CLONE, (("self", self._with_values(part)),), whole)
        return result

    def _constant(self, tensor: Tensor) -> Tensor:
        """Each call starts from the same numbers, whatever it then does to them."""
        original = self._source(tensor.clone(), "tensor")
        self._add(_CLONE, (("self", original),), tensor)
        return tensor

    def _draw(self, operation: Operation, arguments: Arguments, result: Tensor) -> None:
        layout = tuple(sorted(range(result.ndim), key=lambda axis: -result.stride()[axis]))
        has_gaps = not result.permute(layout).is_contiguous()
        if has_gaps or not self._can_draw_ahead(operation, arguments):
            refuse(f"random numbers from {operation}", DRAW_IN_PYTORCH)
        for_any_shape = {"self": layout, "size": None}
        arguments = tuple((key, for_any_shape.get(key, x)) for key, x in arguments)
        value = self._source(result, "draw")
        self.sources[-1] = self.sources[-1]._replace(draw=Call(operation, arguments, (value,)))

    def _sample(self, operation: Operation, parameters: Tensor, generator: object) -> Tensor:
        # PyTorch draws in the order of memory, and the code hands the parameters over without gaps.
        if generator or not parameters.is_contiguous():
            refuse(f"random numbers from {operation}", DRAW_IN_PYTORCH)
        self._parameters.append(self._value_of(self.dispatch(_CLONE, (parameters,), {})))
        result = self.perform(operation, (parameters,), {})
        self._source(result, "sample")
        self.sources[-1] = self.sources[-1]._replace(draw=Call(operation, (), ()))
        return result

    def _can_draw_ahead(self, operation: Operation, arguments: Arguments) -> bool:
        """Whether it takes no more than a shape from any tensor, and fills none that others see."""
        schema = schema_of(operation)
        tensors = [value for _, value in arguments if isinstance(value, Value)]
        takes_a_shape = schema.written or schema.name.endswith("_like")
        if len(tensors) != (1 if takes_a_shape else 0) or dict(arguments).get("generator"):
            return False
        if not schema.written:
            return True
        filled = tensors[0].number
        return self._bases[filled] == filled and filled not in self.tensors

    def _source(self, tensor: Tensor, kind: SourceKind, name: str | None = None) -> Value:
        value = self._new(tensor)
        strides = tensor.stride() if kind == "tensor" else ()
        self.sources.append(Source(value, kind, strides, name))
        self.tensors[value.number] = tensor
        self._require_unchanged(value.number)
        return value

    def _require_unchanged(self, number: int) -> None:
        """A graph takes its sources to be apart, and would miss a change made through another."""
        if number not in self.tensors:
            return
        for other in self._changed - {number}:
            if _overlap(self.tensors[number], self.tensors[other]):
                refuse("two views of one tensor, of which it changes one,", "clone one of them")

    def _new(self, tensor: Tensor, base: int | None = None) -> Value:
        dtype = _DTYPE_NAMES.get(tensor.dtype)
        if dtype is None or not tensor.is_cpu or tensor.layout != torch.strided:
            refuse(f"a tensor of the kind {tensor.type()}", "make it float32, with .float()")
        value = Value(len(self._bases), tuple(tensor.shape), dtype)
        self._values[view_key(tensor)] = value
        self._bases.append(value.number if base is None else base)
        return value


def _refuse_operation(operation: Operation) -> NoReturn:
    refuse(f"the operation {operation}", USE_OTHER_OPERATIONS)


def _running_statistics(name: str, arguments: Arguments) -> list[Value]:
    """Those that a batch norm changes in training, although its schema does not say so."""
    given = dict(arguments)
    if name != "native_batch_norm" or not given["training"]:
        return []
    return [given[key] for key in ("running_mean", "running_var") if given[key]]


def _makes_a_constant(name: str, args: Args) -> bool:
    """Whether the operation makes a tensor of Python's numbers or NumPy's."""
    if name in ("linspace", "eye"):
        return not any(isinstance(x, Tensor) for x in args)
    return name == "lift_fresh"


def _key(tensor: Tensor) -> Hashable:
    """Autograd hands back other objects for the same memory, so identity will not do."""
    return view_key(tensor) if tensor.layout == torch.strided else id(tensor)


def _leaves_float32(result: Tensor | None) -> bool:
    """Whether integer arithmetic may have given something else than float32 would."""
    if result is None or result.dtype not in (torch.int32, torch.int64):
        return False
    return bool((result.abs() >= EXACT_INTEGERS).any())


def _overlap(a: Tensor, b: Tensor) -> bool:
    return a.data_ptr() < b.data_ptr() + b.nbytes and b.data_ptr() < a.data_ptr() + a.nbytes


def _listed(result: Any) -> Sequence[Any]:
    return result if isinstance(result, list | tuple) else [result]
