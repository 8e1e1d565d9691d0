"""From a function to machine code: record it at two sizes, compare, lower and compile."""

import contextlib
import dataclasses
import functools
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlcore.compiler import machine, notices
from rlcore.compiler.capture.comparison import Comparison
from rlcore.compiler.capture.dry_run import DryRun, dry_run
from rlcore.compiler.capture.recorder import Recorder
from rlcore.compiler.capture.trace import Formula, Trace
from rlcore.compiler.cpu.code import Code
from rlcore.compiler.cpu.cost import FEW_ROWS, Work
from rlcore.compiler.cpu.profiling import profile_of
from rlcore.compiler.cpu.program import Program
from rlcore.compiler.cpu.sampling import program_for
from rlcore.compiler.cpu.timed_code import TimedCode
from rlcore.compiler.fallback import USE_OTHER_OPERATIONS, Unsupported, fallback_reason
from rlcore.compiler.graph.bfloat16 import in_bfloat16
from rlcore.compiler.graph.lower import lower
from rlcore.compiler.graph.operations import OPERATIONS
from rlcore.compiler.invocation import Array, Invocation
from rlcore.compiler.notices import Precision
from rlcore.compiler.profile import Profile
from rlcore.compiler.variant import ANY_SIZE, Variant
from rlcore.errors import RlcoreError

MOST_PLANS = 16
# Numbers in a matrix. Transposing a larger one would take longer than a step of the policy saves.
_WORTH_A_COPY = range(256, 64 * 128 + 1)


class Plan(NamedTuple):
    """How to compile a recording. It holds for any other that differs only in its numbers."""

    trace: Trace
    formulas: list[Formula]
    block: int  # the rows that the code takes at a time, or 1 if it is for one batch size
    sizes: range
    by_row: bool


class CpuBackend:
    """`by_row` if the function is likely to treat each row apart, and to meet many batch sizes."""

    def __init__(self, by_row: bool, threads: int, forced: bool) -> None:
        self.by_row, self.threads, self.forced = by_row, threads, forced
        self._plans: dict[Hashable, Plan] = {}  # by the trace for their own batch size
        self._profiled: set[Code] = set()

    def is_worthwhile(self, count: int) -> bool:
        """Always, since a call in PyTorch would round otherwise, and so depend on earlier ones."""
        return True

    def compile(self, call: Invocation, block: int) -> Variant[Program]:
        """`block` is 0 to compile for exactly this many rows."""
        plan, recording = self._plan(call, block)
        variant = self._variant(plan, recording, call)
        report = notices.report_for_profiles()
        if report and self._is_new_to_profiles(variant.program.code):
            self._profiled.add(variant.program.code)
            report.profiled(self.profile(call, block))
        return variant

    def profile(self, call: Invocation, block: int) -> Profile:
        """Times a copy of the code, and leaves all tensors and generators as they were."""
        plan, recording = self._plan(call, block)
        return profile_of(self._variant(plan, recording, call, timed=True), plan.trace, call)

    def _is_new_to_profiles(self, code: Code) -> bool:
        """A policy gets code for each of evaluation's sizes too, which tells nothing new."""
        return not self._profiled if self.by_row else code not in self._profiled

    def _plan(self, call: Invocation, block: int) -> tuple[Plan, DryRun[Recorder]]:
        count = call.count
        first = dry_run(call, functools.partial(Recorder, supported=OPERATIONS))
        with_itself = Comparison(count, count)
        trace = with_itself.trace(first.journal, first.journal)
        exact = Plan(trace, with_itself.formulas, 1, range(count, count + 1), by_row=False)
        key = trace, first.sizes_read
        plan = self._plans.get(key)
        if plan and len(plan.formulas) == len(exact.formulas):  # only the numbers are new
            plan = plan._replace(formulas=_refitted(plan.formulas, exact.formulas, count))
        else:
            plan = self._plans[key] = self._new_plan(exact, call, first, block)
            if len(self._plans) > MOST_PLANS:
                del self._plans[next(iter(self._plans))]
        return plan, first

    def _new_plan(self, exact: Plan, call: Invocation, first: DryRun[Recorder], block: int) -> Plan:
        for size in self._second_sizes(call.count, block):
            with contextlib.suppress(Unsupported):
                return self._generalised(exact, call, first, block, size)
        return exact

    def _second_sizes(self, count: int, block: int) -> list[int]:
        """What is the same at two sizes holds between them, so a far one spares later work."""
        if count and self.by_row:
            return [6 if count == 5 else 5]
        return [2 * count, count + 1] if block else []

    def _generalised(
        self, exact: Plan, call: Invocation, first: DryRun[Recorder], block: int, size: int
    ) -> Plan:
        """A second recording, of another size, shows the batch axis."""
        count = call.count
        rows = np.resize(np.arange(count) if call.rows is None else call.rows, size)
        same_branches = functools.partial(
            Recorder, supported=OPERATIONS, branches=first.journal.branches
        )
        second = dry_run(dataclasses.replace(call, rows=rows), same_branches, first.guards)
        comparison = Comparison(count, size)
        trace = comparison.trace(first.journal, second.journal)
        mixes_rows = _work_of(_without_draws(trace)).mixes_rows
        reads_the_size = first.sizes_read != second.sizes_read  # so it may do otherwise at a third
        by_row = self.by_row and not mixes_rows and not reads_the_size
        if not block:
            return exact._replace(by_row=by_row)
        if reads_the_size:
            sizes = exact.sizes
        elif by_row:
            sizes = ANY_SIZE
        else:
            sizes = range(2, max(count, size) + 1)
        return Plan(trace, comparison.formulas, block, sizes, by_row)

    def _variant(
        self, plan: Plan, recording: DryRun[Recorder], call: Invocation, timed: bool = False
    ) -> Variant[Program]:
        trace, recorder, count = plan.trace, recording.journal, call.count
        try:
            work = _work_of(_without_draws(trace))
        except Unsupported as error:
            place = "" if error.call is None else recorder.places[error.call]
            raise Unsupported(fallback_reason(str(error), place, USE_OTHER_OPERATIONS)) from None
        if not self.forced and work.suits_pytorch(count, len(trace.calls), self.threads):
            raise Unsupported("so much arithmetic that PyTorch is faster")
        numbers = [source.value.number for source in trace.sources if source.kind == "tensor"]
        tensors = {number: recorder.tensors[number].detach() for number in numbers}
        mirrors = []
        if plan.block == 1 and count in FEW_ROWS and not recorder.written():
            mirrors = _mirror_matrices(tensors)
            trace = _with_strides_of(tensors, trace)

        def variant_in(precision: Precision) -> Variant[Program]:
            code = _code(_without_draws(trace), plan.block, precision)
            if timed:
                code = TimedCode(code.schedule)
            program = program_for(code, trace, work, plan.formulas, tensors)
            return Variant(program, recording, plan.sizes, plan.by_row, mirrors, precision)

        variant = variant_in(_chosen_precision(call, _without_draws(trace), plan.block))
        if variant.precision != "float32" and not timed:
            variant.in_float32 = variant_in("float32")
        return variant


