"""Takes a call both as compiled and in PyTorch, and compares all that the two did.

It catches what the guards missed, and faults in the kernels. Rounding to bfloat16 would hide all
but gross faults, so code in bfloat16 has a twin in float32, which is held to the usual limits.
"""

import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlcore.compiler import eager
from rlcore.compiler.capture.snapshot import Snapshot
from rlcore.compiler.invocation import Array, Invocation, Results, on_host
from rlcore.compiler.variant import Runnable, Variant

# Besides the first call of each recording. Some are odd, since two kinds of call may take turns.
EARLY_CALLS = (4, 16, 65, 256, 1025)
PERIOD = 2047
ROUNDING = 1e-6  # of a tensor that is changed
NUDGE = 1e-5  # of each input, to see what rounding alone could do
MARGIN = 4  # times the most that a nudge moved an outcome
FEW = 32  # a result of up to this many numbers is compared one by one

Size = Array | float  # one for each number of a small result, or else one for all


class Allowance(NamedTuple):
    """How far rounding may set the compiled code apart from PyTorch, which works in float32."""

    tolerance: float  # of a result, or of the change to a tensor
    negligible: float  # in a result, which may be the rest of long sums near 1, as a KL estimate is
    nudge: float  # of each matrix among the inputs, which may be a factor of a product
    directions: int  # random ones to nudge in, each taken both ways


ALLOWANCES = {
    "float32": Allowance(tolerance=1e-3, negligible=1e-4, nudge=NUDGE, directions=3),
    "bfloat16": Allowance(tolerance=0.1, negligible=2e-3, nudge=2**-9, directions=8),
}


class Verdict(NamedTuple):
    results: Results  # those that stand
    agreed: bool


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
        changes = [_floats(new) - _floats(old) for new, old in pairs]
        return [*map(_floats, self.arrays), *changes]

    def sizes(self, numbers: list[Array]) -> list[Size]:
        """Of arrays like `self.numbers`. Each number of a small result has a scale of its own."""
        results, changes = numbers[: len(self.arrays)], numbers[len(self.arrays) :]
        sizes: list[Size] = [
            np.abs(_finite_part(x)) if x.size <= FEW else _norm(x) for x in results
        ]
        return [*sizes, *map(_norm, changes)]

    def gaps(self, other: "Outcome") -> list[Size]:
        return self.sizes(list(map(np.subtract, self.numbers, other.numbers)))


def audited(variant: Variant[Runnable], call: Invocation, threads: int) -> Verdict | None:
    """None if the variant's branches do not hold.

    If they agree, the compiled call stands, so that an audit changes no bit of a run.
    """
    before = Snapshot(variant.written, call.device)
    with np.errstate(all="ignore"):
        ours = _compiled(variant, call, threads, before)
    if ours is None:
        return None
    before.restore()
    # A CUDA graph holds PyTorch's kernels as `eager` chose them.
    results = call.in_pytorch() if call.device == "cpu" else eager.run(call)
    with np.errstate(all="ignore"):
        theirs = Outcome(results, before)
        agreed = _agrees(variant, call, threads, ours, theirs)
        if agreed and variant.in_float32:
            before.restore()
            twins = _compiled(variant.in_float32, call, threads, before)
            agreed = twins is None or _agrees(variant.in_float32, call, threads, twins, theirs)
    standing = ours if agreed else theirs
    standing.after.restore()
    return Verdict(standing.results, agreed)


def _agrees(
    variant: Variant[Runnable], call: Invocation, threads: int, ours: Outcome, theirs: Outcome
) -> bool:
    allowed = ALLOWANCES[variant.precision]
    is_alike = _alike_in_form(ours, theirs)
    if is_alike and (_equal(ours, theirs) or _close(ours, theirs, allowed)):
        return True
    if call.device == "cpu" and not _repeats(variant, call, threads, ours):
        return False
    ours.before.restore()
    return any(
        spreads is None or (is_alike and _close(ours, theirs, allowed, spreads))
        for spreads in _sensitivities(variant, call, threads, ours, allowed)
    )


