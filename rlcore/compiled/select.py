"""Decides between the compiled learner and PyTorch, and says why."""

import functools
from typing import Any

from torch import nn

from rlcore.agents.neural import NeuralAgent
from rlcore.compiled.acting import accelerate
from rlcore.compiled.learner import CompiledPolicyLearner, CompiledTDLearner
from rlcore.compiled.matmul import LANES
from rlcore.compiled.mlp import Unsupported
from rlcore.compiled.originals import first_edited
from rlcore.compiled.probe import disagreement
from rlcore.errors import RlcoreError
from rlcore.interfaces import Setup
from rlcore.learners.autograd import TorchLearner
from rlcore.learners.base import Learner
from rlcore.learners.batches import PolicyTerms, TDTerms


def select_learner(
    definition: TorchLearner,
    agent: NeuralAgent,
    target_network: nn.Module | None,
    terms: Any,
    setup: Setup,
) -> tuple[Learner, str]:
    """The learner to use, and a description for the log. It makes `agent` act to match."""
    if setup.compiled is False:
        agent.accelerate(NeuralAgent.act_in_numpy)
        return definition, "PyTorch (compiled=false)"
    try:
        learner = _checked_learner(definition, agent, target_network, terms, setup)
    except Unsupported as reason:
        if setup.compiled is True:
            raise RlcoreError(
                f"compiled=true, but the compiled learner does not apply: {reason}. "
                "Use compiled=auto or compiled=false."
            ) from None
        agent.accelerate(NeuralAgent.act_in_numpy)
        return definition, f"PyTorch (the compiled learner does not apply: {reason})"
    agent.accelerate(functools.partial(accelerate, threads=setup.threads))
    return learner, "compiled (its gradient matches autograd's)"


def _checked_learner(
    definition: TorchLearner,
    agent: NeuralAgent,
    target_network: nn.Module | None,
    terms: Any,
    setup: Setup,
) -> Learner:
    if not agent.weights.is_cpu:
        raise Unsupported("it runs only on the CPU")
    if not definition.loss.__module__.startswith("rlcore."):
        raise Unsupported("the algorithm has a loss of its own")
    learner: Learner
    if type(terms) is PolicyTerms:
        learner = CompiledPolicyLearner(definition.optimizer, agent.model, terms, setup.threads)
    elif type(terms) is TDTerms:
        learner = CompiledTDLearner(definition.optimizer, agent.model, target_network)
    else:
        raise Unsupported("it has no kernel for this algorithm's loss")
    largest = max(parameter.numel() for parameter in agent.model.parameters())
    if setup.compiled == "auto" and largest > _largest_faster_matrix(setup.threads):
        raise Unsupported("PyTorch is faster for layers this large")

    # An edit shows on any batch. Rounding that tips one row over a kink hardly does so twice.
    probe = functools.partial(disagreement, definition, learner, agent, target_network, terms)
    try:
        reason = probe(seed=0) and probe(seed=1)
    except AttributeError as error:
        raise Unsupported(f"the loss needs more than the built-in batch holds ({error})") from error
    if reason:
        raise Unsupported(f"{reason} on a probe batch, so the loss or the network has been edited")
    if name := first_edited(definition):
        raise Unsupported(f"{name} has been edited")
    return learner


def _largest_faster_matrix(threads: int) -> int:
    """Past it, PyTorch gains from blocking its products for the cache and using over two cores."""
    return 1024 * 1024 if LANES == 16 and threads <= 2 else 512 * 512
