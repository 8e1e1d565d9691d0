"""Machine code with the memory that it runs on."""

import ctypes
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlcore.compiler.code import Code, Table
from rlcore.compiler.record import Call, Value
from rlcore.compiler.schedule import CACHE_LINE
from rlcore.compiler.threads import together
from rlcore.compiler.trace import Formula, Trace

Array = np.ndarray


def address(array: Array) -> int:
    """Several times faster than `array.ctypes.data`. The array is contiguous and writable."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array)) if array.size else 0  # type: ignore[arg-type]


class Program:
    """One thread at a time may use it; `copy` gives another for the same function."""

    def __init__(
        self, code: Code, trace: Trace, formulas: Sequence[Formula], tensors: Mapping[int, Tensor]
    ) -> None:
        self.copy = functools.partial(Program, code, trace, formulas, tensors)
        self.code = code
        self.formulas = formulas
        self.table = (
            ctypes.c_int64 * (Table.SLOTS + 1 + len(trace.sources) + len(trace.results))
        )()
        self.table_address = ctypes.addressof(self.table)
        slots = list(enumerate(trace.sources, Table.SLOTS + 1))
        self.column_slots = [slot for slot, source in slots if source.kind == "column"]
        self.draws = [
            (slot, source.value, source.name) for slot, source in slots if source.kind == "draw"
        ]
        self.results = list(enumerate(trace.results, Table.SLOTS + 1 + len(trace.sources)))
        self.scalar_count = sum(source.kind == "scalar" for source in trace.sources)
        self.numbers = (ctypes.c_float * (self.scalar_count + len(formulas)))()
        self.table[Table.SLOTS] = ctypes.addressof(self.numbers)
        for slot, source in slots:
            if source.kind == "tensor":
                self.table[slot] = tensors[source.value.number].data_ptr()
        self._arenas: dict[Any, Array] = {}
        self.table[Table.SHARED] = self._arena("shared", code.schedule.sizes["shared"])
        self.table[Table.MERGED] = self.private = self._arena(0, code.schedule.sizes["private"])
        self._count = -1
        self._in_order_address = 0
        self._in_order = np.arange(0)
        self._result_types: list[tuple[int, tuple[int, ...], Any]] = []

    def bind(self, columns: Sequence[Array]) -> None:
        """The caller has checked the columns' shapes, and keeps them alive."""
        table = self.table
        for slot, column in zip(self.column_slots, columns, strict=True):
            table[slot] = address(column)
        table[Table.LENGTH] = len(columns[0]) if columns else 0

    def set_scalars(self, scalars: Sequence[float]) -> None:
        self.numbers[: self.scalar_count] = scalars

    def prepare(self, count: int, rows: Array | None = None) -> list[Array]:
        """Get ready for `count` rows, and return the arrays that the results will fill."""
        table = self.table
        if count != self._count:
            self._resize(count)
        table[Table.ROWS] = self._in_order_address if rows is None else address(rows)
        results = []
        for slot, shape, dtype in self._result_types:
            results.append(result := np.empty(shape, dtype))
            table[slot] = address(result)
        return results

    def run(self, count: int, rows: Array | None, parts: int, threads: int) -> list[Array] | None:
        """None, with nothing changed, if a recorded branch does not hold."""
        results = self.prepare(count, rows)
        if self.draws:
            generator = torch.get_rng_state()
            drawn = [
                _draw(call, _shape(value, count), value.dtype) for _, value, call in self.draws
            ]
            for (slot, *_), tensor in zip(self.draws, drawn, strict=True):
                self.table[slot] = tensor.data_ptr()
        if parts == 1:
            failed = self.code.run(self.table_address, self.private, 0, count)
        else:
            failed = self._run_in_parts(count, parts, threads)
        if self.table[Table.OUTSIDE]:
            self.table[Table.OUTSIDE] = 0
            raise IndexError("A minibatch names a row that is not in the batch.")
        if failed and self.draws:
            torch.set_rng_state(generator)
        return None if failed else results

    def _run_in_parts(self, count: int, parts: int, threads: int) -> int:
        """The parts do not depend on the number of threads, so neither does the rounding."""
        code, table = self.code, self.table_address
        share = math.ceil(count / code.block / parts) * code.block
        spans = [
            (self._arena(part, code.schedule.sizes["private"]), first, min(first + share, count))
            for part, first in enumerate(range(0, count, share))
        ]
        for once, rows, merge in code.stages:
            once(table, self.private, 0, 0)
            if rows:
                together([functools.partial(rows, table, *span) for span in spans], threads)
                for span in spans[1:]:
                    merge(table, *span)
        return code.finish(table, self.private, 0, 0)

    def _resize(self, count: int) -> None:
        self._count = count
        self.numbers[self.scalar_count :] = [formula.at(count) for formula in self.formulas]
        self._result_types = [
            (slot, _shape(v, count), np.dtype(v.dtype)) for slot, v in self.results
        ]
        if len(self._in_order) < count:
            self._in_order = np.arange(count, dtype=np.int64)
            self._in_order_address = address(self._in_order)
        blocks = math.ceil(count / self.code.block)
        self.table[Table.KEPT] = self._arena("kept", blocks * self.code.schedule.sizes["kept"])

    def _arena(self, name: Any, size: int) -> int:
        """The address of `size` floats, at the start of a cache line."""
        if len(self._arenas.get(name, ())) < size + CACHE_LINE:
            self._arenas[name] = np.zeros(size + CACHE_LINE, np.float32)
        return address(self._arenas[name]) + 4 * CACHE_LINE - 1 & -4 * CACHE_LINE


def _shape(value: Value, count: int) -> tuple[int, ...]:
    return value.shape if value.axis is None else (value.shape[0] * count, *value.shape[1:])


def _draw(call: Call, shape: tuple[int, ...], dtype: str) -> Tensor:
    blank = {"self": torch.empty(shape, dtype=getattr(torch, dtype)), "size": shape}
    return call.operation(**{name: blank.get(name, value) for name, value in call.arguments})
