"""Takes a call both as compiled and in PyTorch, and compares all that the two did.

It catches what the guards missed, and faults in the kernels.
"""

import dataclasses
import functools
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlcore.compiler.capture.snapshot import Snapshot
from rlcore.compiler.invocation import Array, Invocation, Results, as_tensor, on_host
from rlcore.compiler.variant import Variant

# Besides the first call of each recording. Some are odd, since two kinds of call may take turns.
EARLY_CALLS, PERIOD = (4, 16, 65, 256, 1025), 2047
TOLERANCE = 1e-3  # of a result, or of the change to a tensor
ROUNDING = 1e-6  # of a tensor that is changed
NEGLIGIBLE = 1e-4  # in a result, which may be what is left of long sums near 1, as a KL estimate is
NUDGE, NUDGES, MARGIN = 1e-5, 3, 4
FEW = 32  # a result of up to this many numbers is compared one by one


def is_due(calls: int) -> bool:
    return calls % PERIOD == 0 or calls in EARLY_CALLS


class Outcome:
    """What a call returned, and what it did to the tensors of `before` and to the generators."""

    def __init__(self, results: Results, before: Snapshot) -> None:
        self.results, self.before = results, before
        self.after = Snapshot(before.tensors, before.device)
        self.arrays = [torch.as_tensor(x) for x in results if isinstance(x, Array | Tensor)]
        self.others = [x for x in results if not isinstance(x, Array | Tensor)]

    @functools.cached_property
    def numbers(self) -> list[Array]:
        """The results that are tensors, and then the changes to tensors."""
        pairs = zip(self.after.values, self.before.values, strict=True)
        return [*map(_floats, self.arrays), *(_floats(new) - _floats(old) for new, old in pairs)]

    def sizes(self, numbers: list[Array]) -> list[Any]:
        """Of arrays like `self.numbers`. Each number of a small result has a scale of its own."""
        results, changes = numbers[: len(self.arrays)], numbers[len(self.arrays) :]
        sizes = [np.abs(_finite_part(x)) if x.size <= FEW else _norm(x) for x in results]
        return [*sizes, *map(_norm, changes)]

    def gaps(self, other: "Outcome") -> list[Any]:
        return self.sizes(list(map(np.subtract, self.numbers, other.numbers)))


def audited(variant: Variant, call: Invocation, threads: int) -> tuple[Results, bool] | None:
    """The results and whether the two agreed, or None if the variant's branches do not hold.

    If they agree, the compiled call stands, so that an audit changes no bit of a run.
    """
    before = Snapshot(variant.written, call.device)
    with np.errstate(all="ignore"):
        ours = _compiled(variant, call, threads, before)
    if ours is None:
        return None
    before.restore()
    results = call.in_pytorch()
    with np.errstate(all="ignore"):
        theirs = Outcome(results, before)
        agreed = _alike_in_form(ours, theirs)
        if agreed and not (_equal(ours, theirs) or _close(ours, theirs)):
            before.restore()
            spreads = _sensitivity(variant, call, threads, ours)
            agreed = spreads is None or _close(ours, theirs, spreads)
    standing = ours if agreed else theirs
    standing.after.restore()
    return standing.results, agreed


def _compiled(variant: Variant, call: Invocation, threads: int, before: Snapshot) -> Outcome | None:
    variant.bind(call.batch, call.terms)
    results = variant.run(call.rows, threads)
    return None if results is None else Outcome(results, before)


def _alike_in_form(ours: Outcome, theirs: Outcome) -> bool:
    def form(outcome: Outcome) -> list[Any]:
        generators = [state.numpy().tobytes() for state in outcome.after.generators]
        return [outcome.others, generators, [array.shape for array in outcome.arrays]]

    return form(ours) == form(theirs)


def _equal(ours: Outcome, theirs: Outcome) -> bool:
    """A CUDA graph runs PyTorch's own kernels, so this spares it a copy to the CPU."""
    own, other = ([*outcome.arrays, *outcome.after.values] for outcome in (ours, theirs))
    return all(map(torch.equal, own, other))


def _close(ours: Outcome, theirs: Outcome, spreads: list[Any] | None = None) -> bool:
    if _finite(ours) != _finite(theirs):
        return False
    floors = [NEGLIGIBLE] * len(theirs.arrays)
    floors += [ROUNDING * _norm(_floats(values)) for values in theirs.after.values]
    spreads = spreads or [0.0] * len(floors)
    limits = zip(theirs.sizes(theirs.numbers), floors, spreads, strict=True)
    return all(
        np.all(gap <= TOLERANCE * size + floor + MARGIN * spread)
        for gap, (size, floor, spread) in zip(ours.gaps(theirs), limits, strict=True)
    )


def _finite(outcome: Outcome) -> list[bool]:
    return [np.isfinite(values).all() for values in outcome.numbers]


def _sensitivity(variant: Variant, call: Invocation, threads: int, ours: Outcome) -> Any:
    """How far a little more than rounding moves each outcome, or None if it turns a branch.

    Rounding alone may tip an argmax, a clip or a ReLU, and that is no fault of either side.
    """
    tensors = [x for x in variant.held if x.is_floating_point() and x.is_contiguous()]
    original = Snapshot([*tensors, *variant.written], call.device)
    spreads: list[Any] = [0.0] * len(ours.numbers)
    for seed in range(NUDGES):
        for size in (NUDGE, -NUDGE):
            rng = np.random.default_rng(seed)
            for tensor in tensors:
                tensor.copy_(_nudged(tensor, size, rng))
            columns = {
                name: _nudged(as_tensor(column, call.device), size, rng)
                for name, column in vars(call.batch).items()
            }
            nudged = dataclasses.replace(call, batch=type(call.batch)(**columns))
            outcome = _compiled(variant, nudged, threads, Snapshot(variant.written, call.device))
            original.restore()
            if outcome is None:
                return None
            spreads = list(map(np.maximum, spreads, outcome.gaps(ours)))
    return spreads


def _nudged(tensor: Tensor, size: float, rng: np.random.Generator) -> Tensor:
    """Whole numbers stay as they are, since they may be indices."""
    if not tensor.is_floating_point():
        return tensor
    noise = torch.tensor(rng.standard_normal(tensor.shape), dtype=tensor.dtype).to(tensor.device)
    return torch.where(tensor == tensor.round(), tensor, tensor * (1 + size * noise))


def _floats(values: Any) -> Array:
    return on_host(values).astype(np.float32, copy=False)


def _norm(values: Array) -> float:
    """Not by BLAS, whose threads would then spin on the cores that training needs."""
    return math.sqrt(np.square(_finite_part(values), dtype=np.float64).sum())


def _finite_part(values: Array) -> Array:
    finite = np.isfinite(values)
    return values if finite.all() else np.where(finite, values, 0)
