"""Machine code with the memory that it runs on."""

import ctypes
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlcore.compiler.capture.draws import draw
from rlcore.compiler.capture.record import ASSUME, Value, name_of
from rlcore.compiler.capture.trace import Formula, Trace
from rlcore.compiler.cpu.code import Code, Table
from rlcore.compiler.cpu.cost import Work
from rlcore.compiler.cpu.schedule import CACHE_LINE
from rlcore.compiler.cpu.threads import crew

Array = np.ndarray
# Together, several times faster than `array.ctypes.data`. They refuse an array with gaps.
_start: Any = (ctypes.c_char * 0).from_buffer
_address = ctypes.addressof
_ROWS, _LENGTH, _OUTSIDE = int(Table.ROWS), int(Table.LENGTH), int(Table.OUTSIDE)
_INDEX = np.dtype(np.int64)


class Program:
    """One thread at a time may use it; `copy` gives another for the same function."""

    def __init__(
        self,
        code: Code,
        trace: Trace,
        work: Work,
        formulas: Sequence[Formula],
        tensors: Mapping[int, Tensor],
    ) -> None:
        self.copy = functools.partial(Program, code, trace, work, formulas, tensors)
        self.code, self.work, self.formulas = code, work, formulas
        self.blocked = code.block > 1  # or else it is for one batch size only
        slots = list(enumerate(trace.sources, Table.SLOTS + 1))
        self._draws = [(slot, s.value, s.name) for slot, s in slots if s.kind == "draw"]
        branches = any(name_of(call.operation) == ASSUME for call in trace.calls)
        self.self_contained = not self._draws and not branches
        self.fallback: Any = None  # keeps alive what other machine code calls if a check fails
        self._results = list(enumerate(trace.results, Table.SLOTS + 1 + len(slots)))
        # The columns come first. Only those that the code reads need an address.
        columns = [(slot, s.value) for slot, s in slots if s.kind == "column"]
        self._read = [
            (index, slot, np.dtype(value.dtype))
            for index, (slot, value) in enumerate(columns)
            if index + 1 in code.schedule.slots_read
        ]
        self._scalars = sum(source.kind == "scalar" for source in trace.sources)
        self._numbers = (ctypes.c_float * (self._scalars + len(formulas)))()
        self._arenas: dict[Any, Array] = {}
        self._columns: Sequence[Array] = ()
        self._count = -1

        self.table = table = (
            ctypes.c_int64 * (Table.SLOTS + 1 + len(slots) + len(self._results))
        )()
        self.table_address = _address(table)
        table[Table.SLOTS] = _address(self._numbers)
        table[Table.SHARED] = self._arena("shared", code.schedule.sizes["shared"])
        table[Table.MERGED] = self.private = self._arena(0, code.schedule.sizes["private"])
        for slot, source in slots:
            if source.kind == "tensor":
                table[slot] = tensors[source.value.number].data_ptr()

    def bind(self, columns: Sequence[Any], scalars: list[Any]) -> None:
        """The caller has checked that the columns have the recorded shapes."""
        self.set_scalars(scalars)
        self._columns = columns
        self._point_at(columns)

    def set_scalars(self, scalars: list[Any]) -> None:
        self._numbers[: self._scalars] = scalars

    def prepare(self, count: int) -> list[Array]:
        """Get ready for `count` rows in order, and return the arrays that the results will fill."""
        if count != self._count:
            self._resize(count)
        table, results = self.table, []
        table[_ROWS] = self._in_order_address
        for slot, shape, dtype in self._result_types:
            results.append(result := np.empty(shape, dtype))
            table[slot] = _address(_start(result))
        return results

    def run(self, rows: Array | None, threads: int) -> list[Array] | None:
        """None, with nothing changed, if a recorded branch or another assumption does not hold."""
        table = self.table
        if rows is not None and (self._draws or not self.blocked):
            self._point_at([column[rows] for column in self._columns])
            rows = None
        count = table[_LENGTH] if rows is None else len(rows)
        results = self.prepare(count)
        if rows is not None:
            rows = rows if rows.dtype is _INDEX and rows.flags.carray else np.array(rows, _INDEX)
            table[_ROWS] = _address(_start(rows))
        if self._draws:
            generator = torch.get_rng_state()
            drawn = {
                slot: draw(call.operation, call.arguments, _shape(value, count), value.dtype)
                for slot, value, call in self._draws
            }
            for slot, tensor in drawn.items():
                table[slot] = tensor.data_ptr()
        if self._parts == 1:
            failed = self.code.run(self.table_address, self.private, 0, count)
        else:
            failed = self._run_in_parts(threads)
        if table[_OUTSIDE]:
            table[_OUTSIDE] = 0
            raise IndexError("A minibatch names a row that is not in the batch.")
        if failed and self._draws:
            torch.set_rng_state(generator)
        return None if failed else results

    def _point_at(self, columns: Sequence[Any]) -> None:
        table, alive = self.table, []
        for index, slot, dtype in self._read:
            column = columns[index]
            if type(column) is not Array or column.dtype is not dtype or not column.flags.carray:
                column = column.numpy(force=True) if isinstance(column, Tensor) else column
                column = np.array(column, dtype, order="C")
            table[slot] = _address(_start(column))
            alive.append(column)
        self._pointed_at = alive
        table[_LENGTH] = len(columns[0]) if columns else 0

    def _run_in_parts(self, threads: int) -> int:
        """The parts do not depend on the number of threads, so neither does the rounding."""
        code, table = self.code, self.table_address
        for once, rows, merge in code.stages:
            once(table, self.private, 0, 0)
            if rows:
                crew().run(rows, table, self._spans, threads)
                for span in reversed(self._spans[:-1]):
                    merge(table, *span)
        return code.finish(table, self.private, 0, 0)

    def _resize(self, count: int) -> None:
        self._count, self._parts = count, self.work.parts(count)
        self._numbers[self._scalars :] = [formula.at(count) for formula in self.formulas]
        self._result_types = [
            (slot, _shape(v, count), np.dtype(v.dtype)) for slot, v in self._results
        ]
        if len(self._arenas.get("rows", ())) <= count:
            self._arenas["rows"] = np.arange(count + 1, dtype=_INDEX)
            self._in_order_address = _address(_start(self._arenas["rows"]))
        sizes = self.code.schedule.sizes
        if size := sizes["kept"]:
            self.table[Table.KEPT] = self._arena("kept", math.ceil(count / self.code.block) * size)
        if self._parts > 1:
            share = math.ceil(count / self.code.block / self._parts) * self.code.block
            spans = [
                (self._arena(part, sizes["private"]), first, min(first + share, count))
                for part, first in enumerate(range(0, count, share))
            ]
            # The last is taken first, by the caller, which should keep the totals in its cache.
            array: Any = ctypes.c_int64 * 3 * len(spans)
            self._spans = array(*reversed(spans))

    def _arena(self, name: Any, size: int) -> int:
        """The address of `size` floats, at the start of a cache line."""
        if len(self._arenas.get(name, ())) < size + CACHE_LINE:
            self._arenas[name] = np.zeros(size + CACHE_LINE, np.float32)
        return (_address(_start(self._arenas[name])) + 4 * CACHE_LINE - 1) & (-4 * CACHE_LINE)


def _shape(value: Value, count: int) -> tuple[int, ...]:
    return value.shape if value.axis is None else (value.shape[0] * count, *value.shape[1:])
