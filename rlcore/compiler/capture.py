"""From a recorded call to a program: record again at another size, compare, lower and compile."""

import functools
from collections.abc import Callable
from typing import Any

from numba.core.compiler_lock import global_compiler_lock

from rlcore.compiler.code import Code
from rlcore.compiler.cost import Work
from rlcore.compiler.graph import Unsupported
from rlcore.compiler.hidden_reads import HiddenReads
from rlcore.compiler.lower import lower
from rlcore.compiler.program import Program
from rlcore.compiler.record import Recorder
from rlcore.compiler.trace import Comparison, Trace


def capture(
    first: Recorder,
    record: Callable[[int], Recorder],
    sizes: list[int],
    block: int,
    worthwhile: Callable[[Work, int], bool],
) -> tuple[Program, int]:
    """`first` had `sizes[-1]` rows, and `record(size)` records another call.

    The sizes are tried in turn. A second recording of another size gives code for any size, in
    blocks of rows. What mixes rows can still be compiled from one of the same size, for that size.
    Returns the program and the size that served.
    """
    for size in sizes:
        with HiddenReads() as reads:
            second, comparison = record(size), Comparison(sizes[-1], size)
        second.undo()
        if reads.found:
            raise Unsupported("a tensor made from a list of tensors, where torch.stack would do")
        try:
            trace = comparison.trace(first, second)
            work = _work(trace)
            break
        except Unsupported:
            if size == sizes[-1]:
                raise
    if not worthwhile(work, len(trace.calls)):
        raise Unsupported("layers so large that PyTorch is faster")
    with global_compiler_lock:  # numba's, because LLVM is not safe for threads
        code = _code(trace, 1 if size == sizes[-1] else block)
    held: dict[int, Any] = {
        s.value.number: first.tensors[s.value.number] for s in trace.sources if s.kind == "tensor"
    }
    return Program(code, trace, work, comparison.formulas, held), size


@functools.lru_cache(64)
def _work(trace: Trace) -> Work:
    return Work(lower(trace))


@functools.lru_cache(64)
def _code(trace: Trace, block: int) -> Code:
    return Code(lower(trace), block)
