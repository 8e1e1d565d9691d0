"""Proximal policy optimisation: several passes over each rollout, with a clipped objective."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from torch import Tensor

from rlcore.algorithms.deep import PolicyGradientAlgorithm
from rlcore.collect.collector import Collector
from rlcore.functional import losses
from rlcore.functional.returns import gae
from rlcore.functional.schedules import scheduled
from rlcore.interfaces import Estimates, Rollout
from rlcore.keys.types import Count, Fraction, Positive, Real, Schedule
from rlcore.learners.batches import PolicyBatch, PolicyTerms


@dataclass(kw_only=True)
class PPO(PolicyGradientAlgorithm):
    gae_lambda: Fraction
    epochs: Count
    minibatch_size: Count
    clip: Positive
    clip_schedule: Schedule
    dual_clip: Annotated[Real, Field(gt=1)] | None
    target_kl: Positive | None

    def collect(self, collector: Collector, steps: int) -> Rollout:
        return collector.steps(self.rollout_steps)

    def estimate(self, rollout: Rollout) -> Estimates:
        value, next_value = self.agent.rollout_values(rollout)
        advantage = gae(rollout, value, next_value, self.gamma, self.gae_lambda)
        return Estimates.of(rollout, advantage, value, target=value + advantage)

    def update(self, rollout: Rollout, steps: int) -> None:
        size = rollout.reward.size
        shuffles = np.stack([self.rng.permutation(size) for _ in range(self.epochs)])
        batch, epochs = self.learner.upload(self.batch(rollout, self.estimate(rollout)), shuffles)
        terms, lr = self.terms(steps), self.learning_rate(steps)
        # Equal shares, so that no small remainder gets a full step of its own.
        count = math.ceil(size / self.minibatch_size)
        for order in epochs:
            for index in range(count):
                rows = order[index * size // count : (index + 1) * size // count]
                self.learner.step(batch, rows, terms, lr)
            if self.target_kl and self.learner.latest("policy/approx_kl") > self.target_kl:
                break

    def terms(self, steps: int) -> PolicyTerms:
        clip = scheduled(self.clip, self.clip_schedule, steps / self.total_steps)
        dual_clip = self.dual_clip or math.inf
        return super().terms(steps)._replace(clip=float(clip), dual_clip=float(dual_clip))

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
