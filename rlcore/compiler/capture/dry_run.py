"""Runs a function under the guards and then undoes it, so that recording leaves no trace."""

import contextlib
import gc
import traceback
from collections.abc import Callable, Iterator
from typing import Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from rlcore.compiler.capture.journal import Journal, address_of
from rlcore.compiler.capture.snapshot import Snapshot
from rlcore.compiler.capture.stand_ins import standing_in
from rlcore.compiler.fallback import PASS_IT_IN, RETURN_IT, Unsupported, fallback_reason
from rlcore.compiler.guards.guards import Guards
from rlcore.compiler.guards.refusal import stopping_at_a_refusal
from rlcore.compiler.guards.sources import best_place
from rlcore.compiler.guards.tensor_uses import TensorUses
from rlcore.compiler.guards.watching import Watcher
from rlcore.compiler.invocation import Invocation

J = TypeVar("J", bound=Journal, covariant=True)


class Failed(Unsupported):
    """The function raised an error. If it is the user's own, PyTorch will raise it again."""


class DryRun(NamedTuple, Generic[J]):
    journal: J
    guards: Guards
    sizes_read: tuple[
        tuple[str, object], ...
    ]  # by the user's code, which may have branched on them


def dry_run(
    call: Invocation,
    make_journal: Callable[[dict[str, Tensor], dict[str, Tensor]], J],
    guards: Guards | None = None,
) -> DryRun[J]:
    """`make_journal` gets the columns and the scalars. Raises `Unsupported` if it is refused.

    The `guards` of an earlier run spare it the work of reaching the same values again.
    """
    batch, terms = call.arguments()
    if guards is None or guards.interrupted:
        guards = Guards(call.device)
    guards.interrupted = True  # until the end, where it is cleared
    generators = Snapshot([], call.device)
    scalars = {name: term for name, term in vars(terms).items() if isinstance(term, Tensor)}
    side_effects: list[str] = []
    with contextlib.ExitStack() as undoing, _reporting_errors(), stopping_at_a_refusal():
        # A CUDA graph captures PyTorch's own calls, so there they have to pass as they are.
        stand_ins = undoing.enter_context(standing_in()) if call.device == "cpu" else {}
        uses = TensorUses(guards, stand_ins)
        journal = make_journal(dict(vars(batch)), scalars)
        journal.place = lambda: guards.place
        undoing.callback(generators.restore)
        undoing.callback(journal.undo)
        undoing.callback(lambda: side_effects.extend(_put_back(guards)))
        for start in (call.function, type(batch), type(terms)):
            guards.loosen(start)
        with (
            without_collecting(),
            torch.set_grad_enabled(call.training),
            torch.autograd.set_multithreading_enabled(False),  # or hooks would run unseen
            journal,
            uses,
            Watcher(guards, uses.resumed).watching(),
        ):
            journal.results = call.function(batch, terms)
        is_traced = all(address_of(tensor) in guards.storages for tensor in journal.held())
    if side_effects:
        raise Unsupported(side_effects[0])
    if not is_traced:
        what = "a tensor that the guards could not trace"
        raise Unsupported(fallback_reason(what, "", PASS_IT_IN))
    guards.interrupted = False
    return DryRun(journal, guards, tuple(uses.sizes))


def _put_back(guards: Guards) -> list[str]:
    """Undo each change to Python's state, and return it as a fallback reason."""
    reasons = []
    for expectation in guards.expectations.values():
        if not expectation.holds():
            what = f"a side effect in Python, on `{expectation.name}`"
            place = guards.assignments.get(expectation.name, expectation.place)
            reasons.append(fallback_reason(what, place, RETURN_IT))
            expectation.restore()
    return reasons


@contextlib.contextmanager
def _reporting_errors() -> Iterator[None]:
    try:
        yield
    except Unsupported:
        raise
    except Exception as error:
        lines = reversed(list(traceback.walk_tb(error.__traceback__)))
        message = str(error).strip().partition("\n")[0]
        what = f"code that fails only when it is recorded ({message:.200})"
        raise Failed(fallback_reason(what, best_place(lines), "write it another way")) from error


@contextlib.contextmanager
def without_collecting() -> Iterator[None]:
    """Or the finaliser of some stray object could pass for part of the function."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
