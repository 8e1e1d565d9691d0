"""Links a schedule's kernels into machine code.

Every entry point takes the address of a table of addresses: the fields of `Table`, then each
slot's tensor.
"""

import ctypes
import enum
import functools
import math
from collections.abc import Callable

from llvmlite import ir

from rlcore.compiler import machine
from rlcore.compiler.cpu import puts, transposes
from rlcore.compiler.cpu.assembly import ELEMENTS, Writer
from rlcore.compiler.cpu.instructions import INSTRUCTIONS
from rlcore.compiler.cpu.kernels import Kernel, vector_axes
from rlcore.compiler.cpu.schedule import CACHE_LINE, Graph, Place, Schedule, Stage, Task
from rlcore.compiler.graph.graph import IDENTITY

PARAMETERS = ("ptr %table", "ptr %private", "i64 %first", "i64 %last")
ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * len(PARAMETERS))
ENTRY_TYPE = ir.FunctionType(ir.IntType(32), [ir.IntType(64)] * len(PARAMETERS))  # for numba
CALLS_IN_A_FUNCTION = 64  # LLVM's time grows faster than the length of a function


class Table(enum.IntEnum):
    ROWS = 0  # int64 indices into the batch
    SHARED = 1  # the arenas
    MERGED = 2  # the first thread's private arena
    KEPT = 3
    LENGTH = 4  # not an address: how many rows the batch has
    OUTSIDE = 5  # nor this: an index that was out of range, or else 0
    SLOTS = 6


