"""The batch of a policy gradient, and its plain loss."""

import math

import numpy as np
from torch import Tensor, nn

from rlcore.agents.neural import NeuralAgent
from rlcore.functional import losses
from rlcore.interfaces import Array, Estimates, Rollout
from rlcore.learners.batches import PolicyBatch, PolicyTerms


def policy_batch(
    agent: NeuralAgent, rollout: Rollout, estimates: Estimates, normalize: bool, floor: float = 0
) -> PolicyBatch:
    """The rollout's T * N steps, in the networks' units.

    Normalising takes the advantages' spread to be at least `floor` times the largest reward. Where
    rewards are rare, a smaller one is the critic's noise, which would undo what has been learned.
    """
    scale, size = agent.scaler.scale, rollout.reward.size
    advantage = estimates.advantage / scale
    if normalize:
        least_spread = floor * agent.scaler.largest / scale
        advantage = _standardized(advantage, agent.all_gather(advantage), least_spread)
    batch = PolicyBatch(
        obs=estimates.obs,
        mask=rollout.mask.reshape(size, rollout.mask.shape[-1]),
        action=estimates.action,
        log_prob=rollout.log_prob.ravel(),
        advantage=advantage.astype(np.float32),
        target=(estimates.target / scale).astype(np.float32),
    )
    for name, values in rollout.extras.items():
        batch.set_extra(name, values.reshape(size, *values.shape[2:]))
    return batch


def actor_critic_loss(
    model: nn.Module, batch: PolicyBatch, terms: PolicyTerms
) -> tuple[Tensor, dict[str, Tensor]]:
    """The plain policy gradient, with the critic's error and a bonus for entropy."""
    log_prob, entropy, value = model(batch.inputs, batch.mask, batch.action)
    policy_loss = losses.policy_gradient_loss(log_prob, batch.advantage)
    value_loss = losses.value_loss(value, batch.target)
    entropy = entropy.mean()
    loss = policy_loss + terms.value_coef * value_loss - terms.entropy_coef * entropy
    return loss, {
        "loss/value": value_loss,
        "loss/policy": policy_loss,
        "policy/entropy": entropy,
    }


def _standardized(advantage: Array, of_all_processes: Array, least_spread: float) -> Array:
    count = len(of_all_processes)
    if count == 1:  # it would become 0
        return advantage
    mean = of_all_processes.sum() / count
    deviations = of_all_processes - mean
    spread = math.sqrt((deviations * deviations).sum() / count)
    return (advantage - mean) / max(spread + 1e-8, least_spread)
