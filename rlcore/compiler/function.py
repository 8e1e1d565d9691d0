"""A PyTorch function that runs compiled where it can, and in PyTorch where it cannot."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from numba.core.compiler_lock import global_compiler_lock

from rlcore.compiler import audit, notices
from rlcore.compiler.budget import Budget
from rlcore.compiler.capture.rehearsal import Failed
from rlcore.compiler.capture.snapshot import Snapshot
from rlcore.compiler.cpu.backend import Capturer
from rlcore.compiler.cpu.cost import block_size
from rlcore.compiler.cuda_graph import GraphCapturer
from rlcore.compiler.graph.graph import Unsupported
from rlcore.compiler.invocation import Invocation, Results
from rlcore.compiler.variant import Variant
from rlcore.compiler.variants import Variants
from rlcore.errors import RlcoreError
from rlcore.interfaces import State


@dataclass(frozen=True)
class Options:
    compiled: bool | Literal["auto"] = "auto"  # True refuses to fall back on PyTorch
    threads: int = 1
    device: str = "cpu"


class Compiled:
    """Wraps `function(batch, terms)`, which returns a tuple, tensors first, and may change tensors.

    `batch` is a namespace of arrays [B, ...] and `terms` one of coefficients. The function gets
    both as tensors, except for terms that are not floats. On the CPU, the caller gets NumPy arrays
    for tensors. `training` turns gradients on. `by_row` says that it is likely to treat each row
    apart, in batches of many sizes. `few_rows` asks for code of its own for the smallest batches.
    """

    def __init__(
        self,
        function: Callable[[Any, Any], Results],
        options: Options,
        name: str,
        training: bool = False,
        by_row: bool = False,
        few_rows: bool = False,
    ) -> None:
        self._definition = function, options, name, training, by_row, few_rows
        self.function, self.options, self.name = function, options, name
        self.training = training
        self._block_for = functools.partial(block_size, coarse=by_row, few_rows=few_rows)
        self.reason: str | None = None  # why it runs in PyTorch, if it does
        self.variants = Variants(self._block_for)
        self.budget = Budget()
        on_gpu = options.device.startswith("cuda")
        self._capturer = (
            GraphCapturer(whole_rollouts=by_row and not few_rows)
            if on_gpu
            else Capturer(by_row, options.threads, forced=options.compiled is True)
        )
        self._may_stand_alone = not on_gpu
        if options.compiled is False:
            self.reason = "compiled=false"
        elif options.device != "cpu" and not on_gpu:
            self._give_up(f"has tensors on {options.device}")

    @property
    def fallback_reason(self) -> str:
        """The reason as a clause for the log, or nothing."""
        if self.reason and self.options.compiled is not False:
            return f"{self.name} {self.reason}"
        return self.reason or ""

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy records afresh, because code holds the addresses of the original's tensors."""
        return Compiled, self._definition

    def __call__(self, batch: Any, terms: Any, rows: Any = None) -> Results:
        """`rows` are indices that pick a minibatch out of the batch."""
        return self.each(batch, terms, (rows,))[0]

    def each(self, batch: Any, terms: Any, minibatches: Sequence[Any]) -> list[Results]:
        """A call for each minibatch. No other code runs in between, so one check serves for all."""
        everything, variant, size = [], None, None
        for rows in minibatches:
            if self.reason:
                everything.append(self._invocation(batch, terms, rows).in_pytorch())
                continue
            self.budget.calls += 1
            if variant is None or rows is None or len(rows) != size:
                size = None if rows is None else len(rows)
                if variant := self.variants.ready(batch, terms, rows):
                    variant.bind(batch, terms)
            due = audit.is_due(self.budget.calls)
            results = variant.run(rows, self.options.threads) if variant and not due else None
            if results is None:
                call = self._invocation(batch, terms, rows)
                results, variant = self._with_care(call, variant if due else None), None
            everything.append(results)
        return everything

    def standalone(self, batch: Any, terms: Any, renew: Callable[[], None]) -> Variant | None:
        """The variant for inputs like these, if other machine code can call it.

        Nothing is drawn or changed. `renew` fills the batch with real rows, when those are needed.
        """
        if self.reason or not self._may_stand_alone:
            return None
        variant = self.variants.ready(batch, terms, None)
        if variant and not _stands_alone(variant):
            return None
        self.budget.calls += 1
        if variant and not audit.is_due(self.budget.calls):
            variant.refresh()
            return variant
        renew()
        call = self._invocation(batch, terms, None)
        try:
            variant = variant or self._record(call)
        except Failed:  # the caller's own call will tell whose fault that is
            self._may_stand_alone = False
            return None
        if not (variant and _stands_alone(variant)):
            return None
        generators = Snapshot([], call.device)
        agreed = self._audited(variant, call) and not self.reason
        generators.restore()
        return variant if agreed else None

    def state_dict(self) -> State:
        """What is left to PyTorch stays there after a resume, or its rounding would differ."""
        reason = None if self.options.compiled is False else self.reason
        return {"reason": reason, "device": self.options.device, **self.budget.state_dict()}

    def load_state_dict(self, state: State) -> None:
        if self.options.compiled == "auto" and state["device"] == self.options.device:
            self.reason = state["reason"]
            self.budget.load_state_dict(state)

    def _invocation(self, batch: Any, terms: Any, rows: Any) -> Invocation:
        return Invocation(self.function, batch, terms, rows, self.options.device, self.training)

    def _with_care(self, call: Invocation, variant: Variant | None) -> Results:
        """Audit `variant`, or else record the function and audit that, or else use PyTorch."""
        if variant and (results := self._audited(variant, call)) is not None:
            return results
        failure = None
        try:
            variant = self._record(call)
        except Failed as error:
            variant, failure = None, str(error)
        if variant and (results := self._audited(variant, call)) is not None:
            return results
        results = call.in_pytorch()
        if failure:  # or else PyTorch would have raised it too
            self._give_up(f"has {failure}")
        return results

    def _audited(self, variant: Variant, call: Invocation) -> Results | None:
        outcome = audit.audited(variant, call, self.options.threads)
        if outcome is None:
            return None
        results, agreed = outcome
        if not agreed:
            self._give_up(f"differed from PyTorch in the audit{notices.at_this_step()}")
        return results

    def _record(self, call: Invocation) -> Variant | None:
        count = call.count
        kind = self.variants.kind_of(call.batch, call.terms, count)
        if kind is None:
            self._give_up("has a term that is no number; pass a float, or put it in the batch")
            return None
        is_empty = bool(vars(call.batch)) and not count
        if is_empty or not self._capturer.is_worthwhile(count):
            return None
        cause = self.variants.why_again(kind, count)
        if self.budget.resumed_in_debt:
            cause = "values that keep changing; put them among the terms"
        if cause and self.budget.spent:
            self._give_up(f"has {cause}")
            return None
        # A run's stopwatch stops while numba's lock is held. Only the first recording may stop it.
        lock = global_compiler_lock._lock if self.variants.kept else global_compiler_lock
        try:
            with lock, notices.announced_if_slow(self.name):
                variant = self._capturer.capture(call, self._block_for(count))
        except Failed:
            raise
        except Unsupported as obstacle:
            self._give_up(f"has {obstacle}")
            return None
        forms = self.variants.keep(variant, kind, count)
        if cause:
            self.budget.charge(forms)
        return variant

    def _give_up(self, reason: str) -> None:
        self.variants.clear()
        if self.options.compiled is True:
            raise RlcoreError(
                f"compiled=true, but {self.name} {reason}. Or use compiled=auto or compiled=false."
            )
        self.reason = reason


def _stands_alone(variant: Variant) -> bool:
    return variant.program.self_contained and not variant.written
