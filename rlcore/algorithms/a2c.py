"""Advantage actor-critic: one gradient step on each short rollout, with GAE.

The loss is the plain policy gradient of `OnPolicy`.
"""

from dataclasses import dataclass

from rlcore.algorithms.on_policy import OnPolicy
from rlcore.interfaces import Estimates, Rollout
from rlcore.keys.types import Fraction


@dataclass(kw_only=True)
class A2C(OnPolicy):
    gae_lambda: Fraction

    def estimate(self, rollout: Rollout) -> Estimates:
        return self.gae_estimates(rollout, self.gae_lambda)

    def update(self, rollout: Rollout, steps: int) -> Estimates:
        estimates = self.estimate(rollout)
        batch = self.learner.upload(self.batch(rollout, estimates), rollout)
        self.learner.minimize(batch, self.terms(steps), self.learning_rate(steps))
        return estimates