def _repeats(variant: Variant[Runnable], call: Invocation, threads: int, first: Outcome) -> bool:
    """Code that reads stale memory varies by itself, which would pass for the work of a nudge."""
    first.before.restore()
    second = _compiled(variant, call, threads, first.before)
    if second is None:
        return False
    pairs = zip(first.numbers, second.numbers, strict=True)
    return all(np.array_equal(a, b, equal_nan=True) for a, b in pairs)


def _compiled(
    variant: Variant[Runnable], call: Invocation, threads: int, before: Snapshot
) -> Outcome | None:
    variant.bind(call.batch, call.terms)
    results = variant.run(call.rows, threads)
    return None if results is None else Outcome(results, before)


def _alike_in_form(ours: Outcome, theirs: Outcome) -> bool:
    def form(outcome: Outcome) -> list[object]:
        generators = [state.numpy().tobytes() for state in outcome.after.generators]
        return [outcome.others, generators, [array.shape for array in outcome.arrays]]

    return form(ours) == form(theirs)


def _equal(ours: Outcome, theirs: Outcome) -> bool:
    """A CUDA graph runs PyTorch's own kernels, so this spares it a copy to the CPU."""
    own = [*ours.arrays, *ours.after.values]
    other = [*theirs.arrays, *theirs.after.values]
    return all(map(torch.equal, own, other))


def _close(
    ours: Outcome, theirs: Outcome, allowed: Allowance, spreads: list[Size] | None = None
) -> bool:
    if _finite(ours) != _finite(theirs):
        return False
    floors = [allowed.negligible] * len(theirs.arrays)
    floors += [ROUNDING * _norm(_floats(values)) for values in theirs.after.values]
    spreads = spreads or [0.0] * len(floors)
    limits = zip(theirs.sizes(theirs.numbers), floors, spreads, strict=True)
    return all(
        np.all(gap <= allowed.tolerance * size + floor + MARGIN * spread)
        for gap, (size, floor, spread) in zip(ours.gaps(theirs), limits, strict=True)
    )


def _finite(outcome: Outcome) -> list[bool]:
    return [np.isfinite(values).all() for values in outcome.numbers]


def _sensitivities(
    variant: Variant[Runnable], call: Invocation, threads: int, ours: Outcome, allowed: Allowance
) -> Iterator[list[Size] | None]:
    """After each nudge, the most that one has moved each outcome, or None if it turned a branch.

    Rounding alone may tip an argmax, a clip or a ReLU, and that is no fault of either side.
    """
    tensors = [x for x in variant.held if x.is_floating_point() and x.is_contiguous()]
    original = Snapshot([*tensors, *variant.written], call.device)
    minibatch, _ = call.arguments()
    spreads: list[Size] = [0.0] * len(ours.numbers)
    for seed in range(allowed.directions):
        for sign in (1, -1):
            rng = np.random.default_rng(seed)
            for tensor in tensors:
                tensor.copy_(_nudged(tensor, sign, allowed, rng))
            columns = {name: _nudged(x, sign, allowed, rng) for name, x in vars(minibatch).items()}
            nudged = dataclasses.replace(call, batch=type(minibatch)(**columns), rows=None)
            outcome = _compiled(variant, nudged, threads, Snapshot(variant.written, call.device))
            original.restore()
            if outcome is None:
                yield None
            else:
                spreads = list(map(np.maximum, spreads, outcome.gaps(ours)))
                yield spreads


def _nudged(tensor: Tensor, sign: int, allowed: Allowance, rng: np.random.Generator) -> Tensor:
    """Whole numbers stay as they are, since they may be indices."""
    if not tensor.is_floating_point():
        return tensor
    size = sign * (allowed.nudge if sum(length > 1 for length in tensor.shape) > 1 else NUDGE)
    noise = torch.as_tensor(rng.standard_normal(tensor.shape, np.float32)).to(tensor)
    return torch.where(tensor == tensor.round(), tensor, tensor.addcmul(tensor, noise, value=size))


def _floats(values: Tensor) -> Array:
    return on_host(values).astype(np.float32, copy=False)


def _norm(values: Array) -> float:
    """Not by BLAS, whose threads would then spin on the cores that training needs."""
    return math.sqrt(np.square(_finite_part(values), dtype=np.float64).sum())


def _finite_part(values: Array) -> Array:
    finite = np.isfinite(values)
    return values if finite.all() else np.where(finite, values, 0)
