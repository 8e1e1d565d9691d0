"""From a function to machine code: record it at two sizes, compare, lower and compile."""

import contextlib
import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlcore.compiler.capture.record import Recorder
from rlcore.compiler.capture.rehearsal import Rehearsal, rehearse
from rlcore.compiler.capture.trace import Comparison, Formula, Trace
from rlcore.compiler.cpu.code import Code
from rlcore.compiler.cpu.cost import FEW_ROWS, Work
from rlcore.compiler.cpu.program import Program
from rlcore.compiler.cpu.schedule import reachable
from rlcore.compiler.graph.graph import Unsupported
from rlcore.compiler.graph.lower import lower
from rlcore.compiler.guards.obstacles import USE_OTHER_OPERATIONS, described
from rlcore.compiler.invocation import Invocation
from rlcore.compiler.variant import ANY_SIZE, Variant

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


class Capturer:
    """`by_row` if the function is likely to treat each row apart, and to meet many batch sizes."""

    def __init__(self, by_row: bool, threads: int, forced: bool) -> None:
        self.by_row, self.threads, self.forced = by_row, threads, forced
        self._plans: dict[Any, Plan] = {}  # by the trace for their own batch size

    def is_worthwhile(self, count: int) -> bool:
        """Always, since a call in PyTorch would round otherwise, and so depend on earlier ones."""
        return True

    def capture(self, call: Invocation, block: int) -> Variant:
        """`block` is 0 to compile for exactly this many rows."""
        first, count = rehearse(call, Recorder), call.count
        recorder, comparison = first.journal, Comparison(count, count)
        exact = comparison.trace(recorder, recorder)
        plan = self._plans.get((exact, first.sizes_read))
        if plan is None or len(plan.formulas) != len(comparison.formulas):
            plan = Plan(exact, comparison.formulas, 1, range(count, count + 1), False)
            for size in self._second_sizes(count, block):
                with contextlib.suppress(Unsupported):
                    plan = self._generalised(plan, call, first, block, size)
                    break
            self._plans[exact, first.sizes_read] = plan
            if len(self._plans) > MOST_PLANS:
                del self._plans[next(iter(self._plans))]
        else:
            plan = plan._replace(formulas=_refitted(plan.formulas, comparison.formulas, count))
        return self._variant(plan, first, count)

    def _second_sizes(self, count: int, block: int) -> list[int]:
        """What is the same at two sizes holds between them, so a far one spares later work."""
        if count and self.by_row:
            return [6 if count == 5 else 5]
        return [2 * count, count + 1] if block else []

    def _generalised(
        self, exact: Plan, call: Invocation, first: Rehearsal[Recorder], block: int, size: int
    ) -> Plan:
        """A second recording, of another size, shows the batch axis."""
        count = call.count
        rows = np.resize(np.arange(count) if call.rows is None else call.rows, size)
        same_branches = functools.partial(Recorder, branches=first.journal.branches)
        second = rehearse(dataclasses.replace(call, rows=rows), same_branches, first.guards)
        comparison = Comparison(count, size)
        trace = comparison.trace(first.journal, second.journal)
        mixes_rows = _analysed(_without_draws(trace))[1]
        reads_the_size = first.sizes_read != second.sizes_read  # so it may do otherwise at a third
        by_row = self.by_row and not mixes_rows and not reads_the_size
        if not block:
            return exact._replace(by_row=by_row)
        if reads_the_size:
            sizes = exact.sizes
        else:
            sizes = ANY_SIZE if by_row else range(2, max(count, size) + 1)
        return Plan(trace, comparison.formulas, block, sizes, by_row)

    def _variant(self, plan: Plan, rehearsal: Rehearsal[Recorder], count: int) -> Variant:
        trace, recorder = plan.trace, rehearsal.journal
        try:
            work = _analysed(_without_draws(trace))[0]
        except Unsupported as error:
            place = "" if error.call is None else recorder.places[error.call]
            raise Unsupported(described(str(error), place, USE_OTHER_OPERATIONS)) from None
        if not self.forced and work.suits_pytorch(count, len(trace.calls), self.threads):
            raise Unsupported("so much arithmetic that PyTorch is faster")
        numbers = [source.value.number for source in trace.sources if source.kind == "tensor"]
        tensors = {number: recorder.tensors[number].detach() for number in numbers}
        mirrors = []
        if plan.block == 1 and count in FEW_ROWS and not recorder.written():
            originals = dict(tensors)
            trace = _with_matrices_transposed(trace, tensors)
            mirrors = [
                (tensors[number].numpy(), original.numpy())
                for number, original in originals.items()
                if tensors[number] is not original
            ]
        code = _code(_without_draws(trace), plan.block)
        program = Program(code, trace, work, plan.formulas, tensors)
        return Variant(program, rehearsal, plan.sizes, plan.by_row, mirrors)


def _refitted(earlier: list[Formula], numbers: list[Formula], count: int) -> list[Formula]:
    """Formulas that follow the batch size as the earlier ones do, through the new numbers."""
    return [
        form._replace(factor=number.at(count) / form._replace(factor=1).at(count))
        for form, number in zip(earlier, numbers, strict=True)
    ]


def _with_matrices_transposed(trace: Trace, tensors: dict[int, Tensor]) -> Trace:
    """For a few rows, vectors run along a layer's outputs, which should then lie side by side.

    It puts copies that are laid out so in `tensors`.
    """
    sources = list(trace.sources)
    for index, source in enumerate(sources):
        matrix = tensors.get(source.value.number)
        if matrix is not None and matrix.ndim == 2 and matrix.numel() in _WORTH_A_COPY:
            tensors[source.value.number] = torch.empty(matrix.shape[::-1], dtype=matrix.dtype).T
            sources[index] = source._replace(strides=tensors[source.value.number].stride())
    return trace._replace(sources=tuple(sources))


def _without_draws(trace: Trace) -> Trace:
    """How numbers are drawn is nothing to the code, so a new rate of dropout needs none."""
    sources = (s._replace(name=None) if s.kind == "draw" else s for s in trace.sources)
    return trace._replace(sources=tuple(sources))


@functools.lru_cache(64)
def _analysed(trace: Trace) -> tuple[Work, bool]:
    """Its arithmetic, and whether one row affects another row's results."""
    graph = lower(trace)
    nodes = reachable([node for node, _ in graph.writes])
    return Work(graph), any(node.kind.startswith("batch") for node in nodes)


@functools.lru_cache(64)
def _code(trace: Trace, block: int) -> Code:
    return Code(lower(trace), block)
