"""What PPO, A2C and REINFORCE have in common: the batch, and the plain policy gradient's loss."""

import math
from typing import Any

import numpy as np
from torch import Tensor

from rlcore.agents.neural import NeuralAgent
from rlcore.functional import losses
from rlcore.interfaces import Estimates, Rollout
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
    if normalize and len(everyone := agent.all_gather(advantage)) > 1:
        mean = everyone.sum() / len(everyone)
        deviations = everyone - mean
        spread = math.sqrt((deviations * deviations).sum() / len(everyone))
        advantage = (advantage - mean) / max(spread + 1e-8, floor * agent.scaler.largest / scale)
    return PolicyBatch(
        obs=estimates.obs,
        mask=rollout.mask.reshape(size, rollout.mask.shape[-1]),
        action=estimates.action,
        log_prob=rollout.log_prob.ravel(),
        advantage=advantage.astype(np.float32),
        target=(estimates.target / scale).astype(np.float32),
    )


def actor_critic_loss(
    model: Any, batch: PolicyBatch, terms: PolicyTerms
) -> tuple[Tensor, dict[str, Tensor]]:
    log_prob, entropy, value = model(batch.inputs, batch.mask, batch.action)
    policy_loss = losses.policy_gradient_loss(log_prob, batch.advantage)
    value_loss = losses.value_loss(value, batch.target)
    entropy = entropy.mean()
    loss = policy_loss + terms.value_coef * value_loss - terms.entropy_coef * entropy
    return loss, {"loss/value": value_loss, "loss/policy": policy_loss, "policy/entropy": entropy}
