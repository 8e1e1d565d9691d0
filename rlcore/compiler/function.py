"""A PyTorch function that runs compiled where it can, and in PyTorch where it cannot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numba.core.compiler_lock import global_compiler_lock

from rlcore.compiler import audit, notices
from rlcore.compiler.budget import FORMS_PER_SIZE, Budget
from rlcore.compiler.capture import Capturer
from rlcore.compiler.cost import block_size
from rlcore.compiler.cuda_graph import GraphCapturer
from rlcore.compiler.graph import Unsupported
from rlcore.compiler.invocation import REAL, Invocation, Results, count_rows
from rlcore.compiler.obstacles import described
from rlcore.compiler.rehearsal import Failed
from rlcore.compiler.snapshot import Snapshot
from rlcore.compiler.variant import Variant
from rlcore.errors import RlcoreError
from rlcore.interfaces import State

MOST_VARIANTS = 64
_FIXED = (int, np.integer, np.bool_, str, type(None))  # the terms that a recording freezes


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
        self.training, self.by_row, self.few_rows = training, by_row, few_rows
        self.reason: str | None = None  # why it runs in PyTorch, if it does
        self.variants: dict[Any, Variant] = {}  # by their kind, and their size if they have one
        self.budget = Budget()
        self._on_gpu = options.device.startswith("cuda")
        self._capturer = (
            GraphCapturer(whole_rollouts=by_row and not few_rows)
            if self._on_gpu
            else Capturer(by_row, options.threads, forced=options.compiled is True)
        )
        self._codes: dict[Any, list[Any]] = {}  # those made so far for each family of inputs
        self._latest: Any = None, None  # the last call's inputs in outline, and their variant
        if options.compiled is False:
            self.reason = "compiled=false"
        elif options.device != "cpu" and not self._on_gpu:
            self._give_up(f"has tensors on {options.device}")

    @property
    def obstacle(self) -> str:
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
                if variant := self._ready(batch, terms, rows):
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
        if self.reason or self._on_gpu:
            return None
        variant = self._ready(batch, terms, None)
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

    def _ready(self, batch: Any, terms: Any, rows: Any) -> Variant | None:
        """The variant for these inputs, if there is one that still holds."""
        fields, coefficients = vars(batch), vars(terms)
        outline = [
            rows is None or len(rows),
            *fields,
            *coefficients,
            *[(column.shape, column.dtype) for column in fields.values()],
            *[float if isinstance(term, REAL) else term for term in coefficients.values()],
        ]
        latest, variant = self._latest
        if outline != latest:
            variant = self._variant_for(batch, terms, count_rows(batch, rows))
            self._latest = outline if variant else None, variant
        return variant if variant and variant.holds() else None

    def _variant_for(self, batch: Any, terms: Any, count: int) -> Variant | None:
        kind = self._kind(batch, terms, count)
        variant = self.variants.get((kind, count)) or self.variants.get((kind, None))
        return variant if variant and count in variant.sizes else None

    def _kind(self, batch: Any, terms: Any, count: int) -> Any:
        """The family of these inputs and their whole numbers, or None if a term is of no use."""
        if not all(isinstance(term, REAL + _FIXED) for term in vars(terms).values()):
            return None
        columns = [(name, x.shape[1:], x.dtype) for name, x in vars(batch).items()]
        settings, integers = [], []
        for name, term in vars(terms).items():
            counts = isinstance(term, int | np.integer) and not isinstance(term, bool)
            settings.append(
                (name, type(term) if counts else float if isinstance(term, REAL) else term)
            )
            integers += [term] if counts else []
        return (*columns, *settings, self._block(count) or -count), tuple(integers)

    def _block(self, count: int) -> int:
        return block_size(count, self.by_row, self.few_rows)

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
        count, kind = call.count, self._kind(call.batch, call.terms, call.count)
        if kind is None:
            self._give_up("has a term that is no number; pass a float, or put it in the batch")
        if self.reason or (vars(call.batch) and not count):
            return None
        if not self._capturer.is_worthwhile(count):
            return None
        self._latest = None, None
        cause = self._why_again(call, kind)
        if cause and self.budget.spent:
            self._give_up(f"has {cause}")
            return None
        # A run's stopwatch stops while numba's lock is held. Only the first recording may stop it.
        lock = global_compiler_lock._lock if self._codes else global_compiler_lock
        try:
            with lock, notices.announced_if_slow(self.name):
                variant = self._capturer.capture(call, self._block(count))
        except Failed:
            raise
        except Unsupported as obstacle:
            self._give_up(f"has {obstacle}")
            return None
        self._keep(variant, kind, count, charged=bool(cause))
        return variant

    def _why_again(self, call: Invocation, kind: Any) -> str | None:
        """What keeps changing, unless these inputs are of a new family or of a larger size."""
        count = call.count
        if self.budget.resumed_in_debt:
            return "values that keep changing; put them among the terms"
        if stale := self._variant_for(call.batch, call.terms, count):
            if changed := stale.holds.broken():
                what = f"`{changed.name}`, which keeps changing,"
                advice = "put it among the terms, or in a tensor that you change in place"
                return described(what, changed.place, advice)
            return "a branch or a bound on a tensor that keeps changing; use torch.where"
        if (kind, None) in self.variants or kind[0] not in self._codes:
            return None
        for (other, _), variant in self.variants.items():
            if other == kind:
                what = "batches of ever other sizes, and code that holds for only one"
                advice = "read no size, and shift or regroup no rows"
                return described(what, variant.reads_size_at, advice)
        return "a whole number among its terms that keeps changing; make it a float"

    def _keep(self, variant: Variant, kind: Any, count: int, charged: bool) -> None:
        codes = self._codes.setdefault(kind[0], [])
        if charged:
            for_a_size = len(variant.sizes) == 1 and (kind, count) not in self.variants
            is_new = bool(codes) and variant.program.code not in codes
            self.budget.charge((FORMS_PER_SIZE if for_a_size else 1) if is_new else 0)
        if variant.program.code not in codes:
            codes.append(variant.program.code)
        self.variants.pop((kind, count), None)
        self.variants[kind, count if len(variant.sizes) == 1 else None] = variant
        if len(self.variants) > MOST_VARIANTS:
            del self.variants[next(iter(self.variants))]

    def _give_up(self, reason: str) -> None:
        self.variants, self._latest = {}, (None, None)
        if self.options.compiled is True:
            raise RlcoreError(
                f"compiled=true, but {self.name} {reason}. Or use compiled=auto or compiled=false."
            )
        self.reason = reason


def _stands_alone(variant: Variant) -> bool:
    return variant.program.self_contained and not variant.written
