"""Makes one trace, for any batch size, out of two recordings of different sizes.

An axis whose length followed the size is the batch axis. Python's numbers become constants.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from rlcore.compiler.capture.aten import schema_of
from rlcore.compiler.capture.recorder import Recorder
from rlcore.compiler.capture.trace import Call, Constant, Formula, Source, Trace, Value
from rlcore.compiler.fallback import Unsupported

LITERALS = (0, 1, -1, 2, 3, 0.5)  # these choose between forms of an operation, as in x ** 2
# The arguments that the shapes of the results make needless.
SIZES = ("size", "input_sizes", "split_size", "split_sizes", "repeats", "N")
# How a number may follow the batch size B: as (B + shift) ** power, times a factor.
SHIFTS_AND_POWERS = ((0, 0), (0, 1), (0, -1), (-1, 1), (-1, -1))


class Comparison:
    """A recording may be compared with itself, for a trace that holds at its own size alone."""

    def __init__(self, first_size: int, second_size: int) -> None:
        self.sizes = first_size, second_size
        self.formulas = [Formula(1, 0, 1)]  # for each constant; the first is the batch size

    def trace(self, first: Recorder, second: Recorder) -> Trace:
        """Raises `Unsupported` if the two differ in more than their size."""
        results = first.result_values(), second.result_values()
        sources = self._same(first.sources, second.sources)
        for source in sources:
            if source.kind == "tensor":
                number = source.value.number
                _require_equal(first.tensors[number], second.tensors[number])
        calls = tuple(self._call(*pair) for pair in _pairs(first.calls, second.calls))
        return Trace(sources, calls, self._same(*results))

    def _call(self, first: Call, second: Call) -> Call:
        if first.operation is not second.operation:
            raise _difference()
        takes_a_number = schema_of(first.operation).takes_a_number
        outputs = self._same(first.outputs, second.outputs)
        arguments: list[tuple[str, Any]] = []
        for (name, a), (_, b) in zip(first.arguments, second.arguments, strict=True):
            is_layout = name == "stride" and "strided" in first.name  # and not a convolution's
            if name in SIZES or is_layout or (name == "end" and not isinstance(a, Value)):
                arguments.append((name, None))
            elif name == "start" and _slices_the_batch(first, outputs[0]):
                arguments.append((name, self._per_row(a or 0, b or 0)))
            elif name in takes_a_number and isinstance(a, int | float):
                arguments.append((name, self._number(a, b)))
            else:
                arguments.append((name, self._same(a, b)))
        return Call(first.operation, tuple(arguments), outputs)

    def _number(self, a: float, b: float) -> float | Constant:
        if a == b and a in LITERALS:
            return a
        both_nan = a != a and b != b
        forms = SHIFTS_AND_POWERS if min(self.sizes) > 1 else SHIFTS_AND_POWERS[:1]
        for shift, power in forms:
            formula = Formula(a / Formula(1, shift, power).at(self.sizes[0]), shift, power)
            if both_nan or math.isclose(formula.at(self.sizes[1]), b, rel_tol=1e-12):
                self.formulas.append(formula)
                return Constant(len(self.formulas) - 1)
        raise _difference()

    def _same(self, a: Any, b: Any) -> Any:
        """What both are, with the batch axis marked in each value."""
        if isinstance(a, Value) and isinstance(b, Value):
            return self._value(a, b)
        if isinstance(a, list | tuple):
            items = [self._same(*pair) for pair in _pairs(a, b)]
            return type(a)(*items) if isinstance(a, Source | Call) else tuple(items)
        if a != b:
            raise _difference()
        return a

    def _value(self, a: Value, b: Value) -> Value:
        if a == b:
            return a
        axes = [axis for axis, (m, n) in enumerate(_pairs(a.shape, b.shape)) if m != n]
        if (a.number, a.dtype) != (b.number, b.dtype) or len(axes) != 1:
            raise _difference()
        (axis,) = axes
        per_row = self._per_row(a.shape[axis], b.shape[axis])
        return Value(a.number, (*a.shape[:axis], per_row, *a.shape[axis + 1 :]), a.dtype, axis)

    def _per_row(self, a: int, b: int) -> int:
        per_row = a // self.sizes[0]
        if (a, b) != (per_row * self.sizes[0], per_row * self.sizes[1]):
            raise _difference()
        return per_row


def _slices_the_batch(call: Call, result: Value) -> bool:
    if call.name not in ("slice", "slice_backward"):
        return False
    return dict(call.arguments)["dim"] % len(result.shape) == result.axis


def _require_equal(a: torch.Tensor, b: torch.Tensor) -> None:
    if a.data_ptr() != b.data_ptr() and not torch.equal(a, b):
        raise _difference()


def _pairs(a: Sequence[Any], b: object) -> Iterator[tuple[Any, Any]]:
    if not isinstance(b, list | tuple) or len(a) != len(b):
        raise _difference()
    return zip(a, b, strict=True)


def _difference() -> Unsupported:
    return Unsupported("other operations for a batch of another size")
