"""Links a schedule's kernels into machine code.

Every entry point takes the address of a table of addresses: the fields of `Table`, then each
slot's tensor.
"""

import ctypes
import enum
import functools
from collections.abc import Callable
from typing import NamedTuple

from llvmlite import ir

from rlcore.compiler import machine
from rlcore.compiler.cpu.kernels import totals, write_kernel
from rlcore.compiler.cpu.kernels.assembly import ELEMENTS, Writer
from rlcore.compiler.cpu.schedule import Schedule
from rlcore.compiler.cpu.tasks import Stage, Task
from rlcore.compiler.graph.graph import Graph, Place

PARAMETERS = ("ptr %table", "ptr %private", "i64 %first", "i64 %last")
ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * len(PARAMETERS))
ENTRY_TYPE = ir.FunctionType(ir.IntType(32), [ir.IntType(64)] * len(PARAMETERS))  # for numba
CALLS_IN_A_FUNCTION = 64  # LLVM's time grows faster than the length of a function


class Table(enum.IntEnum):
    ROWS = 0  # int64 indices into the batch
    SHARED = 1  # the arenas
    TOTALS = 2  # those of each part of the rows in turn
    KEPT = 3
    LENGTH = 4  # not an address: how many rows the batch has
    SHARE = 5  # nor this: how many each part has
    OUTSIDE = 6  # nor this: an index that was out of range, or else 0
    # Nor this: 1 if the parts come in order, on one thread, and each is one block. Then a product
    # that is added straight to the first part's totals rounds just as if it had been merged.
    IN_ORDER = 7
    SLOTS = 8


_ARENAS: dict[str | None, Table] = {
    "shared": Table.SHARED,
    "merged": Table.TOTALS,
    "kept": Table.KEPT,
}
Entry = Callable[[int, int, int, int], int]  # as `PARAMETERS` has them


class StageEntries(NamedTuple):
    """A stage in parts, for threads."""

    once: Entry
    rows: int  # the address of the work on some rows, or 0 if there is none
    merge: Entry  # adds the totals of a part of the rows to those of the first


class Code:
    """Entry points take the table, a private arena, and a first and last row.

    `run` does all the work, and returns 1 if an assumption does not hold. Threads take each of
    `stages` in turn, and then `finish`, which returns as `run` does.
    """

    def __init__(self, graph: Graph, block: int) -> None:
        schedule = Schedule(graph, block)
        self._load(schedule, llvm_text(schedule))

    def _load(self, schedule: Schedule, text: str) -> None:
        self.schedule = schedule
        self.block = schedule.block
        self._engine = machine.load(text)
        self.address = self._address("run")
        self.run: Entry = ENTRY(self.address)
        self.finish: Entry = ENTRY(self._address("finish"))
        self.stages = [
            StageEntries(
                once=ENTRY(self._address(f"once{index}")),
                rows=self._address(f"rows{index}") if stage.each_block else 0,
                merge=ENTRY(self._address(f"merge{index}")),
            )
            for index, stage in enumerate(self.schedule.stages)
        ]

    def _address(self, name: str) -> int:
        return self._engine.get_function_address(f"enter_{name}")


def llvm_text(schedule: Schedule) -> str:
    """The whole module, in LLVM's assembly language."""
    return Linker(schedule).text()


