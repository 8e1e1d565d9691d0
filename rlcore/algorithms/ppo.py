"""Proximal policy optimisation: several passes over each rollout, with a clipped objective."""

import math
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field
from torch import Tensor

from rlcore.algorithms.on_policy import OnPolicy
from rlcore.algorithms.policy_gradient import policy_batch
from rlcore.functional import losses
from rlcore.functional.schedules import scheduled
from rlcore.interfaces import Estimates, Rollout
from rlcore.keys.types import Count, Fraction, NonNegative, Positive, Real, Schedule
from rlcore.learners.batches import PolicyBatch, PolicyTerms, minibatches


@dataclass(kw_only=True)
class PPO(OnPolicy):
    advantage_floor: NonNegative
    gae_lambda: Fraction
    epochs: Count
    minibatch_size: Count
    clip: Positive
    clip_schedule: Schedule
    dual_clip: Annotated[Real, Field(gt=1)] | None
    target_kl: Positive | None

    def estimate(self, rollout: Rollout) -> Estimates:
        return self.gae_estimates(rollout, self.gae_lambda)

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
        terms = super().terms(steps)
        terms.clip = float(scheduled(self.clip, self.clip_schedule, steps / self.total_steps))
        terms.dual_clip = float(self.dual_clip or math.inf)
        return terms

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
