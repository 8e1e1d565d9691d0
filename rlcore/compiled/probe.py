"""Checks the compiled learner against PyTorch, so that an edit to either cannot go unnoticed."""

import copy
from typing import Any

import numpy as np
import torch
from torch import nn

from rlcore.agents.neural import NeuralAgent
from rlcore.compiled.acting import CompiledForward
from rlcore.interfaces import Array
from rlcore.learners.autograd import TorchLearner
from rlcore.learners.base import Learner
from rlcore.learners.batches import PolicyBatch, PolicyTerms, TDBatch
from rlcore.networks.flat import trainable, views

ROWS = 160  # more than a block
TOLERANCE = 2e-5  # of a tensor's length; rounding alone gives a few times 1e-7
LONG_SUM = 200_000  # over more terms than this, rounding grows with their number


def disagreement(
    definition: TorchLearner,
    compiled: Learner,
    agent: NeuralAgent,
    target_network: nn.Module | None,
    terms: Any,
    seed: int,
) -> str | None:
    """What differs after a step on a random batch with random weights, which are then put back."""
    rng = np.random.default_rng(seed)
    owners: list[Any] = [agent.model, definition.optimizer, target_network]
    saved = [(owner, copy.deepcopy(owner.state_dict())) for owner in owners if owner is not None]
    try:
        with torch.random.fork_rng([]):
            for network in filter(None, (agent.model, target_network)):
                _randomise(network, rng)
            batch = _batch(agent, isinstance(terms, PolicyTerms), rng)
            expected = _outcome(definition, agent, agent.forward, batch, terms)
            forward = {name: CompiledForward(agent.model, name, 1) for name in agent.networks}
            actual = _outcome(compiled, agent, forward, batch, terms)
    finally:
        for owner, state in saved:
            owner.load_state_dict(state)

    for name, wanted in expected.items():
        if name not in actual or actual[name].shape != wanted.shape:
            return f"it does not compute {name}"
        # A figure is a mean of terms of either sign, so its rounding error is not relative to it.
        scale = np.linalg.norm(wanted) + (wanted.ndim == 0)
        error = np.linalg.norm(actual[name] - wanted)
        if not error <= TOLERANCE * scale * max(1, wanted.size / LONG_SUM):
            return f"{name} differs from PyTorch's by {error / (scale or 1):.1e}"
    return None


def _outcome(
    learner: Learner, agent: Any, forward: Any, batch: Any, terms: Any
) -> dict[str, Array]:
    """Everything that one step computes, by name. The weights end as they began."""
    optimizer = learner.optimizer
    outcome = {
        f"the output of the {name or 'Q-network'}": forward[name](batch.inputs) for name in forward
    }
    before = optimizer.weights.clone()
    # Mid-run moments, because Adam's first step keeps only the gradient's signs.
    ones = torch.ones_like(before)
    optimizer.load_state_dict({"steps": 9, "mean": 1e-4 * ones, "square": 1e-6 * ones})
    optimizer.gradient.zero_()
    learner.step(*learner.upload(batch, np.arange(ROWS)), terms, 1.0)

    names = [name for name, p in agent.model.named_parameters() if p.requires_grad]
    gradients = views(optimizer.gradient, trainable(agent.model))
    outcome |= {
        f"the gradient of {n}": g.numpy().copy() for n, g in zip(names, gradients, strict=True)
    }
    outcome |= {name: np.array(value) for name, value in learner.metrics().items()}
    outcome["the optimiser's step"] = (optimizer.weights - before).numpy()
    optimizer.weights.copy_(before)
    return outcome


def _randomise(network: nn.Module, rng: np.random.Generator) -> None:
    for parameter in network.parameters():
        spread = 1.5 / np.sqrt(parameter.shape[-1]) if parameter.ndim == 2 else 0.3
        parameter.data.copy_(torch.from_numpy(rng.normal(0, spread, parameter.shape)))


def _batch(agent: NeuralAgent, for_policy: bool, rng: np.random.Generator) -> PolicyBatch | TDBatch:
    """Rows on both sides of every clip, mask and ending, some of them far out."""

    def heavy_tailed(*shape: int) -> Array:
        return (rng.normal(size=(ROWS, *shape)) * rng.lognormal(size=(ROWS, *shape))).astype(
            np.float32
        )

    layout, features = agent.actions.layout, agent.observations.layout.features
    inputs, next_inputs = heavy_tailed(features) / 2, heavy_tailed(features) / 2
    mask = rng.random((ROWS, layout.mask_width)) < 0.7
    if layout.continuous:
        action = agent.forward["actor"](inputs) + heavy_tailed(layout.width).clip(-6, 6) / 2
    else:
        chosen = rng.integers(agent.heads, size=(ROWS, layout.width))
        np.put_along_axis(mask, chosen + np.cumsum(agent.heads) - agent.heads, True, axis=1)
        action = chosen.astype(np.float32)

    if not for_policy:
        discount = rng.choice(np.array([0, 0.5, 0.99], np.float32), ROWS)
        mask[(discount == 0) & (rng.random(ROWS) < 0.5)] = False
        return TDBatch(inputs, action, heavy_tailed(), discount, next_inputs, mask)
    with torch.no_grad():
        log_prob = agent.model(*map(torch.from_numpy, (inputs, mask, action)))[0].numpy()
    old_log_prob = log_prob + heavy_tailed().clip(-6, 6) / 2
    return PolicyBatch(inputs, mask, action, old_log_prob, heavy_tailed(), heavy_tailed())
