"""A function's operations as plain data, for any batch size. Equal traces give equal code."""

from typing import Any, Literal, NamedTuple

from rlcore.compiler.capture.aten import Operation, schema_of

DTYPES = ("float32", "int64", "int32", "uint8", "bool")  # that a trace may hold
BRANCH = "_local_scalar_dense"  # how Python reads a tensor's value, as in `if loss > 1:`


class Value(NamedTuple):
    """A tensor. Once its batch axis is known, its shape is that for a batch of one row."""

    number: int
    shape: tuple[int, ...]
    dtype: str
    axis: int | None = None  # the batch's


class Constant(NamedTuple):
    """A number of Python's that the code reads as it runs, so that a new one needs no new code."""

    position: int


BATCH_SIZE = Constant(0)


class Formula(NamedTuple):
    """How a constant follows the batch size."""

    factor: float
    shift: int = 0
    power: int = 0

    def at(self, rows: int) -> float:
        return self.factor * (rows + self.shift) ** self.power


class Call(NamedTuple):
    operation: Operation
    arguments: tuple[tuple[str, Any], ...]  # all of them, by name
    outputs: tuple[Any, ...]  # a `Value` or None for each, or which way a branch went

    @property
    def name(self) -> str:
        return schema_of(self.operation).name


# A "draw" is made before the code runs. A "sample" has parameters that the code has to work out.
SourceKind = Literal["column", "scalar", "draw", "sample", "tensor"]


class Source(NamedTuple):
    """A tensor that no call made: a column of the batch, a term, random numbers, or any other."""

    value: Value
    kind: SourceKind
    strides: tuple[int, ...]
    name: str | None = None  # of a column or a term
    draw: Call | None = None


class Trace(NamedTuple):
    sources: tuple[Source, ...]
    calls: tuple[Call, ...]
    results: tuple[Value, ...]