class Linker:
    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.block = schedule.block
        self._names: dict[str, str] = {}  # of the internal functions, by their text
        self._functions: list[str] = []
        self._declarations: set[str] = set()

    def text(self) -> str:
        entries = []
        for index, stage in enumerate(self.schedule.stages):
            self._define(f"once{index}", functools.partial(self._calls, tasks=stage.once))
            self._define(f"rows{index}", functools.partial(self._rows, stage=stage))
            self._define(f"merge{index}", functools.partial(self._merge, stage=stage))
            entries += [f"once{index}", f"rows{index}", f"merge{index}"]
        self._define("finish", self._finish)
        entries.append("finish")
        for name in entries:
            self._define(f"enter_{name}", functools.partial(_in_turn, names=[name]))
        on_one_thread = [name for name in entries if not name.startswith("merge")]
        self._define("enter_run", functools.partial(_in_turn, names=on_one_thread))
        return "\n".join([*sorted(self._declarations), *self._functions])

    def _define(self, name: str, write: Callable[[Writer], str | None]) -> None:
        writer = Writer()
        self._find_totals(writer)
        status = write(writer)
        self._declarations |= writer.declarations
        self._functions.append(writer.function(name, PARAMETERS, status or "0"))

    def _find_totals(self, writer: Writer) -> None:
        """Define `%totals`: those of the part of the rows that begins at `%first`."""
        share = writer.let(f"load i64, ptr {_entry_of(writer, Table.SHARE)}")
        part = writer.let(f"udiv i64 %first, {share}")
        of_one_part = f"[{self.schedule.sizes['totals']} x float]"
        of_all = _field(writer, Table.TOTALS)
        writer.do(f"%totals = getelementptr {of_one_part}, ptr {of_all}, i64 {part}")

    def _define_once(self, kind: str, writer: Writer, parameters: list[str]) -> str:
        """Define an internal function, unless one has the same text. Returns its name."""
        text = writer.function("kernel", parameters, "0", "internal")
        if text not in self._names:
            self._names[text] = name = f"{kind}{len(self._names)}"
            self._functions.append(text.replace("@kernel", f"@{name}"))
            self._declarations |= writer.declarations
        return self._names[text]

    def _rows(self, writer: Writer, stage: Stage) -> None:
        """Start the totals, and then work through the rows a block at a time."""
        if not stage.each_block:
            return
        for task in stage.totals():
            self._call_on_total(writer, task, merging=False)
        rows = writer.let(f"alloca i64, i64 {self.block}")
        order = _field(writer, Table.ROWS)
        length = writer.let(f"load i64, ptr {_entry_of(writer, Table.LENGTH)}")
        outside = _entry_of(writer, Table.OUTSIDE)

        def look_up(first: str, last: str, row: str) -> None:
            """A short block repeats its last row. A bad index is noted, and 0 takes its place."""
            start = writer.offset(order, first, "i64")
            entry = writer.offset(start, writer.least(row, last), "i64")
            index = writer.let(f"load i64, ptr {entry}")
            inside = writer.let(f"icmp ult i64 {index}, {length}")
            target = writer.offset(rows, row, "i64")
            writer.do(f"store i64 0, ptr {target}")
            target = writer.let(f"select i1 {inside}, ptr {target}, ptr {outside}")
            writer.do(f"store i64 {index}, ptr {target}")

        def block(first: str) -> None:
            valid = writer.least(writer.let(f"sub i64 %last, {first}"), self.block)
            last = writer.let(f"sub i64 {valid}, 1")
            writer.loop(0, self.block, 1, functools.partial(look_up, first, last))
            self._calls(writer, stage.each_block, first, valid, rows)

        writer.loop("%first", "%last", self.block, block)

    def _merge(self, writer: Writer, stage: Stage) -> None:
        for task in stage.totals():
            self._call_on_total(writer, task, merging=True)

    def _finish(self, writer: Writer) -> str:
        place = self.schedule.places[self.schedule.assumed]
        holds = writer.let(f"load float, ptr {self._pointer(writer, place, '0')}")
        failed = writer.let(f"fcmp oeq float {holds}, 0.0")
        writer.unless(failed, lambda: self._calls(writer, self.schedule.commits))
        return writer.let(f"zext i1 {failed} to i32")

    def _call_on_total(self, writer: Writer, task: Task, merging: bool) -> None:
        kernel = totals.start_or_merge(task.node, merging)
        name = self._define_once("total", kernel, ["ptr %out", "ptr %in0"])
        own = self._pointer(writer, task.place, "%first")
        merged = self._pointer(writer, self.schedule.places[task.node], "%first")
        call = f"call i32 @{name}(ptr {merged if merging else own}, ptr {own})"
        is_unused = writer.let(f"icmp ne ptr {own}, {self._target(writer, task)}")
        writer.unless(is_unused, lambda: writer.let(call))

    def _calls(
        self,
        writer: Writer,
        tasks: list[Task],
        first: str = "0",
        valid: str = "0",
        rows: str = "null",
    ) -> None:
        """Call each task's kernel, on the block of `valid` rows that begins at `first`."""
        memory = ["ptr %table", "ptr %private", "ptr %totals"]
        parameters = [*memory, "i64 %first", "i64 %valid", "ptr %rows"]
        arguments = ", ".join([*memory, f"i64 {first}", f"i64 {valid}", f"ptr {rows}"])
        for start in range(0, len(tasks), CALLS_IN_A_FUNCTION):
            part = Writer()
            for task in tasks[start : start + CALLS_IN_A_FUNCTION]:
                if task.node.size:
                    self._call_kernel(part, task)
            name = self._define_once("calls", part, parameters)
            writer.let(f"call i32 @{name}({arguments})")

    def _call_kernel(self, writer: Writer, task: Task) -> None:
        places = self.schedule.places
        sources = [task.place] if task.kind == "gather" else [places[node] for node in task.reads]
        out = self._target(writer, task)
        inputs = [self._pointer(writer, place, "%first") for place in sources]
        kernel = write_kernel(task, places, self.block)
        parameters = _kernel_arguments("%out", [f"%in{i}" for i in range(len(inputs))])
        name = self._define_once(task.kind, kernel, parameters)
        writer.let(f"call i32 @{name}({', '.join(_kernel_arguments(out, inputs))})")

    def _target(self, writer: Writer, task: Task) -> str:
        """Where a task writes, for the block that begins at the row `%first`."""
        places = self.schedule.places
        if task.kind == "gather":
            return self._pointer(writer, places[task.node], "%first")
        own = self._pointer(writer, task.place, "%first")
        if task.kind == "scatter":
            return writer.offset(own, "%first", ELEMENTS[task.place.dtype], task.place.row_stride)
        if task.place.region != "totals" or not totals.adds_once(task.node):
            return own
        flag = writer.pure(f"load i64, ptr {_entry_of(writer, Table.IN_ORDER)}")
        in_order = writer.pure(f"icmp ne i64 {flag}, 0")
        merged = self._pointer(writer, places[task.node], "%first")
        return writer.let(f"select i1 {in_order}, ptr {merged}, ptr {own}")

    def _pointer(self, writer: Writer, place: Place, first: str) -> str:
        """For the block that begins at the row `first`."""
        if place.region in ("private", "totals"):
            base = f"%{place.region}"
        elif isinstance(place.region, int):
            base = _field(writer, Table.SLOTS + place.region)
        else:
            base = _field(writer, _ARENAS[place.region])
        if place.region == "kept":
            block = writer.pure(f"udiv i64 {first}, {self.block}")
            base = writer.offset(base, block, scale=self.schedule.sizes["kept"])
        return writer.offset(base, place.offset)


def _kernel_arguments(out: str, inputs: list[str]) -> list[str]:
    return ["i64 %valid", "ptr %rows", *(f"ptr {pointer}" for pointer in (out, *inputs))]


def _entry_of(writer: Writer, index: int) -> str:
    """The address of one field of the table."""
    return writer.offset("%table", int(index), "i64")


def _field(writer: Writer, index: int) -> str:
    """The address that one field of the table holds."""
    return writer.pure(f"load ptr, ptr {_entry_of(writer, index)}")


def _in_turn(writer: Writer, names: list[str]) -> str:
    """Call each function. Returns what the last does."""
    statuses = [writer.let(f"call i32 @{name}({', '.join(PARAMETERS)})") for name in names]
    return statuses[-1]
