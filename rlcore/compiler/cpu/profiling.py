"""Times a function's kernels, and says of each which of PyTorch's operations it does."""

import functools
import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from rlcore.compiler.capture.attribution import AttributingRecorder, Attribution
from rlcore.compiler.capture.dry_run import dry_run
from rlcore.compiler.capture.snapshot import Snapshot
from rlcore.compiler.capture.trace import Call, Trace, Value
from rlcore.compiler.cpu.cost import terms_summed
from rlcore.compiler.cpu.program import Program
from rlcore.compiler.cpu.tasks import Task
from rlcore.compiler.cpu.timed_code import EMPTY, FIRST_TASK, TimedCode
from rlcore.compiler.graph.nodes import Node
from rlcore.compiler.graph.operations import OPERATIONS
from rlcore.compiler.invocation import Array, Invocation
from rlcore.compiler.profile import Kernel, Profile
from rlcore.compiler.variant import Variant

SECONDS = 0.2  # for each function
ROUND_SECONDS = 5e-4  # some processors' clocks tick only every 40 ns
LEAST_ROUNDS = 5
MOST_NAMES = 6
_COST_NOTHING = ("view", "literal", "source")
_UNTRACED = Attribution("", "forward")  # an input on its way in, say
_COPIES = {
    "gather": "copy in",
    "scatter": "copy out",
    "row_major": "transpose",
    "row_pairs": "round into bfloat16 pairs",
}


def profile_of(variant: Variant[Program], trace: Trace, call: Invocation) -> Profile:
    """The `variant` runs `TimedCode`. All that it changes is put back."""
    code = variant.program.code
    assert isinstance(code, TimedCode)
    recording = dry_run(call, functools.partial(AttributingRecorder, supported=OPERATIONS))
    describe = _Describer(trace.calls, recording.journal.attributions, call.count)

    variant.bind(call.batch, call.terms)
    before = Snapshot(variant.written, call.device)
    try:
        seconds = _seconds(code.laps, lambda: variant.run(call.rows, 1), before.restore)
    finally:
        before.restore()
    timed = enumerate(zip(code.tasks, seconds, strict=True))
    kernels = [describe.kernel(number, task, taken) for number, (task, taken) in timed]
    return Profile(call.name, call.count, sorted(kernels, key=lambda kernel: -kernel.seconds))


def _seconds(laps: Array, run: Callable[[], object], reset: Callable[[], None]) -> list[float]:
    """Each task's time in one call, in its quickest round, which nothing else has disturbed."""
    run()
    started, ticks_before = time.perf_counter(), int(laps[:, 0].sum())
    run()
    calls = math.ceil(ROUND_SECONDS / (time.perf_counter() - started))
    rounds: list[Array] = []
    while len(rounds) < LEAST_ROUNDS or time.perf_counter() < started + SECONDS:
        reset()
        before = laps.copy()
        for _ in range(calls):
            run()
        rounds.append(laps - before)
    tick = (time.perf_counter() - started) / (int(laps[:, 0].sum()) - ticks_before)

    ticks, looks = np.min(rounds, axis=0).T
    own_ticks = ticks - looks * ticks[EMPTY] / looks[EMPTY]
    return (own_ticks[FIRST_TASK:].clip(min=0) * tick / calls).tolist()


class _Describer:
    def __init__(self, calls: Sequence[Call], attributions: list[Attribution], rows: int) -> None:
        self._calls, self._attributions, self._rows = calls, attributions, rows

    def kernel(self, number: int, task: Task, seconds: float) -> Kernel:
        """A kernel goes by its largest product, or else by the last of its operations."""
        shape = _shape(task.node.shape, task.node.axis)
        nodes = [] if task.kind in _COPIES else _computed_by(task)
        positions = [node.call for node in nodes if node.call is not None]
        if task.node.detail == "pack" and not any(map(self._multiply_adds, nodes)):
            work = f"round into bfloat16 pairs {shape}"
            return self._kernel(number, seconds, 0, work, task.node.call)
        if not positions:
            work = f"{_COPIES.get(task.kind, 'copy')} {shape}"
            return self._kernel(number, seconds, 0, work, task.node.call)

        largest = max(nodes, key=self._multiply_adds)
        if not self._multiply_adds(largest) or largest.call is None:
            work = f"{self._names(positions)}, giving {shape}"
            return self._kernel(number, seconds, 0, work, positions[-1])

        product = self._calls[largest.call]
        work = f"{product.name} of {_operands(product)}, giving {shape}"
        if others := [position for position in positions if position != largest.call]:
            work += f", with {self._names(others)}"
        multiply_adds = sum(map(self._multiply_adds, nodes))
        return self._kernel(number, seconds, multiply_adds, work, largest.call)

    def _kernel(
        self, number: int, seconds: float, multiply_adds: int, work: str, position: int | None
    ) -> Kernel:
        place, phase = _UNTRACED if position is None else self._attributions[position]
        return Kernel(number, seconds, multiply_adds, phase, work, place)

    def _multiply_adds(self, node: Node) -> int:
        if node.kind == "batch_product":
            return terms_summed(node) * self._rows
        if node.kind == "reduce" and _are_products(node.args[0]):
            return terms_summed(node) * (self._rows if node.varies else 1)
        return 0

    def _names(self, positions: list[int]) -> str:
        names = list(dict.fromkeys(self._calls[position].name for position in positions))
        if len(names) <= MOST_NAMES:
            return ", ".join(names)
        return f"{', '.join(names[:MOST_NAMES])} and {len(names) - MOST_NAMES} more"


def _computed_by(task: Task) -> list[Node]:
    """The nodes that take instructions in its kernel, in order."""
    loaded = set(task.reads) - set(task.earlier)
    found, pending = set(), [task.node, *task.earlier]
    while pending:
        node = pending.pop()
        if node not in found and node not in loaded:
            found.add(node)
            pending += node.args
    working = [node for node in found if node.kind not in _COST_NOTHING]
    return sorted(working, key=lambda node: node.order)


def _are_products(terms: Node) -> bool:
    """Of a matrix product, and not just of the sum of an elementwise one."""
    return terms.of_matrices or terms.detail == "dot"


def _operands(call: Call) -> str:
    """The shapes of a product's factors, without a bias. Of more than two, each only once."""
    values = [item for _, item in call.arguments if isinstance(item, Value)]
    factors = [value for value in values if len(value.shape) > 1] or values
    shapes = [_shape(value.shape, value.axis) for value in factors]
    return " and ".join(shapes if len(shapes) <= 2 else dict.fromkeys(shapes))


def _shape(shape: Sequence[int], batch_axis: int | None) -> str:
    sizes = [str(size) for size in shape]
    if batch_axis is not None:
        sizes[batch_axis] = "B" if shape[batch_axis] == 1 else f"{shape[batch_axis]}B"
    return f"[{', '.join(sizes)}]"
