"""Makes one trace, for any batch size, out of two recordings of different sizes.

An axis whose length followed the size is the batch axis. Python's numbers become constants that
the code reads as it runs, so that a new value needs no new code.
"""

import math
from typing import Any, NamedTuple

import torch

from rlcore.compiler.capture.record import Call, Recorder, Source, Value
from rlcore.compiler.graph.graph import Unsupported

LITERALS = (0, 1, -1, 2, 3, 0.5)  # these choose between forms of an operation, as in x ** 2
SIZES = ("size", "input_sizes", "stride")  # arguments that the result's shape makes needless
# How a number may follow the batch size B: as (B + shift) ** power, times a factor.
FORMS = ((0, 0), (0, 1), (0, -1), (-1, 1), (-1, -1))


class Constant(NamedTuple):
    position: int


class Formula(NamedTuple):
    factor: float
    shift: int = 0
    power: int = 0

    def at(self, rows: int) -> float:
        return self.factor * (rows + self.shift) ** self.power


class Trace(NamedTuple):
    """Equal traces give equal code. Constant 0 is the batch size."""

    sources: tuple[Source, ...]
    calls: tuple[Call, ...]
    results: tuple[Value, ...]


class Comparison:
    def __init__(self, first_size: int, second_size: int) -> None:
        self.sizes = first_size, second_size
        self.formulas = [Formula(1, 0, 1)]

    def trace(self, first: Recorder, second: Recorder) -> Trace:
        results = [
            [r.value(x) for x in r.results if isinstance(x, torch.Tensor)] for r in (first, second)
        ]
        sources = self._same(first.sources, second.sources)
        for source in sources:
            a, b = (recorder.tensors[source.value.number] for recorder in (first, second))
            if source.kind == "tensor" and a.data_ptr() != b.data_ptr() and not torch.equal(a, b):
                raise self._difference()
        calls = tuple(self._call(*pair) for pair in self._pairs(first.calls, second.calls))
        return Trace(sources, calls, self._same(*results))

    def _call(self, first: Call, second: Call) -> Call:
        if first.operation is not second.operation:
            raise self._difference()
        types = {a.name: str(a.type) for a in first.operation._schema.arguments}
        arguments = []
        for (name, a), (_, b) in zip(first.arguments, second.arguments, strict=True):
            number = isinstance(a, int | float) and any(
                t in types[name] for t in ("Tensor", "number", "float")
            )
            unused = name in SIZES or (name == "end" and not isinstance(a, Value))
            arguments.append(
                (name, None if unused else self._number(a, b) if number else self._same(a, b))
            )
        return Call(first.operation, tuple(arguments), self._same(first.outputs, second.outputs))

    def _number(self, a: float, b: float) -> float | Constant:
        if a == b and a in LITERALS:
            return a
        for shift, power in FORMS if min(self.sizes) > 1 else FORMS[:1]:
            formula = Formula(a / Formula(1, shift, power).at(self.sizes[0]), shift, power)
            if math.isclose(formula.at(self.sizes[1]), b, rel_tol=1e-12) or (a != a and b != b):
                self.formulas.append(formula)
                return Constant(len(self.formulas) - 1)
        raise self._difference()

    def _same(self, a: Any, b: Any) -> Any:
        if isinstance(a, Value) and isinstance(b, Value):
            return self._value(a, b)
        if isinstance(a, list | tuple):
            items = [self._same(*pair) for pair in self._pairs(a, b)]
            return type(a)(*items) if isinstance(a, Source | Call) else tuple(items)
        if a != b:
            raise self._difference()
        return a

    def _value(self, a: Value, b: Value) -> Value:
        axes = [axis for axis, (m, n) in enumerate(self._pairs(a.shape, b.shape)) if m != n]
        if a._replace(shape=b.shape) != b or len(axes) > 1:
            raise self._difference()
        if not axes:
            return a
        (axis,) = axes
        length = a.shape[axis] // self.sizes[0]
        if (a.shape[axis], b.shape[axis]) != tuple(length * size for size in self.sizes):
            raise self._difference()
        return a._replace(shape=(*a.shape[:axis], length, *a.shape[axis + 1 :]), axis=axis)

    def _pairs(self, a: Any, b: Any) -> Any:
        if not isinstance(b, list | tuple) or len(a) != len(b):
            raise self._difference()
        return zip(a, b, strict=True)

    def _difference(self) -> Unsupported:
        return Unsupported("other operations for a batch of another size")
