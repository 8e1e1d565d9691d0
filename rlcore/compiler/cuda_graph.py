"""Captures a function's kernels in a CUDA graph, so that one launch replays them all."""

import collections
import contextlib
import functools
import gc
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from rlcore.compiler import eager
from rlcore.compiler.capture.aten import Args, Kwargs, Operation, schema_of
from rlcore.compiler.capture.dry_run import dry_run, without_collecting
from rlcore.compiler.capture.journal import Journal
from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.guards.refusal import refuse
from rlcore.compiler.invocation import Array, Invocation, Rows, as_indices, as_tensor
from rlcore.compiler.variant import Variant

# A graph is for one batch size and keeps its memory, so further sizes have to prove common.
SIGHTINGS = 8
MOST_SIZES = 4


class CudaGraphBackend:
    """A function of whole rollouts is not worth a graph's memory, as it is seldom called."""

    def __init__(self, whole_rollouts: bool) -> None:
        self._whole_rollouts = whole_rollouts
        self._sightings: collections.Counter[int] = collections.Counter()
        self._sizes: set[int] = set()

    def is_worthwhile(self, count: int) -> bool:
        """A rare size is left to PyTorch, which runs the same kernels to the same result."""
        if self._whole_rollouts:
            return False
        self._sightings[count] += 1
        common = self._sightings[count] >= SIGHTINGS and len(self._sizes) < MOST_SIZES
        return not self._sizes or count in self._sizes or common

    def compile(self, call: Invocation, block: int) -> "Variant[GraphProgram]":
        count = call.count
        self._sizes.add(count)
        # The dry run also warms the libraries up, which has to be on the capturing stream.
        try:
            with _on_side_stream(call.device), eager.fastest_forms(call):
                recording = dry_run(call, _GpuJournal)
                program = GraphProgram(call)
            return Variant(program, recording, range(count, count + 1))
        except Unsupported as error:
            without_traceback = type(error)(*error.args)
        gc.collect()  # or the abandoned call would keep the parameters tied to that stream
        raise without_traceback


class _GpuJournal(Journal):
    """A graph replays the GPU's work alone, and cannot wait for a result half-way."""

    def __init__(self, columns: dict[str, Tensor], scalars: dict[str, Tensor]) -> None:
        super().__init__([*columns.values(), *scalars.values()])

    def dispatch(self, operation: Operation, args: Args, kwargs: Kwargs) -> Any:
        if operation is torch.ops.aten.lift_fresh.default and args[0].is_cuda:
            refuse("a copy from the CPU", "make that tensor once, outside, or use torch.full")
        try:
            with _refusing_to_wait():
                result = self.perform(operation, args, kwargs)
        except RuntimeError as error:
            if "synchronizing" not in str(error):
                raise
            advice = "choose with torch.where, and give a distribution validate_args=False"
            refuse(f"a wait for the GPU, in {operation},", advice)
        random = schema_of(operation).is_random
        on_cpu = isinstance(result, Tensor) and result.is_cpu
        moved = on_cpu and any(isinstance(x, Tensor) and x.is_cuda for x in args)
        if moved or (random and on_cpu) or any(tensor.is_cpu for tensor in self.held()):
            refuse("a tensor on the CPU", "put it on the GPU")
        if kwargs.get("generator"):
            refuse("a generator of its own", "draw from PyTorch's default one")
        return result


class GraphProgram:
    """A graph, with the tensors from which it reads its inputs."""

    code = None  # capturing again builds nothing, unlike compiling again

    def __init__(self, call: Invocation) -> None:
        batch, terms = call.arguments()
        self._device = call.device
        self._inputs = list(vars(batch).values())
        self._scalars = [term for term in vars(terms).values() if isinstance(term, Tensor)]
        self._columns: list[Tensor] = []
        self._numbers: list[float] = []
        self._graph = torch.cuda.CUDAGraph()
        with without_collecting(), torch.set_grad_enabled(call.training):
            self._graph.capture_begin(capture_error_mode="thread_local")
            try:
                # It gets copies, so that it may change them in place.
                for space in (vars(batch), vars(terms)):
                    space |= {name: x.clone() for name, x in space.items() if isinstance(x, Tensor)}
                results = call.function(batch, terms)
            except RuntimeError as error:
                cause = str(error).partition("\n")[0]
                raise Unsupported(f"work that a CUDA graph cannot hold ({cause})") from error
            finally:
                with contextlib.suppress(RuntimeError):  # it only repeats the error above
                    self._graph.capture_end()
        self._outputs = [result.detach() for result in results if isinstance(result, Tensor)]

    def bind(self, columns: Sequence[Array | Tensor], scalars: list[float]) -> None:
        self._columns = [as_tensor(column, self._device) for column in columns]
        if scalars != self._numbers:
            for tensor, number in zip(self._scalars, scalars, strict=True):
                tensor.fill_(number)
            self._numbers = scalars

    def run(self, rows: Rows, threads: int) -> list[Tensor]:
        indices = None if rows is None else as_indices(rows, self._device)
        for column, own in zip(self._columns, self._inputs, strict=True):
            if indices is None:
                own.copy_(column)
            else:
                torch.index_select(column, 0, indices, out=own)
        self._graph.replay()
        return [output.clone() for output in self._outputs]


@functools.cache
def _side_stream(device: str) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


@contextlib.contextmanager
def _on_side_stream(device: str) -> Iterator[None]:
    torch.cuda.synchronize(device)
    try:
        with torch.cuda.stream(_side_stream(device)):
            yield
    finally:
        torch.cuda.synchronize(device)


@contextlib.contextmanager
def _refusing_to_wait() -> Iterator[None]:
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # that the mode is a prototype
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)
