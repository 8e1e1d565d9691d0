"""A schedule's machine code once more, with a look at the processor's clock after each kernel.

The kernels run in their usual order, so each finds the cache as it does in training.
"""

import ctypes
from collections.abc import Callable

import numpy as np

from rlcore.compiler import machine
from rlcore.compiler.cpu.code import Code, Linker
from rlcore.compiler.cpu.kernels.assembly import Writer
from rlcore.compiler.cpu.schedule import Schedule
from rlcore.compiler.cpu.tasks import Task
from rlcore.compiler.invocation import Array

# A lap is the time since the last look at the clock. Those of the tasks come after these two.
OUTSIDE = 0  # the time between calls of the machine code
EMPTY = 1  # no work at all, which shows what a look costs
FIRST_TASK = 2

if machine.X86:
    _DECLARATION = "declare i64 @llvm.readcyclecounter()"
    _READ_CLOCK = "call i64 @llvm.readcyclecounter()"
else:  # on ARM, only the system may count cycles
    _DECLARATION = "declare i64 @llvm.read_volatile_register.i64(metadata)"
    _READ_CLOCK = 'call i64 @llvm.read_volatile_register.i64(metadata !{!"cntvct_el0"})'


class TimedCode(Code):
    """`laps` [2 + tasks, 2] has each one's sum of clock ticks, and how often it was taken."""

    def __init__(self, schedule: Schedule) -> None:
        linker = _TimingLinker(schedule)
        self.tasks = linker.tasks
        self._load(schedule, linker.text())
        shape = FIRST_TASK + len(self.tasks), 2
        address = self._engine.get_global_value_address("laps")
        pointer = ctypes.cast(address, ctypes.POINTER(ctypes.c_int64))
        self.laps: Array = np.ctypeslib.as_array(pointer, shape)


class _TimingLinker(Linker):
    def __init__(self, schedule: Schedule) -> None:
        super().__init__(schedule)
        of_stages = [task for stage in schedule.stages for task in stage.once + stage.each_block]
        self.tasks = [*of_stages, *schedule.commits]
        self._laps = {task: lap for lap, task in enumerate(self.tasks, FIRST_TASK)}

    def text(self) -> str:
        laps = f"@laps = global [{FIRST_TASK + len(self.tasks)} x [2 x i64]] zeroinitializer"
        return "\n".join([_DECLARATION, laps, "@last_look = global i64 0", super().text()])

    def _define(self, name: str, write: Callable[[Writer], str | None]) -> None:
        def after_a_pause(writer: Writer) -> str | None:
            _end_lap(writer, OUTSIDE)
            _end_lap(writer, EMPTY)
            return write(writer)

        super()._define(name, after_a_pause if name.startswith("enter_") else write)

    def _call_kernel(self, writer: Writer, task: Task) -> None:
        super()._call_kernel(writer, task)
        _end_lap(writer, self._laps[task])

    def _call_on_total(self, writer: Writer, task: Task, merging: bool) -> None:
        super()._call_on_total(writer, task, merging)
        _end_lap(writer, self._laps[task])


def _end_lap(writer: Writer, lap: int) -> None:
    now = writer.let(_READ_CLOCK)
    ticks = writer.let(f"sub i64 {now}, {writer.let('load i64, ptr @last_look')}")
    writer.do(f"store i64 {now}, ptr @last_look")
    for column, amount in enumerate((ticks, "1")):
        pointer = writer.let(f"getelementptr [2 x i64], ptr @laps, i64 {lap}, i64 {column}")
        total = writer.let(f"add i64 {writer.let(f'load i64, ptr {pointer}')}, {amount}")
        writer.do(f"store i64 {total}, ptr {pointer}")
