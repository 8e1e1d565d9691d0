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

from rlcore.compiler import machine, transposes
from rlcore.compiler.assembly import ELEMENTS, Writer
from rlcore.compiler.graph import IDENTITY
from rlcore.compiler.instructions import INSTRUCTIONS
from rlcore.compiler.kernels import Kernel, vector_axes
from rlcore.compiler.schedule import CACHE_LINE, Graph, Place, Schedule, Stage, Task

PARAMETERS = ("ptr %table", "ptr %private", "i64 %first", "i64 %last")
ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * len(PARAMETERS))
ENTRY_TYPE = ir.FunctionType(ir.IntType(32), [ir.IntType(64)] * len(PARAMETERS))  # for numba
_FLUSH_DENORMALS = 0x8040  # in x86's control register; it takes 100 cycles to compute with one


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

    `run` does all the work, and returns 1 if a recorded branch does not hold. For threads, each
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
            identity = IDENTITY[task.node.detail or "add"]
            self._each_line(
                writer,
                task,
                lambda at, x=identity: writer.store(writer.constant(x), at("%private")),
            )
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
            self._calls(writer, stage.each_block, first, f"i64 {valid}, ptr {rows}")

        writer.loop("%first", "%last", self.block, block)

    def _merge(self, writer: Writer, stage: Stage) -> None:
        merged = _field(writer, Table.MERGED)
        for task in _totals(stage):

            def merge(at: Callable[[str], str], name: str = task.node.detail or "add") -> None:
                both = writer.load(at(merged)), writer.load(at("%private"))
                writer.store(INSTRUCTIONS[name](writer, *both), at(merged))

            self._each_line(writer, task, merge)

    def _finish(self, writer: Writer) -> str:
        place = self.schedule.places[self.schedule.assumed]
        holds = writer.let(f"load float, ptr {self._pointer(writer, place, '0')}")
        failed = writer.let(f"fcmp oeq float {holds}, 0.0")
        writer.lines += [f"br i1 {failed}, label %done, label %commit", "commit:"]
        self._calls(writer, self.schedule.commits)
        writer.lines += ["br label %done", "done:"]
        return writer.let(f"zext i1 {failed} to i32")

    def _each_line(self, writer: Writer, task: Task, body: Callable[..., None]) -> None:
        """Call `body(at)` for each cache line of a total. `at(arena)` is its address there."""
        writer.width, start = CACHE_LINE, task.place.offset
        stop = start + math.prod(task.node.shape)
        writer.loop(start, stop, CACHE_LINE, lambda i: body(lambda arena: writer.offset(arena, i)))

    def _calls(
        self, writer: Writer, tasks: list[Task], first: str = "0", rows: str = "i64 0, ptr null"
    ) -> None:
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
            arguments = ", ".join([rows, *(f"ptr {pointer}" for pointer in pointers)])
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
        text = kernel.function("kernel", ["i64 %valid", "ptr %rows", *pointers], "0", "internal")
        if text not in self._kernels:
            self._kernels[text] = name = f"{task.kind}{len(self._kernels)}"
            self._functions.append(text.replace("@kernel", f"@{name}"))
            self._declarations |= kernel.declarations
        return self._kernels[text]

    def _write(self, task: Task, axis: int) -> Kernel:
        kernel = Kernel(task, self.schedule.places, self.block)
        if task.kind == "compute":
            kernel.compute(axis)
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
    """Call each function, with denormals taken as zero meanwhile. Returns what the last does."""
    if machine.X86:
        writer.declarations |= {
            f"declare void @llvm.x86.sse.{way}mxcsr(ptr)" for way in ("st", "ld")
        }
        saved, changed = writer.let("alloca i32"), writer.let("alloca i32")
        writer.do(f"call void @llvm.x86.sse.stmxcsr(ptr {saved})")
        control = writer.let(f"or i32 {writer.let(f'load i32, ptr {saved}')}, {_FLUSH_DENORMALS}")
        writer.do(f"store i32 {control}, ptr {changed}")
        writer.do(f"call void @llvm.x86.sse.ldmxcsr(ptr {changed})")
    statuses = [writer.let(f"call i32 @{name}({', '.join(PARAMETERS)})") for name in names]
    if machine.X86:
        writer.do(f"call void @llvm.x86.sse.ldmxcsr(ptr {saved})")
    return statuses[-1]
