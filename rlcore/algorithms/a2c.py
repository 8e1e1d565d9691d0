"""Advantage actor-critic: one gradient step on each short rollout, with GAE."""

from dataclasses import dataclass

from torch import Tensor, nn

from rlcore.agents.neural import NeuralAgent
from rlcore.algorithms.base import Algorithm
from rlcore.algorithms.policy_gradient import actor_critic_loss, policy_batch
from rlcore.collect.collector import Collector
from rlcore.functional.returns import gae
from rlcore.functional.schedules import scheduled
from rlcore.interfaces import ActionLayout, Estimates, ObservationLayout, Rollout, Setup
from rlcore.keys.types import Count, Fraction, NonNegative, Positive, Real, Schedule
from rlcore.learners.batches import PolicyBatch, PolicyTerms
from rlcore.learners.learner import Learner
from rlcore.networks.models import ActorCritic
from rlcore.networks.network import MakeTorso


@dataclass(kw_only=True)
class A2C(Algorithm):
    rollout_steps: Count
    lr: Positive
    lr_schedule: Schedule
    max_grad_norm: Positive
    adam_eps: Positive
    entropy_coef: NonNegative
    entropy_schedule: Schedule
    value_coef: NonNegative
    normalize_advantages: bool
    initial_log_std: Real
    gae_lambda: Fraction

    distributable = True

    def build_agent(self, setup: Setup) -> NeuralAgent:
        return NeuralAgent(setup, self.build_model)

    def build_model(
        self, observations: ObservationLayout, actions: ActionLayout, make_torso: MakeTorso
    ) -> nn.Module:
        return ActorCritic(observations, actions, make_torso, self.initial_log_std)

    def start(self, agent: NeuralAgent, setup: Setup) -> None:
        super().start(agent, setup)
        self.learner = Learner(self.loss, max_grad_norm=self.max_grad_norm, adam_eps=self.adam_eps)

    def collect(self, collector: Collector, steps: int) -> Rollout:
        return collector.steps(self.within_budget(self.rollout_steps, steps))

    def estimate(self, rollout: Rollout) -> Estimates:
        value, next_value = self.agent.rollout_values(rollout)
        advantage = gae(rollout, value, next_value, self.gamma, self.gae_lambda)
        return Estimates.of(rollout, advantage, value, target=value + advantage)

    def update(self, rollout: Rollout, steps: int) -> Estimates:
        estimates = self.estimate(rollout)
        batch = self.learner.upload(self.batch(rollout, estimates), rollout)
        self.learner.minimize(batch, self.terms(steps), self.learning_rate(steps))
        return estimates

    def batch(self, rollout: Rollout, estimates: Estimates) -> PolicyBatch:
        return policy_batch(self.agent, rollout, estimates, self.normalize_advantages)

    def terms(self, steps: int) -> PolicyTerms:
        entropy_coef = scheduled(self.entropy_coef, self.entropy_schedule, steps / self.total_steps)
        return PolicyTerms(entropy_coef=float(entropy_coef), value_coef=float(self.value_coef))

    def loss(self, batch: PolicyBatch, terms: PolicyTerms) -> tuple[Tensor, dict[str, Tensor]]:
        return actor_critic_loss(self.agent.model, batch, terms)
