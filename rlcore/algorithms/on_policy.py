"""The base of PPO, A2C and REINFORCE, which learn from each rollout and then discard it."""

import math
from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from rlcore.agents.neural import NeuralAgent
from rlcore.algorithms.base import Algorithm
from rlcore.collect.collector import Collector
from rlcore.functional import losses
from rlcore.functional.returns import gae
from rlcore.functional.schedules import scheduled
from rlcore.interfaces import ActionLayout, Array, Estimates, ObservationLayout, Rollout, Setup
from rlcore.keys.types import Count, NonNegative, Positive, Real, Schedule
from rlcore.learners.batches import PolicyBatch, PolicyTerms
from rlcore.networks.models import ActorCritic
from rlcore.networks.network import MakeTorso


@dataclass(kw_only=True)
class OnPolicy(Algorithm):
    """An actor and a critic, with one learner. A subclass gives `estimate` and `update`.

    The defaults are for a class of your own. The built-in ones take their values from configs/algo.
    """

    rollout_steps: Count = 32
    lr: Positive = 1e-3
    lr_schedule: Schedule = "linear"
    max_grad_norm: Positive = 0.5
    adam_eps: Positive = 1e-5
    entropy_coef: NonNegative = 0.001
    entropy_schedule: Schedule = "constant"
    value_coef: NonNegative = 0.5
    normalize_advantages: bool = False
    initial_log_std: Real = -0.5

    distributable = True

    def build_agent(self, setup: Setup) -> NeuralAgent:
        return NeuralAgent(setup, self.build_model)

    def build_model(
        self, observations: ObservationLayout, actions: ActionLayout, make_torso: MakeTorso
    ) -> nn.Module:
        return ActorCritic(observations, actions, make_torso, self.initial_log_std)

    def start(self, agent: NeuralAgent, setup: Setup) -> None:
        super().start(agent, setup)
        self.learner = self.make_learner(self.loss)

    def collect(self, collector: Collector, steps: int) -> Rollout:
        return collector.steps(self.within_budget(self.rollout_steps, steps))

    def gae_estimates(self, rollout: Rollout, gae_lambda: float) -> Estimates:
        """Advantages by GAE, and the critic's targets that go with them."""
        value, next_value = self.agent.rollout_values(rollout)
        advantage = gae(rollout, value, next_value, self.gamma, gae_lambda)
        return Estimates.of(rollout, advantage, value, target=value + advantage)

    def batch(self, rollout: Rollout, estimates: Estimates) -> PolicyBatch:
        return policy_batch(self.agent, rollout, estimates, self.normalize_advantages)

    def terms(self, steps: int) -> PolicyTerms:
        entropy_coef = scheduled(self.entropy_coef, self.entropy_schedule, steps / self.total_steps)
        return PolicyTerms(entropy_coef=float(entropy_coef), value_coef=float(self.value_coef))

    def loss(self, batch: PolicyBatch, terms: PolicyTerms) -> tuple[Tensor, dict[str, Tensor]]:
        """The plain policy gradient, with the critic's error and a bonus for entropy."""
        log_prob, entropy, value = self.agent.model(batch.inputs, batch.mask, batch.action)
        policy_loss = losses.policy_gradient_loss(log_prob, batch.advantage)
        value_loss = losses.value_loss(value, batch.target)
        entropy = entropy.mean()
        loss = policy_loss + terms.value_coef * value_loss - terms.entropy_coef * entropy
        return loss, {
            "loss/value": value_loss,
            "loss/policy": policy_loss,
            "policy/entropy": entropy,
        }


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


def _standardized(advantage: Array, of_all_processes: Array, least_spread: float) -> Array:
    count = len(of_all_processes)
    if count == 1:  # it would become 0
        return advantage
    mean = of_all_processes.sum() / count
    deviations = of_all_processes - mean
    spread = math.sqrt((deviations * deviations).sum() / count)
    return (advantage - mean) / max(spread + 1e-8, least_spread)
