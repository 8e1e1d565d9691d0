"""A PyTorch function that runs as machine code where it can, and in PyTorch where it cannot."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from numba.core.compiler_lock import global_compiler_lock
from torch import Tensor, nn

from rlcore.compiler.code import Code
from rlcore.compiler.cost import Work, block_size
from rlcore.compiler.graph import Unsupported
from rlcore.compiler.guards import Guards
from rlcore.compiler.lower import lower
from rlcore.compiler.program import Array, Program
from rlcore.compiler.record import ASSUME, Recorder, Value, name_of
from rlcore.compiler.trace import Comparison, Trace
from rlcore.errors import RlcoreError

# Recording again costs about as much as this many calls save. Some credit is given at the start.
CALLS_PER_RECORDING, FREE_RECORDINGS = 8, 30


@dataclass(frozen=True)
class Options:
    compiled: bool | Literal["auto"] = "auto"  # True refuses to fall back on PyTorch
    threads: int = 1
    device: str = "cpu"


@dataclass
class Variant:
    """The function as it was recorded for one kind of input."""

    program: Program
    guards: Guards
    work: Work
    results: tuple[Any, ...]  # values, and whatever else it returned
    sizes: range  # of the batches for which it is known to hold
    blocked: bool
    self_contained: bool  # it draws nothing and assumes nothing


class Compiled:
    """Wraps `function(batch, terms)`, which returns a tuple, tensors first, and may change tensors.

    `batch` is a namespace of arrays [B, ...] and `terms` one of coefficients. The function gets
    both as tensors, except for terms that are not floats. On the CPU, the caller gets NumPy arrays
    for tensors. `module` is put in training mode or out of it first. `by_row` promises that no row
    affects another, so that one recording holds for every batch size.
    """

    def __init__(
        self,
        function: Callable[[Any, Any], tuple[Any, ...]],
        options: Options,
        name: str,
        module: nn.Module | None = None,
        training: bool = False,
        by_row: bool = False,
    ) -> None:
        self.function = function
        self.options = options
        self.name = name
        self.module = module
        self.training = training
        self.by_row = by_row
        self.obstacle: str | None = None  # why it runs in PyTorch, if it does
        if options.compiled is False:
            self.obstacle = "compiled=false"
        elif options.device != "cpu":
            self._give_up("the compiler makes code only for the CPU")
        self._variants: dict[Any, Variant] = {}
        self._credit = FREE_RECORDINGS * CALLS_PER_RECORDING

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy records afresh, because code holds the addresses of the original's tensors."""
        return Compiled, (
            self.function,
            self.options,
            self.name,
            self.module,
            self.training,
            self.by_row,
        )

    def __call__(self, batch: Any, terms: Any) -> tuple[Any, ...]:
        return next(self.each(batch, terms, (None,)))

    def each(self, batch: Any, terms: Any, minibatches: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
        """The results for each minibatch: int64 indices into the batch, or None for all of it.

        Python's state is checked for the first only, so the caller leaves it alone in between.
        """
        inputs = None if self.obstacle else _Inputs(batch, terms)
        variant = None
        for rows in minibatches:
            count = inputs and (inputs.length if rows is None else len(rows))
            if self.obstacle or not inputs or (inputs.columns and not count):
                yield self._eager(batch, terms, rows)
                continue
            self._credit += 1
            if not (variant and count in variant.sizes):
                variant = self._checked(inputs, count)
            results = variant and self._run(variant, inputs, count, rows)
            if results is None:
                variant = None
                results = self._record_and_run(batch, terms, inputs, count, rows)
            yield results

    def variant(self, batch: Any, terms: Any) -> Variant | None:
        """The code for inputs like these, if other compiled code can call it."""
        if self.obstacle:
            return None
        inputs = _Inputs(batch, terms)
        self._credit += 1
        variant = self._checked(inputs, inputs.length)
        if variant is None:
            self(batch, terms)
            variant = self._checked(inputs, inputs.length)
        return variant if variant and variant.self_contained else None

    def _checked(self, inputs: "_Inputs", count: int) -> Variant | None:
        variant = self._variants.get((inputs.kind, self._block(count) or -count))
        return variant if variant and count in variant.sizes and variant.guards.hold() else None

    def _block(self, count: int) -> int:
        return block_size(count, self.by_row)

    def _run(self, variant: Variant, inputs: "_Inputs", count: int, rows: Any) -> Any:
        program, columns = variant.program, inputs.columns
        if rows is not None:
            rows = (
                np.require(rows, np.int64, "CW")
                if rows.dtype != np.int64 or not rows.flags.carray
                else rows
            )
            if program.draws or not variant.blocked:
                columns, rows = [column[rows] for column in columns], None
        if inputs.bound != (program, id(columns)):
            program.bind(columns)
            program.set_scalars(inputs.scalars)
            inputs.bound = program, id(inputs.columns) if columns is inputs.columns else None
        arrays = program.run(count, rows, variant.work.parts(count), self.options.threads)
        if arrays is None:
            return None
        return (*arrays, *variant.results[len(arrays) :])

    def _record_and_run(
        self, batch: Any, terms: Any, inputs: "_Inputs", count: int, rows: Any
    ) -> Any:
        """The recording is a real call, whose results stand if it cannot be compiled."""
        key = inputs.kind, self._block(count) or -count
        before = self._variants.pop(key, None)
        self._credit -= CALLS_PER_RECORDING
        # numba's lock guards LLVM. A run's stopwatch stops for it too, but not to record again.
        with contextlib.nullcontext() if before else global_compiler_lock:
            guards = Guards(self.function, self.module.modules() if self.module else ())
            first, results = self._record(batch, terms, rows, guards)
            try:
                variant = self._compile(
                    batch, terms, np.arange(count) if rows is None else rows, first, results, guards
                )
            except Unsupported as obstacle:
                self._give_up(str(obstacle))
                return self._fetched(results)
        if before and before.program.code is variant.program.code and variant.blocked:
            variant.sizes = range(
                min(before.sizes[0], variant.sizes[0]), max(before.sizes.stop, variant.sizes.stop)
            )
        self._variants[key] = variant
        first.undo()
        results = self._run(variant, inputs, count, rows)
        # At the very edge of a branch, the code's rounding may take the other side.
        return self._eager(batch, terms, rows) if results is None else results

    def _compile(
        self, batch: Any, terms: Any, rows: Array, first: Recorder, results: Any, guards: Guards
    ) -> Variant:
        if obstacle := guards.obstacle or first.obstacle:
            raise Unsupported(obstacle)
        if not guards.hold():
            raise Unsupported("a function that changes Python's state, such as an attribute")
        if self._credit < 0:
            raise Unsupported("Python values or branches that change at almost every call")
        count, block = len(rows), self._block(len(rows))
        values = first.value(results)
        tensors = tuple(value for value in values if isinstance(value, Value))
        sizes = [count]
        if block:
            sizes.insert(0, 5 + (count == 5) if self.by_row else count + 1)
        for size in sizes:  # what mixes rows can still be compiled, for this batch size alone
            second, others = self._record(batch, terms, np.resize(rows, size) if count else None)
            second.undo()
            comparison = Comparison(count, size)
            try:
                trace = comparison.trace(
                    first, second, (tensors, second.value(others)[: len(tensors)])
                )
                work = _work(trace)
                break
            except Unsupported:
                if size == count:
                    raise
        blocked = size != count
        if self.options.compiled == "auto" and work.suits_pytorch(
            count, len(trace.calls), self.options.threads
        ):
            raise Unsupported("layers this large, for which PyTorch is faster")
        with global_compiler_lock:
            code = _code(trace, block if blocked else 1)
        guards.watch_memory(
            first.tensors[s.value.number] for s in trace.sources if s.kind == "tensor"
        )
        program = Program(
            code,
            trace,
            comparison.formulas,
            {
                s.value.number: first.tensors[s.value.number]
                for s in trace.sources
                if s.kind == "tensor"
            },
        )
        known = range(count, size + 1) if not blocked or not self.by_row else range(1, 2**62)
        assumes = any(name_of(call.operation) == ASSUME for call in trace.calls)
        return Variant(
            program, guards, work, values, known, blocked, not (assumes or program.draws)
        )

    def _record(
        self, batch: Any, terms: Any, rows: Any, guards: Guards | None = None
    ) -> tuple[Recorder, Any]:
        batch, terms = self._arguments(batch, terms, rows)
        # Apart in memory, because the recorder knows tensors by their addresses.
        vars(batch).update(
            {
                name: column.clone(memory_format=torch.contiguous_format)
                for name, column in vars(batch).items()
            }
        )
        scalars = {name: term for name, term in vars(terms).items() if isinstance(term, Tensor)}
        recorder = Recorder(dict(vars(batch)), scalars)
        with (
            torch.set_grad_enabled(self.training),
            recorder,
            guards.watching() if guards else contextlib.nullcontext(),
        ):
            return recorder, self.function(batch, terms)

    def _eager(self, batch: Any, terms: Any, rows: Any) -> tuple[Any, ...]:
        with torch.set_grad_enabled(self.training):
            return self._fetched(self.function(*self._arguments(batch, terms, rows)))

    def _arguments(self, batch: Any, terms: Any, rows: Any) -> tuple[Any, Any]:
        if self.module is not None and self.module.training != self.training:
            self.module.train(self.training)
        device = self.options.device
        columns = {name: as_tensor(column, device) for name, column in vars(batch).items()}
        if rows is not None:
            rows = as_tensor(rows, device)
            columns = {name: column.index_select(0, rows) for name, column in columns.items()}
        scalars = {
            name: torch.full((), term, device=device)
            if isinstance(term, float | np.floating)
            else term
            for name, term in vars(terms).items()
        }
        return type(batch)(**columns), type(terms)(**scalars)

    def _fetched(self, results: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(
            x.numpy(force=True) if isinstance(x, Tensor) and x.is_cpu else x for x in results
        )

    def _give_up(self, obstacle: str) -> None:
        if self.options.compiled is True:
            raise RlcoreError(
                f"compiled=true, but {self.name} cannot be compiled: {obstacle}. "
                "Use compiled=auto or compiled=false."
            )
        self.obstacle = f"{self.name} has {obstacle}"


def as_tensor(array: Any, device: str) -> Tensor:
    """NumPy computes in float64, and networks in float32."""
    tensor = (
        array
        if isinstance(array, Tensor)
        else torch.from_numpy(np.require(array, requirements="CW"))
    )
    return tensor.to(device, torch.float32 if tensor.dtype == torch.float64 else None)


def on_host(result: Any) -> Array:
    return result if type(result) is Array else result.numpy(force=True)


class _Inputs:
    """A batch and its terms as compiled code reads them, and what kind of code that takes."""

    def __init__(self, batch: Any, terms: Any) -> None:
        self.columns = [
            column
            if type(column) is Array and column.flags.carray and column.dtype != _DOUBLE
            else as_tensor(column, "cpu").contiguous().numpy()
            for column in vars(batch).values()
        ]
        lengths = set(map(len, self.columns))
        if len(lengths) > 1:
            sizes = ", ".join(f"{name} has {len(x):,}" for name, x in vars(batch).items())
            raise RlcoreError(f"The fields of a batch must have equally many rows, but {sizes}.")
        self.length = lengths.pop() if lengths else 0
        self.scalars, fixed = [], []
        for term in vars(terms).values():
            if isinstance(term, float | np.floating):
                self.scalars.append(term)
                term = float
            fixed.append(term)
        shapes = [(column.shape[1:], column.dtype) for column in self.columns]
        self.kind = (*vars(batch), *shapes, *vars(terms), *fixed)
        self.bound: Any = None


_DOUBLE = np.dtype(np.float64)


@functools.lru_cache(64)
def _work(trace: Trace) -> Work:
    return Work(lower(trace))


@functools.lru_cache(64)
def _code(trace: Trace, block: int) -> Code:
    return Code(lower(trace), block)
