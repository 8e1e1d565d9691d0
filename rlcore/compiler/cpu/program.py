"""Machine code with the memory that it runs on."""

import ctypes
import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlcore.compiler.capture.draws import draw
from rlcore.compiler.capture.trace import BRANCH, Formula, Trace, Value
from rlcore.compiler.cpu.arenas import SCRATCH, Arena
from rlcore.compiler.cpu.binding import Binding, pointer
from rlcore.compiler.cpu.code import Code, Table
from rlcore.compiler.cpu.cost import Work
from rlcore.compiler.cpu.threads import Stages, crew
from rlcore.compiler.graph.graph import NUMBERS
from rlcore.compiler.invocation import Array, Rows, on_host
from rlcore.compiler.variant import Rebind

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
        self._results = trace.results
        self._stages = Stages.of(code)
        self.blocked = code.block > 1  # or else it is for one batch size only
        self.fallback: object = None  # keeps alive what other machine code calls if a check fails

        # Each of these pairs a field of the table with what belongs there.
        first_source = Table.SLOTS + NUMBERS + 1
        first_result = first_source + len(trace.sources)
        sources = list(enumerate(trace.sources, first_source))
        self._draws = [(field, one.value, one.draw) for field, one in sources if one.draw]
        # The columns come first among the sources. Only those that the code reads need an address.
        self._columns_read = [
            (index, field, np.dtype(source.value.dtype))
            for index, (field, source) in enumerate(sources)
            if source.kind == "column" and field - Table.SLOTS in code.schedule.slots_read
        ]
        has_branches = any(call.name == BRANCH for call in trace.calls)
        self.self_contained = not self._draws and not has_branches

        self._scalars = sum(source.kind == "scalar" for source in trace.sources)
        self._numbers: Any = (ctypes.c_float * (self._scalars + len(formulas)))()
        # A private one goes by the number of its part.
        self._arenas: defaultdict[str | int, Arena] = defaultdict(Arena)
        self._in_order = np.empty(0, _INDEX)  # 0, 1, 2 and so on
        self._columns: Iterable[Array | Tensor] = ()
        self._count = -1

        self.table = table = (ctypes.c_int64 * (first_result + len(trace.results)))()
        self.table_address = _address(table)
        results_at = self._address_of(first_result)
        self._point_results = functools.partial(pointer(), results_at, len(trace.results))
        self._private_size = code.schedule.sizes["private"]
        self.private = self._arenas[0].address_for(self._private_size)
        table[Table.SLOTS + NUMBERS] = _address(self._numbers)
        table[Table.SHARED] = self._arenas["shared"].address_for(code.schedule.sizes["shared"])
        for field, source in sources:
            if source.kind == "tensor":
                table[field] = tensors[source.value.number].data_ptr()

    def bind(self, columns: Sequence[Array | Tensor], scalars: list[float]) -> None:
        """The caller has checked that the columns have the recorded shapes."""
        self.set_scalars(scalars)
        self._columns = columns
        self._point_at(columns)

    def quick_binding(self, batch: object, terms: object) -> Rebind | None:
        """A quicker `bind`, for inputs like these, unless they have to be converted each time."""
        columns = list(vars(batch).values())
        if any(type(column) is not Array for column in columns):
            return None
        targets = [0] * len(columns)
        for index, field, dtype in self._columns_read:
            if columns[index].dtype != dtype:
                return None
            targets[index] = self._address_of(field)
        numbers = np.frombuffer(self._numbers, np.float32)
        binding = Binding(vars(batch), vars(terms), targets, numbers, self._address_of(_LENGTH))

        def rebind(batch: object, terms: object) -> int:
            fields = batch.__dict__
            self._columns = fields.values()
            return binding.bind(id(fields), id(terms.__dict__))

        return rebind

    def set_scalars(self, scalars: list[float]) -> None:
        self._numbers[: self._scalars] = scalars

    def prepare(self, count: int) -> list[Array]:
        """Get ready for `count` rows in order, and return the arrays that the results will fill."""
        if count != self._count:
            self._resize(count)
        self.table[_ROWS] = self._in_order_address
        results = []
        for shape, dtype in self._result_types:
            results.append(np.empty(shape, dtype))
        self._point_results(id(results))
        return results

    def run(self, rows: Rows, threads: int) -> list[Array] | None:
        """None, with nothing changed, if a recorded branch or another assumption does not hold."""
        table = self.table
        if rows is not None and (self._draws or not self.blocked):
            self._point_at([column[rows] for column in self._columns])
            rows = None
        count = table[_LENGTH] if rows is None else len(rows)
        results = self.prepare(count)
        if rows is not None:
            rows = _dense(rows, _INDEX)
            table[_ROWS] = _address(_start(rows))
        if self._draws:
            generator = torch.get_rng_state()
            self._draw(count)
        private = SCRATCH.address_for(self._private_size)
        if self._parts == 1:
            failed = self.code.run(self.table_address, private, 0, count)
        else:  # the parts do not depend on the number of threads, so neither does the rounding
            table[Table.IN_ORDER] = threads == 1 and table[Table.SHARE] == self.code.block
            memory = self.table_address, private, self._spans
            failed = crew().run_stages(self._stages, *memory, threads)
        if table[_OUTSIDE]:
            table[_OUTSIDE] = 0
            raise IndexError("A minibatch names a row that is not in the batch.")
        if failed and self._draws:
            torch.set_rng_state(generator)
        return None if failed else results

    def _address_of(self, field: int) -> int:
        return self.table_address + field * _INDEX.itemsize

    def _point_at(self, columns: Sequence[Array | Tensor]) -> None:
        table, alive = self.table, []
        for index, field, dtype in self._columns_read:
            column = columns[index]
            if type(column) is not Array or column.dtype is not dtype or not column.flags.carray:
                column = _dense(column, dtype)
            table[field] = _address(_start(column))
            alive.append(column)
        self._pointed_at = alive
        table[_LENGTH] = len(columns[0]) if columns else 0

    def _draw(self, count: int) -> None:
        self._drawn = []  # keeps them alive
        for field, value, call in self._draws:
            numbers = draw(call, _shape(value, count), value.dtype)
            self.table[field] = numbers.data_ptr()
            self._drawn.append(numbers)

    def _resize(self, count: int) -> None:
        self._count = count
        self._parts = self.work.parts(count)
        self._numbers[self._scalars :] = [formula.at(count) for formula in self.formulas]
        self._result_types = [(_shape(one, count), np.dtype(one.dtype)) for one in self._results]
        if len(self._in_order) <= count:
            self._in_order = np.arange(count + 1, dtype=_INDEX)
            self._in_order_address = _address(_start(self._in_order))
        sizes, blocks = self.code.schedule.sizes, math.ceil(count / self.code.block)
        if sizes["kept"]:
            self.table[Table.KEPT] = self._arenas["kept"].address_for(blocks * sizes["kept"])
        share = math.ceil(blocks / self._parts) * self.code.block
        self.table[Table.SHARE] = max(share, 1)
        self.table[Table.TOTALS] = self._arenas["totals"].address_for(self._parts * sizes["totals"])
        if self._parts > 1:
            spans = [
                (self._arenas[part].address_for(sizes["private"]), first, min(first + share, count))
                for part, first in enumerate(range(0, count, share))
            ]
            # The last is taken first, by the caller, which should keep the totals in its cache.
            self._spans = np.array(spans[::-1], np.intp)


def _dense(array: Array | Tensor, dtype: np.dtype) -> Array:
    """As the code reads it: of that type, and without gaps."""
    if type(array) is Array and array.dtype is dtype and array.flags.carray:
        return array
    return np.array(on_host(array), dtype, order="C")


def _shape(value: Value, count: int) -> tuple[int, ...]:
    sizes = enumerate(value.shape)
    return tuple(size * count if axis == value.axis else size for axis, size in sizes)
