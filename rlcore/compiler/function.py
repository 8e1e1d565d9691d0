"""A PyTorch function that runs as machine code where it can, and in PyTorch where it cannot."""

import contextlib
import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from numba.core.compiler_lock import global_compiler_lock
from torch import Tensor, nn

from rlcore.compiler.capture import capture
from rlcore.compiler.cost import Work, block_size
from rlcore.compiler.graph import Unsupported
from rlcore.compiler.guards import Guards
from rlcore.compiler.program import Array, Program
from rlcore.compiler.record import Recorder
from rlcore.compiler.watching import watching
from rlcore.errors import RlcoreError

# Recording again costs about as much as this many calls save. Some credit is given at the start.
CALLS_PER_RECORDING, FREE_RECORDINGS = 8, 30
FULL_CREDIT = CALLS_PER_RECORDING * FREE_RECORDINGS
Results = tuple[Any, ...]
_REAL: Any = (float, np.floating)
_FIXED = (int, str, type(None))


@dataclass(frozen=True)
class Options:
    compiled: bool | Literal["auto"] = "auto"  # True refuses to fall back on PyTorch
    threads: int = 1
    device: str = "cpu"


@dataclass
class Variant:
    """The function as it was recorded for one kind of input."""

    program: Program
    hold: Callable[[], bool]  # whether Python's state is still as it was
    others: Results  # what it returned after its tensors
    sizes: range  # of the batches for which it is known to hold


