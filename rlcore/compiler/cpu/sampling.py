"""A program that samples from a distribution whose parameters it works out itself, as Beta's.

PyTorch draws those by rejection, so the numbers cannot be drawn ahead. The code runs once to find
the parameters, PyTorch draws, and the code runs again. So it must change no tensor.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from rlcore.compiler.capture.trace import Formula, Trace
from rlcore.compiler.cpu.code import Code, Table
from rlcore.compiler.cpu.cost import Work
from rlcore.compiler.cpu.program import Program
from rlcore.compiler.graph.graph import NUMBERS
from rlcore.compiler.invocation import Array, Rows


def program_for(
    code: Code, trace: Trace, work: Work, formulas: Sequence[Formula], tensors: Mapping[int, Tensor]
) -> Program:
    samples = any(source.kind == "sample" for source in trace.sources)
    return (SamplingProgram if samples else Program)(code, trace, work, formulas, tensors)


class SamplingProgram(Program):
    """The trace has one source of the kind "sample", whose parameters are its last result."""

    def __init__(
        self,
        code: Code,
        trace: Trace,
        work: Work,
        formulas: Sequence[Formula],
        tensors: Mapping[int, Tensor],
    ) -> None:
        sources = list(trace.sources)
        index = [source.kind for source in sources].index("sample")
        sample, sources[index] = sources[index], sources[index]._replace(draw=None)
        super().__init__(code, trace._replace(sources=tuple(sources)), work, formulas, tensors)
        assert sample.draw
        self.self_contained = False
        self._sampler, self._value = sample.draw.operation, sample.value
        self._field = Table.SLOTS + NUMBERS + 1 + index

    def run(self, rows: Rows, threads: int) -> list[Array] | None:
        count = self.table[Table.LENGTH] if rows is None else len(rows)
        shape = self._value.shape
        if self._value.axis is not None:
            shape = (shape[0] * count, *shape[1:])
        # Any sample would do for the first run, but this one passes a distribution's checks.
        first = self._run_with(torch.full(shape, 1 / shape[-1] if shape else 1.0), rows, threads)
        if first is None:
            return None
        generator = torch.get_rng_state()
        results = self._run_with(self._sampler(torch.from_numpy(first[-1])), rows, threads)
        if results is None:
            torch.set_rng_state(generator)
            return None
        return results[:-1]

    def _run_with(self, sample: Tensor, rows: Rows, threads: int) -> list[Array] | None:
        self.table[self._field] = sample.data_ptr()
        return super().run(rows, threads)