def profile_on_the_cpu(call: Invocation, by_row: bool, block: int) -> Profile:
    """Of the machine code, even where `compiled=auto` would leave the function to PyTorch."""
    try:
        return CpuBackend(by_row, threads=1, forced=True).profile(call, block)
    except Unsupported as reason:
        raise RlcoreError(f"There are no kernels, since {call.name} has {reason}.") from None


def _chosen_precision(call: Invocation, trace: Trace, block: int) -> Precision:
    """It is bfloat16 only where that was asked for and would help, and the run is told which."""
    if call.precision == "float32":
        return "float32"
    if not machine.HAS_BFLOAT16:
        notices.chose("float32", notices.NO_INSTRUCTIONS)
    elif block == 1:
        notices.chose("float32", f"{call.name} works at only one batch size")
    elif not _gains_from_bfloat16(trace):
        notices.chose("float32", f"{call.name} has no product large enough to gain from bfloat16")
    else:
        notices.chose("bfloat16", f"for the large products of {call.name}")
        return "bfloat16"
    return "float32"


def _refitted(earlier: list[Formula], numbers: list[Formula], count: int) -> list[Formula]:
    """Formulas that follow the batch size as the earlier ones do, through the new numbers."""
    return [
        form._replace(factor=number.at(count) / form._replace(factor=1).at(count))
        for form, number in zip(earlier, numbers, strict=True)
    ]


def _mirror_matrices(tensors: dict[int, Tensor]) -> list[tuple[Array, Array]]:
    """For a few rows, vectors run along a layer's outputs, which should then lie side by side.

    It puts copies that are laid out so in `tensors`, and returns each with its original.
    """
    mirrors = []
    for number, matrix in tensors.items():
        if matrix.ndim == 2 and matrix.numel() in _WORTH_A_COPY:
            tensors[number] = torch.empty(matrix.shape[::-1], dtype=matrix.dtype).T
            mirrors.append((tensors[number].numpy(), matrix.numpy()))
    return mirrors


def _with_strides_of(tensors: dict[int, Tensor], trace: Trace) -> Trace:
    sources = list(trace.sources)
    for index, source in enumerate(sources):
        if source.kind == "tensor":
            sources[index] = source._replace(strides=tensors[source.value.number].stride())
    return trace._replace(sources=tuple(sources))


def _without_draws(trace: Trace) -> Trace:
    """How numbers are drawn is nothing to the code, so a new rate of dropout needs none."""
    sources = (source._replace(draw=None) if source.draw else source for source in trace.sources)
    return trace._replace(sources=tuple(sources))


@functools.lru_cache(64)
def _work_of(trace: Trace) -> Work:
    return Work(lower(trace))


@functools.lru_cache(64)
def _gains_from_bfloat16(trace: Trace) -> bool:
    graph = lower(trace)
    return in_bfloat16(graph) is not graph


@functools.lru_cache(64)
def _code(trace: Trace, block: int, precision: Precision) -> Code:
    graph = lower(trace)
    return Code(in_bfloat16(graph) if precision == "bfloat16" else graph, block)
