"""Proximal policy optimisation: several passes over each rollout, with a clipped objective."""

import math
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field
from torch import Tensor, nn

from rlcore.agents.neural import NeuralAgent
from rlcore.algorithms.base import Algorithm
from rlcore.algorithms.policy_gradient import policy_batch
from rlcore.collect.collector import Collector
from rlcore.functional import losses
from rlcore.functional.returns import gae
from rlcore.functional.schedules import scheduled
from rlcore.interfaces import ActionLayout, Estimates, ObservationLayout, Rollout, Setup
from rlcore.keys.types import Count, Fraction, NonNegative, Positive, Real, Schedule
from rlcore.learners.batches import PolicyBatch, PolicyTerms, minibatches
from rlcore.learners.learner import Learner
from rlcore.networks.models import ActorCritic
from rlcore.networks.network import MakeTorso


@dataclass(kw_only=True)
class PPO(Algorithm):
    rollout_steps: Count
    lr: Positive
    lr_schedule: Schedule
    max_grad_norm: Positive
    adam_eps: Positive
    entropy_coef: NonNegative
    entropy_schedule: Schedule
    value_coef: NonNegative
    normalize_advantages: bool
    advantage_floor: NonNegative
    initial_log_std: Real
    gae_lambda: Fraction
    epochs: Count
    minibatch_size: Count
    clip: Positive
    clip_schedule: Schedule
    dual_clip: Annotated[Real, Field(gt=1)] | None
    target_kl: Positive | None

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
        terms, lr = self.terms(steps), self.learning_rate(steps)
        count = math.ceil(rollout.reward.size / self.minibatch_size)
        for _ in range(self.epochs):
            self.learner.minimize(batch, terms, lr, minibatches(self.rng, len(batch), count))
            if self.target_kl and self.learner.latest("policy/approx_kl") > self.target_kl:
                break
        return estimates

    def batch(self, rollout: Rollout, estimates: Estimates) -> PolicyBatch:
        return policy_batch(
            self.agent, rollout, estimates, self.normalize_advantages, self.advantage_floor
        )

    def terms(self, steps: int) -> PolicyTerms:
        progress = steps / self.total_steps
        return PolicyTerms(
            entropy_coef=float(scheduled(self.entropy_coef, self.entropy_schedule, progress)),
            value_coef=float(self.value_coef),
            clip=float(scheduled(self.clip, self.clip_schedule, progress)),
            dual_clip=float(self.dual_clip or math.inf),
        )

    def loss(self, batch: PolicyBatch, terms: PolicyTerms) -> tuple[Tensor, dict[str, Tensor]]:
        log_prob, entropy, value = self.agent.model(batch.inputs, batch.mask, batch.action)
        log_ratio = log_prob - batch.log_prob
        ratio = log_ratio.exp()
        policy_loss = losses.clipped_policy_loss(
            ratio, batch.advantage, terms.clip, terms.dual_clip
        )
        value_loss = losses.value_loss(value, batch.target)
        entropy = entropy.mean()
        loss = policy_loss + terms.value_coef * value_loss - terms.entropy_coef * entropy
        return loss, {
            "loss/value": value_loss,
            "loss/policy": policy_loss,
            "policy/entropy": entropy,
            "policy/approx_kl": losses.approximate_kl(ratio.detach(), log_ratio.detach()),
            "policy/clip_fraction": losses.clip_fraction(ratio.detach(), terms.clip),
        }