class Code:
    """Entry points take the table, a private arena, and a first and last row.

    `run` does all the work, and returns 1 if an assumption does not hold. For threads, each
    of `stages` has the work that is done once, the address of the work on some rows, and the merge
    of another arena's totals; `finish` follows them and returns as `run` does.
    """

    def __init__(self, graph: Graph, block: int) -> None:
        self.schedule = schedule = Schedule(graph, block)
        self.block = block
        self._kernels: dict[str, str] = {}  # names by text
        self._functions: list[str] = []
        self._declarations: set[str] = set()
        for index, stage in enumerate(schedule.stages):
            self._define(f"once{index}", functools.partial(self._calls, tasks=stage.once))
            self._define(f"rows{index}", functools.partial(self._rows, stage=stage))
            self._define(f"merge{index}", functools.partial(self._merge, stage=stage))
        self._define("finish", self._finish)
        stages = range(len(schedule.stages))
        entries = {
            f"{part}{i}": [f"{part}{i}"] for i in stages for part in ("once", "rows", "merge")
        }
        entries["finish"] = ["finish"]
        entries["run"] = [name for name in entries if not name.startswith("merge")]
        for name, steps in entries.items():
            self._define(f"enter_{name}", functools.partial(_in_turn, names=steps))

        self._engine = machine.load("\n".join([*sorted(self._declarations), *self._functions]))
        self.address = self._engine.get_function_address("enter_run")
        self.run, self.finish = self._entry("run"), self._entry("finish")
        self.stages = [
            (
                self._entry(f"once{i}"),
                self._engine.get_function_address(f"enter_rows{i}") if stage.each_block else 0,
                self._entry(f"merge{i}"),
            )
            for i, stage in enumerate(schedule.stages)
        ]

    def _entry(self, name: str) -> Callable[[int, int, int, int], int]:
        return ENTRY(self._engine.get_function_address(f"enter_{name}"))

    def _define(self, name: str, write: Callable[[Writer], str | None]) -> None:
        writer = Writer()
        status = write(writer)
        self._declarations |= writer.declarations
        self._functions.append(writer.function(name, PARAMETERS, status or "0"))

    def _rows(self, writer: Writer, stage: Stage) -> None:
        if not stage.each_block:
            return
        for task in _totals(stage):
            self._each_line(writer, task, "%private", None)
        rows, order = writer.let(f"alloca i64, i64 {self.block}"), _field(writer, Table.ROWS)
        length = writer.let(f"load i64, ptr {writer.offset('%table', int(Table.LENGTH), 'i64')}")
        outside = writer.offset("%table", int(Table.OUTSIDE), "i64")

        def block(first: str) -> None:
            valid = _least(writer, writer.let(f"sub i64 %last, {first}"), self.block)
            last = writer.let(f"sub i64 {valid}, 1")

            def index(row: str) -> None:  # a short block repeats its last row
                at = writer.offset(
                    writer.offset(order, first, "i64"), _least(writer, row, last), "i64"
                )
                index = writer.let(f"load i64, ptr {at}")
                inside = writer.let(f"icmp ult i64 {index}, {length}")
                target = writer.offset(rows, row, "i64")
                writer.do(f"store i64 0, ptr {target}")
                target = writer.let(f"select i1 {inside}, ptr {target}, ptr {outside}")
                writer.do(f"store i64 {index}, ptr {target}")

            writer.loop(0, self.block, 1, index)
            self._calls(writer, stage.each_block, first, valid, rows)

        writer.loop("%first", "%last", self.block, block)

    def _merge(self, writer: Writer, stage: Stage) -> None:
        merged = _field(writer, Table.MERGED)
        for task in _totals(stage):
            self._each_line(writer, task, merged, "%private")

    def _finish(self, writer: Writer) -> str:
        place = self.schedule.places[self.schedule.assumed]
        holds = writer.let(f"load float, ptr {self._pointer(writer, place, '0')}")
        failed = writer.let(f"fcmp oeq float {holds}, 0.0")
        writer.lines += [f"br i1 {failed}, label %done, label %commit", "commit:"]
        self._calls(writer, self.schedule.commits)
        writer.lines += ["br label %done", "done:"]
        return writer.let(f"zext i1 {failed} to i32")

    def _each_line(self, writer: Writer, task: Task, arena: str, other: str | None) -> None:
        """Combine a total with that of the `other` arena, or without one, start it afresh."""
        operation, kernel = task.node.detail or "add", Writer()
        kernel.width = CACHE_LINE

        def line(i: str) -> None:
            total = kernel.offset("%out", i)
            value = kernel.constant(IDENTITY[operation])
            if other:
                both = kernel.load(total), kernel.load(kernel.offset("%in0", i))
                value = INSTRUCTIONS[operation](kernel, *both)
            kernel.store(value, total)

        kernel.loop(0, math.prod(task.node.shape), CACHE_LINE, line)
        name = self._named("total", kernel, ["ptr %out", "ptr %in0"])
        out, other = (writer.offset(base, task.place.offset) for base in (arena, other or arena))
        writer.let(f"call i32 @{name}(ptr {out}, ptr {other})")

    def _calls(
        self,
        writer: Writer,
        tasks: list[Task],
        first: str = "0",
        valid: str = "0",
        rows: str = "null",
    ) -> None:
        for start in range(0, len(tasks), CALLS_IN_A_FUNCTION):
            part = Writer()
            self._call_each(part, tasks[start : start + CALLS_IN_A_FUNCTION])
            name = self._named("calls", part, [*PARAMETERS[:3], "i64 %valid", "ptr %rows"])
            arguments = f"ptr %table, ptr %private, i64 {first}, i64 {valid}, ptr {rows}"
            writer.let(f"call i32 @{name}({arguments})")

    def _call_each(self, writer: Writer, tasks: list[Task]) -> None:
        first = "%first"
        for task in tasks:
            if not math.prod(task.node.shape):
                continue
            places = [task.place, *(self.schedule.places[node] for node in task.reads)]
            if task.kind == "gather":
                places = [self.schedule.places[task.node], task.place]
            pointers = [self._pointer(writer, place, first) for place in places]
            if task.kind == "scatter":
                pointers[0] = writer.offset(
                    pointers[0], first, ELEMENTS[task.place.dtype], task.place.row_stride
                )
            arguments = ", ".join(
                ["i64 %valid, ptr %rows", *(f"ptr {pointer}" for pointer in pointers)]
            )
            writer.let(f"call i32 @{self._kernel(task, len(pointers) - 1)}({arguments})")

    def _pointer(self, writer: Writer, place: Place, first: str) -> str:
        if place.region == "private":
            base = "%private"
        elif isinstance(place.region, str):
            base = _field(writer, Table[place.region.upper()])
        else:
            base = _field(writer, Table.SLOTS + place.region)
        if place.region == "kept":
            block = writer.pure(f"udiv i64 {first}, {self.block}")
            base = writer.offset(base, block, scale=self.schedule.sizes["kept"])
        return writer.offset(base, place.offset)

    def _kernel(self, task: Task, inputs: int) -> str:
        """The name of the task's kernel: of those for each vector axis, the cheapest."""
        kernels = [self._write(task, axis) for axis in vector_axes(task)]
        kernel = min(kernels, key=lambda kernel: kernel.cost)
        pointers = [f"ptr %{name}" for name in ("out", *(f"in{i}" for i in range(inputs)))]
        return self._named(task.kind, kernel, ["i64 %valid", "ptr %rows", *pointers])

    def _named(self, kind: str, kernel: Writer, parameters: list[str]) -> str:
        """Define a function, unless there is one with the same text."""
        text = kernel.function("kernel", parameters, "0", "internal")
        if text not in self._kernels:
            self._kernels[text] = name = f"{kind}{len(self._kernels)}"
            self._functions.append(text.replace("@kernel", f"@{name}"))
            self._declarations |= kernel.declarations
        return self._kernels[text]

    def _write(self, task: Task, axis: int) -> Kernel:
        kernel = Kernel(task, self.schedule.places, self.block)
        if task.kind == "compute":
            kernel.compute(axis)
        elif task.kind.endswith("put"):
            getattr(puts, task.kind)(kernel)
        elif task.kind.startswith("batch"):
            getattr(kernel, task.kind)()
        else:
            getattr(transposes, task.kind)(kernel)
        return kernel


def _totals(stage: Stage) -> list[Task]:
    return [task for task in stage.each_block if task.kind.startswith("batch")]


def _field(writer: Writer, index: int) -> str:
    return writer.pure(f"load ptr, ptr {writer.offset('%table', int(index), 'i64')}")


def _least(writer: Writer, a: str, b: int | str) -> str:
    return writer.let(f"select i1 {writer.let(f'icmp slt i64 {a}, {b}')}, i64 {a}, i64 {b}")


def _in_turn(writer: Writer, names: list[str]) -> str:
    """Call each function. Returns what the last does."""
    statuses = [writer.let(f"call i32 @{name}({', '.join(PARAMETERS)})") for name in names]
    return statuses[-1]