class Compiled:
    """Wraps `function(batch, terms)`, which returns a tuple, tensors first, and may change tensors.

    `batch` is a namespace of arrays [B, ...] and `terms` one of coefficients. The function gets
    both as tensors, except for terms that are not floats. On the CPU, the caller gets NumPy arrays
    for tensors. `module` is put in training mode or out of it first. `by_row` promises that no row
    affects another, so that one recording holds for every batch size. `few_rows` asks for code of
    its own for the smallest batches.
    """

    def __init__(
        self,
        function: Callable[[Any, Any], Results],
        options: Options,
        name: str,
        module: nn.Module | None = None,
        training: bool = False,
        by_row: bool = False,
        few_rows: bool = False,
    ) -> None:
        self._definition = function, options, name, module, training, by_row, few_rows
        self.function, self.options, self.name = function, options, name
        self.module, self.training, self.by_row = module, training, by_row
        self._block = functools.partial(block_size, coarse=by_row, few_rows=few_rows)
        self.obstacle: str | None = None  # why it runs in PyTorch, if it does
        if options.compiled is False:
            self.obstacle = "compiled=false"
        elif options.device != "cpu":
            self._give_up(f"tensors on {options.device}, and the compiler is for the CPU")
        self.variants: dict[Any, Variant] = {}
        self.credit = FULL_CREDIT  # once it is spent, the function is left to PyTorch
        self._latest: Any = None, None  # the last call's inputs in outline, and their variant

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy records afresh, because code holds the addresses of the original's tensors."""
        return Compiled, self._definition

    def __call__(self, batch: Any, terms: Any, rows: Array | None = None) -> Results:
        """`rows` are indices that pick a minibatch out of the batch."""
        return self.each(batch, terms, (rows,))[0]

    def each(self, batch: Any, terms: Any, minibatches: Iterable[Any]) -> list[Results]:
        """A call for each minibatch. No other code runs in between, so one check serves for all."""
        if self.obstacle:
            batch, terms = self._tensors(batch, terms)
            return [self._in_pytorch(batch, terms, rows) for rows in minibatches]
        everything, variant, size = [], None, None
        for rows in minibatches:
            self.credit += self.credit >= 0
            if not variant or rows is None or size != len(rows):
                variant, size = self._ready(batch, terms, rows), rows is not None and len(rows)
            if variant and (arrays := variant.program.run(rows, self.options.threads)) is not None:
                everything.append((*arrays, *variant.others))
            else:
                everything.append(self._slowly(batch, terms, rows))
                variant = None
        return everything

    def program(self, batch: Any, terms: Any) -> Program | None:
        """The code for inputs like these, if other compiled code can call it."""
        self.credit += 1
        variant = None if self.obstacle else self._ready(batch, terms, None, bind=False)
        if variant is None and not self.obstacle:
            self(batch, terms)
            variant = self._latest[1]
        return variant.program if variant and variant.program.self_contained else None

    def _ready(
        self, batch: Any, terms: Any, rows: Array | None, bind: bool = True
    ) -> Variant | None:
        """The variant for these inputs, bound to them, if there is one that still holds."""
        fields, coefficients = vars(batch), vars(terms)
        columns = [*fields.values()]
        outline = [
            rows is None or len(rows),
            *fields,
            *coefficients,
            *[(column.shape, column.dtype) for column in columns],
            *[float if isinstance(term, _REAL) else term for term in coefficients.values()],
        ]
        latest, variant = self._latest
        if outline != latest:
            count = _count(batch, rows)
            variant = self.variants.get(self._kind(batch, terms, count))
            variant = variant if variant and count in variant.sizes else None
            self._latest = outline if variant else None, variant
        if not (variant and variant.hold()):
            return None
        if bind:
            variant.program.bind(
                columns, [x for x in coefficients.values() if isinstance(x, _REAL)]
            )
        return variant

    def _kind(self, batch: Any, terms: Any, count: int) -> Any:
        columns = [(name, x.shape[1:], x.dtype) for name, x in vars(batch).items()]
        fixed = [(name, float if isinstance(x, _REAL) else x) for name, x in vars(terms).items()]
        usable = all(isinstance(term, _REAL + _FIXED) for term in vars(terms).values())
        return usable and (*columns, *fixed, self._block(count) or -count)

    def _slowly(self, batch: Any, terms: Any, rows: Array | None) -> Results:
        self._latest = None, None
        count = _count(batch, rows)
        before = self.variants.pop(kind := self._kind(batch, terms, count), None)
        self.credit = min(self.credit, FULL_CREDIT) - CALLS_PER_RECORDING * bool(before)
        if not kind:
            self._give_up("a term that is no number")
        elif self.credit < 0:
            self._give_up("Python values or branches that change at almost every call")
        if self.obstacle or (vars(batch) and not count):
            return self._in_pytorch(*self._tensors(batch, terms), rows)
        # A run's stopwatch stops while numba's lock is held. Recording again counts as training.
        with contextlib.nullcontext() if before else global_compiler_lock:
            # This is a real call, whose results stand if it cannot be compiled.
            guards = Guards(self.function, self.module.modules() if self.module else ())
            recorder = self._record(batch, terms, rows, guards)
            try:
                variant = self._variant(
                    batch,
                    terms,
                    np.arange(count) if rows is None else rows,
                    recorder,
                    guards,
                    before,
                )
            except Unsupported as obstacle:
                self._give_up(str(obstacle))
                return _fetched(recorder.results)
        self.variants[kind] = variant
        recorder.undo()
        ready = self._ready(batch, terms, rows)
        if ready and (arrays := ready.program.run(rows, self.options.threads)) is not None:
            return (*arrays, *variant.others)
        # At the very edge of a branch, the code's rounding may take the other side.
        return self._in_pytorch(*self._tensors(batch, terms), rows)

    def _variant(
        self,
        batch: Any,
        terms: Any,
        rows: Array,
        first: Recorder,
        guards: Guards,
        before: Variant | None,
    ) -> Variant:
        if obstacle := guards.obstacle or first.obstacle:
            raise Unsupported(obstacle)
        hold = guards.check(first.held(), self.training)
        if not hold():
            raise Unsupported("a side effect in Python, such as setting an attribute")
        count, block = len(rows), self._block(len(rows))

        def record(size: int) -> Recorder:
            return self._record(batch, terms, np.resize(rows, size) if count else None)

        def worthwhile(work: Work, operations: int) -> bool:
            slower = work.suits_pytorch(count, operations, self.options.threads)
            return self.options.compiled is True or not slower

        # The second recording's size. Once sizes have varied, it goes far to spare later ones.
        sizes = [5 + (count == 5)] if self.by_row else [count + 1]
        if before and not self.by_row and count not in before.sizes:
            sizes.insert(0, 2 * count if count > before.sizes.start else max(count // 2, 2))
        program, other = capture(
            first, record, [*sizes, count] if block else [count], block, worthwhile
        )
        known = [count, other]
        if program.blocked and self.by_row:
            known = [1, 2**62]
        elif program.blocked and before and before.program.computes_as(program):
            known += before.sizes[0], before.sizes[-1]
        others = tuple(result for result in first.results if not isinstance(result, Tensor))
        return Variant(program, hold, others, range(min(known), max(known) + 1))

    def _record(self, batch: Any, terms: Any, rows: Any, guards: Guards | None = None) -> Recorder:
        batch, terms = self._tensors(batch, terms)
        batch = self._picked(batch, rows)
        fields = vars(batch)  # copied apart, because the recorder knows tensors by their addresses
        fields |= {
            name: x.clone(memory_format=torch.contiguous_format) for name, x in fields.items()
        }
        recorder = Recorder(
            fields, {name: x for name, x in vars(terms).items() if isinstance(x, Tensor)}
        )
        watched = watching(guards) if guards else contextlib.nullcontext()
        with torch.set_grad_enabled(self.training), recorder, watched:
            recorder.results = self.function(batch, terms)
        return recorder

    def _in_pytorch(self, batch: Any, terms: Any, rows: Any) -> Results:
        """From tensors. The function gets namespaces of its own, which it may change."""
        with torch.set_grad_enabled(self.training):
            return _fetched(self.function(self._picked(batch, rows), type(terms)(**vars(terms))))

    def _tensors(self, batch: Any, terms: Any) -> tuple[Any, Any]:
        if self.module is not None and self.module.training != self.training:
            self.module.train(self.training)
        device = self.options.device
        columns = {name: as_tensor(column, device) for name, column in vars(batch).items()}
        scalars = {
            name: torch.scalar_tensor(term, device=device) if isinstance(term, _REAL) else term
            for name, term in vars(terms).items()
        }
        return type(batch)(**columns), type(terms)(**scalars)

    def _picked(self, batch: Any, rows: Any) -> Any:
        if rows is None:
            return type(batch)(**vars(batch))
        rows = as_tensor(rows, self.options.device)
        return type(batch)(**{name: x.index_select(0, rows) for name, x in vars(batch).items()})

    def _give_up(self, obstacle: str) -> None:
        if self.options.compiled is True:
            raise RlcoreError(
                f"compiled=true, but {self.name} has {obstacle}, which cannot be compiled. "
                "Use compiled=auto or compiled=false."
            )
        self.obstacle = f"{self.name} has {obstacle}"


def as_tensor(array: Any, device: str) -> Tensor:
    """NumPy computes in float64, and networks in float32."""
    if not isinstance(array, Tensor):
        array = torch.from_numpy(array if array.flags.carray else array.copy())
    array = array.float() if array.dtype is torch.float64 else array
    return array if device == "cpu" else array.to(device)


def on_host(result: Any) -> Array:
    return result if type(result) is Array else result.numpy(force=True)


def _fetched(results: Results) -> Results:
    return tuple(on_host(x) if isinstance(x, Tensor) and x.is_cpu else x for x in results)


def _count(batch: Any, rows: Array | None) -> int:
    lengths = {name: len(column) for name, column in vars(batch).items()}
    if len(set(lengths.values())) > 1:
        sizes = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise RlcoreError(f"The fields of a batch must have equally many rows, but {sizes}.")
    return max(lengths.values(), default=0) if rows is None else len(rows)
