"""A PyTorch function that runs compiled where it can, and in PyTorch where it cannot."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeGuard

from numba.core.compiler_lock import global_compiler_lock
from torch import Tensor

from rlcore.compiler import audit, eager, notices
from rlcore.compiler.budget import Budget
from rlcore.compiler.capture.dry_run import Failed
from rlcore.compiler.capture.snapshot import Snapshot
from rlcore.compiler.cpu.backend import CpuBackend, profile_on_the_cpu
from rlcore.compiler.cpu.cost import block_size
from rlcore.compiler.cpu.program import Program
from rlcore.compiler.cuda_graph import CudaGraphBackend
from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.invocation import Invocation, Results, Rows
from rlcore.compiler.profile import Profile
from rlcore.compiler.variant import Runnable, Variant
from rlcore.compiler.variant_cache import VariantCache
from rlcore.errors import RlcoreError
from rlcore.interfaces import State


@dataclass(frozen=True)
class Options:
    compiled: bool | Literal["auto"] = "auto"  # True refuses to fall back on PyTorch
    threads: int = 1
    device: str = "cpu"
    precision: notices.Precision = "float32"  # of the products in a gradient step


class Compiled:
    """Wraps `function(batch, terms)`, which returns a tuple, tensors first, and may change tensors.

    `batch` is a namespace of arrays [B, ...] and `terms` one of coefficients. The function gets
    both as tensors, except for terms that are not floats. On the CPU, the caller gets NumPy arrays
    for tensors. `training` turns gradients on. `by_row` says that it is likely to treat each row
    apart, in batches of many sizes. `few_rows` asks for code of its own for the smallest batches.
    `weights` are those that it trains.
    """

    def __init__(
        self,
        function: Callable[[Any, Any], Results],
        options: Options,
        name: str,
        training: bool = False,
        by_row: bool = False,
        few_rows: bool = False,
        weights: Sequence[Tensor] = (),
    ) -> None:
        self._definition = function, options, name, training, by_row, few_rows, weights
        self.function, self.options, self.name = function, options, name
        self.training, self._by_row, self._weights = training, by_row, weights
        self._block_for = functools.partial(block_size, coarse=by_row, few_rows=few_rows)
        self.reason: str | None = None  # why it runs in PyTorch, if it does
        self.variants = VariantCache(self._block_for)
        self.budget = Budget()
        on_gpu = options.device.startswith("cuda")
        self._backend: CpuBackend | CudaGraphBackend
        if on_gpu:
            self._backend = CudaGraphBackend(whole_rollouts=by_row and not few_rows)
        else:
            self._backend = CpuBackend(by_row, options.threads, forced=options.compiled is True)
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

    def __call__(self, batch: object, terms: object, rows: Rows = None) -> Results:
        """`rows` are indices that pick a minibatch out of the batch."""
        return self.each(batch, terms, (rows,))[0]

    def each(self, batch: object, terms: object, minibatches: Sequence[Rows]) -> list[Results]:
        """A call for each minibatch. No other code runs in between, so one check serves for all."""
        everything = []
        variant = None  # it was checked and bound for a minibatch of this size
        size = None
        for rows in minibatches:
            if self.reason:
                everything.append(eager.run(self._invocation(batch, terms, rows)))
                continue
            self.budget.calls += 1
            if variant is None or rows is None or len(rows) != size:
                size = None if rows is None else len(rows)
                variant = self.variants.bound(batch, terms, rows)
            results = None
            if variant and audit.is_due(self.budget.calls):
                results = self._audited(variant, self._invocation(batch, terms, rows))
                variant = None  # the audit ran the user's code, and may have bound other inputs
            elif variant:
                results = variant.run(rows, self.options.threads)
            if results is None:
                results = self._record_and_run(self._invocation(batch, terms, rows))
                variant = None
            everything.append(results)
        return everything

    def standalone(
        self, batch: object, terms: object, renew: Callable[[], None]
    ) -> Variant[Program] | None:
        """The variant for inputs like these, if other machine code can call it.

        Nothing is drawn or changed. `renew` fills the batch with real rows, when those are needed.
        """
        if self.reason or not self._may_stand_alone:
            return None
        variant = self.variants.bound(batch, terms, None)
        if variant is None:
            self.budget.calls += 1
        elif _stands_alone(variant):
            self.budget.calls += 1
            if not audit.is_due(self.budget.calls):
                return variant
        else:
            return None
        renew()
        return self._audited_standalone(variant, self._invocation(batch, terms, None))

    def _audited_standalone(
        self, variant: Variant[Runnable] | None, call: Invocation
    ) -> Variant[Program] | None:
        """Records the function if there is no `variant`. The audit leaves the generators alone."""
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
        variant.refresh()  # the audit may have left nudged weights in the mirrors
        return variant if agreed else None

    def profile(self, batch: object, terms: object, rows: Rows = None) -> Profile:
        """Each kernel's time in such a call, and its line of Python. Nothing is changed."""
        call = self._invocation(batch, terms, rows)
        return profile_on_the_cpu(call, self._by_row, self._block_for(call.count))

    def state_dict(self) -> State:
        """What is left to PyTorch stays there after a resume, or its rounding would differ."""
        reason = None if self.options.compiled is False else self.reason
        return {"reason": reason, "device": self.options.device, **self.budget.state_dict()}

    def load_state_dict(self, state: State) -> None:
        if self.options.compiled == "auto" and state["device"] == self.options.device:
            self.reason = state["reason"]
            self.budget.load_state_dict(state)

    def _invocation(self, batch: object, terms: object, rows: Rows) -> Invocation:
        device, training = self.options.device, self.training
        precision = self.options.precision if training else "float32"
        return Invocation(
            self.function, batch, terms, rows, device, training, self.name, precision, self._weights
        )

    def _record_and_run(self, call: Invocation) -> Results:
        """Record the function and audit its first call, or else use PyTorch."""
        failure = None
        try:
            variant = self._record(call)
        except Failed as error:
            variant, failure = None, str(error)
        results = self._audited(variant, call) if variant else None
        if results is not None:
            return results
        results = eager.run(call)
        if failure:  # or else PyTorch would have raised it too
            self._give_up(f"has {failure}")
        return results

    def _audited(self, variant: Variant[Runnable], call: Invocation) -> Results | None:
        """None, with nothing changed, if the variant's branches do not hold."""
        verdict = audit.audited(variant, call, self.options.threads)
        if verdict is None:
            return None
        if not verdict.agreed:
            self._give_up(f"differed from PyTorch in the audit{notices.at_this_step()}")
        return verdict.results

    def _record(self, call: Invocation) -> Variant[Runnable] | None:
        """None if this call, or else the whole function, is left to PyTorch."""
        count = call.count
        signature = self.variants.signature_of(call.batch, call.terms, count)
        if signature is None:
            self._give_up("has a term that is no number; pass a float, or put it in the batch")
            return None
        is_empty = bool(vars(call.batch)) and not count
        if is_empty or not self._backend.is_worthwhile(count):
            return None
        cause = self.variants.why_again(signature, count)
        if self.budget.resumed_in_debt:
            cause = "values that keep changing; put them among the terms"
        if cause and self.budget.spent:
            self._give_up(f"has {cause}")
            return None
        # A run's stopwatch stops while numba's lock is held. Only the first recording may stop it.
        lock = global_compiler_lock._lock if self.variants.kept else global_compiler_lock
        try:
            with lock, notices.announced_if_slow(self.name):
                variant = self._backend.compile(call, self._block_for(count))
        except Failed:
            raise
        except Unsupported as reason:
            self._give_up(f"has {reason}")
            return None
        if isinstance(variant.program, Program):
            variant.rebind = variant.program.quick_binding(call.batch, call.terms)
        forms = self.variants.keep(variant, signature, count)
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


def _stands_alone(variant: Variant[Runnable]) -> TypeGuard[Variant[Program]]:
    program = variant.program
    return isinstance(program, Program) and program.self_contained and not variant.written
